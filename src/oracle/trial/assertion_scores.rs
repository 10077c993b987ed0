//! Reduces a trial's checks to which of its assertions held.

use super::assessment::Assessment;
use crate::{
    format::Fault,
    oracle::{
        assertions::Assertion,
        score::{AssertionCount, AssertionScores},
        tally::Contribution,
    },
};

/// `assertions` are those of the trial's case.
pub fn of_assessment(assessment: &Assessment, assertions: &[Assertion]) -> AssertionScores {
    // A target that did not finish earns nothing, and nobody is asked about it.
    let mut held = vec![Some(false); assertions.len()];
    let mut first_fault = None;
    if !assessment.is_unfinished {
        let checks = assessment.checks.iter().filter(|check| check.is_assertion);
        for (held, check) in held.iter_mut().zip(checks) {
            let fault = check.outcome.fault();
            *held = fault.is_none().then(|| check.outcome.held());
            first_fault = first_fault.or(fault);
        }
    }
    let in_lift = held
        .iter()
        .zip(assertions)
        .filter(|(_, assertion)| assertion.counts_in_lift);
    AssertionScores {
        for_lift: count(in_lift),
        held: held.into(),
        fault: first_fault.map(|fault| {
            Box::new(Fault {
                is_from_answer: true,
                ..fault
            })
        }),
        passes_for_lift: assessment.passes_for_lift(),
    }
}

/// What a trial adds to `assertion_rate`. Every trial weighs the same, and one with no assertion adds nothing.
pub fn contribution(scores: &AssertionScores, assertions: &[Assertion]) -> Option<Contribution> {
    match count(scores.held.iter().zip(assertions)) {
        None => Some(Contribution::Unmeasured),
        Some(counted) if counted.of == 0 => None,
        Some(counted) => Some(Contribution::Counted {
            count: counted.share(),
            of: 1.0,
        }),
    }
}

/// It is `None` unless all were decided.
fn count<'a>(
    verdicts: impl Iterator<Item = (&'a Option<bool>, &'a Assertion)>,
) -> Option<AssertionCount> {
    let mut counted = AssertionCount::default();
    for (&held, assertion) in verdicts {
        if held? {
            counted.held += 1;
            counted.weight_held += assertion.weight;
        }
        counted.of += 1;
        counted.weight += assertion.weight;
    }
    Some(counted)
}
