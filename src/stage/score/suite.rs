//! Gathers the facts of one evaluation into its result.

use std::collections::BTreeMap;

use super::{cases, concerns, line_coverage, probes, skill, verdict};
use crate::{
    format::{
        Conformance, Stage,
        result::{ProbeResult, SuiteResult, TrialCounts, Verdict},
    },
    ledger::{Arm, EvaluationState, Ledger, TrialScores},
    stage::{
        qualify::{Candidates, ProbeTrials},
        trials::Sample,
    },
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
    let sample = Sample::of(state, &scores);
    let mut result = undecided_result(state, &scores, &sample, probes);
    verdict::decide(ledger, state, &scores, &sample, &mut result);
    result
}

/// The result with its counts, and with nothing yet concluded from them.
fn undecided_result(
    state: &EvaluationState,
    scores: &TrialScores,
    sample: &Sample,
    probes: Vec<ProbeResult>,
) -> SuiteResult {
    let evaluation = state.evaluation;
    let request = &state.plan.request;
    let mut cases = Vec::with_capacity(evaluation.cases.len());
    cases.extend(
        state
            .own_cases()
            .map(|case| cases::result(state, scores, sample, case)),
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
            expected: cases.iter().map(|case| case.trials() as usize).sum(),
            completed: cases
                .iter()
                .map(|case| (case.passed + case.failed) as usize)
                .sum(),
            reused: state
                .own_cases()
                .flat_map(|case| sample.keys(Arm::Clean, case))
                .filter(|&key| scores.get(key).is_some_and(|trial| trial.reused))
                .count(),
        },
        launches: scores.launches,
        faults,
        first_fault,
        measures: BTreeMap::new(),
        against: None,
        skill: skill::result(state, scores, sample),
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
        user_usage: scores.user_spent(),
        duration_ms: scores.duration_ms(),
    }
}
