//! How each assertion of a case did, in each arm.

use crate::{
    format::{CaseIndex, result::AssertionResult},
    ledger::{Arm, EvaluationState, TrialScores},
    stage::trials::Sample,
};

/// There are none unless the suite measures its assertions, since otherwise they are not all asked.
pub fn of_case(
    state: &EvaluationState,
    scores: &TrialScores,
    sample: &Sample,
    case: CaseIndex,
) -> Vec<AssertionResult> {
    if !state.scorer.measures_assertions() {
        return Vec::new();
    }
    let held_in = |arm: Arm, position: usize| {
        let mut counts = [0, 0];
        for score in sample.scores(scores, arm, case).into_iter().flatten() {
            if let Some(held) = score.assertions.as_ref().and_then(|all| all.held[position]) {
                counts[0] += u32::from(held);
                counts[1] += 1;
            }
        }
        counts
    };
    let has_second_arm = state.evaluation.suite.against.is_some();
    let assertions = state.scorer.assertions(state.case(case));
    let results = assertions
        .into_iter()
        .enumerate()
        .map(|(position, assertion)| AssertionResult {
            id: assertion.id,
            text: assertion.text,
            held: held_in(Arm::Clean, position),
            against: has_second_arm.then(|| held_in(Arm::Against, position)),
            about_subject: !assertion.counts_in_lift,
        });
    results.collect()
}
