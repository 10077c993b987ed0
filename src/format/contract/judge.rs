//! The judge, and the examples that calibrate it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::format::{ExampleTurn, Place};

/// The contract's `[judge]`: which runner judges, and how it is calibrated.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JudgeSettings {
    pub place: Place,
    pub runner: String,
    /// The labelled examples, whether they were written inline or as the rows of a file.
    pub calibration: Vec<Example>,
    /// The file that `trialrun label` adds to. Its rows are among the examples.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<String>,
    /// Verdicts asked for each calibration example: 1, or 3 with a `brief` oracle.
    pub attempts: u32,
    pub min_agreement: f64,
    /// Whether the judge is sent the images that the target made.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub images: bool,
}

/// An answer whose right verdict is known.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Example {
    pub place: Place,
    /// The case whose input, data and oracles it takes; else it has its own, and the contract's oracles.
    pub case: Option<String>,
    /// The one judge oracle that the label is about; else all that apply, together.
    pub oracle: Option<String>,
    pub input: Value,
    pub data: Value,
    pub answer: String,
    pub files: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<ExampleTurn>,
    pub pass: bool,
    /// Why it has this label. The judge never sees it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}
