//! One evaluation of one run, reduced to what comparisons need. Baselines store it.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    digest::Digest,
    format::{
        CaseOutline, Evaluation, Oracle, Outline, Plan, ProbeOutline, Purpose, Split, Verify,
        result::{RunResult, SuiteResult, Verdict},
    },
    ledger::EvaluationState,
};

/// One for each suite of a result that was made from `plan`.
pub fn outlines(plan: &Plan, result: &RunResult) -> Vec<Outline> {
    let ledger = crate::ledger::Ledger::empty(plan);
    ledger
        .evaluations
        .iter()
        .zip(&result.suites)
        .map(|(state, suite)| of(state, suite, result.scorer_version))
        .collect()
}

/// With no outcome in it yet.
pub fn planned(plan: &Plan, evaluation: &Evaluation) -> Outline {
    let (contract, request) = (plan.contract(evaluation), &plan.request);
    let is_whole =
        !evaluation.partial && request.shard.is_none() && request.purpose == Purpose::Evaluation;
    Outline {
        suite: evaluation.suite.id.clone(),
        run: plan.run.clone().unwrap_or_default(),
        started: format!("{:.0}", plan.started),
        commit: plan.commit.clone(),
        scorer_version: crate::oracle::VERSION,
        verdict: Verdict::Unscored,
        mode: evaluation.mode,
        live: evaluation.live,
        runner: evaluation.runner.clone(),
        settings: evaluation.settings,
        declared: evaluation.declared,
        digests: evaluation.digests,
        repetitions: evaluation.suite.repetitions,
        whole: [Split::Dev, Split::HeldOut]
            .into_iter()
            .filter(|split| is_whole && request.includes(*split))
            .collect(),
        thresholds: evaluation.suite.thresholds.clone(),
        floors: evaluation.suite.floors.clone(),
        oracles: fingerprints(&contract.expect, &contract.verify),
        measures: BTreeMap::new(),
        probes: BTreeMap::new(),
        cases: BTreeMap::new(),
    }
}

fn of(state: &EvaluationState, suite: &SuiteResult, scorer_version: u32) -> Outline {
    let cases = state
        .own_cases()
        .map(|case| state.case(case))
        .zip(&suite.cases)
        .map(|(case, result)| {
            let oracles = fingerprints(case.own_oracles(), &case.verify);
            let (passed, failed, waived) = (result.passed, result.failed, result.waived);
            (
                case.id.clone(),
                CaseOutline {
                    passed,
                    failed,
                    split: case.split,
                    waived,
                    oracles,
                },
            )
        });
    let probes = suite.probes.iter().map(|probe| {
        (
            probe.id.clone(),
            ProbeOutline {
                class: probe.class,
                state: probe.state,
                split: probe.split,
                waived: probe.waived,
            },
        )
    });
    Outline {
        scorer_version,
        verdict: suite.verdict,
        measures: suite
            .measures
            .iter()
            .map(|(name, measured)| (name.clone(), measured.value))
            .collect(),
        probes: probes.collect(),
        cases: cases.collect(),
        ..planned(state.plan, state.evaluation)
    }
}

/// They leave out places and ids, so moving or naming an oracle does not change it.
fn fingerprints<'a>(
    oracles: impl IntoIterator<Item = &'a Oracle>,
    programs: &[Verify],
) -> BTreeSet<String> {
    let oracles = oracles.into_iter().filter(|oracle| oracle.gate);
    let oracles = oracles.map(|oracle| {
        Digest::of_json(&(&oracle.that, &oracle.each, &oracle.when, &oracle.matcher))
    });
    let programs = programs
        .iter()
        .map(|program| Digest::of_json(&(&program.command, &program.edit, program.exit)));
    oracles
        .chain(programs)
        .map(|digest| digest.short())
        .collect()
}

/// What is not the same in two runs' set-up.
pub fn differences(before: &Outline, after: &Outline) -> Vec<String> {
    let (old, new) = (&before.digests, &after.digests);
    let model = |outline: &Outline| outline.runner.model.clone().unwrap_or("none".into());
    let same_model = model(before) == model(after);
    let same_runner = before.runner.name == after.runner.name
        && before.runner.version == after.runner.version
        && (before.runner.digest == after.runner.digest || !same_model);
    let parts = [
        ("contract".to_owned(), old.contract == new.contract),
        ("fixtures".into(), old.fixtures == new.fixtures),
        ("prompts".into(), old.prompts == new.prompts),
        ("subject".into(), old.subject == new.subject),
        ("workspace".into(), old.workspace == new.workspace),
        ("runner".into(), same_runner),
        (
            format!("model ({} to {})", model(before), model(after)),
            same_model,
        ),
        (
            "judge or oracle programs".into(),
            old.referee == new.referee,
        ),
        (
            "thresholds".into(),
            before.thresholds == after.thresholds && before.floors == after.floors,
        ),
        (
            "repetitions".into(),
            before.repetitions == after.repetitions,
        ),
        ("mode".into(), before.mode == after.mode),
        (
            "scorer version".into(),
            before.scorer_version == after.scorer_version,
        ),
    ];
    parts
        .into_iter()
        .filter(|(_, same)| !same)
        .map(|(name, _)| name)
        .collect()
}
