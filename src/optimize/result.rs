//! The result of `optimize`. Of held-out cases it has only ids and outcomes.

use serde::Serialize;

use crate::{exit::Exit, format::Confinement};

/// What `optimize` tried and decided, as `--json` writes it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Optimization {
    pub schema: u32,
    pub exit: u8,
    pub decision: OptimizationDecision,
    pub reason: String,
    pub suite: String,
    pub file: String,
    pub proposer: String,
    pub confinement: Option<Confinement>,
    /// The original on the development cases.
    pub before: Option<RunTally>,
    pub rounds: Vec<Round>,
    pub stopped: Option<StopReason>,
    /// The round whose candidate went to the held-out cases.
    pub winner: Option<usize>,
    /// How many lines that the winner dropped or changed were put back, since no case gains by that.
    pub restored_lines: usize,
    /// The winner on the development cases.
    pub after: Option<RunTally>,
    pub held_out: Option<HeldOutComparison>,
    /// The winner as a unified diff, only if it is accepted.
    pub patch: Option<String>,
    /// Where the patch was written.
    pub output: Option<String>,
    /// How often the target was started, over all runs.
    pub launches: u64,
    /// The cost of target, judge and proposer together, in US dollars.
    pub cost: Option<f64>,
}

/// What came of the whole search.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum OptimizationDecision {
    Accepted,
    NothingToImprove,
    Rejected,
    NoImprovement,
    #[default]
    Inconclusive,
    /// The judge is out of calibration.
    Weak,
    Interrupted,
}

crate::display_as_serialized!(OptimizationDecision);

impl OptimizationDecision {
    pub fn exit_status(self) -> Exit {
        match self {
            Self::Accepted | Self::NothingToImprove => Exit::Success,
            Self::Rejected | Self::NoImprovement => Exit::Fail,
            Self::Inconclusive => Exit::Inconclusive,
            Self::Weak => Exit::Weak,
            Self::Interrupted => Exit::Interrupted,
        }
    }
}

/// Why there were no more rounds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum StopReason {
    AllPass,
    NoProgress,
    Rounds,
    Budget,
    /// The proposer gave no answer.
    Proposer,
}

/// The counts from one run of one text.
#[derive(Clone, Debug, Serialize)]
pub struct RunTally {
    pub run: String,
    /// Cases in which no trial went wrong.
    pub passing: usize,
    pub cases: usize,
    pub passed_trials: u32,
    pub trials: u32,
}

/// One request to the proposer, and what became of its reply.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Round {
    pub number: usize,
    /// The round whose candidate was rewritten; 0 is the original.
    pub parent: usize,
    /// The candidate on the development cases.
    pub measured: Option<RunTally>,
    /// Cases with more passed trials than under the parent, and with fewer.
    pub gained: Vec<String>,
    pub lost: Vec<String>,
    /// Whether the candidate entered the pool.
    pub kept: bool,
    /// Why the reply was no candidate.
    pub refused: Option<String>,
    /// What kept the round from being measured.
    pub fault: Option<String>,
}

/// The original and the winner on the held-out cases.
#[derive(Clone, Debug, Serialize)]
pub struct HeldOutComparison {
    pub before: RunTally,
    pub after: RunTally,
    /// Cases with more passed trials than under the original, and with fewer.
    pub gained: Vec<String>,
    pub lost: Vec<String>,
    /// Thresholds that the original meets and the winner does not.
    pub lost_thresholds: Vec<String>,
}
