//! What `init` looks at in a project, and what it finds out.

use std::{collections::BTreeSet, io, path::Path};

use crate::manifest::open_decoded;

/// How to build, run and test a project. Each is left out where the project does not show it.
pub struct DetectedProgram {
    pub language: &'static str,
    pub setup: Option<Vec<String>>,
    pub run: Option<Vec<String>>,
    /// The commands that together run all the tests.
    pub tests: Vec<Vec<String>>,
    /// Whether they start a script of the project's own, which need not print anything.
    pub tests_are_scripts: bool,
}

pub struct ProjectView<'a> {
    pub root: &'a Path,
    /// The files that trials would see.
    pub files: &'a BTreeSet<String>,
}

impl ProjectView<'_> {
    pub fn has(&self, path: &str) -> bool {
        self.files.contains(path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(String::as_str)
    }

    /// The text of a file. One that cannot be read tells nothing, as an empty one would.
    pub fn text(&self, path: &str) -> String {
        open_decoded(&self.root.join(path))
            .and_then(io::read_to_string)
            .unwrap_or_default()
    }
}

pub fn command(words: &[&str]) -> Vec<String> {
    words.iter().copied().map(String::from).collect()
}
