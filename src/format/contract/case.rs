//! A case and its steps.

use std::{collections::BTreeMap, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Files, Oracle, Verify};
use crate::{
    expr::{Expr, PackedJson, Scope, Template},
    format::{GraderTarget, Mock, Place, PluginEval, Trigger},
};

/// One input for the target, with what is known about the right answer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Case {
    pub id: String,
    pub place: Place,
    #[serde(skip_serializing_if = "PackedJson::is_null")]
    pub input: PackedJson,
    /// The ground truth, which oracles see and the target never does.
    #[serde(skip_serializing_if = "PackedJson::is_null")]
    pub data: PackedJson,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expect: Vec<Oracle>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub verify: Vec<Verify>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mocks: Vec<Mock>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: Files,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub solution: Option<Box<Solution>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub covers: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    pub split: Split,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub smoke: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger: Option<Box<Trigger>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin_eval: Option<Box<PluginEval>>,
}

/// The changes that a right answer makes to a case's files.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Solution {
    Patch(String),
    Files(Files),
}

impl Case {
    /// How long the target may take, where the suite allows `usual`.
    pub fn timeout(&self, usual: Duration) -> Duration {
        let own = self.plugin_eval.as_ref().and_then(|own| own.timeout);
        own.unwrap_or(usual)
    }

    /// The files whose text its graders look at.
    pub fn graded_paths(&self) -> impl Iterator<Item = &String> {
        let graders = self
            .expect
            .iter()
            .filter_map(|oracle| oracle.grader.as_ref());
        graders.filter_map(|grader| match &grader.target {
            GraderTarget::File(path) => Some(path),
            _ => None,
        })
    }

    /// The variables that need no trial.
    pub fn scope(&self) -> Scope<'_> {
        Scope::default()
            .with("input", &self.input)
            .with("data", &self.data)
    }

    /// The oracles of the case and of its steps, without the contract's.
    pub fn own_oracles(&self) -> impl Iterator<Item = &Oracle> {
        self.oracles_beside(&[]).map(|(_, oracle)| oracle)
    }

    pub(super) fn oracles_beside<'a>(
        &'a self,
        shared: &'a [Oracle],
    ) -> impl Iterator<Item = (Option<usize>, &'a Oracle)> {
        let of_steps =
            self.steps.iter().enumerate().flat_map(|(index, step)| {
                step.expect.iter().map(move |oracle| (Some(index), oracle))
            });
        let of_last_answer = shared.iter().chain(&self.expect);
        of_steps.chain(of_last_answer.map(|oracle| (None, oracle)))
    }
}

/// Held-out cases and probes are run only on request, and their details stay closed, so that nothing is tuned to them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Split {
    #[default]
    Dev,
    HeldOut,
}

/// One turn of a case that has several.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub place: Place,
    pub says: StepInput,
    pub expect: Vec<Oracle>,
}

impl Step {
    /// The step's first oracle that reads the workspace's files.
    pub fn first_oracle_reading_files(&self) -> Option<&Oracle> {
        self.expect.iter().find(|oracle| {
            oracle
                .variables()
                .any(|name| name == "files" || name == "deleted")
        })
    }
}

/// What a step sends: a fixed value, or something built from the earlier answers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepInput {
    Input(Value),
    Prompt(Template),
    From(Expr),
}

crate::display_as_serialized!(Split);
