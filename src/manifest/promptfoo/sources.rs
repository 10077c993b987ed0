//! Reads the files that promptfoo's `file://` references name.

use std::{cell::RefCell, collections::BTreeSet, path::Path};

use serde_json::Value;

use crate::{
    format::Place,
    globs::normalize_path,
    manifest::{
        diagnostic::Diagnostic,
        files::DOCUMENT_LIMIT,
        parse::{
            json,
            rows::{RowFile, read_rows, stem_and_extension},
            text, yaml,
        },
        paths::{self, GitIgnored},
    },
};

/// The files of one config or sheet. Paths that it takes and gives start from the root.
pub struct PromptfooFiles<'a> {
    root: &'a Path,
    /// The folder from which references start.
    base: String,
    read: RefCell<BTreeSet<String>>,
}

pub fn file_reference(value: &Value) -> Option<&str> {
    value.as_str()?.strip_prefix("file://")
}

/// Whether a path, which may be followed by `:function`, has one of these extensions.
pub fn has_extension(path: &str, extensions: &[&str]) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    let (_, extension) = stem_and_extension(name.split(':').next().unwrap_or_default());
    extensions.contains(&extension.to_lowercase().as_str())
}

impl<'a> PromptfooFiles<'a> {
    pub fn new(root: &'a Path, base: &str) -> Self {
        Self {
            root,
            base: base.into(),
            read: RefCell::default(),
        }
    }

    /// The same project, for the references in a file of another folder.
    pub fn beside(&self, path: &str) -> Self {
        Self::new(
            self.root,
            path.rsplit_once('/').map_or("", |(folder, _)| folder),
        )
    }

    /// The path that a reference stands for.
    pub fn locate(&self, reference: &str) -> String {
        let reference = reference.strip_prefix("file://").unwrap_or(reference);
        normalize_path(&Path::new(&self.base).join(reference).to_string_lossy())
    }

    /// The files that a path or a glob names, of which there is at least one.
    pub fn matching(&self, pattern: &str) -> Result<Vec<String>, String> {
        let mut found = Vec::new();
        if paths::is_glob(pattern) {
            found = paths::expand_glob(self.root, pattern, GitIgnored::Include)?;
        } else {
            found.push(pattern.to_owned());
        }
        found.retain(|path| self.root.join(path).is_file());
        if found.is_empty() {
            return Err(format!("there is no file `{pattern}`"));
        }
        Ok(found)
    }

    /// The files whose content has been taken so far.
    pub fn files_read(&self) -> Vec<String> {
        self.read.borrow().iter().cloned().collect()
    }

    pub fn text(&self, path: &str) -> Result<String, String> {
        self.note(path)?;
        self.program_text(path)
    }

    /// The text of a file that stays where it is, to be run.
    pub fn program_text(&self, path: &str) -> Result<String, String> {
        self.require_file(path)?;
        let text = text::read(self.root, &path.into(), DOCUMENT_LIMIT).map_err(describe)?;
        Ok(text::normalize_line_endings(text))
    }

    /// The value in a JSON or YAML file.
    pub fn document(&self, path: &str) -> Result<Value, String> {
        self.note(path)?;
        let file = RowFile::new(self.root, path, None).map_err(describe)?;
        file.parse_whole().map_err(describe)
    }

    pub fn rows(&self, path: &str) -> Result<Vec<Value>, String> {
        self.note(path)?;
        let mut rows = Vec::new();
        read_rows(self.root, path, &mut |row, _| rows.push(row)).map_err(describe)?;
        Ok(rows)
    }

    /// What a reference stands for: the value in a JSON or YAML file, or the trimmed text of another.
    pub fn content(&self, reference: &str) -> Result<Value, String> {
        let path = self.locate(reference);
        if has_extension(&path, &["json", "yaml", "yml"]) {
            return self.document(&path);
        }
        Ok(self.text(&path)?.trim().into())
    }

    /// Parses text that is JSON or YAML.
    pub fn parse(text: &str) -> Result<Value, String> {
        let name = "the text".into();
        if let Ok(value) = json::parse(text, &Place::line(&name, 1)) {
            return Ok(value);
        }
        let documents = yaml::parse(text, &name).map_err(|diagnostic| diagnostic.message)?;
        Ok(documents.first().map_or(Value::Null, |node| node.to_json()))
    }

    fn note(&self, path: &str) -> Result<(), String> {
        if has_extension(
            path,
            &[
                "js", "cjs", "mjs", "ts", "mts", "cts", "py", "rb", "sh", "go",
            ],
        ) {
            return Err(format!(
                "`{path}` is a program that promptfoo runs to get it"
            ));
        }
        self.require_file(path)?;
        self.read.borrow_mut().insert(path.into());
        Ok(())
    }

    /// What is read is sent to a model, so a sheet must not reach the host's other files, even through a link.
    fn require_file(&self, path: &str) -> Result<(), String> {
        match self.root.join(path).canonicalize() {
            Ok(real) if !real.starts_with(self.root) => {
                Err(format!("`{path}` lies outside the project"))
            }
            Ok(real) if real.is_file() => Ok(()),
            _ => Err(format!("there is no file `{path}`")),
        }
    }
}

fn describe(diagnostic: Diagnostic) -> String {
    format!("{}: {}", diagnostic.place, diagnostic.message)
}
