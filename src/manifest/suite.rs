//! The manifest's values, with every default filled in. Runs store them, so they are a stored format.

use std::{collections::BTreeMap, time::Duration};

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Place, ProbeClass};
use crate::{
    evidence::FaultClass,
    expr::Expr,
    policy::{Capabilities, Confinement, Endpoint, Limits, WorkspaceMode},
};

#[derive(Clone, Debug, Default)]
pub struct Manifest {
    /// What the `subjects` globs matched.
    pub subjects: Vec<String>,
    pub workspace: WorkspaceSettings,
    pub confinement: Confinement,
    pub runners: BTreeMap<String, Runner>,
    pub suites: Vec<Suite>,
    pub deferred: Vec<Deferral>,
    pub waivers: Vec<Waiver>,
}

#[derive(Clone, Debug, Default)]
pub struct WorkspaceSettings {
    pub exclude: Vec<String>,
    pub provision: Vec<String>,
    pub mode: WorkspaceMode,
}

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
    pub comparison: Comparison,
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
pub enum Comparison {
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Runner {
    pub name: String,
    pub place: Place,
    pub adapter: Adapter,
    /// Templates over `input`. For an agent CLI, what to start instead of its usual name.
    pub command: Vec<String>,
    pub model: Option<String>,
    pub parameters: BTreeMap<String, Value>,
    pub label: Option<String>,
    pub url: Option<String>,
    pub env: BTreeMap<String, String>,
    pub pass_env: Vec<String>,
    pub secrets: Vec<String>,
    pub egress: Vec<Endpoint>,
    /// Absolute, with `~` expanded.
    pub read: Vec<std::path::PathBuf>,
    pub home: BTreeMap<String, std::path::PathBuf>,
    /// A list in the manifest means `transport`; a table names each code's class.
    pub fault_exit_codes: BTreeMap<i32, FaultClass>,
    pub retries: u32,
    pub concurrency: Option<usize>,
    pub prices: Option<Prices>,
    /// `records`: the file of rows.
    pub path: Option<String>,
    /// `records`: field to an expression over `row` and `index`.
    pub map: BTreeMap<String, Expr>,
    /// `http`: the path that answers once the service is up.
    pub ready: Option<String>,
    /// `http`: sent with every request. `${NAME}` stands for one of `secrets` or `pass_env`.
    pub headers: BTreeMap<String, String>,
    /// `mcp`: the tools that may be called.
    pub tools: Vec<String>,
}

impl Runner {
    pub fn is_live(&self) -> bool {
        self.adapter.is_agent()
            || !self.secrets.is_empty()
            || !self.egress.is_empty()
            || self.url.is_some()
            || self.model.is_some()
    }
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

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    /// Defaults to `input`.
    pub cached: Option<f64>,
}

crate::display_as_serialized!(Tier, CoverageRule, Comparison, Adapter);
