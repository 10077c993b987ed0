//! The manifest's values, with every default filled in. Runs store them, so they are a stored format.

use std::{collections::BTreeMap, time::Duration};

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Capabilities, FaultClass, Limits, Place, ProbeClass};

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
    /// With the default `pass_rate` where it stands.
    pub thresholds: Vec<Threshold>,
    /// As declared. A class that is absent has the floor 1.
    pub floors: BTreeMap<ProbeClass, f64>,
    pub tier: Tier,
    /// Whether any of its runners, or its judge, is live.
    pub live: bool,
    pub capabilities: Capabilities,
    pub timeout: Duration,
    /// The keys `memory`, `processes`, `output` and `writes`.
    pub limits: Limits,
    pub fail_on: Vec<FaultClass>,
    pub require: Vec<CoverageRule>,
    pub gate: Option<Gate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SuiteKind {
    Behavioral,
    Routing,
}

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub owner: String,
    pub flake_policy: String,
    pub rollback: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Threshold {
    /// As written, and as the result names it.
    pub name: String,
    pub measure: Measure,
    pub comparison: Comparator,
    pub bound: f64,
}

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

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Statistic {
    Overall,
    Min,
    Max,
    Stdev,
    Pstdev,
}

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Adapter {
    #[default]
    Command,
    Claude,
    Codex,
    Gemini,
    Chat,
    Http,
    Mcp,
    Records,
}

impl Adapter {
    pub fn is_agent(self) -> bool {
        matches!(self, Self::Claude | Self::Codex | Self::Gemini)
    }
}

crate::display_as_serialized!(Tier, CoverageRule, Comparator, Adapter);
