//! How many launches a plan will take.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use crate::{
    format::Stage,
    ledger::{Arm, EvaluationState},
    stage::{check::select, preflight::Preflight, qualify, trials::Sample},
};

/// What an evaluation would cost in starts of the target, retries aside.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Launches {
    /// The launches of the target as it is.
    pub clean: usize,
    /// All launches, if nothing is close and every probe's first candidate is its witness.
    pub expected: usize,
    /// All launches, if everything is close and every probe has to try every case.
    pub most: usize,
}

pub fn forecast(state: &EvaluationState) -> Launches {
    let evaluation = state.evaluation;
    let request = &state.plan.request;
    if !evaluation.launches_target() || !request.reaches(Stage::Preflight) {
        return Launches::default();
    }
    let repetitions = evaluation.suite.repetitions as usize;
    let reaches_trials = request.reaches(Stage::Trials);

    // The trials without a defect that preflight and the probes ask for. Many ask for the same ones.
    let preflight = Preflight::new(state);
    let mut early_trials: HashSet<_> = preflight.first_trial().into_iter().collect();
    if state.plan.does_shared_work() {
        early_trials.extend(preflight.witness_trials());
    }

    let mut launches = Launches::default();
    if request.reaches(Stage::Qualify) {
        let edited_and_restored = 2 * qualify::trials_per_leg(evaluation);
        let votes = if reaches_trials { repetitions } else { 0 };
        let mut candidate_counts = HashMap::new();
        for probe in state.own_probes().map(|planned| state.probe(planned.index)) {
            let candidates = *candidate_counts
                .entry((&probe.cases, probe.split))
                .or_insert_with(|| {
                    let candidates = select::candidates(state.contract, probe);
                    early_trials.extend(qualify::survey_trials(state, probe, &candidates));
                    candidates.len()
                });
            if probe.is_hollow() {
                continue;
            }
            if evaluation.is_sequential() {
                launches.expected += 1 + 2 * repetitions.max(3);
                launches.most += qualify::most_sequential_launches(evaluation, candidates);
            } else {
                launches.expected += edited_and_restored + votes;
                launches.most += edited_and_restored * candidates + votes;
            }
        }
    }

    let early_clean = early_trials
        .iter()
        .filter(|key| key.arm == Arm::Clean)
        .count();
    let arms = if evaluation.suite.against.is_some() {
        2
    } else {
        1
    };
    let (fewest, most) = if reaches_trials {
        let (fewest, most) = Sample::range(state);
        let cases = state.own_cases().count();
        (cases * fewest as usize, cases * most as usize)
    } else {
        (early_clean, early_clean)
    };
    let in_other_arms = early_trials.len() - early_clean;
    launches.clean = fewest;
    launches.expected += arms * fewest + in_other_arms;
    launches.most += arms * most + in_other_arms;
    launches
}
