//! Holds one skill to the Agent Skills specification. What Codex or Gemini refuses to load is an error, and the rest
//! is a warning. Claude Code loads any `SKILL.md`, though without the fields that it cannot parse.

use std::{path::Path, sync::Arc};

use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, Parser, Tag};
use serde_json::Value;

use super::front_matter::FrontMatter;
use crate::{
    format::Place,
    globs::normalize_path,
    manifest::{
        diagnostic::{Diagnostic, Severity},
        parse::text::count_line_feeds,
        suggest::quoted,
    },
};

const LONGEST_NAME: usize = 64;
const LENGTH_LIMITS: [(&str, usize); 2] = [("description", 1024), ("compatibility", 500)];

/// The keys of the specification, and then those that Claude Code adds.
const KNOWN_KEYS: [&str; 18] = [
    "name",
    "description",
    "license",
    "compatibility",
    "metadata",
    "allowed-tools",
    "agent",
    "argument-hint",
    "arguments",
    "context",
    "disable-model-invocation",
    "effort",
    "hooks",
    "model",
    "paths",
    "shell",
    "user-invocable",
    "when_to_use",
];

/// Lints the `SKILL.md` at `path`, whose content is `bytes`. `exists` tells of a path from the root.
pub fn lint_skill(path: &str, bytes: &[u8], exists: &dyn Fn(&str) -> bool) -> Vec<Diagnostic> {
    let mut lint = SkillLint {
        file: path.into(),
        found: Vec::new(),
    };
    match str::from_utf8(bytes) {
        Ok(text) => {
            lint.check_front_matter(text);
            lint.check_links(text, exists);
        }
        Err(error) => {
            let line = count_line_feeds(&bytes[..error.valid_up_to()]) + 1;
            lint.refuse(line, "the file is not UTF-8", "save it as UTF-8");
        }
    }
    lint.found
}

struct SkillLint {
    file: Arc<str>,
    found: Vec<Diagnostic>,
}

impl SkillLint {
    fn refuse(&mut self, line: usize, why: &str, help: &str) {
        let message = format!("an agent would refuse to load this skill: {why}");
        let place = Place::line(&self.file, line);
        self.found.push(Diagnostic::new(&place, message, help));
    }

    fn warn(&mut self, line: usize, message: &str, help: &str) {
        let warning = Diagnostic::new(&Place::line(&self.file, line), message, help);
        self.found.push(warning.with_severity(Severity::Warning));
    }

    fn check_front_matter(&mut self, text: &str) {
        let front = match FrontMatter::parse(text) {
            Ok(front) => front,
            Err(error) => {
                let help = "start the file with a `---` line, YAML with `name` and `description`, and another `---` line";
                return self.refuse(error.line, &error.message, help);
            }
        };
        if let Some(error) = &front.tolerated {
            let help = "quote a value that has `: ` or brackets, and write each key once; only lenient agents load it as it is";
            self.warn(error.line, &error.message, help);
        }
        self.check_required(&front, "name");
        self.check_required(&front, "description");
        self.check_name(&front);
        self.check_optional(&front);
        for key in front.fields.keys() {
            if !KNOWN_KEYS.contains(&key.as_str()) {
                let message = format!("the specification has no key {}", quoted(key));
                let help = "mend its spelling, or move it into `metadata`";
                self.warn(line_of(&front, key), &message, help);
            }
        }
    }

    fn check_required(&mut self, front: &FrontMatter, key: &str) {
        if let Some(&line) = front.lines_of(key).get(1) {
            self.refuse(line, &format!("it has `{key}` twice"), "remove one");
        } else if front.text(key).is_none() {
            let why = match front.fields.get(key) {
                Some(Value::Array(_) | Value::Object(_)) => format!("its `{key}` is not text"),
                _ => format!("it has no `{key}`"),
            };
            let help = format!("write {key}: \"…\" in the front matter");
            self.refuse(line_of(front, key), &why, &help);
        }
    }

    fn check_name(&mut self, front: &FrontMatter) {
        let Some(name) = front.text("name") else {
            return;
        };
        let line = line_of(front, "name");
        let is_word = |word: &str| !word.is_empty() && word.chars().all(char::is_alphanumeric);
        // A skill at the root is installed under another name than that of the checkout.
        let folder = Path::new(&*self.file).parent().and_then(Path::file_name);
        if name.chars().count() > LONGEST_NAME {
            let why = format!("its `name` has more than {LONGEST_NAME} characters");
            self.refuse(line, &why, "shorten it");
        } else if !name.split('-').all(is_word) || name != name.to_lowercase() {
            let message = "`name` is not lower-case words joined by single hyphens";
            self.warn(line, message, "write it as in `pdf-forms`");
        } else if folder.is_some_and(|folder| folder != name.as_str()) {
            let help = "make them equal; agents differ in which of the two they use";
            self.warn(line, "`name` is not the name of the skill's folder", help);
        }
    }

    fn check_optional(&mut self, front: &FrontMatter) {
        for (key, limit) in LENGTH_LIMITS {
            if front.text(key).unwrap_or_default().chars().count() > limit {
                let message = format!("`{key}` has more than {limit} characters");
                self.warn(line_of(front, key), &message, "shorten it");
            }
        }
        let is_nested = |value: &Value| value.is_array() || value.is_object();
        for key in ["license", "compatibility", "allowed-tools"] {
            if front.fields.get(key).is_some_and(is_nested) {
                let message = format!("the specification wants `{key}` as text");
                self.warn(line_of(front, key), &message, "write it on one line");
            }
        }
        let line = line_of(front, "metadata");
        let help = "indent lines of `key: \"text\"` below it";
        match front.fields.get("metadata") {
            None | Some(Value::Null) => {}
            Some(Value::Object(entries)) => {
                if entries.values().any(is_nested) {
                    self.warn(line, "the specification wants text in `metadata`", help);
                }
            }
            Some(_) => self.refuse(line, "its `metadata` is not a mapping", help),
        }
    }

    fn check_links(&mut self, text: &str, exists: &dyn Fn(&str) -> bool) {
        for (event, span) in Parser::new(text).into_offset_iter() {
            if let Event::Start(Tag::Link { dest_url, .. }) = event
                && let Some(target) = linked_file(&dest_url)
                && !exists(&normalize_path(&format!("{}/../{target}", self.file)))
            {
                let line = count_line_feeds(&text.as_bytes()[..span.start]) + 1;
                let help = format!("add {}, or mend the link", quoted(&target));
                self.warn(line, "this link leads to no file", &help);
            }
        }
    }
}

fn line_of(front: &FrontMatter, key: &str) -> usize {
    front.lines_of(key).first().copied().unwrap_or(1)
}

/// The relative path in a link, unless it is an address or a placeholder.
fn linked_file(destination: &str) -> Option<String> {
    let path = destination.split(['#', '?']).next()?;
    let is_file = path.contains(['.', '/'])
        && !path.starts_with(['/', '~'])
        && !path.contains([':', '<', '{', '$', '*', '@']);
    is_file.then(|| percent_decode_str(path).decode_utf8_lossy().into_owned())
}
