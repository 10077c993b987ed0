//! The manifest's values, with every default filled in. Its suites are stored with each run, and so are in `format`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    expr::Expr,
    format::{Adapter, Confinement, Deferral, FaultClass, Place, Suite, Waiver},
    policy::{Endpoint, WorkspaceMode},
};

#[derive(Clone, Debug, Default)]
pub struct Manifest {
    /// What the `subjects` globs matched.
    pub subjects: Vec<String>,
    pub workspace: WorkspaceSettings,
    pub confinement: Confinement,
    pub runners: BTreeMap<String, RunnerSettings>,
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunnerSettings {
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

impl RunnerSettings {
    pub fn is_live(&self) -> bool {
        self.adapter.is_agent()
            || !self.secrets.is_empty()
            || !self.egress.is_empty()
            || self.url.is_some()
            || self.model.is_some()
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
