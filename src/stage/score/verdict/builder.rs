//! What all checks share: the suite's trials, and the result that they add reasons to.

use crate::{
    format::result::{Reason, SuiteResult, Verdict},
    ledger::{EvaluationState, TrialScores},
    stage::{preflight::Preflight, score::concerns::Doubts, trials::Sample},
};

pub struct VerdictBuilder<'a> {
    pub state: &'a EvaluationState<'a>,
    pub scores: &'a TrialScores,
    pub sample: &'a Sample,
    pub preflight: Preflight<'a>,
    pub result: &'a mut SuiteResult,
    /// Whether preflight let the scores be believed. If not, the target is neither passed nor blamed.
    pub believable: bool,
}

impl VerdictBuilder<'_> {
    pub fn add(&mut self, verdict: Verdict, message: impl Into<String>) {
        self.result.reasons.push(Reason {
            verdict,
            message: message.into(),
        });
    }

    /// Adds an inconclusive reason, with the fault that is likeliest to be behind it.
    pub fn add_unmeasured(&mut self, what: &str) {
        let message = match &self.result.first_fault {
            Some(fault) => format!("{what}: {fault}"),
            None => what.to_owned(),
        };
        self.add(Verdict::Inconclusive, message);
    }

    pub fn add_doubts(&mut self, doubts: Doubts) {
        self.result.concerns.extend(doubts.concerns);
        self.result.hints.extend(doubts.hints);
        self.result.held_out.quotes.extend(doubts.held_out);
    }
}

/// Enough digits that a value just short of a bound does not look equal to it.
pub fn exact_digits(value: f64) -> String {
    format!("{value:.6}")
        .trim_end_matches('0')
        .trim_end_matches('.')
        .to_owned()
}
