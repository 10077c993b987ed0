//! Reduces one evaluation of one run to what comparisons need. Baselines store the outcome.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::{
    digest::Digest,
    format::{
        Case, CaseOutline, Contract, Evaluation, Oracle, Outline, Plan, ProbeOutline, Purpose,
        Split, Verify,
        result::{RunResult, SuiteResult, Verdict},
    },
    ledger::{EvaluationState, Ledger},
    oracle,
};

/// An outline of each suite of a result that was made from `plan`.
pub fn outlines(plan: &Plan, result: &RunResult) -> Vec<Outline> {
    Ledger::empty(plan)
        .evaluations
        .iter()
        .zip(&result.suites)
        .map(|(state, suite)| with_outcomes(state, suite, result.scorer_version))
        .collect()
}

/// The outline of an evaluation's set-up, with no outcome in it yet.
pub fn planned(plan: &Plan, evaluation: &Evaluation) -> Outline {
    let contract = plan.contract(evaluation);
    Outline {
        suite: evaluation.suite.id.clone(),
        run: plan.run.clone().unwrap_or_default(),
        started: format!("{:.0}", plan.started),
        commit: plan.commit.clone(),
        scorer_version: oracle::VERSION,
        verdict: Verdict::Unscored,
        mode: evaluation.mode,
        live: evaluation.live,
        runner: evaluation.runner.clone(),
        settings: evaluation.settings,
        declared: evaluation.declared,
        digests: evaluation.digests,
        repetitions: evaluation.suite.repetitions,
        whole: whole_splits(plan, evaluation),
        thresholds: evaluation.suite.thresholds.clone(),
        floors: evaluation.suite.floors.clone(),
        oracles: fingerprints(&contract.expect, &contract.verify),
        measures: BTreeMap::new(),
        probes: BTreeMap::new(),
        cases: BTreeMap::new(),
    }
}

/// The splits of which nothing was left out. Only in these does an absent case or probe count as removed.
fn whole_splits(plan: &Plan, evaluation: &Evaluation) -> Vec<Split> {
    let request = &plan.request;
    if evaluation.partial || request.shard.is_some() || request.purpose != Purpose::Evaluation {
        return Vec::new();
    }
    [Split::Dev, Split::HeldOut]
        .into_iter()
        .filter(|split| request.includes(*split))
        .collect()
}

fn with_outcomes(state: &EvaluationState, suite: &SuiteResult, scorer_version: u32) -> Outline {
    let measures = suite
        .measures
        .iter()
        .map(|(name, measured)| (name.clone(), measured.value))
        .collect();
    Outline {
        scorer_version,
        verdict: suite.verdict,
        measures,
        probes: probe_outlines(suite),
        cases: case_outlines(state, suite),
        ..planned(state.plan, state.evaluation)
    }
}

fn case_outlines(state: &EvaluationState, suite: &SuiteResult) -> BTreeMap<String, CaseOutline> {
    state
        .own_cases()
        .zip(&suite.cases)
        .map(|(index, result)| {
            let case = state.case(index);
            let outline = CaseOutline {
                passed: result.passed,
                failed: result.failed,
                follow_ups: result.follow_ups,
                unmeasured: result.faults + result.skipped,
                split: case.split,
                waived: result.waived,
                oracles: fingerprints(case.own_oracles(), &case.verify),
                question: Some(question_fingerprint(state.contract, case)),
                data: (!case.data.is_null()).then(|| value_fingerprint(case.data.value())),
            };
            (case.id.clone(), outline)
        })
        .collect()
}

/// Baselines store this, so what is hashed must never change.
fn question_fingerprint(contract: &Contract, case: &Case) -> String {
    let steps: Vec<_> = case.steps.iter().map(|step| &step.says).collect();
    let mut question = vec![case.input.value(), json!(steps), json!(case.files)];
    if let Some(user) = contract.user_for(case) {
        question.push(json!(user.instructions_for(case).ok()));
    }
    value_fingerprint(question.into())
}

/// The order of a table's keys, or of a file's columns, makes no other case.
fn value_fingerprint(mut value: Value) -> String {
    value.sort_all_objects();
    Digest::of_json(&value).short()
}

fn probe_outlines(suite: &SuiteResult) -> BTreeMap<String, ProbeOutline> {
    suite
        .probes
        .iter()
        .map(|probe| {
            let outline = ProbeOutline {
                class: probe.class,
                state: probe.state,
                split: probe.split,
                waived: probe.waived,
            };
            (probe.id.clone(), outline)
        })
        .collect()
}

/// A short digest of each gating oracle and each `verify` program, by which a later run sees that one has changed.
///
/// Baselines store these, so the fields that are hashed and their order must never change. Places and ids are left
/// out, so that to move or name an oracle does not change it.
fn fingerprints<'a>(
    oracles: impl IntoIterator<Item = &'a Oracle>,
    programs: &[Verify],
) -> BTreeSet<String> {
    oracles
        .into_iter()
        .filter(|oracle| oracle.gate)
        .map(oracle_fingerprint)
        .chain(programs.iter().map(verify_fingerprint))
        .collect()
}

fn oracle_fingerprint(oracle: &Oracle) -> String {
    // Every field is named, so that a new one does not compile until it is decided whether it counts.
    let Oracle {
        that,
        each,
        when,
        matcher,
        grader,
        id: _,
        place: _,
        gate: _,
        description: _,
    } = oracle;
    if let Some(grader) = grader {
        return Digest::of_json(&(grader, matcher)).short();
    }
    Digest::of_json(&(that, each, when, matcher)).short()
}

fn verify_fingerprint(program: &Verify) -> String {
    let Verify {
        command,
        edit,
        exit,
        junit,
        protect,
        editable,
        id: _,
        place: _,
        stdin: _,
        files: _,
        timeout: _,
        description: _,
    } = program;
    if junit.is_none() && protect.is_empty() && editable.is_empty() {
        return Digest::of_json(&(command, edit, exit)).short();
    }
    Digest::of_json(&(command, edit, exit, junit, protect, editable)).short()
}
