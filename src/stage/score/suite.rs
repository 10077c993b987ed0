//! Gathers the facts of one evaluation into its result.

use std::collections::BTreeMap;

use super::{cases, concerns, line_coverage, probes, verdict};
use crate::{
    format::{
        Conformance, Stage,
        result::{ProbeResult, SuiteResult, TrialCounts, Verdict},
    },
    ledger::{EvaluationState, Ledger, TrialScores},
    stage::qualify::{Candidates, ProbeTrials},
};

/// The stage itself. A trial that is not in the ledger counts as never started.
pub fn run(ledger: &Ledger, state: &EvaluationState, candidates: &Candidates) -> SuiteResult {
    let scores = state.scores();
    let mut probes = Vec::new();
    if state.plan.request.reaches(Stage::Qualify) {
        for planned in state.own_probes() {
            probes.push(probes::result(
                ledger,
                &ProbeTrials::new(state, &scores, candidates, planned),
            ));
        }
    }
    let mut result = undecided_result(state, &scores, probes);
    verdict::decide(ledger, state, &scores, &mut result);
    result
}

/// The result with its counts, and with nothing yet concluded from them.
fn undecided_result(
    state: &EvaluationState,
    scores: &TrialScores,
    probes: Vec<ProbeResult>,
) -> SuiteResult {
    let evaluation = state.evaluation;
    let request = &state.plan.request;
    let mut cases = Vec::with_capacity(evaluation.cases.len());
    cases.extend(
        state
            .own_cases()
            .map(|case| cases::result(state, scores, case)),
    );
    let (faults, first_fault) = cases::faults(state, scores);
    let mutation = match &state.plan.mutation {
        Some(mutation) if request.shard.is_none() => line_coverage::of_files(mutation, &probes),
        _ => Vec::new(),
    };
    SuiteResult {
        id: evaluation.suite.id.clone(),
        verdict: Verdict::Inconclusive,
        target: Conformance::Unmeasured,
        trust: Conformance::Unmeasured,
        reasons: Vec::new(),
        mode: evaluation.mode,
        live: evaluation.live,
        partial: evaluation.partial
            || request.shard.is_some()
            || !request.reaches(Stage::Aggregate),
        contract_version: state.contract.version.clone(),
        runner: evaluation.runner.clone(),
        served_models: scores.served_models.iter().cloned().collect(),
        digests: evaluation.digests,
        repetitions: evaluation.suite.repetitions,
        trials: TrialCounts {
            expected: cases.len() * evaluation.suite.repetitions as usize,
            completed: cases
                .iter()
                .map(|case| (case.passed + case.failed) as usize)
                .sum(),
            reused: scores
                .clean_trials()
                .filter(|(_, trial)| trial.reused)
                .count(),
        },
        launches: scores.launches,
        faults,
        first_fault,
        measures: BTreeMap::new(),
        cases,
        mutation,
        probes,
        strength: BTreeMap::new(),
        requirements: concerns::requirements(state.contract),
        calibration: None,
        concerns: Vec::new(),
        hints: Vec::new(),
        waivers: Vec::new(),
        usage: scores.spent(),
        duration_ms: scores.duration_ms(),
    }
}
