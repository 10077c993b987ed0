//! What is doubtful about an evaluation, short of a missed defect.

use super::{
    Arm, Sheet,
    ledger::Book,
    result::{Mode, Note, ProbeResult, ProbeState, Requirement},
};
use crate::{
    expr::Scope,
    format::{Case, Conformance, Findings, Matcher, Probe, ProbeClass, ProbeKind, Split},
};

pub fn requirements(sheet: &Sheet) -> Vec<Requirement> {
    let contract = sheet.contract;
    let trace = |(id, statement): (&String, &String)| Requirement {
        id: id.clone(),
        statement: statement.clone(),
        cases: contract
            .cases
            .iter()
            .filter(|case| case.covers.contains(id))
            .map(|case| case.id.clone())
            .collect(),
        probes: contract
            .probes
            .iter()
            .filter(|probe| probe.covers.contains(id))
            .map(|probe| probe.id.clone())
            .collect(),
    };
    contract.requirements.iter().map(trace).collect()
}

/// Those that need no evidence.
pub fn of_contract(sheet: &Sheet, requirements: &[Requirement]) -> Vec<Note> {
    let (contract, evaluation) = (sheet.contract, sheet.evaluation);
    let mut concerns = Vec::new();
    let mut raise = |code, message: &str| concerns.push(Note::new(code, message));
    let counts = |class| class != ProbeClass::Canary;
    let planted = evaluation
        .probes
        .iter()
        .any(|planned| counts(sheet.probe(planned.index).class));
    let of_dev = sheet.plan.request.includes(Split::Dev) && !evaluation.partial;
    if !contract.probes.iter().any(|probe| counts(probe.class)) || (!planted && of_dev) {
        let way = if evaluation.mode == Mode::Headless {
            "plants a defect"
        } else {
            "gives a hollow `answer`"
        };
        raise(
            "no-probe",
            &format!("nothing shows that this suite can fail: add a [[probe]] that {way}"),
        );
    }
    for Requirement {
        id, cases, probes, ..
    } in requirements
    {
        if cases.is_empty() {
            raise(
                "uncovered-requirement",
                &format!("no case names the requirement `{id}` in its `covers`"),
            );
        }
        if probes.is_empty() {
            raise(
                "unprobed-requirement",
                &format!("no probe names the requirement `{id}` in its `covers`"),
            );
        }
    }
    if contract
        .findings
        .as_ref()
        .is_some_and(|findings| !contract.cases.iter().any(|case| is_control(findings, case)))
    {
        raise(
            "no-control",
            "every case plants a finding, so false alarms go unmeasured: add a clean case",
        );
    }
    let judged = || {
        super::digest::oracles(contract).any(|oracle| matches!(oracle.matcher, Matcher::Judge(_)))
    };
    if contract
        .judge
        .as_ref()
        .is_some_and(|judge| judge.calibration.is_empty())
        && judged()
    {
        raise(
            "uncalibrated-judge",
            "the judge is unchecked: give it labelled examples in `calibration`",
        );
    }
    if evaluation.live && evaluation.suite.repetitions < 3 && !evaluation.partial {
        raise(
            "too-few-trials",
            "a live suite needs 3 or more `repetitions` to tell noise from a change",
        );
    }
    concerns
}

/// Recorded and pasted answers cannot be asked again with a defect planted.
pub fn unplanted(sheet: &Sheet) -> Option<Note> {
    let needs_launch = |probe: &&Probe| {
        sheet.plan.request.includes(probe.split) && !matches!(probe.kind, ProbeKind::Hollow { .. })
    };
    let probes = sheet
        .contract
        .probes
        .iter()
        .filter(needs_launch)
        .filter(|_| sheet.evaluation.mode != Mode::Headless);
    let ids: Vec<_> = probes.map(|probe| format!("`{}`", probe.id)).collect();
    let message = || {
        format!(
            "nothing is launched here, so these probes and their floors are left out: {}",
            ids.join(", ")
        )
    };
    (!ids.is_empty()).then(|| Note::new("probes-left-out", message()))
}

fn is_control(findings: &Findings, case: &Case) -> bool {
    let scope = Scope::default()
        .with("input", &case.input)
        .with("data", &case.data);
    findings.clean.is_some()
        || findings
            .planted
            .eval(&scope)
            .is_ok_and(|planted| planted == serde_json::json!([]))
}

/// Those that the clean trials show, and the hints.
pub fn of_evidence(sheet: &Sheet, book: &Book, probes: &[ProbeResult]) -> (Vec<Note>, Vec<Note>) {
    let (mut concerns, mut hints) = (Vec::new(), Vec::new());
    let clean = || {
        book.entries()
            .take_while(|(key, _)| key.arm == Arm::Clean)
            .filter(|(_, entry)| entry.is_measured())
    };
    // Part of a suite says little about the whole.
    if sheet.evaluation.partial || clean().next().is_none() {
        return (concerns, hints);
    }
    let sent = |case: &Case| {
        serde_json::json!([
            case.input,
            case.files,
            case.steps.iter().map(|step| &step.says).collect::<Vec<_>>()
        ])
    };
    let mut pairs = clean().zip(clean().skip(1));
    if pairs.all(|((_, a), (_, b))| a.scored.answer == b.scored.answer)
        && clean()
            .zip(clean().skip(1))
            .any(|((a, _), (b, _))| sent(sheet.case(a.case)) != sent(sheet.case(b.case)))
    {
        concerns.push(Note::new(
            "input-insensitive",
            "every input got the same answer: add a case that needs another",
        ));
    }
    let open: Vec<_> = sheet
        .own_cases()
        .map(|case| sheet.case(case))
        .filter(|case| case.split == Split::Dev)
        .collect();
    for (rule, message) in if open.is_empty() {
        Vec::new()
    } else {
        book.shapes.gaps(sheet.contract, &open)
    } {
        let notes = if sheet.evaluation.suite.require.contains(&rule) {
            &mut concerns
        } else {
            &mut hints
        };
        notes.push(Note::new(rule, message));
    }
    let tolerated: Vec<_> = probes
        .iter()
        .filter(|probe| is_tolerated(sheet, book, probe))
        .map(|probe| format!("`{}`", probe.id))
        .collect();
    if !tolerated.is_empty() {
        let message = format!(
            "{} fails its witness, yet that alone would leave the suite above its thresholds: raise them, or add `min_case_rate`",
            tolerated.join(", ")
        );
        hints.push(Note::new("tolerated-defect", message));
    }
    (concerns, hints)
}

/// Whether the suite would still pass with the witness's planted trials in place of its clean ones.
fn is_tolerated(sheet: &Sheet, book: &Book, probe: &ProbeResult) -> bool {
    let witness = probe
        .detail
        .witness
        .as_deref()
        .and_then(|id| sheet.case_index(id));
    let index = sheet.probe_index(&probe.id);
    let (ProbeState::Caught, Split::Dev, Some(witness), Some(index)) =
        (probe.state, probe.split, witness, index)
    else {
        return false;
    };
    let arm = |case| {
        if case == witness {
            Arm::Planted(index)
        } else {
            Arm::Clean
        }
    };
    probe.class != ProbeClass::Canary
        && super::score::measures(sheet, book, arm).standing == Conformance::Meets
}
