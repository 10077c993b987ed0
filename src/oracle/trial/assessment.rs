//! Everything that was checked and measured in one trial, before it is reduced to a score.

use crate::{
    format::{Check, Denial, Fault, Place},
    oracle::{
        evaluate::CheckOutcome,
        metric_table::MetricId,
        quote::truncate,
        score::Outcome,
        tally::{Contribution, MetricTally},
    },
};

const MAX_DENIALS_SHOWN: usize = 3;

#[derive(Default)]
pub struct Assessment {
    /// The checks in the order in which they were made.
    pub checks: Vec<CheckRecord>,
    pub tallies: Vec<MetricTally>,
    /// The fingerprint of the contract's `stable` expression, if it has one.
    pub stable: Option<u64>,
    /// The target crashed, or is to blame in some other way for having no answer.
    pub is_unfinished: bool,
}

impl Assessment {
    /// A gating check that fails decides the trial, even if another is in fault.
    pub fn outcome(&self, denied: &[Denial]) -> Outcome {
        if let Some(failure) = self.first_failure().and_then(|check| check.report(denied)) {
            return Outcome::Failed(failure.into());
        }
        match self.gating_checks().find_map(|check| check.outcome.fault()) {
            Some(fault) => Outcome::Fault(fault.into()),
            None => Outcome::Passed,
        }
    }

    /// Whether the gating checks that count in a lift all held. It is `None` if a fault hides that.
    pub fn passes_for_lift(&self) -> Option<bool> {
        let mut is_known = true;
        for check in self.gating_checks().filter(|check| check.counts_in_lift) {
            if check.outcome.broken() {
                return Some(false);
            }
            is_known &= check.outcome.held();
        }
        is_known.then_some(true)
    }

    /// The name of the first check that does not gate and met a fault, with that fault.
    pub fn undecided_measure(&self) -> Option<(String, Fault)> {
        self.checks.iter().find_map(|check| match &check.outcome {
            CheckOutcome::Undecided(fault) if !check.gate => {
                Some((check.name.clone(), fault.clone()))
            }
            _ => None,
        })
    }

    pub fn first_failure(&self) -> Option<&CheckRecord> {
        self.gating_checks().find(|check| check.outcome.broken())
    }

    pub fn gating_checks(&self) -> impl Iterator<Item = &CheckRecord> {
        self.checks.iter().filter(|check| check.gate)
    }

    /// Adds to a metric's tally. Oracles of several steps may share an id, and so a tally.
    pub fn accumulate(&mut self, metric: MetricId, contribution: Contribution) {
        match self.tallies.iter_mut().find(|tally| tally.metric == metric) {
            Some(tally) => tally.contribution = tally.contribution.plus(contribution),
            None => self.tallies.push(MetricTally {
                metric,
                contribution,
            }),
        }
    }
}

/// One thing that was checked: an oracle, a `verify`, a metric with a threshold, or the target's ending.
pub struct CheckRecord {
    pub name: String,
    pub place: Place,
    /// Whether it can fail the trial.
    pub gate: bool,
    pub counts_in_lift: bool,
    /// Whether it is a gating oracle or a `verify`.
    pub is_assertion: bool,
    pub expected: String,
    pub outcome: CheckOutcome,
}

impl CheckRecord {
    pub fn gating(name: &str, place: &Place, expected: String, outcome: CheckOutcome) -> Self {
        Self {
            name: name.into(),
            place: place.clone(),
            gate: true,
            counts_in_lift: true,
            is_assertion: false,
            expected,
            outcome,
        }
    }

    /// The check as reports show it, or `None` if it was never asked. A failure names what
    /// confinement refused, since that is often its cause.
    pub fn report(&self, denied: &[Denial]) -> Option<Check> {
        let saw = match &self.outcome {
            CheckOutcome::Held(saw) => saw.clone(),
            CheckOutcome::Broken(saw) => {
                let mut saw = saw.clone();
                for denial in denied.iter().take(MAX_DENIALS_SHOWN) {
                    saw += &format!("; {denial}");
                }
                saw
            }
            CheckOutcome::Undecided(fault) => {
                format!("not decided: {}", truncate(&fault.to_string()))
            }
            CheckOutcome::Pending(_) => return None,
        };
        Some(Check {
            oracle: self.name.clone(),
            place: self.place.clone(),
            passed: self.outcome.held(),
            gate: self.gate,
            expected: self.expected.clone(),
            saw,
        })
    }
}
