//! Baselines: one committed file for each suite and runner, with the answers that it takes to score them again.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    DeclaredDigests, Observation, ProbeClass, RunnerIdentity, Split, Threshold, is_default,
    result::{Digests, FollowUps, Mode, ProbeState, Verdict},
};
use crate::digest::Digest;

/// The accepted result of one suite on one runner.
#[derive(Serialize, Deserialize)]
pub struct Baseline {
    pub schema: u32,
    #[serde(flatten, deserialize_with = "super::flattened::deserialize")]
    pub outline: Outline,
    /// Durations and usage are left out unless the contract reads them, since they differ on every run.
    pub has_timings: bool,
    /// For each case, its distinct answers, each after the number of trials that gave it. Answers to the first
    /// `repetitions`, to further rounds and to follow-ups are listed apart, in that order.
    pub answers: BTreeMap<String, Vec<(u32, Observation)>>,
}

/// One evaluation of one run, reduced to what comparisons need.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outline {
    pub suite: String,
    pub run: String,
    pub started: String,
    pub commit: Option<String>,
    pub scorer_version: u32,
    pub verdict: Verdict,
    pub mode: Mode,
    pub live: bool,
    pub runner: RunnerIdentity,
    /// As in [`super::Evaluation`].
    pub settings: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declared: Option<DeclaredDigests>,
    pub digests: Digests,
    pub repetitions: u32,
    /// The splits that were measured whole, probes included.
    pub whole: Vec<Split>,
    pub thresholds: Vec<Threshold>,
    pub floors: BTreeMap<ProbeClass, f64>,
    /// A short digest of each gating oracle that applies to every case.
    pub oracles: BTreeSet<String>,
    pub measures: BTreeMap<String, Option<f64>>,
    pub probes: BTreeMap<String, ProbeOutline>,
    pub cases: BTreeMap<String, CaseOutline>,
}

/// A case's counts, with a short digest of each of its own gating oracles.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CaseOutline {
    pub passed: u32,
    pub failed: u32,
    /// As in [`super::result::CaseResult`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub follow_ups: FollowUps,
    /// Trials that it was due, and that gave no result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unmeasured: u32,
    pub split: Split,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waived: bool,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub oracles: BTreeSet<String>,
    /// A short digest of its input, steps and files' names. 0.1.0 stored none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// A short digest of its `data`, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProbeOutline {
    pub class: ProbeClass,
    pub state: ProbeState,
    pub split: Split,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waived: bool,
}

impl CaseOutline {
    pub fn measured(&self) -> u32 {
        self.passed + self.failed
    }

    /// The passed and the measured trials, of those that every case got.
    pub fn in_rounds(&self) -> [u32; 2] {
        let passed = self.passed.saturating_sub(self.follow_ups.passed);
        let failed = self.failed.saturating_sub(self.follow_ups.failed);
        [passed, passed + failed]
    }

    pub fn passes(&self) -> bool {
        self.passed > 0 && self.failed == 0
    }
}

impl Outline {
    /// Whether both are of the same suite on the same runner.
    pub fn is_of(&self, other: &Self) -> bool {
        self.suite == other.suite && self.runner.name == other.runner.name
    }
}
