//! What `mutate` found out about each line of a file.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One edited file, with the share of its edits that the evaluation caught.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileCoverage {
    pub file: String,
    pub caught: usize,
    /// The edits that were selected, whatever became of them.
    pub edits: usize,
    /// `caught` ÷ `edits`.
    pub score: f64,
    /// Every line of the file.
    pub lines: Vec<LineCoverage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LineCoverage {
    pub number: u32,
    pub text: String,
    /// Absent where no edit tests it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<LineStatus>,
    /// The edits that start on this line.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<EditOutcome>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EditOutcome {
    /// The id of the edit, which is also that of its probe.
    pub id: String,
    pub status: LineStatus,
    pub change: String,
}

/// Where a line's edits disagree, the later variant wins: an edit that went unmeasured might have been a miss.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum LineStatus {
    BreaksSetup,
    Unread,
    NoEffect,
    Noisy,
    Protected,
    Unmeasured,
    Unprotected,
}

crate::display_as_serialized!(LineStatus);
