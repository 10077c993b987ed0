//! The manifest's values, with every default filled in. Its suites are stored with each run, and so are in `format`.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    expr::{Expr, Template},
    format::{Adapter, Confinement, Deferral, Endpoint, FaultClass, Place, Suite, Usage, Waiver},
    policy::WorkspaceMode,
};

/// The top level of the manifest.
#[derive(Clone, Debug, Default)]
pub struct Manifest {
    /// The paths that the `subjects` globs matched, sorted.
    pub subjects: Vec<String>,
    pub workspace: WorkspaceSettings,
    pub confinement: Confinement,
    pub runners: BTreeMap<String, RunnerSettings>,
    pub suites: Vec<Suite>,
    pub deferred: Vec<Deferral>,
    /// The waivers that are still in force.
    pub waivers: Vec<Waiver>,
}

/// The `[workspace]` table, which says what trials see of the project.
#[derive(Clone, Debug, Default)]
pub struct WorkspaceSettings {
    /// Globs of the files that trials do not see.
    pub exclude: Vec<String>,
    /// Folders that trials see although git ignores them.
    pub provision: Vec<String>,
    pub mode: WorkspaceMode,
}

/// A `[runner.NAME]` table, which says how to reach a target or a judge.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunnerSettings {
    pub name: String,
    pub place: Place,
    pub adapter: Adapter,
    /// The program and its arguments, which may be templates over `input`. For an agent CLI, this is what to start
    /// instead of its usual name.
    pub command: Vec<String>,
    pub model: Option<String>,
    pub parameters: BTreeMap<String, Value>,
    pub label: Option<String>,
    pub url: Option<String>,
    pub api: Option<ApiKind>,
    /// Where skills are installed, relative to the trial's `HOME`.
    pub skills_dir: Option<String>,
    pub env: BTreeMap<String, String>,
    /// A `.env` file, by its absolute path. It is read only when the runner is needed.
    pub env_file: Option<PathBuf>,
    pub pass_env: Vec<String>,
    pub secrets: Vec<String>,
    pub egress: Vec<Endpoint>,
    /// Further host paths that the target may read. They are absolute, with `~` expanded.
    pub read: Vec<PathBuf>,
    /// The host files to copy into the target's `HOME`, keyed by their destination there.
    pub home: BTreeMap<String, PathBuf>,
    /// The exit codes that mean a broken environment. A plain list in the manifest gives each the class `transport`.
    pub fault_exit_codes: BTreeMap<i32, FaultClass>,
    /// `None` rides out an outage for as long as is usual.
    pub retries: Option<u32>,
    pub concurrency: Option<usize>,
    pub prices: Option<Prices>,
    /// For the `records` adapter, the file of rows.
    pub path: Option<String>,
    /// For the `records` adapter, an expression over `row` and `index` for each field of a record.
    pub map: BTreeMap<String, Expr>,
    /// For the `http` adapter, the path that answers once the service is up.
    pub ready: Option<String>,
    /// The headers sent with every request. `${NAME}` stands for one of `secrets` or `pass_env`.
    pub headers: BTreeMap<String, String>,
    /// For the `chat` adapter, `parameters.system` if that is text.
    pub system: Option<Template>,
    /// For the `mcp` adapter, the tools that may be called.
    pub tools: Vec<String>,
}

impl RunnerSettings {
    /// Whether the skills among a suite's subjects are installed for its trials.
    pub fn installs_skills(&self) -> bool {
        self.adapter.is_agent() || self.skills_dir.is_some()
    }

    /// Whether the runner may call a model or use the network, so that its answers are noisy and may cost money.
    pub fn is_live(&self) -> bool {
        self.adapter.is_agent()
            || !self.secrets.is_empty()
            || !self.egress.is_empty()
            || self.url.is_some()
            || self.model.is_some()
    }
}

/// What a model costs, in US dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    /// The price of cached input tokens, where it differs from `input`.
    pub cached: Option<f64>,
    pub cache_write: Option<f64>,
}

impl Prices {
    /// What Anthropic and OpenAI charge for writing to the cache, as a multiple of the price of input.
    const CACHE_WRITE_FACTOR: f64 = 1.25;
    const LONG_CACHE_WRITE_FACTOR: f64 = 2.0;

    /// In US dollars.
    pub fn cost_of(&self, usage: &Usage) -> f64 {
        let plain_input = usage
            .input_tokens
            .saturating_sub(usage.cached_tokens)
            .saturating_sub(usage.cache_write_tokens);
        let short_writes = usage
            .cache_write_tokens
            .saturating_sub(usage.long_cache_write_tokens);
        let microdollars = plain_input as f64 * self.input
            + usage.cached_tokens as f64 * self.cached.unwrap_or(self.input)
            + short_writes as f64
                * self
                    .cache_write
                    .unwrap_or(self.input * Self::CACHE_WRITE_FACTOR)
            + usage.long_cache_write_tokens as f64
                * self
                    .cache_write
                    .unwrap_or(self.input * Self::LONG_CACHE_WRITE_FACTOR)
            + usage.output_tokens as f64 * self.output;
        microdollars / 1e6
    }
}

/// The API through which a `chat` runner or an ACP agent calls its model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ApiKind {
    OpenAi,
    Anthropic,
    /// Only for an ACP agent.
    Gemini,
}
