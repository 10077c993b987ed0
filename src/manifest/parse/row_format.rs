//! The formats of files of rows, and the callbacks through which each is read.

use std::ops::ControlFlow;

use serde::Deserialize;
use serde_json::Value;

use crate::{format::Place, manifest::diagnostic::Diagnostic};

/// A format, under the names that `format` and file extensions give it.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RowFormat {
    #[serde(alias = "ndjson")]
    Jsonl,
    Json,
    Csv,
    #[serde(alias = "tab")]
    Tsv,
}

impl RowFormat {
    /// Whether its rows are cells of text below a header.
    pub fn has_columns(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv)
    }
}

/// One row of a file, and the line on which it starts.
pub struct FileRow {
    pub value: Value,
    pub place: Place,
}

/// Takes each row, or the error in it, and says whether to read on.
pub type RowSink<'a> = &'a mut dyn FnMut(Result<FileRow, Diagnostic>) -> ControlFlow<()>;

/// Says whether the caller expects a column of this name. That helps to find a CSV file's separator and header.
pub type ColumnFilter<'a> = &'a dyn Fn(&str) -> bool;
