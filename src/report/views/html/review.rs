//! What leads a reader from a figure to the answers behind it: the worst trial of a measure, the examples that a judge
//! disputes, and the answers that changed.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::difference::Difference;
use crate::{
    format::{Comparator, Conformance, Evidence, Split, result::SuiteResult},
    history::SuiteComparison,
    ledger::{Arm, EvaluationState, Ledger, TrialKey},
    oracle::Outcome,
    report::input::Report,
    text::keep_ends,
};

const MAX_DISPUTED: usize = 200;
const MAX_QUOTED_BYTES: usize = 4_000;

/// For each metric that misses its threshold, the visible trial that is furthest on the wrong side.
pub fn worst_trials(
    report: &Report,
    state: &EvaluationState,
    suite: &SuiteResult,
) -> BTreeMap<String, Value> {
    let scores = state.scores();
    let mut worst = BTreeMap::new();
    for threshold in &state.evaluation.suite.thresholds {
        let decision = suite
            .measures
            .get(&threshold.name)
            .and_then(|measured| measured.decision);
        if decision != Some(Conformance::DoesNotMeet) {
            continue;
        }
        let shortfall = |value: f64| match threshold.comparison {
            Comparator::AtLeast | Comparator::Above => threshold.bound - value,
            Comparator::AtMost | Comparator::Below => value - threshold.bound,
            Comparator::Exactly => (value - threshold.bound).abs(),
        };
        let furthest = scores
            .clean_trials()
            .filter(|(key, _)| report.may_show(state, *key))
            .filter_map(|(key, trial)| {
                Some((
                    key,
                    state
                        .scorer
                        .metric_value(&threshold.measure, &trial.score)?,
                ))
            })
            .min_by(|(_, a), (_, b)| shortfall(*b).total_cmp(&shortfall(*a)));
        if let Some((key, _)) = furthest {
            worst.insert(
                threshold.name.clone(),
                json!([state.case(key.case).id, key.repetition]),
            );
        }
    }
    worst
}

/// The examples on which the judge went against the label, with what it replied. `types.d.ts` has each as `Disputed`.
pub fn disputed_examples(report: &Report, ledger: &Ledger, state: &EvaluationState) -> Vec<Value> {
    let Some(judge) = &state.contract.judge else {
        return Vec::new();
    };
    let scores = state.scores();
    let mut disputed = BTreeMap::new();
    for (key, trial) in scores.trials() {
        if let Some(index) = key.example()
            && disputed.len() < MAX_DISPUTED
            && let Some(record) = ledger.record(trial)
            && let Evidence::Observed(observation) = &record.evidence
            && !state
                .scorer
                .calibration(&[(index, observation)])
                .disagreements
                .is_empty()
        {
            let example = &judge.calibration[index];
            let (case, _) = state.scorer.example(index);
            if case.split == Split::HeldOut && !report.reveal {
                continue;
            }
            let replies = observation.replies.values().flatten();
            let replies: Vec<_> = replies.map(|reply| reply.text.trim()).collect();
            let entry = json!({
                "place": example.place,
                "case": example.case,
                "pass": example.pass,
                "note": example.note,
                "answer": keep_ends(&example.answer, MAX_QUOTED_BYTES).0,
                "reply": keep_ends(&replies.join("\n"), MAX_QUOTED_BYTES).0,
            });
            disputed.insert(index, entry);
        }
    }
    disputed.into_values().collect()
}

/// For each changed case that may be shown, an earlier answer set against one that shows the change.
pub fn changed_answers<'p>(
    report: &Report,
    pair: &'p SuiteComparison,
) -> BTreeMap<&'p str, Difference> {
    let mut differences = BTreeMap::new();
    let Some(ledger) = report.ledger else {
        return differences;
    };
    let Some((index, _)) = report
        .indexed_suites()
        .find(|(_, suite)| suite.id == pair.id && suite.runner.name == pair.runner)
    else {
        return differences;
    };
    let state = ledger.evaluation(index);
    for change in &pair.changes {
        if let Some(earlier) = pair.earlier.answers.get(&change.case)
            && let Some(key) = trial_that_shows(state, &change.case, change.lost)
            && let Some(trial) = report.visible_trial(ledger, state, key)
            && let Evidence::Observed(observation) = &trial.record.evidence
        {
            let now = observation.all_text();
            if let Some(before) = earlier
                .iter()
                .find(|text| **text != now)
                .or(earlier.first())
            {
                differences.insert(change.case.as_str(), Difference::between(before, &now));
            }
        }
    }
    differences
}

/// The first failure of a case that was lost, or the first pass of one that was gained.
fn trial_that_shows(state: &EvaluationState, id: &str, lost: bool) -> Option<TrialKey> {
    let scores = state.scores();
    for key in TrialKey::up_to(Arm::Clean, state.find_case(id)?, u32::MAX) {
        match scores.get(key)?.score.outcome {
            Outcome::Failed(_) if lost => return Some(key),
            Outcome::Passed if !lost => return Some(key),
            _ => {}
        }
    }
    None
}
