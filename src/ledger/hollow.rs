//! How hollow answers are scored, which `check` and the ledger must do alike.

use crate::{
    format::{Conformance, FaultClass, Suite},
    oracle::{Scorer, TrialScore},
};

/// The suite as it scores hollow answers. One that is not valid JSON, or leaves out an artifact, has been rejected,
/// where the same from a target would be a fault.
pub fn suite_for_hollow_answers(suite: &Suite) -> Suite {
    let mut fail_on = vec![FaultClass::Parser, FaultClass::MissingArtifact];
    fail_on.extend(&suite.fail_on);
    Suite {
        fail_on,
        ..suite.clone()
    }
}

/// Whether the suite would meet its thresholds, had each case got this score in every repetition.
pub fn hollow_conformance<'a>(
    scorer: &Scorer,
    scores: impl Iterator<Item = Option<&'a TrialScore>>,
) -> Conformance {
    let repetitions = scorer.suite.repetitions as usize;
    let cases: Vec<_> = scores.map(|score| vec![score; repetitions]).collect();
    scorer.measures(&cases).conformance
}
