//! The result of `optimize`. Of held-out cases it has only ids and outcomes.

use serde::Serialize;

use crate::format::Confinement;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Optimization {
    pub schema: u32,
    pub exit: u8,
    pub decision: Decision,
    pub reason: String,
    pub suite: String,
    pub file: String,
    pub proposer: String,
    pub confinement: Option<Confinement>,
    /// The original on the development cases.
    pub before: Option<Tally>,
    pub rounds: Vec<Round>,
    pub stopped: Option<Stop>,
    /// The round whose candidate went to the held-out cases.
    pub winner: Option<usize>,
    /// The winner on the development cases.
    pub after: Option<Tally>,
    pub held_out: Option<HeldOut>,
    /// A unified diff, only if it is accepted.
    pub patch: Option<String>,
    /// Where the patch was written.
    pub output: Option<String>,
    /// Starts of the target.
    pub launches: u64,
    /// Of target, judge and proposer, in US dollars.
    pub cost: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decision {
    Accepted,
    NothingToImprove,
    Rejected,
    NoImprovement,
    #[default]
    Inconclusive,
    Weak,
    Interrupted,
}

crate::display_as_serialized!(Decision);

impl Decision {
    pub fn exit(self) -> u8 {
        use crate::format::result::Verdict;
        Verdict::exit(match self {
            Self::Accepted | Self::NothingToImprove => Verdict::Pass,
            Self::Rejected | Self::NoImprovement => Verdict::Fail,
            Self::Inconclusive => Verdict::Inconclusive,
            Self::Weak => Verdict::Weak,
            Self::Interrupted => Verdict::Interrupted,
        })
    }
}

/// Why there were no more rounds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stop {
    AllPass,
    NoProgress,
    Rounds,
    Budget,
    Proposer,
}

/// One run of one text.
#[derive(Clone, Debug, Serialize)]
pub struct Tally {
    pub run: String,
    /// Cases in which no trial went wrong.
    pub passing: usize,
    pub cases: usize,
    pub passed_trials: u32,
    pub trials: u32,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Round {
    pub number: usize,
    /// The round whose candidate was rewritten; 0 is the original.
    pub parent: usize,
    pub measured: Option<Tally>,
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

#[derive(Clone, Debug, Serialize)]
pub struct HeldOut {
    pub before: Tally,
    pub after: Tally,
    /// Cases with more passed trials than under the original, and with fewer.
    pub gained: Vec<String>,
    pub lost: Vec<String>,
    /// Thresholds that the original meets and the winner does not.
    pub lost_thresholds: Vec<String>,
}
