//! Adds to a comparison what the changed cases answered before, so that a report can set it beside today's answer.

use std::cmp::Reverse;

use super::{Comparison, SuiteComparison, baseline};
use crate::{
    error::Error,
    format::Evidence,
    ledger::{Arm, Ledger, TrialKey},
    manifest::Project,
};

/// How many changed cases of a suite get their answers. The lost ones come first.
const MAX_CASES: usize = 500;

pub fn add_answers_of_baselines(
    comparison: &mut Comparison,
    project: &Project,
) -> Result<(), Error> {
    for pair in &mut comparison.suites {
        if !pair.changes.is_empty()
            && let Some(baseline) = baseline::read(project, &pair.id, &pair.earlier.runner)?
        {
            add_answers(pair, |id| {
                let answers = baseline.answers.get(id).into_iter().flatten();
                answers
                    .map(|(trials, observation)| (*trials, observation.all_text()))
                    .collect()
            });
        }
    }
    Ok(())
}

pub fn add_answers_of_run(comparison: &mut Comparison, earlier: &Ledger) {
    for pair in &mut comparison.suites {
        let Some(state) = earlier.evaluations.iter().find(|state| {
            state.evaluation.suite.id == pair.id
                && state.evaluation.runner.name == pair.earlier.runner
        }) else {
            continue;
        };
        let scores = state.scores();
        add_answers(pair, |id| {
            let Some(case) = state.find_case(id) else {
                return Vec::new();
            };
            let keys = TrialKey::up_to(Arm::Clean, case, u32::MAX);
            keys.map_while(|key| scores.get(key))
                .filter_map(|trial| match earlier.record(trial)?.evidence {
                    Evidence::Observed(observation) => Some((1, observation.all_text())),
                    Evidence::Fault(_) => None,
                })
                .collect()
        });
    }
}

/// `answers_to` takes a case's earlier id, and gives its answers, each after the number of trials that gave it.
fn add_answers(pair: &mut SuiteComparison, answers_to: impl Fn(&str) -> Vec<(u32, String)>) {
    for change in pair.changes.iter().take(MAX_CASES) {
        let Some(id) = pair.earlier.ids.get(&change.case) else {
            continue;
        };
        let mut distinct: Vec<(u32, String)> = Vec::new();
        for (trials, text) in answers_to(id) {
            match distinct.iter_mut().find(|(_, known)| *known == text) {
                Some((total, _)) => *total += trials,
                None => distinct.push((trials, text)),
            }
        }
        distinct.sort_by_key(|(trials, _)| Reverse(*trials));
        let texts = distinct.into_iter().map(|(_, text)| text).collect();
        pair.earlier.answers.insert(change.case.clone(), texts);
    }
}
