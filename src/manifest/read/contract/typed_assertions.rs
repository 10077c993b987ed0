//! Turns an assertion of an `evals.json` that has a `type` into an expression or a `verify` program.
//!
//! The types and their meanings are those of the files in adobe/skills and NVIDIA/skills.

use serde_json::{Value, json};

use super::{draft::ContractDraft, skill_files::files_named_by};
use crate::{
    expr::{Expr, Pattern},
    format::{Case, Matcher, Oracle, Verify},
    globs::{normalize_path, path_glob},
    layer::FileChange,
    manifest::paths,
};

/// The keys that say what a check is to look for. With one of them, an assertion is more than its sentence.
pub const OPERAND_KEYS: &[&str] = &[
    "pattern",
    "regex",
    "phrase",
    "value",
    "values",
    "expected",
    "path",
    "glob",
    "content_pattern",
    "command",
];

#[derive(Clone, Copy)]
enum AssertionType {
    /// The answer has the phrase or pattern, or lacks it.
    InAnswer(bool),
    /// The answer lacks the `pattern`, read both as one and as a phrase in any letter case.
    NotInOutput,
    FileExists(bool),
    FolderExists(bool),
    InFile(bool),
    MaxFileCount,
    CommandSucceeds,
}

const TYPES: &[(&str, AssertionType)] = &[
    ("contains", AssertionType::InAnswer(true)),
    ("contains_phrase", AssertionType::InAnswer(true)),
    ("contains_pattern", AssertionType::InAnswer(true)),
    ("output_contains", AssertionType::InAnswer(true)),
    ("regex", AssertionType::InAnswer(true)),
    ("not_contains", AssertionType::InAnswer(false)),
    ("not_contains_phrase", AssertionType::InAnswer(false)),
    ("not_contains_pattern", AssertionType::InAnswer(false)),
    ("output_not_contains", AssertionType::NotInOutput),
    ("file_exists", AssertionType::FileExists(true)),
    ("file_matches_glob", AssertionType::FileExists(true)),
    ("file_not_exists", AssertionType::FileExists(false)),
    ("dir_exists", AssertionType::FolderExists(true)),
    ("dir_not_exists", AssertionType::FolderExists(false)),
    ("file_contains", AssertionType::InFile(true)),
    ("file_not_contains", AssertionType::InFile(false)),
    ("max_file_count", AssertionType::MaxFileCount),
    ("command_succeeds", AssertionType::CommandSucceeds),
];

pub fn type_names<'a>() -> impl Iterator<Item = &'a str> + Clone {
    TYPES.iter().map(|(name, _)| *name)
}

pub enum TypedCheck {
    Oracle(Oracle),
    Program(Verify),
}

/// What is wrong with an assertion, and how to mend it.
type Flaw = (String, String);

pub struct TypedAssertion<'a> {
    kind: AssertionType,
    item: &'a Value,
}

impl<'a> TypedAssertion<'a> {
    /// There is none for an unknown type, or for a known one that only labels a sentence.
    pub fn of(item: &'a Value) -> Option<Self> {
        let (_, kind) = TYPES.iter().find(|(name, _)| item["type"] == *name)?;
        let has_operand = OPERAND_KEYS.iter().any(|key| !item[key].is_null());
        (has_operand || !item["max"].is_null()).then_some(Self { kind: *kind, item })
    }

    /// The keys that this type reads.
    pub fn keys(&self) -> &'static [&'static str] {
        match self.kind {
            AssertionType::InAnswer(_) | AssertionType::NotInOutput => {
                &["pattern", "phrase", "value"]
            }
            AssertionType::FileExists(_) => &["path", "glob", "content_pattern"],
            AssertionType::FolderExists(_) => &["path", "glob"],
            AssertionType::InFile(_) => &["path", "glob", "pattern", "phrase", "value"],
            AssertionType::MaxFileCount => &["path", "max"],
            AssertionType::CommandSucceeds => &["command", "timeout_seconds"],
        }
    }

    pub fn read(&self, draft: &mut ContractDraft, case: &Case) -> Result<TypedCheck, Flaw> {
        let left = LeftFiles { draft, case };
        let (variable, condition) = match self.kind {
            AssertionType::CommandSucceeds => return self.program(draft, case),
            AssertionType::InAnswer(wanted) => {
                ("text", holds(wanted, &matches("text", &self.sought()?)))
            }
            AssertionType::NotInOutput => {
                ("text", holds(false, &matches("text", &self.forbidden()?)))
            }
            AssertionType::FileExists(wanted) => {
                let content = self.text("content_pattern").map(multi_line).transpose()?;
                let found = left.count(&self.paths("")?, content.as_ref());
                ("files", holds(wanted, &format!("{found} > 0")))
            }
            AssertionType::FolderExists(wanted) => {
                let found = left.count(&self.paths("/**")?, None);
                ("files", holds(wanted, &format!("{found} > 0")))
            }
            AssertionType::InFile(wanted) => {
                let paths = self.paths("")?;
                let found = left.count(&paths, Some(&self.sought()?));
                let has_text = holds(wanted, &format!("{found} > 0"));
                (
                    "files",
                    format!("{} > 0 && {has_text}", left.count(&paths, None)),
                )
            }
            AssertionType::MaxFileCount => {
                let most = self.item["max"].as_u64().ok_or_else(|| lacks("max"))?;
                let found = left.count(&self.paths("/**")?, None);
                ("files", format!("{found} > 0 && {found} <= {most}"))
            }
        };
        let that = Expr::new(&condition)
            .map_err(|why| (format!("cannot be checked: {why}"), "shorten it".into()))?;
        let oracle = draft.implied_oracle(variable, Matcher::True, &case.place);
        Ok(TypedCheck::Oracle(Oracle { that, ..oracle }))
    }

    fn text(&self, key: &str) -> Option<&'a str> {
        self.item[key].as_str().filter(|text| !text.is_empty())
    }

    /// The `pattern`, or the `phrase` or `value` as one. A `value` is a pattern where the type says so.
    fn sought(&self) -> Result<Pattern, Flaw> {
        let kind = self.text("type").unwrap_or_default();
        let is_pattern = kind == "regex" || kind.ends_with("_pattern");
        match (
            self.text("pattern"),
            self.text("phrase"),
            self.text("value"),
        ) {
            (Some(pattern), None, None) => multi_line(pattern),
            (None, None, Some(pattern)) if is_pattern => multi_line(pattern),
            (None, Some(phrase), None) | (None, None, Some(phrase)) => {
                compile(&regex::escape(phrase))
            }
            _ => Err((
                "needs exactly one of `pattern`, `phrase` and `value`, as a string".into(),
                "write an assertion for each thing to look for".into(),
            )),
        }
    }

    fn forbidden(&self) -> Result<Pattern, Flaw> {
        let Some(pattern) = self.text("pattern") else {
            return compile(&format!("(?i){}", self.sought()?.source()));
        };
        let phrase = format!("(?i:{})", regex::escape(pattern));
        match Pattern::new(pattern) {
            Ok(_) => multi_line(&format!("{phrase}|{pattern}")),
            Err(_) => compile(&phrase),
        }
    }

    /// Matches the paths that the assertion's `path` or `glob` stands for, once `suffix` is added to it.
    fn paths(&self, suffix: &str) -> Result<Pattern, Flaw> {
        let written = self.text("path").or(self.text("glob"));
        let path = normalize_path(written.ok_or_else(|| lacks("path"))?);
        let help = "give a path or a glob within the workspace";
        let unusable = |why| (format!("has an unusable path: {why}"), help.to_owned());
        paths::within_root(&path).map_err(unusable)?;
        // A name such as `app/[id]` may be meant as it is.
        let as_written = globset::escape(&path);
        let mut alternatives = Vec::new();
        for glob in [path, as_written] {
            let glob = format!("{glob}{suffix}");
            let glob = path_glob(glob.trim_start_matches('/')).map_err(unusable)?;
            alternatives.push(over_characters(glob.regex()));
        }
        alternatives.dedup();
        compile(&alternatives.join("|"))
    }

    fn program(&self, draft: &mut ContractDraft, case: &Case) -> Result<TypedCheck, Flaw> {
        let command = self.text("command").ok_or_else(|| lacks("command"))?;
        let seconds = self.item["timeout_seconds"]
            .as_u64()
            .filter(|&seconds| seconds > 0);
        Ok(TypedCheck::Program(Verify {
            id: String::new(),
            place: case.place.clone(),
            command: vec!["sh".into(), "-c".into(), command.into()],
            stdin: None,
            files: files_named_by(draft, command, &case.place),
            edit: None,
            timeout: seconds.map(std::time::Duration::from_secs),
            exit: Some(0),
            junit: None,
            protect: Vec::new(),
            // The command is there to try the target's work, and the file has no way to say more.
            editable: vec!["**".into()],
            description: None,
        }))
    }
}

/// The files that a trial leaves: those that the target wrote, and those of the case that it did not touch.
struct LeftFiles<'a, 'd> {
    draft: &'a ContractDraft<'d>,
    case: &'a Case,
}

impl LeftFiles<'_, '_> {
    /// An expression for the number of them that have such a path, and such content if that is given.
    fn count(&self, paths: &Pattern, content: Option<&Pattern>) -> String {
        let mut condition = matches("path", paths);
        if let Some(content) = content {
            let has_content = matches("files[path]", content);
            condition += &format!(" && type(files[path]) == string && {has_content}");
        }
        let written = format!("size(files.filter(path, {condition}))");
        let given = self.given(paths, content);
        if given.is_empty() {
            return written;
        }
        let untouched = "!(path in files) && !(path in deleted)";
        format!(
            "{written} + size({}.filter(path, {untouched}))",
            json!(given)
        )
    }

    fn given(&self, paths: &Pattern, content: Option<&Pattern>) -> Vec<String> {
        let mut given = Vec::new();
        for (destination, source) in &self.case.files {
            for (suffix, file) in paths::at_or_below(&self.draft.files.attachments.0, source) {
                let path = normalize_path(&format!("./{destination}{suffix}"));
                let has_content = |content: &Pattern| match file {
                    FileChange::Write { bytes, .. } => {
                        content.is_match(&String::from_utf8_lossy(bytes))
                    }
                    _ => false,
                };
                if paths.is_match(&path) && content.is_none_or(has_content) {
                    given.push(path);
                }
            }
        }
        given
    }
}

fn holds(wanted: bool, condition: &str) -> String {
    if wanted {
        condition.into()
    } else {
        format!("!({condition})")
    }
}

/// A JSON string is a CEL string too.
fn matches(value: &str, pattern: &Pattern) -> String {
    format!("{value}.matches({})", json!(pattern.source()))
}

/// `^` and `$` match at each line.
fn multi_line(pattern: &str) -> Result<Pattern, Flaw> {
    compile(&format!("(?m){pattern}"))
}

fn compile(pattern: &str) -> Result<Pattern, Flaw> {
    let help = "write it without look-around or back-references, and escape what is meant as it is";
    Pattern::new(pattern).map_err(|why| (format!("has a pattern that is {why}"), help.into()))
}

fn lacks(key: &str) -> Flaw {
    (
        format!("has no usable `{key}`"),
        "its `type` needs one".into(),
    )
}

/// A glob's pattern is one over bytes, with each byte beyond ASCII as `\xNN`. Expressions match characters.
fn over_characters(over_bytes: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = over_bytes.trim_start_matches("(?-u)");
    while let Some((before, escaped)) = rest.split_once('\\') {
        bytes.extend(before.bytes());
        let digits = escaped.strip_prefix('x').and_then(|digits| digits.get(..2));
        if let Some(byte) = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            bytes.push(byte);
            rest = &escaped[3..];
        } else {
            bytes.push(b'\\');
            bytes.extend(escaped[..1].bytes());
            rest = &escaped[1..];
        }
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}
