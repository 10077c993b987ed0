//! How hollow answers are scored, which `check` and the ledger must do alike.

use crate::{
    format::{ASSERTION_RATE, Conformance, FaultClass, Suite},
    oracle::{Scorer, TrialScore, meets},
};

/// The suite as it scores hollow answers. One that is not valid JSON, leaves out an artifact, or hangs or skips the tests
/// has been rejected, where the same from a target would be a fault.
pub fn suite_for_hollow_answers(suite: &Suite) -> Suite {
    let fail_on = vec![
        FaultClass::Timeout,
        FaultClass::Resource,
        FaultClass::Parser,
        FaultClass::MissingArtifact,
        FaultClass::Verify,
    ];
    Suite {
        fail_on,
        ..suite.clone()
    }
}

/// The suite as it scores a probe's own hollow `answer`. No target runs, so a timeout is that of the tests.
pub fn suite_for_hollow_probes(suite: &Suite) -> Suite {
    let mut suite = suite.clone();
    suite.fail_on.push(FaultClass::Timeout);
    suite
}

/// Whether the suite would meet its thresholds, had each case got this score in every repetition.
pub fn hollow_conformance<'a>(
    scorer: &Scorer,
    scores: impl Iterator<Item = Option<&'a TrialScore>>,
) -> Conformance {
    let repetitions = scorer.suite.repetitions as usize;
    let cases: Vec<_> = scores.map(|score| vec![score; repetitions]).collect();
    let measures = scorer.measures(&cases);
    if measures.conformance != Conformance::Meets {
        return measures.conformance;
    }
    let suite = scorer.suite;
    for (lift, name) in [
        (&suite.lift, "pass_rate"),
        (&suite.assertion_lift, ASSERTION_RATE),
    ] {
        // At best the other arm gets nothing, and the lift is the whole rate.
        if let Some(lift) = lift
            && let Some(rate) = measures.values.get(name).and_then(|rate| rate.value)
            && !meets(lift, rate)
            && !meets(lift, rate - 1.0)
        {
            return Conformance::DoesNotMeet;
        }
    }
    Conformance::Meets
}
