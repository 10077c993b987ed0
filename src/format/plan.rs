//! The plan: all that scoring needs beside the evidence. It is sealed, as `plan.json`, before the first launch.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Case, CaseIndex, Confinement, Contract, Deferral, Mutation, ProbeIndex, PurposeRules, Request,
    RunnerIdentity, Shard, ShardNumber, Suite, Waivable, Waiver,
    result::{Digests, Mode, Problem, Skipped, Subject},
};
use crate::digest::Digest;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub schema: u32,
    /// The run's id, which it gets when the plan is sealed.
    pub run: Option<String>,
    /// The run that this one resumes, where things had changed too much to go on in its folder.
    pub follows: Option<String>,
    pub started: Timestamp,
    /// The manifest's path from the root.
    pub manifest: String,
    pub commit: Option<String>,
    pub dirty: bool,
    /// The tier that is enforced, once a sandbox has been opened.
    pub confinement: Option<Confinement>,
    pub request: Request,
    /// How many shards share the work. With several and no `request.shard`, this is the run that merges them.
    pub shards: u32,
    pub evaluations: Vec<Evaluation>,
    pub skipped: Vec<Skipped>,
    pub subjects: Vec<Subject>,
    pub deferred: Vec<Deferral>,
    pub warnings: Vec<Problem>,
    /// The contracts of the evaluations, by path.
    pub contracts: BTreeMap<String, Arc<Contract>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mutation: Option<Mutation>,
    /// Where each runner's host paths led, by its name. It is empty in what 0.1.0 stored.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub host: BTreeMap<String, Digest>,
    /// In a shard, the digest of what is at those paths.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_content: Option<Digest>,
}

/// The part of a plan that decides whether its run's trials are worth reading. It is much quicker to parse.
#[derive(Deserialize)]
pub struct PlanHeading {
    pub started: Timestamp,
    pub follows: Option<String>,
    #[serde(default)]
    pub host: BTreeMap<String, Digest>,
}

/// One suite on one runner.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evaluation {
    pub suite: Suite,
    pub runner: RunnerIdentity,
    /// The digest of what the runner sends, and to whom. It stands in for `declared` where that is absent.
    pub settings: Digest,
    /// Absent from what 0.1.0 stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declared: Option<DeclaredDigests>,
    pub judge: Option<RunnerIdentity>,
    /// The runner that plays the contract's `[user]`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<RunnerIdentity>,
    pub mode: Mode,
    /// Whether the runner, the judge or the simulated user calls a model or uses the network, which makes it dear and noisy.
    pub live: bool,
    /// Some cases or probes of the chosen splits are left out.
    pub partial: bool,
    pub digests: Digests,
    /// The selected cases, in ascending order.
    pub cases: Vec<CaseIndex>,
    /// The selected probes, in ascending order.
    pub probes: Vec<PlannedProbe>,
    /// The hollow answers that `check` could not reject.
    pub hollow: Vec<HollowAnswer>,
    /// The suite's waivers that were in force when the run began.
    pub waivers: Vec<Waiver>,
    /// Absent where every case gets just its `repetitions`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sampling: Option<Sampling>,
    /// The commit behind the suite's `against`, unless that is `none`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub against_commit: Option<String>,
    /// The runners that the selected probes name as their way to go wrong.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub probe_runners: Vec<RunnerIdentity>,
}

/// How many trials a live suite may spend on what noise leaves undecided.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sampling {
    /// The most trials of one case in one arm.
    pub max_repetitions: u32,
    /// The most rounds. A round is one trial of every case, in the clean arm and the one that it is compared with.
    pub max_rounds: u32,
}

/// The digests of a suite's runner, judge and user as the manifest declares them. Unlike a [`RunnerIdentity`], they can be
/// compared on a machine that has neither the programs nor their keys.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeclaredDigests {
    pub runner: Digest,
    pub judge: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<Digest>,
    /// The content of the `verify` programs that lie outside the project, if any do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outside_verify: Option<Digest>,
    /// The same of the oracle programs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outside_oracles: Option<Digest>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedProbe {
    pub index: ProbeIndex,
    /// The workspace files that the defect changes.
    pub files: Vec<String>,
    /// The line of the first file on which the change begins.
    pub line: Option<u32>,
}

/// A built-in answer that does no work, and that `check` could not reject.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HollowAnswer {
    pub kind: HollowKind,
    /// Whether the suite is known to accept it. If not, only a judge or a program can tell.
    pub accepted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HollowKind {
    Nothing,
    EmptyObject,
    Echo,
    Claim,
}

crate::display_as_serialized!(HollowKind);

impl HollowKind {
    pub const ALL: [Self; 4] = [Self::Nothing, Self::EmptyObject, Self::Echo, Self::Claim];

    pub fn describe(self) -> &'static str {
        match self {
            Self::Nothing => "an empty answer",
            Self::EmptyObject => "the answer `{}`",
            Self::Echo => "the prompt echoed back",
            Self::Claim => "a bare claim of success",
        }
    }
}

impl Plan {
    pub fn contract(&self, evaluation: &Evaluation) -> &Contract {
        &self.contracts[&evaluation.suite.contract]
    }

    pub fn rules(&self) -> PurposeRules {
        self.request.purpose.rules()
    }

    /// The shard that launches the case or probe `id`.
    pub fn owner(&self, id: &str) -> ShardNumber {
        ShardNumber(Shard::owner(id, self.shards))
    }

    /// Whether this run answers for the case or probe `id`.
    pub fn owns(&self, id: &str) -> bool {
        self.request
            .shard
            .is_none_or(|shard| shard.number() == self.owner(id))
    }

    /// Whether this run does the work that belongs to no case or probe, such as calibrating the judge.
    pub fn does_shared_work(&self) -> bool {
        self.request
            .shard
            .is_none_or(|shard| shard.number() == Shard::FIRST)
    }

    /// Plans with the same fingerprint ask for the same trials and score them alike, whichever shard they are.
    pub fn fingerprint(&self) -> Digest {
        let request = Request {
            shard: None,
            ..self.request.clone()
        };
        let evaluations: Vec<_> = self
            .evaluations
            .iter()
            .map(Evaluation::fingerprint)
            .collect();
        let probes: Vec<_> = self
            .contracts
            .values()
            .map(|contract| &contract.probes)
            .collect();
        Digest::of_json(&(
            request,
            self.shards,
            self.confinement,
            evaluations,
            probes,
            self.host_content,
        ))
    }
}

impl Evaluation {
    pub fn waiver(&self, item: Waivable) -> Option<&Waiver> {
        self.waivers.iter().find(|waiver| waiver.excuses(item))
    }

    pub fn waives_case(&self, case: &Case) -> bool {
        self.waiver(Waivable::Case(&case.id)).is_some()
    }

    /// Whether the target is started, as opposed to its answers being read from records or pasted by hand.
    pub fn launches_target(&self) -> bool {
        self.mode == Mode::Headless
    }

    pub fn outside_verify(&self) -> Option<Digest> {
        self.declared?.outside_verify
    }

    pub fn outside_oracles(&self) -> Option<Digest> {
        self.declared?.outside_oracles
    }

    /// The runner that is evaluated, its judge, its simulated user, and those that its probes name.
    pub fn runners(&self) -> impl Iterator<Item = &RunnerIdentity> {
        let others = self.judge.iter().chain(&self.user);
        [&self.runner]
            .into_iter()
            .chain(others)
            .chain(&self.probe_runners)
    }

    /// The most trials of one case in one arm.
    pub fn max_repetitions(&self) -> u32 {
        self.sampling
            .map_or(self.suite.repetitions, |sampling| sampling.max_repetitions)
    }

    /// Whether the evidence decides how many trials there are.
    pub fn is_sequential(&self) -> bool {
        self.max_repetitions() > self.suite.repetitions
    }

    /// The selected probe with this index.
    pub fn planned_probe(&self, index: ProbeIndex) -> &PlannedProbe {
        let found = self
            .probes
            .binary_search_by_key(&index, |planned| planned.index);
        &self.probes[found.expect("only selected probes are scheduled")]
    }

    fn fingerprint(&self) -> Digest {
        // The identities include the rest of `declared`, so a run that was stored without it can still be resumed.
        let Self {
            suite,
            runner,
            settings,
            declared: _,
            judge,
            user,
            mode,
            live,
            partial,
            digests,
            cases,
            probes,
            hollow,
            waivers,
            sampling,
            against_commit,
            probe_runners,
        } = self;
        let digest = Digest::of_json(&(
            suite,
            runner,
            settings,
            judge,
            mode,
            live,
            partial,
            digests,
            cases,
            probes,
            hollow,
            waivers,
            self.outside_verify(),
            self.outside_oracles(),
            (sampling, against_commit, probe_runners),
        ));
        match user {
            Some(user) => Digest::of_json(&(digest, user)),
            None => digest,
        }
    }
}
