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
    #[serde(alias = "yml")]
    Yaml,
    Parquet,
}

impl RowFormat {
    /// Whether its rows are cells of text below a header.
    pub fn has_columns(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv)
    }

    /// Whether a file is one value of any shape, and not a series of rows.
    pub fn is_document(self) -> bool {
        matches!(self, Self::Json | Self::Yaml)
    }
}

/// Where the names of a sheet's columns come from.
pub enum SheetHeader {
    FirstRow,
    /// The first row, which is refused if it looks like data.
    CheckedFirstRow,
    /// The sheet has no header.
    Given(Vec<String>),
}

/// One row of a file, and the line on which it starts. In Parquet its number stands for the line.
pub struct FileRow {
    pub value: Value,
    pub place: Place,
}

/// Takes each row, or the error in it, and says whether to read on.
pub type RowSink<'a> = &'a mut dyn FnMut(Result<FileRow, Diagnostic>) -> ControlFlow<()>;

/// Says whether the caller expects a column of this name. That helps to find a CSV file's separator and header.
pub type ColumnFilter<'a> = &'a dyn Fn(&str) -> bool;
