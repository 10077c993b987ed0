//! Adapters: each turns a prompt into an `Answer`, or into its true fault.
#![allow(unused_variables, dead_code)]

use std::{
    collections::BTreeMap,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    digest::Digest,
    evidence::{Answer, Fault, Observation, Reply, Verification},
    layer::Layer,
    manifest::{self, Suite, Verify},
    sandbox::{Sandbox, Snapshot, Workspace},
};

/// What ran, as results record it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    pub name: String,
    pub adapter: manifest::Adapter,
    pub label: Option<String>,
    pub executable: Option<String>,
    /// An agent CLI's own version; else a short digest of the executable.
    pub version: Option<String>,
    pub model: Option<String>,
    pub parameters: BTreeMap<String, Value>,
    /// Of all that could change an answer and is outside the workspace: settings, `pass_env` values,
    /// the executable, scripts that `command` names, records. Never of a secret's value.
    pub digest: Digest,
}

/// One `[runner.NAME]`, ready for use. Shared between threads.
pub struct Runner {}

impl Runner {
    /// `Err` is a fault that every launch would meet, such as an unset secret or a missing program.
    pub fn prepare(settings: &manifest::Runner, root: &Path, sandbox: &Sandbox) -> Result<Self, Fault> {
        todo!()
    }
    pub fn identity(&self) -> &Identity {
        todo!()
    }
    /// The values to redact, those in `home` files included.
    pub fn secrets(&self) -> Vec<String> {
        todo!()
    }
    /// Whether its answers are known to carry a cost, reported or priced.
    pub fn is_priced(&self) -> bool {
        todo!()
    }
    /// Begins one trial.
    pub fn open<'a>(&'a self, sandbox: &'a Sandbox, trial: Trial<'a>) -> Result<Conversation<'a>, Fault> {
        todo!()
    }
    /// One self-contained question, with nothing of the project in view. For judges and proposers.
    pub fn ask(&self, sandbox: &Sandbox, prompt: &str, timeout: Duration) -> Result<Reply, Fault> {
        todo!()
    }
    /// Calls `attempt` until it needs no retry or `retries` are spent. It backs off, honours `Retry-After`,
    /// and holds back this runner's other callers after a rate limit.
    pub fn retrying<T>(&self, attempt: impl FnMut() -> Result<T, Fault>) -> Result<T, Fault> {
        todo!()
    }
    /// Ends every wait and call in flight.
    pub fn interrupt(&self) {
        todo!()
    }
}

pub struct Trial<'a> {
    pub suite: &'a Suite,
    pub snapshot: &'a Snapshot,
    /// The arm's edit over the case's files.
    pub layer: &'a Layer,
    pub case: &'a str,
    pub repetition: u32,
    /// Whether `verify` or an oracle program will want the workspace, even if the adapter does not.
    pub keep_workspace: bool,
}

/// One trial's turns. The suite's timeout covers them all.
pub struct Conversation<'a> {
    runner: &'a Runner,
}

impl<'a> Conversation<'a> {
    /// `input` is what `http`, `mcp` and argument templates use; the others send `prompt`.
    /// A crash is an `Answer`: the scorer decides whether its stderr makes it a fault.
    pub fn send(&mut self, prompt: &str, input: &Value) -> Result<Answer, Fault> {
        todo!()
    }
    /// Fills in files, refusals and opens. An adapter that touches no workspace has opened nothing.
    pub fn finish(self, observation: &mut Observation) -> Result<Option<Workspace<'a>>, Fault> {
        todo!()
    }
}

/// Runs a `verify` program on its own copy of `finished`, with `files` and then its edit applied.
pub fn verify(finished: &Workspace, suite: &Suite, verify: &Verify, files: &Layer, stdin: &str) -> Verification {
    todo!()
}

/// Runs an oracle program in a fresh workspace holding `layer`, which has the withheld files that it names.
pub fn consult(
    sandbox: &Sandbox,
    suite: &Suite,
    layer: &Layer,
    command: &[String],
    stdin: &str,
) -> Result<Reply, Fault> {
    todo!()
}
