//! How many calls to a judge a plan will take.

use serde::Serialize;

use super::forecast::forecast;
use crate::{
    format::{Case, CaseIndex, Stage},
    ledger::EvaluationState,
    oracle::calls_for_case,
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
        for (index, example) in judge.calibration.iter().enumerate() {
            let (case, _) = state.scorer.example(index);
            let all = calls_for(state, &case);
            // A label that is about one oracle needs only the call that has it.
            let needed = if example.oracle.is_some() {
                all.min(1)
            } else {
                all
            };
            calls.expected += needed * judge.attempts as usize;
            calls.most += all * judge.attempts as usize;
        }
    }
    let judged = calls_for_all(state, state.evaluation.cases.iter().copied());
    let hollow_answers = Preflight::new(state).hollow_answers_due().len();
    calls.expected += hollow_answers * judged.min(1);
    calls.most += hollow_answers * judged;
    if request.reaches(Stage::Qualify) {
        let probes = state.own_probes().map(|planned| state.probe(planned.index));
        for probe in probes.filter(|probe| probe.is_hollow()) {
            let judged =
                calls_for_all(state, select::candidates(state.contract, probe).into_iter());
            calls.expected += judged.min(1);
            calls.most += judged;
        }
    }
    calls
}

/// The calls for what the target answers, with a probe and without.
fn calls_for_answers(state: &EvaluationState) -> JudgeCalls {
    let one_round = calls_for_all(state, state.own_cases());
    let (fewest, most) = if state.plan.request.reaches(Stage::Trials) {
        let arms = 1 + usize::from(state.evaluation.suite.against.is_some());
        let (fewest, most) = Sample::range(state);
        (arms * fewest as usize, arms * most as usize)
    } else {
        (0, 0)
    };
    let mut calls = JudgeCalls {
        expected: one_round * fewest,
        most: one_round * most,
    };
    if state.evaluation.launches_target() {
        // Which case a probe will be tried on is not known, so each of its launches counts as the dearest.
        let cases = state.evaluation.cases.iter();
        let dearest = cases
            .map(|case| calls_for(state, state.case(*case)))
            .max()
            .unwrap_or(0);
        let launches = forecast(state);
        let own_cases = state.own_cases().count();
        calls.expected += dearest * launches.expected.saturating_sub(own_cases * fewest);
        calls.most += dearest * launches.most.saturating_sub(own_cases * most);
    }
    calls
}

/// The calls for one trial of each of `cases`.
fn calls_for_all(state: &EvaluationState, cases: impl Iterator<Item = CaseIndex>) -> usize {
    cases.map(|case| calls_for(state, state.case(case))).sum()
}

fn calls_for(state: &EvaluationState, case: &Case) -> usize {
    let judge = state.evaluation.judge.as_ref();
    calls_for_case(state.contract, case, judge.map(|judge| judge.adapter))
}
