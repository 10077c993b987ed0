//! Sets the evaluations of each suite side by side, and sums up each of their arms.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::pairs;
use crate::{
    format::{
        ArmSummary, Lineup, Split, Stage, TimePercentiles,
        result::{SuiteResult, Verdict},
    },
    ledger::{Arm, Effort, EvaluationState, Ledger, TrialKey},
    oracle::{Outcome, stats::mean},
    stage::trials::Sample,
};

/// There is one for each suite that has more than one arm in all. Invalid evidence takes no part.
pub fn of_run(ledger: &Ledger, results: &[SuiteResult]) -> Vec<Lineup> {
    let request = &ledger.plan.request;
    if !request.reaches(Stage::Score) || request.purpose.is_experiment() {
        return Vec::new();
    }
    let mut by_suite = HashMap::<&str, Vec<usize>>::new();
    for (position, state) in ledger.evaluations.iter().enumerate() {
        if results[position].verdict != Verdict::Invalid {
            let id = state.evaluation.suite.declared_id();
            by_suite.entry(id).or_default().push(position);
        }
    }
    let mut groups = Vec::from_iter(by_suite);
    groups.sort_by_key(|(_, positions)| positions[0]);
    groups
        .iter()
        .filter_map(|(suite, positions)| lineup(ledger, results, suite, positions))
        .collect()
}

fn lineup(
    ledger: &Ledger,
    results: &[SuiteResult],
    suite: &str,
    positions: &[usize],
) -> Option<Lineup> {
    if positions.len() == 1 && results[positions[0]].against.is_none() {
        return None;
    }
    let mut arms = Vec::new();
    for &position in positions {
        let state = &ledger.evaluations[position];
        let result = &results[position];
        arms.push(summary(state, result, position, Arm::Clean));
        if result.against.is_some() {
            arms.push(summary(state, result, position, Arm::Against));
        }
    }
    // A shard has only some of the cases, and leaves the comparison to `merge`.
    let pairs = match ledger.plan.request.shard {
        Some(_) => Vec::new(),
        None => pairs::compare(ledger, positions),
    };
    Some(Lineup {
        suite: suite.into(),
        arms,
        pairs,
    })
}

/// Follow-ups are left out, since they would give some cases more weight than others.
fn summary(state: &EvaluationState, result: &SuiteResult, position: usize, arm: Arm) -> ArmSummary {
    let scores = state.scores();
    let rounds = Sample::of(state, &scores).rounds;
    let mut efforts = Vec::new();
    let mut tags = BTreeMap::new();
    let mut held_out_tags = BTreeMap::new();
    for (index, case_result) in state.own_cases().zip(&result.cases) {
        let mut passed = 0;
        let mut measured = 0;
        for trial in TrialKey::up_to(arm, index, rounds).filter_map(|key| scores.get(key)) {
            efforts.extend(trial.effort.as_deref());
            passed += u32::from(matches!(trial.score.outcome, Outcome::Passed));
            measured += u32::from(!matches!(trial.score.outcome, Outcome::Fault(_)));
        }
        if case_result.waived {
            continue;
        }
        let case = state.case(index);
        let by_tag = match case.split {
            Split::Dev => &mut tags,
            Split::HeldOut => &mut held_out_tags,
        };
        for tag in BTreeSet::from_iter(&case.tags) {
            let counts: &mut [u32; 2] = by_tag.entry(tag.clone()).or_default();
            counts[0] += passed;
            counts[1] += measured;
        }
    }
    let mean_of = |figure: fn(&Effort) -> Option<f64>| {
        mean(&Vec::from_iter(efforts.iter().copied().filter_map(figure)))
    };
    let variant = state.evaluation.suite.variant.as_ref();
    ArmSummary {
        evaluation: position,
        prompt: variant.map(|variant| variant.prompt.clone()),
        is_second_arm: arm == Arm::Against,
        tokens: mean_of(Effort::tokens),
        cost: mean_of(Effort::cost),
        duration_ms: percentiles(state, &efforts),
        tags,
        held_out_tags,
    }
}

/// Answers that were not launched took no time that is known.
fn percentiles(state: &EvaluationState, efforts: &[&Effort]) -> Option<TimePercentiles> {
    if efforts.is_empty() || !state.evaluation.launches_target() {
        return None;
    }
    let mut times: Vec<_> = efforts.iter().map(|effort| effort.duration_ms).collect();
    times.sort_unstable();
    let at = |percent: usize| times[(times.len() * percent).div_ceil(100) - 1];
    Some(TimePercentiles {
        median: at(50),
        p95: at(95),
    })
}
