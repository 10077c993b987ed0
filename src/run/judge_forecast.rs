//! How many calls to a judge a plan will take: one for each trial of a case that has a judge oracle.

use serde::Serialize;

use super::forecast::forecast;
use crate::{
    format::{CaseIndex, Matcher, Stage},
    ledger::EvaluationState,
    stage::{check::select, preflight::Preflight, trials::Sample},
};

/// Retries aside. A trial that fails a cheaper oracle first makes no call.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct JudgeCalls {
    /// If nothing is close, and the first case that is tried settles each probe and hollow answer.
    pub expected: usize,
    pub most: usize,
}

pub fn forecast_judge_calls(state: &EvaluationState) -> JudgeCalls {
    let request = &state.plan.request;
    let Some(judge) = &state.contract.judge else {
        return JudgeCalls::default();
    };
    if !request.reaches(Stage::Preflight) {
        return JudgeCalls::default();
    }
    let mut calls = calls_for_answers(state);
    if state.plan.does_shared_work() {
        let calibration = judge.calibration.len() * judge.attempts as usize;
        calls.expected += calibration;
        calls.most += calibration;
    }
    let judged = count_judged(state, state.evaluation.cases.iter().copied());
    let hollow_answers = Preflight::new(state).hollow_answers_due().len();
    calls.expected += hollow_answers * judged.min(1);
    calls.most += hollow_answers * judged;
    if request.reaches(Stage::Qualify) {
        let probes = state.own_probes().map(|planned| state.probe(planned.index));
        for probe in probes.filter(|probe| probe.is_hollow()) {
            let judged = count_judged(state, select::candidates(state.contract, probe).into_iter());
            calls.expected += judged.min(1);
            calls.most += judged;
        }
    }
    calls
}

/// The calls for what the target answers, with a probe and without.
fn calls_for_answers(state: &EvaluationState) -> JudgeCalls {
    let judged = count_judged(state, state.own_cases());
    let unjudged = state.own_cases().count() - judged;
    let (fewest, most) = if state.plan.request.reaches(Stage::Trials) {
        let arms = 1 + usize::from(state.evaluation.suite.against.is_some());
        let (fewest, most) = Sample::range(state);
        (arms * fewest as usize, arms * most as usize)
    } else {
        (0, 0)
    };
    if !state.evaluation.launches_target() {
        return JudgeCalls {
            expected: judged * fewest,
            most: judged * most,
        };
    }
    if count_judged(state, state.evaluation.cases.iter().copied()) == 0 {
        return JudgeCalls::default();
    }
    // Which case a probe will be tried on is not known, so its launches all count.
    let launches = forecast(state);
    JudgeCalls {
        expected: launches.expected.saturating_sub(unjudged * fewest),
        most: launches.most.saturating_sub(unjudged * most),
    }
}

fn count_judged(state: &EvaluationState, cases: impl Iterator<Item = CaseIndex>) -> usize {
    let is_judged = |case: &CaseIndex| {
        let mut oracles = state.contract.oracles_for(state.case(*case));
        oracles.any(|(_, oracle)| matches!(oracle.matcher, Matcher::Judge(_)))
    };
    cases.filter(is_judged).count()
}
