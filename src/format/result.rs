//! The result of a run. Every report is a view of this one value.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use super::{
    Adapter, AgainstResult, ArmSummary, Basis, Calibration, CaseChange, ChangeOutcome, Check,
    Deferral, Denial, DenialKind, EditOutcome, Fault, FaultClass, FileCoverage, HeldAssertions,
    LineCoverage, LineStatus, Lineup, MeanChange, PairOutcome, ProbeClass, Purpose, RunnerIdentity,
    SkillResult, Split, TimePercentiles, Usage, Waiver,
};
use super::{Confinement, Conformance, HeldOutParts, Measured, Place, Shard, Stage, is_default};
pub use crate::digest::Digest;
use crate::exit::Exit;

/// What a run found. `--json` writes it, and the run's folder stores it as `result.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunResult {
    pub schema: u32,
    /// Absent when nothing was launched or stored.
    pub run: Option<String>,
    pub exit: u8,
    pub verdict: Verdict,
    pub started: Option<String>,
    pub commit: Option<String>,
    pub dirty: bool,
    /// The tier that was enforced. Absent when none was needed, or none was to be had.
    pub confinement: Option<Confinement>,
    pub scorer_version: u32,
    pub duration_ms: u64,
    pub purpose: Purpose,
    /// Some selected suite did not get all of its cases, probes or stages.
    pub partial: bool,
    pub patched: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Stage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// The last link of the evidence log's chain.
    pub seal: Option<Digest>,
    pub suites: Vec<SuiteResult>,
    /// The suites that had several runners, prompts or arms, with those side by side.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lineups: Vec<Lineup>,
    /// Suites that the chosen tier did not launch.
    pub skipped: Vec<Skipped>,
    pub subjects: Vec<Subject>,
    pub deferred: Vec<Deferral>,
    /// What kept the run from starting, and warnings.
    pub problems: Vec<Problem>,
}

impl RunResult {
    /// `exit` as a typed value. It differs from the verdict's own only where `--strict` makes concerns weak.
    pub(crate) fn exit_status(&self) -> Exit {
        if self.exit == Exit::Weak.code() {
            Exit::Weak
        } else {
            self.verdict.exit_status()
        }
    }
}

/// What a run or a suite comes to. Where several verdicts apply, the one that is listed last wins.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Waived,
    Concerns,
    /// Nothing went wrong so far, and no threshold was applied: `check`, `--until`, or one shard.
    Unscored,
    #[default]
    Inconclusive,
    Weak,
    Fail,
    Invalid,
    /// An authoring defect.
    Defective,
    Interrupted,
}

impl Verdict {
    /// The exit code of a run with this verdict, without `--strict`.
    pub fn exit(self) -> u8 {
        self.exit_status().code()
    }

    pub(crate) fn exit_status(self) -> Exit {
        match self {
            Self::Pass | Self::Waived | Self::Concerns | Self::Unscored => Exit::Success,
            Self::Fail => Exit::Fail,
            Self::Inconclusive => Exit::Inconclusive,
            Self::Invalid => Exit::Invalid,
            Self::Defective => Exit::Defective,
            Self::Weak => Exit::Weak,
            Self::Interrupted => Exit::Interrupted,
        }
    }
}

/// The result of one suite on one runner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SuiteResult {
    pub id: String,
    pub verdict: Verdict,
    /// Is the target good?
    pub target: Conformance,
    /// Can this evaluation be trusted? It is `unmeasured` when no probe ran, or only failing cases could show those not caught.
    pub trust: Conformance,
    /// Why the verdict is not `pass`, the deciding one first.
    pub reasons: Vec<Reason>,
    pub mode: Mode,
    pub live: bool,
    pub partial: bool,
    pub contract_version: Option<String>,
    pub runner: RunnerIdentity,
    /// The models that really answered.
    pub served_models: Vec<String>,
    pub digests: Digests,
    /// The fewest trials that a case got.
    pub repetitions: u32,
    /// The trials of the target as it is, with no defect planted.
    pub trials: TrialCounts,
    /// Every start of the target in the invocation that made the run, or last resumed it.
    pub launches: u64,
    /// The faults of all arms, counted by class.
    pub faults: BTreeMap<FaultClass, usize>,
    pub first_fault: Option<Fault>,
    pub measures: BTreeMap<String, Measured>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub against: Option<AgainstResult>,
    /// How often the agent was offered the skill among the subjects, and loaded it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skill: Option<SkillResult>,
    pub cases: Vec<CaseResult>,
    pub probes: Vec<ProbeResult>,
    pub strength: BTreeMap<ProbeClass, Strength>,
    /// For `mutate`: the edited files, line by line.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mutation: Vec<FileCoverage>,
    pub requirements: Vec<Requirement>,
    pub calibration: Option<Calibration>,
    pub concerns: Vec<Note>,
    pub hints: Vec<Note>,
    /// The waivers that kept something from gating.
    pub waivers: Vec<Waiver>,
    pub usage: Option<Usage>,
    /// What the simulated user used, which is no part of `usage`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_usage: Option<Usage>,
    pub duration_ms: u64,
    #[serde(skip)]
    pub(crate) held_out: HeldOutParts,
}

impl SuiteResult {
    /// The dollars that the target, the judge and the simulated user cost together, if any of them has a cost.
    pub(crate) fn total_cost(&self) -> Option<f64> {
        Usage::total([self.usage, self.user_usage])?.cost
    }
}

/// One ground for a verdict other than `pass`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reason {
    pub verdict: Verdict,
    pub message: String,
}

/// Where the answers came from: launches of the target, replies pasted by hand, or a file of records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Headless,
    Manual,
    Records,
}

/// The digests that say what a suite measured. Two runs with equal digests asked the same of the same files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Digests {
    pub contract: Digest,
    pub fixtures: Digest,
    pub prompts: Digest,
    pub workspace: Digest,
    /// The digest of the suite's subject files, which tells a changed target from a changed harness.
    pub subject: Digest,
    /// The digest of the `verify` programs and their files.
    pub verify: Digest,
    /// The digest of the judge's settings and the oracle programs.
    pub referee: Digest,
}

/// How many trials of the unchanged target were planned, and how many gave a score.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TrialCounts {
    pub expected: usize,
    /// Trials that passed or failed, and so had no fault.
    pub completed: usize,
    /// Trials that were taken from an earlier run.
    pub reused: usize,
}

/// How one case's repetitions ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CaseResult {
    pub id: String,
    pub passed: u32,
    pub failed: u32,
    pub faults: u32,
    /// Trials that were planned, and never started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skipped: u32,
    /// Those of its measured trials that other cases did not get. They were asked for because of its results, so an
    /// average over the cases leaves them out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub follow_ups: FollowUps,
    #[serde(default, skip_serializing_if = "is_default")]
    pub split: Split,
    #[serde(default, skip_serializing_if = "is_default")]
    pub waived: bool,
    /// The first failing check of the first failing trial.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Box<Check>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Box<Fault>>,
    /// Its gating oracles and `verify` programs, where `assertion_rate` is measured.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assertions: Vec<AssertionResult>,
    /// What its trials took, added up.
    #[serde(skip)]
    pub(crate) duration_ms: Option<u64>,
}

/// How one assertion of a case did in each arm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AssertionResult {
    /// The oracle's id, or else its expression.
    pub id: String,
    pub text: String,
    /// The trials in which it held, then those in which it was decided.
    pub held: [u32; 2],
    /// The same in the second arm, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub against: Option<[u32; 2]>,
    /// Only the subject can meet it, so it counts in neither arm's lift.
    #[serde(default, skip_serializing_if = "is_default")]
    pub about_subject: bool,
}

impl CaseResult {
    /// The trials that it was due, whatever became of them.
    pub fn trials(&self) -> u32 {
        self.passed + self.failed + self.faults + self.skipped
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FollowUps {
    pub passed: u32,
    pub failed: u32,
}

/// Whether the evaluation caught one planted defect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProbeResult {
    pub id: String,
    pub class: ProbeClass,
    pub state: ProbeState,
    pub reason: Option<Unqualified>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub split: Split,
    #[serde(default, skip_serializing_if = "is_default")]
    pub waived: bool,
    #[serde(flatten, deserialize_with = "super::flattened::deserialize")]
    pub detail: ProbeDetail,
}

/// The evidence behind a probe's state. A held-out probe shows none of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProbeDetail {
    /// The state in a sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Where the probe is declared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// The file that the defect is planted in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub witness: Option<String>,
    /// How many of the fresh trials on the witness went wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub went_wrong: Option<u32>,
    /// On a live suite, Fisher's one-sided p against the restored trials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p: Option<f64>,
    /// The limit on trials came before the evidence was clear, so the state follows from the value.
    #[serde(skip_serializing_if = "is_default")]
    pub too_close: bool,
    /// No effect was seen, but the answers vary by themselves and may hide one.
    #[serde(skip_serializing_if = "is_default")]
    pub noisy: bool,
    /// For a miss: what the oracles could not tell apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answers: Option<SideBySide>,
    /// Each case that was tried with the defect, and whether it went wrong; `null` for a fault.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tried: BTreeMap<String, Option<bool>>,
}

/// The answers to one case without and with a defect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SideBySide {
    /// Where they first differ: `text`, `exit`, a file and so on.
    pub part: String,
    pub clean: String,
    pub edited: String,
}

/// What became of a probe. An unqualified one has no case that shows its defect; an unmeasured one met faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ProbeState {
    Caught,
    Missed,
    Unqualified,
    Unmeasured,
}

/// Why no case shows a defect: its file was never opened, it changed nothing, or the cases fail without it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Unqualified {
    Unread,
    NoEffect,
    CleanFails,
    BreaksSetup,
}

/// The catch rate of one class of probes, against its floor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Strength {
    pub caught: usize,
    pub total: usize,
    /// The 95% Wilson interval of the catch rate.
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub floor: Option<f64>,
    pub decision: Decision,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<String>,
}

/// Whether a catch rate meets its floor, if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Decision {
    Meets,
    DoesNotMeet,
    Undeclared,
}

/// A requirement of the contract, with the cases and probes that cover it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Requirement {
    pub id: String,
    pub statement: String,
    pub cases: Vec<String>,
    pub probes: Vec<String>,
}

/// A concern or a hint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    pub code: String,
    pub message: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub waived: bool,
}

impl Note {
    /// The code of the concern that a suite accepts an answer which does no work.
    pub(crate) const HOLLOW_ANSWER: &str = "hollow-answer";

    pub fn new(code: impl ToString, message: impl Into<String>) -> Self {
        Self {
            code: code.to_string(),
            message: message.into(),
            waived: false,
        }
    }
}

/// A suite that this run did not launch on one of its runners.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Skipped {
    pub suite: String,
    pub runner: String,
    pub reason: String,
    /// Its baseline, scored again with today's oracles. That says nothing of today's target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
}

/// A baseline's stored answers, scored with today's oracles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Replay {
    /// The run that was accepted.
    pub run: String,
    /// What has changed since.
    pub stale: Vec<String>,
    /// `pass`, unless today's oracles turn the stored answers into something worse than was accepted.
    pub verdict: Verdict,
    pub message: String,
}

/// Something that the manifest says must be evaluated or deferred.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Subject {
    pub path: String,
    /// The behavioral suites that cover it.
    pub suites: Vec<String>,
    pub deferred: bool,
}

/// An error that kept the run from starting, or a warning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub blocking: bool,
    pub place: Option<Place>,
    pub message: String,
    pub help: Option<String>,
}

crate::display_as_serialized!(Verdict, Mode, ProbeState, Unqualified, Decision);
