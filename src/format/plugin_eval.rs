//! What a case of `claude plugin eval` has beyond any other case.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{digest::Digest, expr::JsPattern};

/// The conditions under which Claude Code runs one case. Paths start from the project's root.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PluginEval {
    pub max_turns: u32,
    /// Without one, the suite's timeout applies.
    pub timeout: Option<Duration>,
    pub allowed_tools: Vec<String>,
    pub disallowed_tools: Vec<String>,
    pub append_system_prompt: Option<String>,
    pub env: BTreeMap<String, String>,
    pub scaffold: Option<Scaffold>,
    /// The transcript that the prompt continues.
    pub history_file: Option<String>,
    /// The folders that the agent may read beside its workspace.
    pub add_dirs: Vec<String>,
    /// The digest of the attached files that those three bring.
    pub files_digest: Option<Digest>,
}

impl PluginEval {
    /// The folder of a trial's `HOME` that has the case's files, each at its path from the project's root.
    pub const HOME_FOLDER: &str = ".plugin-eval";

    /// The files and folders that the agent finds in [`Self::HOME_FOLDER`].
    pub fn shown_paths(&self) -> impl Iterator<Item = &String> {
        self.add_dirs.iter().chain(&self.history_file)
    }
}

/// A Bash script that fills the workspace before the agent starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scaffold {
    pub script: String,
    /// The folders whose files it may use: its suite's, and its plugin's.
    pub suite_folder: String,
    pub plugin_folder: Option<String>,
}

/// What makes an oracle a grader. Its value comes from `target`, and its `that` only says what kind of evidence that is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grader {
    pub target: GraderTarget,
    /// Its part in `assertion_rate`, where any other oracle weighs 1.
    pub weight: f64,
    /// Whether it is left out of a comparison with no plugin.
    pub with_only: bool,
}

/// The text that a grader looks at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GraderTarget {
    LastMessage,
    /// The CLI's events, one JSON object to a line.
    Trace,
    /// The calls of mocked tools, one JSON object to a line.
    MockCalls,
    /// The paths of the files that the agent created, one to a line.
    CreatedPaths,
    /// The content of this file at the end, changed or not.
    File(String),
}

/// What a grader that needs no judge requires of its text.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GraderRule {
    Regex(JsPattern, CountRange),
    ToolUsed(CallFilter, CountRange),
    /// The first call of the first kind comes before the first of the second.
    ToolOrder(CallFilter, CallFilter),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CountRange {
    pub min: usize,
    pub max: Option<usize>,
}

impl CountRange {
    pub const SOME: Self = Self { min: 1, max: None };

    pub fn exactly(count: usize) -> Self {
        Self {
            min: count,
            max: Some(count),
        }
    }
}

/// The calls of one tool whose input, as the JSON text of the trace, has a match.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallFilter {
    pub tool: String,
    pub input_match: Option<JsPattern>,
}

/// What graders need of the final workspace, beside its changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GradedFiles {
    /// The files that were not there when the agent started, in order.
    pub created: Vec<String>,
    /// The text of each file that a grader names, or `None` if there is no such file. One that is too large is left out.
    pub texts: BTreeMap<String, Option<String>>,
}
