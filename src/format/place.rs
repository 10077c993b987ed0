//! A position in one of the user's files.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Where something was written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Place {
    /// The file's path from the project's root.
    pub file: Arc<str>,
    /// Lines count from 1.
    pub line: u32,
    /// Byte offset within the line, and length. A length of 0 stands for the whole line.
    #[serde(skip)]
    pub span: (u32, u32),
}

impl Place {
    pub(crate) fn line(file: &Arc<str>, line: usize) -> Self {
        Self {
            file: file.clone(),
            line: line as u32,
            span: (0, 0),
        }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
