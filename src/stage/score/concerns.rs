//! What is doubtful about an evaluation, short of a missed defect. A concern shows in the verdict; a hint does not.

use super::cases;
use crate::{
    format::{
        Case, Conformance, Contract, Findings, HeldOutQuote, Matcher, ProbeClass, Split,
        result::{Note, ProbeResult, ProbeState, Requirement},
    },
    ledger::{Arm, EvaluationState, TrialKey, TrialScores},
    stage::trials::Sample,
};

/// With fewer repetitions, a live suite cannot tell noise from a change.
const LEAST_LIVE_REPETITIONS: u32 = 3;

#[derive(Default)]
pub struct Doubts {
    pub concerns: Vec<Note>,
    pub hints: Vec<Note>,
    pub held_out: Vec<HeldOutQuote>,
}

impl Doubts {
    fn concern(&mut self, code: &str, message: impl Into<String>) {
        self.concerns.push(Note::new(code, message));
    }
}

/// Each requirement, with the cases and probes that cover it.
pub fn requirements(contract: &Contract) -> Vec<Requirement> {
    let mut requirements = Vec::new();
    for (id, statement) in &contract.requirements {
        let cases = contract
            .cases
            .iter()
            .filter(|case| case.covers.contains(id));
        let probes = contract
            .probes
            .iter()
            .filter(|probe| probe.covers.contains(id));
        requirements.push(Requirement {
            id: id.clone(),
            statement: statement.clone(),
            cases: cases.map(|case| case.id.clone()).collect(),
            probes: probes.map(|probe| probe.id.clone()).collect(),
        });
    }
    requirements
}

/// The doubts that need no trial.
pub fn of_contract(state: &EvaluationState, requirements: &[Requirement]) -> Doubts {
    let contract = state.contract;
    let evaluation = state.evaluation;
    let mut doubts = Doubts::default();
    if lacks_probe(state) {
        let kind = if evaluation.launches_target() {
            "plants a defect"
        } else {
            "gives a hollow `answer`"
        };
        doubts.concern(
            "no-probe",
            format!("nothing shows that this suite can fail: add a [[probe]] that {kind}"),
        );
    }
    add_uncovered(requirements, &mut doubts);
    if let Some(findings) = &contract.findings
        && !contract.cases.iter().any(|case| is_control(findings, case))
    {
        doubts.concern(
            "no-control",
            "every case plants a finding, so false alarms go unmeasured: add a clean case",
        );
    }
    if has_uncalibrated_judge(contract) {
        doubts.concern(
            "uncalibrated-judge",
            "the judge is unchecked: give it labelled examples in `calibration`",
        );
    }
    if evaluation.live
        && evaluation.suite.repetitions < LEAST_LIVE_REPETITIONS
        && !evaluation.partial
    {
        doubts.concern(
            "too-few-trials",
            "a live suite needs 3 or more `repetitions` to tell noise from a change",
        );
    }
    doubts.hints.extend(probes_left_out(state));
    doubts
}

fn add_uncovered(requirements: &[Requirement], doubts: &mut Doubts) {
    for Requirement {
        id, cases, probes, ..
    } in requirements
    {
        if cases.is_empty() {
            doubts.concern(
                "uncovered-requirement",
                format!("no case names the requirement `{id}` in its `covers`"),
            );
        }
        if probes.is_empty() {
            doubts.concern(
                "unprobed-requirement",
                format!("no probe names the requirement `{id}` in its `covers`"),
            );
        }
    }
}

/// Whether the contract has no probe, or a whole run of it plants none. A canary tests the harness, and does not count.
fn lacks_probe(state: &EvaluationState) -> bool {
    let declares_one = state
        .contract
        .probes
        .iter()
        .any(|probe| probe.class != ProbeClass::Canary);
    let plants_one = state
        .evaluation
        .probes
        .iter()
        .any(|planned| state.probe(planned.index).class != ProbeClass::Canary);
    let is_whole = state.plan.request.includes(Split::Dev) && !state.evaluation.partial;
    !declares_one || (is_whole && !plants_one)
}

/// Whether a finding on this case could count as a false alarm.
fn is_control(findings: &Findings, case: &Case) -> bool {
    findings.clean.is_some()
        || findings
            .planted
            .eval(&case.scope())
            .is_ok_and(|planted| planted == serde_json::json!([]))
}

fn has_uncalibrated_judge(contract: &Contract) -> bool {
    contract
        .judge
        .as_ref()
        .is_some_and(|judge| judge.calibration.is_empty())
        && contract
            .all_oracles()
            .any(|oracle| matches!(oracle.matcher, Matcher::Judge(_)))
}

/// Recorded and pasted answers cannot be asked for again with a defect planted.
fn probes_left_out(state: &EvaluationState) -> Option<Note> {
    if state.evaluation.launches_target() {
        return None;
    }
    let probes = state
        .contract
        .probes
        .iter()
        .filter(|probe| state.plan.request.includes(probe.split) && !probe.is_hollow());
    let ids = quoted_list(probes.map(|probe| &probe.id))?;
    Some(Note::new(
        "probes-left-out",
        format!("nothing is launched here, so these probes and their floors are left out: {ids}"),
    ))
}

/// What the limit on trials left to be decided by its value.
pub fn of_close_calls(sample: &Sample, probes: &[ProbeResult]) -> Doubts {
    let mut doubts = Doubts::default();
    let probes = probes.iter().filter(|probe| probe.detail.too_close);
    if let Some(names) = quoted_list(sample.too_close.iter().chain(probes.map(|probe| &probe.id))) {
        let message = format!(
            "noise could have decided {names} the other way: raise `max_repetitions`, or add cases"
        );
        doubts.concern("too-close", message);
    }
    doubts
}

/// The doubts that the clean trials raise.
pub fn of_evidence(
    state: &EvaluationState,
    scores: &TrialScores,
    sample: &Sample,
    probes: &[ProbeResult],
) -> Doubts {
    let mut doubts = Doubts::default();
    add_undecided_measure(state, scores, &mut doubts);
    // Part of a suite says little about the whole.
    if state.evaluation.partial || !scores.clean_trials().any(|(_, trial)| trial.is_measured()) {
        return doubts;
    }
    if ignores_its_input(state, scores) {
        doubts.concern(
            "input-insensitive",
            "every input got the same answer: add a case that needs another",
        );
    }
    let open_cases: Vec<_> = state
        .own_cases()
        .map(|case| state.case(case))
        .filter(|case| case.split == Split::Dev)
        .collect();
    if !open_cases.is_empty() {
        for (rule, message) in scores.shapes.gaps(state.contract, &open_cases) {
            if state.evaluation.suite.require.contains(&rule) {
                doubts.concerns.push(Note::new(rule, message));
            } else {
                doubts.hints.push(Note::new(rule, message));
            }
        }
    }
    let tolerated = probes
        .iter()
        .filter(|probe| is_tolerated(state, scores, sample, probe));
    if let Some(ids) = quoted_list(tolerated.map(|probe| &probe.id)) {
        let message = format!(
            "{ids} fails its witness, yet that alone would leave the suite above its thresholds: raise them, or add `min_case_rate`"
        );
        doubts.hints.push(Note::new("tolerated-defect", message));
    }
    doubts
}

/// An oracle with `gate = false` spoils no trial when its program crashes, so nothing else would show that.
fn add_undecided_measure(state: &EvaluationState, scores: &TrialScores, doubts: &mut Doubts) {
    let first = scores
        .clean_trials()
        .filter_map(|(key, trial)| Some((key, trial.score.undecided_measure.as_deref()?)))
        .min_by_key(|(key, _)| state.is_held_out(*key));
    let Some((key, (name, fault))) = first else {
        return;
    };
    let id = &state.case(key.case).id;
    let message = format!("`{name}` was not measured on case `{id}`: {fault}");
    if state.is_held_out(key) {
        doubts.held_out.push(HeldOutQuote {
            text: message.clone(),
            stand_in: "an oracle was not measured on a held-out case".into(),
        });
    }
    doubts.concern("unmeasured-oracle", message);
}

/// Whether the target gave one and the same answer to cases that sent different things.
fn ignores_its_input(state: &EvaluationState, scores: &TrialScores) -> bool {
    let measured = scores
        .clean_trials()
        .filter(|(_, trial)| trial.is_measured());
    let Some((first_key, first)) = measured.clone().next() else {
        return false;
    };
    if measured
        .clone()
        .any(|(_, trial)| trial.score.answer != first.score.answer)
    {
        return false;
    }
    let first_sent = what_is_sent(state.case(first_key.case));
    measured
        .into_iter()
        .any(|(key, _)| what_is_sent(state.case(key.case)) != first_sent)
}

fn what_is_sent(case: &Case) -> serde_json::Value {
    let steps: Vec<_> = case.steps.iter().map(|step| &step.says).collect();
    serde_json::json!([case.input, case.files, steps])
}

/// Whether the suite would still pass with the witness's planted trials in place of its clean ones.
fn is_tolerated(
    state: &EvaluationState,
    scores: &TrialScores,
    sample: &Sample,
    probe: &ProbeResult,
) -> bool {
    if probe.state != ProbeState::Caught
        || probe.split != Split::Dev
        || probe.class == ProbeClass::Canary
    {
        return false;
    }
    let Some(witness) = probe
        .detail
        .witness
        .as_deref()
        .and_then(|id| state.find_case(id))
    else {
        return false;
    };
    let Some(index) = state.find_probe(&probe.id) else {
        return false;
    };
    let planted = TrialKey::up_to(Arm::Planted(index), witness, u32::MAX);
    let planted: Vec<_> = planted
        .map_while(|key| scores.get(key))
        .map(|trial| Some(&trial.score))
        .collect();
    let with_defect = cases::measures(state, scores, sample, |case| {
        if case == witness {
            planted.clone()
        } else {
            sample.scores(scores, Arm::Clean, case)
        }
    });
    with_defect.conformance == Conformance::Meets
}

/// The ids in backquotes, or `None` if there are none.
fn quoted_list<'a>(ids: impl Iterator<Item = &'a String>) -> Option<String> {
    let quoted: Vec<_> = ids.map(|id| format!("`{id}`")).collect();
    if quoted.is_empty() {
        None
    } else {
        Some(quoted.join(", "))
    }
}
