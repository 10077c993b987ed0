//! The parts of a manifest that runs store, with every default filled in.

use std::{collections::BTreeMap, fmt, time::Duration};

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Against, Capabilities, Endpoint, FaultClass, Limits, Place, ProbeClass};

/// An admitted gap in coverage, with who owns it and what would close it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Deferral {
    pub subject: Option<String>,
    pub id: Option<String>,
    pub owner: String,
    pub missing_evidence: String,
    pub exit_condition: String,
    #[schemars(with = "Option<String>")]
    pub expires: Option<Date>,
}

impl Deferral {
    /// Its subject, or else its id.
    pub(crate) fn name(&self) -> &str {
        self.subject
            .as_deref()
            .or(self.id.as_deref())
            .unwrap_or_default()
    }
}

/// Keeps one known failure from gating, until a date.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Waiver {
    pub suite: String,
    /// `case:ID`, `probe:ID` or `concern:CODE`.
    pub item: String,
    pub owner: String,
    pub reason: String,
    /// The last day on which it holds.
    #[schemars(with = "String")]
    pub expires: Date,
}

/// What a waiver can excuse.
#[derive(Clone, Copy)]
pub enum Waivable<'a> {
    Case(&'a str),
    Probe(&'a str),
    Concern(&'a str),
}

impl Waiver {
    pub(crate) fn excuses(&self, item: Waivable) -> bool {
        let wanted = match item {
            Waivable::Case(id) => ("case", id),
            Waivable::Probe(id) => ("probe", id),
            Waivable::Concern(code) => ("concern", code),
        };
        self.item.split_once(':') == Some(wanted)
    }
}

/// One `[[suite]]`: a contract, the runners that it is tried on, and the standard that they must meet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Suite {
    pub id: String,
    pub place: Place,
    pub contract: String,
    pub runners: Vec<String>,
    pub subjects: Vec<String>,
    pub kind: SuiteKind,
    pub fixtures: Vec<String>,
    pub repetitions: u32,
    /// The declared thresholds, and the default one on `pass_rate` where that applies.
    pub thresholds: Vec<Threshold>,
    /// The share of each class of probes that must be caught, as declared. An absent class has the floor 1.
    pub floors: BTreeMap<ProbeClass, f64>,
    pub tier: Tier,
    /// Whether any of its runners, or its judge, is live.
    pub live: bool,
    pub capabilities: Capabilities,
    pub timeout: Duration,
    /// The keys `memory`, `processes`, `output` and `writes`.
    pub limits: Limits,
    /// The faults that count as the target's own failure.
    pub fail_on: Vec<FaultClass>,
    pub require: Vec<CoverageRule>,
    pub gate: Option<Gate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<Setup>,
    /// Without one, a trial works in a copy of the project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<OwnWorkspace>,
    /// As declared. [`super::Sampling`] has the limits that are in force.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_repetitions: Option<u32>,
    /// In a plan, it is there only if the run has that arm.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub against: Option<Against>,
    /// The threshold on `lift`. It is kept apart from the others, since it needs both arms.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lift: Option<Threshold>,
    /// Likewise for `assertion_rate.lift`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assertion_lift: Option<Threshold>,
    /// It is there if the manifest's suite has `prompts`, and this one stands for one of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<PromptVariant>,
}

impl Suite {
    /// The id in the manifest, which the suites of its `prompts` share.
    pub fn declared_id(&self) -> &str {
        self.variant
            .as_ref()
            .map_or(&self.id, |variant| &variant.suite)
    }

    pub fn is_named(&self, id: &str) -> bool {
        self.id == id || self.declared_id() == id
    }
}

/// The two parts of the id `SUITE.PROMPT`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PromptVariant {
    pub suite: String,
    pub prompt: String,
}

/// What a trial works in, in place of the project.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OwnWorkspace {
    Empty,
    /// A copy of this folder of the project.
    Fixture(String),
}

/// The program that gets the project ready, once for all the trials of an arm.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    pub command: Vec<String>,
    pub egress: Vec<Endpoint>,
}

/// Only a behavioral suite counts as covering its subject. A routing one tests whether it is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SuiteKind {
    Behavioral,
    Routing,
}

/// How much a run pays for: no live suite, one trial of each, or everything.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Tier {
    Deterministic,
    Smoke,
    Full,
}

/// A kind of gap in what the oracles check. It is a hint, unless the suite has it in `require`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum CoverageRule {
    MalformedInput,
    WholeBody,
    PerRecord,
    OmissionAndCompleteness,
    SuccessIndicatorSeparation,
    StateChangeReadBack,
    SiblingCrossCheck,
}

/// Who answers for a live suite that blocks pull requests, and what is done when it misbehaves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub owner: String,
    pub flake_policy: String,
    pub rollback: String,
}

/// A bound that a measure must keep for the suite to pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Threshold {
    /// The measure's name as it was written, which is also its name in the result.
    pub name: String,
    pub measure: Measure,
    pub comparison: Comparator,
    pub bound: f64,
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.comparison, self.bound)
    }
}

/// A figure that sums up a suite's trials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Measure {
    PassRate,
    MinCaseRate,
    Stability,
    /// `pass@K`
    PassAny(u32),
    /// `pass^K`
    PassAll(u32),
    Recall,
    CleanPrecision,
    /// A `[metric.NAME]`, or an oracle with `gate = false`, by its id.
    Metric {
        name: String,
        statistic: Statistic,
    },
}

/// How a metric's values on single trials are summed up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Statistic {
    Overall,
    Min,
    /// The mean of the case in which that is lowest.
    #[serde(rename = "min_case")]
    MinCase,
    Max,
    Stdev,
    Pstdev,
}

/// How a measure must compare with its bound.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Comparator {
    #[serde(rename = ">=")]
    AtLeast,
    #[serde(rename = ">")]
    Above,
    #[serde(rename = "<=")]
    AtMost,
    #[serde(rename = "<")]
    Below,
    #[serde(rename = "==")]
    Exactly,
}

/// The kinds of target that a runner can be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Adapter {
    #[default]
    Command,
    Claude,
    Codex,
    Gemini,
    Acp,
    Chat,
    Http,
    Mcp,
    Records,
}

impl Adapter {
    pub fn is_agent(self) -> bool {
        match self {
            Self::Claude | Self::Codex | Self::Gemini | Self::Acp => true,
            Self::Command | Self::Chat | Self::Http | Self::Mcp | Self::Records => false,
        }
    }

    /// Every variant. They come from the derived schema, so that a new one cannot be forgotten.
    #[cfg(test)]
    pub(crate) fn all() -> Vec<Self> {
        let schema = schemars::schema_for!(Self);
        Vec::deserialize(schema.get("enum").unwrap()).unwrap()
    }
}

crate::display_as_serialized!(Tier, CoverageRule, Comparator, Adapter);
