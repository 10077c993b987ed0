//! What is kept of a trial once it is scored.

use super::{
    metric_table::MetricId,
    tally::{Contribution, MetricTally},
};
use crate::{
    digest::Digest,
    format::{Check, Fault},
};

/// The [`TrialScore::stable`] of a trial in which `stable` has no value. It agrees with no other trial.
pub const NO_STABLE_VALUE: u64 = 0;

/// One trial, scored. A run keeps 100,000 of these in memory, so it holds digests and not evidence.
#[derive(Clone, Debug)]
pub struct TrialScore {
    pub outcome: Outcome,
    /// A digest of the text, exit, status, tool calls and files of every turn, but of no timings.
    pub answer: Digest,
    /// A fingerprint of which checks held.
    pub checks: u64,
    /// A fingerprint of the contract's `stable` expression or, without one, of whether the trial
    /// passed. It is zero where the expression has no value.
    pub stable: u64,
    /// The first oracle with `gate = false` that a fault left undecided, with that fault.
    pub undecided_measure: Option<Box<(String, Fault)>>,
    /// It is kept only where a second arm or a threshold needs it.
    pub assertions: Option<Box<AssertionScores>>,
    /// What the trial adds to each metric that applies to its case.
    pub(super) tallies: Box<[MetricTally]>,
}

/// How the assertions of one trial did: its gating oracles and its `verify` programs.
#[derive(Clone, Debug)]
pub struct AssertionScores {
    /// Whether each held, in the order of [`super::Scorer::assertions`]. It is `None` for one that was not decided.
    pub held: Box<[Option<bool>]>,
    /// What kept the first such one from being decided.
    pub fault: Option<Box<Fault>>,
    /// Those that count in a lift. It is `None` if one is undecided.
    pub for_lift: Option<AssertionCount>,
    /// Whether the gating checks held, less those about the subject itself. It is `None` if a fault hides that.
    pub(super) passes_for_lift: Option<bool>,
}

/// How many of some assertions held.
#[derive(Clone, Copy, Debug, Default)]
pub struct AssertionCount {
    pub held: u32,
    pub of: u32,
    pub(super) weight_held: f64,
    pub(super) weight: f64,
}

impl AssertionCount {
    /// The share that held, by weight.
    pub fn share(self) -> f64 {
        self.weight_held / self.weight
    }
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Passed,
    /// Holds the first gating check that failed.
    Failed(Box<Check>),
    /// The trial measured nothing, so it is neither a pass nor a failure.
    Fault(Box<Fault>),
}

impl TrialScore {
    /// What left the trial unmeasured, or else one of its assertions where all of those are needed.
    pub fn fault(&self) -> Option<&Fault> {
        match &self.outcome {
            Outcome::Fault(fault) => Some(fault),
            _ => self.assertions.as_ref()?.fault.as_deref(),
        }
    }

    /// What the trial adds to a metric, or `None` if the metric does not apply to its case.
    pub(super) fn contribution(&self, metric: MetricId) -> Option<Contribution> {
        let tally = self.tallies.iter().find(|tally| tally.metric == metric)?;
        Some(tally.contribution)
    }

    /// The score of a trial that counts towards no measure, and is compared with no other.
    pub(super) fn of_outcome(outcome: Outcome) -> Self {
        Self {
            outcome,
            answer: Digest::default(),
            checks: 0,
            stable: 0,
            undecided_measure: None,
            assertions: None,
            tallies: Box::default(),
        }
    }
}
