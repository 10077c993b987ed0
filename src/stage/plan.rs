//! The plan: all that scoring needs beside the evidence. It is sealed before the first launch.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Purpose, Request, Shard,
    hollow::Hollow,
    result::{Digests, Mode, Problem, Skipped, Subject},
};
use crate::{
    digest::Digest,
    format::{Confinement, Contract, Deferral, RunnerIdentity, Suite, Waiver},
    mutate::Mutation,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub schema: u32,
    pub run: Option<String>,
    /// The run that this one resumes, where things had changed too much to go on in its folder.
    pub follows: Option<String>,
    pub started: Timestamp,
    /// The manifest's path from the root.
    pub manifest: String,
    pub commit: Option<String>,
    pub dirty: bool,
    pub confinement: Option<Confinement>,
    pub request: Request,
    /// How many shards share the work. Without `request.shard`, this is their merger.
    pub shards: u32,
    pub evaluations: Vec<Evaluation>,
    pub skipped: Vec<Skipped>,
    pub subjects: Vec<Subject>,
    pub deferred: Vec<Deferral>,
    pub warnings: Vec<Problem>,
    pub contracts: BTreeMap<String, Arc<Contract>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mutation: Option<Mutation>,
}

/// One suite on one runner.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evaluation {
    pub suite: Suite,
    pub runner: RunnerIdentity,
    /// Of the runner as the manifest declares it, which a replay can compare without looking for it.
    pub settings: Digest,
    pub judge: Option<RunnerIdentity>,
    pub mode: Mode,
    pub live: bool,
    /// Some cases or probes of the chosen splits are left out.
    pub partial: bool,
    pub digests: Digests,
    /// Indexes into the contract's cases, ascending.
    pub cases: Vec<u32>,
    pub probes: Vec<PlannedProbe>,
    /// The hollow answers that `check` could not reject.
    pub hollow: Vec<Hollow>,
    /// Those in force when the run began.
    pub waivers: Vec<Waiver>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedProbe {
    /// Into the contract's probes.
    pub index: u32,
    /// The workspace files that it changes.
    pub files: Vec<String>,
    /// Where an edit begins.
    pub line: Option<u32>,
}

impl Plan {
    pub fn contract(&self, evaluation: &Evaluation) -> &Contract {
        &self.contracts[&evaluation.suite.contract]
    }

    /// The shard that launches the case or probe `id`.
    pub fn owner(&self, id: &str) -> u32 {
        Shard::owner(id, self.shards)
    }

    /// Whether this run answers for the case or probe `id`.
    pub fn owns(&self, id: &str) -> bool {
        self.request
            .shard
            .is_none_or(|shard| shard.index == self.owner(id))
    }

    /// Work that belongs to no case or probe is the first shard's.
    pub fn leads(&self) -> bool {
        self.request.shard.is_none_or(|shard| shard.index == 1)
    }

    /// Whether the evaluation itself is on trial, with concerns and hollow answers.
    pub fn judges_strength(&self) -> bool {
        matches!(self.request.purpose, Purpose::Evaluation | Purpose::Manual)
    }

    /// Plans with the same fingerprint ask for the same trials and score them alike, whichever shard they are.
    pub fn fingerprint(&self) -> Digest {
        let request = Request {
            shard: None,
            ..self.request.clone()
        };
        let probes: Vec<_> = self
            .contracts
            .values()
            .map(|contract| &contract.probes)
            .collect();
        Digest::of_json(&(
            request,
            self.shards,
            self.confinement,
            &self.evaluations,
            probes,
        ))
    }
}

impl Evaluation {
    pub fn waiver(&self, kind: &str, id: &str) -> Option<&Waiver> {
        self.waivers
            .iter()
            .find(|waiver| waiver.item.split_once(':') == Some((kind, id)))
    }
}
