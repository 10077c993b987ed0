//! A second arm for the clean trials to be measured against, and what came of that.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Measured, is_default};

/// The name of the measure that compares the arms.
pub const LIFT: &str = "lift";

/// The name of the measure that gives the share of a case's gating oracles that held.
pub const ASSERTION_RATE: &str = "assertion_rate";
/// The name of the measure that compares the arms by that share.
pub const ASSERTION_LIFT: &str = "assertion_rate.lift";

/// What the target is compared with in the same run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(crate) enum Against {
    /// The project without the suite's subject.
    NoSubject,
    /// The project at the commit of the suite's baseline.
    Baseline,
    /// The project at this git revision.
    Revision(String),
}

impl Against {
    /// Completes "better than …".
    pub fn describe(&self) -> String {
        match self {
            Self::NoSubject => "without its subject".into(),
            Self::Baseline => "its baseline's commit".into(),
            Self::Revision(revision) => format!("at `{revision}`"),
        }
    }
}

impl From<String> for Against {
    fn from(text: String) -> Self {
        match text.as_str() {
            "none" => Self::NoSubject,
            "baseline" => Self::Baseline,
            _ => Self::Revision(text),
        }
    }
}

impl From<Against> for String {
    fn from(against: Against) -> Self {
        against.to_string()
    }
}

impl fmt::Display for Against {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoSubject => "none",
            Self::Baseline => "baseline",
            Self::Revision(revision) => revision,
        })
    }
}

/// How the target did against a second arm of the same run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AgainstResult {
    /// `none`, `baseline` or a git revision.
    pub what: String,
    pub commit: Option<String>,
    pub outcome: ChangeOutcome,
    /// The target's pass rate less the other arm's.
    pub lift: Measured,
    /// The same for the share of assertions that held.
    pub assertion_lift: Measured,
    /// The assertions behind that lift. It is absent where no case has several, since they then say no more than its passes.
    pub assertions_held: Option<HeldAssertions>,
    /// The other arm's measures.
    pub measures: BTreeMap<String, Measured>,
    /// Input and output tokens together.
    pub tokens: Option<MeanChange>,
    pub cost: Option<MeanChange>,
    pub duration_ms: Option<MeanChange>,
    /// The cases whose pass rates differ, the lost first.
    pub differ: Vec<CaseChange>,
    /// The cases that passed every trial in both arms.
    pub pass_either_way: Vec<String>,
}

/// The assertions that held, then those that were decided, in the other arm and in the target's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HeldAssertions {
    pub before: [u32; 2],
    pub after: [u32; 2],
}

/// The mean of a trial in the other arm, and in the target's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MeanChange {
    pub before: f64,
    pub after: f64,
    pub change: f64,
}

/// How the target's results compare with the other side's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChangeOutcome {
    Better,
    Worse,
    Same,
    /// There are too few trials to tell.
    Undecided,
}

crate::display_as_serialized!(ChangeOutcome);

/// A case whose pass rate changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CaseChange {
    pub case: String,
    pub lost: bool,
    /// Passed trials, then measured trials.
    pub before: [u32; 2],
    pub after: [u32; 2],
    /// On a live suite, this case's own trials show that the change is not chance.
    #[serde(default, skip_serializing_if = "is_default")]
    pub confirmed: bool,
}
