//! What every estimator takes and returns.

use crate::{
    format::Measured,
    oracle::{
        score::{Outcome, TrialScore},
        stats::wilson,
    },
};

pub const NEEDS_TWO_REPETITIONS: &str = "it needs at least 2 repetitions";

/// The trials of one case.
pub struct CaseTrials<'a> {
    /// The trials that passed or failed.
    pub measured: Vec<&'a TrialScore>,
    /// How many there should be, with those that ended in a fault or never started.
    pub planned: usize,
}

impl<'a> CaseTrials<'a> {
    pub fn new(trials: &[Option<&'a TrialScore>]) -> Self {
        let launched = trials.iter().flatten().copied();
        Self {
            measured: launched
                .filter(|trial| !matches!(trial.outcome, Outcome::Fault(_)))
                .collect(),
            planned: trials.len(),
        }
    }

    pub fn passed(&self) -> usize {
        self.measured
            .iter()
            .filter(|trial| matches!(trial.outcome, Outcome::Passed))
            .count()
    }

    pub fn unmeasured(&self) -> usize {
        self.planned - self.measured.len()
    }
}

/// A measure before any threshold is applied.
#[derive(Default)]
pub(super) struct MeasureEstimate {
    pub value: Option<f64>,
    /// The N of its interval, if it is a rate. That is the number of cases, since repeating a case
    /// says little about other cases.
    pub sample_size: Option<usize>,
    /// The standard error that noise gives it, if it is an average.
    pub noise: Option<f64>,
    /// Why the value cannot decide a threshold.
    pub doubt: Option<String>,
    /// Something to know about a value that can.
    pub remark: Option<String>,
}

impl From<MeasureEstimate> for Measured {
    fn from(estimate: MeasureEstimate) -> Self {
        let mut measured = Self {
            value: estimate.value,
            basis: estimate.doubt.or(estimate.remark),
            ..Self::default()
        };
        if let (Some(rate), Some(sample_size)) = (estimate.value, estimate.sample_size)
            && (0.0..=1.0).contains(&rate)
        {
            let (low, high) = wilson(rate, sample_size);
            measured.low = Some(low);
            measured.high = Some(high);
        }
        measured
    }
}
