//! Which runner answered.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Adapter;
use crate::digest::Digest;

/// What ran, as results record it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunnerIdentity {
    pub name: String,
    pub adapter: Adapter,
    pub label: Option<String>,
    pub executable: Option<String>,
    /// An agent CLI's own version; else a short digest of the executable.
    pub version: Option<String>,
    pub model: Option<String>,
    pub parameters: BTreeMap<String, Value>,
    /// The digest of all that could change an answer and is outside the workspace: settings, `pass_env` values,
    /// the executable, scripts that `command` names, records. It never includes a secret's value.
    pub digest: Digest,
}

/// Parts a runner's name from the model, where several are tried. No declared name has it.
pub(crate) const MODEL_MARK: char = '@';

/// A runner's name in the manifest, less any model that was added to it.
pub(crate) fn declared_runner_name(name: &str) -> &str {
    name.split_once(MODEL_MARK).map_or(name, |(name, _)| name)
}

impl RunnerIdentity {
    pub(crate) fn declared_name(&self) -> &str {
        declared_runner_name(&self.name)
    }
}
