//! What the oracles make of trials.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Place;

/// Whether something meets its standard, or whether that could not be measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Conformance {
    Meets,
    DoesNotMeet,
    Unmeasured,
}

crate::display_as_serialized!(Conformance);

impl Conformance {
    /// The worse of the two. A miss is worse than what could not be measured.
    pub(crate) fn or_worse(self, other: Self) -> Self {
        match (self, other) {
            (Self::Meets, other) => other,
            (_, Self::DoesNotMeet) => Self::DoesNotMeet,
            _ => self,
        }
    }
}

/// A measure's value with its 95% interval, and how it stands against its threshold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Measured {
    pub value: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// The threshold as text, such as `>= 0.8`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<Conformance>,
    /// Why it could not be decided, or what its value leaves out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<String>,
}

/// One oracle's result on one trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    /// The oracle's id, or else its expression.
    pub oracle: String,
    pub place: Place,
    pub passed: bool,
    pub gate: bool,
    /// What was wanted, such as `equals "approved"`.
    pub expected: String,
    /// The value seen, or why there was none, cut to a few hundred characters.
    pub saw: String,
}

impl Check {
    /// Stands in for the oracle's name in a check of how the target itself ended.
    pub(crate) const THE_TARGET: &str = "the target";
}

/// How well the judge agreed with the labelled examples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Calibration {
    pub examples: usize,
    pub verdicts: usize,
    pub agreement: Option<f64>,
    pub kappa: Option<f64>,
    pub min_agreement: f64,
    pub decision: Conformance,
    /// Why the judge does not qualify, or why that is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<String>,
    /// The examples on which the judge and the label differ.
    pub disagreements: Vec<Place>,
}
