//! How the cases did: their counts, their faults and their measures.

use std::collections::BTreeMap;

use super::assertions;
use crate::{
    format::{
        CaseIndex, Fault, FaultClass,
        result::{CaseResult, FollowUps},
    },
    ledger::{Arm, EvaluationState, TrialKey, TrialScores},
    oracle::{Measures, Outcome, TrialScore},
    stage::trials::Sample,
};

pub fn result(
    state: &EvaluationState,
    scores: &TrialScores,
    sample: &Sample,
    index: CaseIndex,
) -> CaseResult {
    let case = state.case(index);
    let mut result = CaseResult {
        id: case.id.clone(),
        passed: 0,
        failed: 0,
        faults: 0,
        skipped: 0,
        follow_ups: FollowUps::default(),
        split: case.split,
        waived: is_waived(state, scores, sample, index),
        failure: None,
        fault: None,
        assertions: assertions::of_case(state, scores, sample, index),
        duration_ms: sample
            .keys(Arm::Clean, index)
            .filter_map(|key| Some(scores.get(key)?.duration_ms))
            .reduce(u64::saturating_add),
    };
    for key in sample.keys(Arm::Clean, index) {
        let follow_up = u32::from(key.repetition > sample.rounds);
        match scores.get(key).map(|trial| &trial.score.outcome) {
            None => result.skipped += 1,
            Some(Outcome::Passed) => {
                result.passed += 1;
                result.follow_ups.passed += follow_up;
            }
            Some(Outcome::Failed(check)) => {
                result.failed += 1;
                result.follow_ups.failed += follow_up;
                result.failure.get_or_insert_with(|| check.clone());
            }
            Some(Outcome::Fault(fault)) => {
                result.faults += 1;
                result.fault.get_or_insert_with(|| fault.clone());
            }
        }
    }
    result
}

/// The measures over the cases that are not waived. `trials_of` gives the scores of each.
pub fn measures<'s>(
    state: &EvaluationState,
    scores: &TrialScores,
    sample: &Sample,
    trials_of: impl Fn(CaseIndex) -> Vec<Option<&'s TrialScore>>,
) -> Measures {
    let gating = state
        .own_cases()
        .filter(|&case| !is_waived(state, scores, sample, case));
    state
        .scorer
        .measures(&gating.map(trials_of).collect::<Vec<_>>())
}

/// The faults of all arms, counted by class.
pub fn fault_counts(scores: &TrialScores) -> BTreeMap<FaultClass, usize> {
    let mut counts = BTreeMap::new();
    for (_, trial) in scores.trials() {
        if let Some(fault) = trial.fault() {
            *counts.entry(fault.class).or_default() += 1;
        }
    }
    counts
}

/// The fault that stands for the suite's. A `verify` fault comes first, since it decides the verdict where the others
/// only leave it open. Next is one that is not held out, since that can be shown.
pub fn first_fault<'s>(
    state: &EvaluationState,
    scores: &'s TrialScores,
) -> Option<(TrialKey, &'s Fault)> {
    scores
        .trials()
        .filter_map(|(key, trial)| Some((key, trial.fault()?)))
        .min_by_key(|(key, fault)| (fault.class != FaultClass::Verify, state.is_held_out(*key)))
}

/// A waiver applies only where it is needed, so a waived case that passes every time still counts.
fn is_waived(
    state: &EvaluationState,
    scores: &TrialScores,
    sample: &Sample,
    case: CaseIndex,
) -> bool {
    state.evaluation.waives_case(state.case(case))
        && !sample
            .scores(scores, Arm::Clean, case)
            .into_iter()
            .all(|score| score.is_some_and(|score| state.scorer.goes_wrong(score) == Some(false)))
}
