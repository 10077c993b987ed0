//! A `verify` program.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Edit, Files};
use crate::{expr::Template, format::Place};

/// A program, such as a hidden test, that runs on a copy of what the target left.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verify {
    pub id: String,
    pub place: Place,
    /// An argument may be a template over the case.
    pub command: Vec<String>,
    pub stdin: Option<Template>,
    pub files: Files,
    pub edit: Option<Edit>,
    /// Without one, the suite's timeout applies.
    pub timeout: Option<Duration>,
    /// The exit code that passes. `None` stands for `"nonzero"`.
    pub exit: Option<i32>,
    /// A path or glob of the JUnit XML files that the program writes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub junit: Option<String>,
    /// Globs of the files in which the target's changes do not count.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub protect: Vec<String>,
    /// Globs of the files that are the target's to change, though they look like part of the test.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub editable: Vec<String>,
    /// What it checks, in the words of another tool's case file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

impl Verify {
    /// Whether it is told nothing of the answer but the files, and so can be tried on a case's `solution`.
    pub fn tests_only_files(&self) -> bool {
        let mut variables = self.stdin.iter().flat_map(|stdin| stdin.variables());
        variables.all(|name| ["input", "data", "files"].contains(&name.as_str()))
    }

    pub fn accepts(&self, exit: i32) -> bool {
        match self.exit {
            Some(wanted) => exit == wanted,
            None => exit != 0,
        }
    }
}
