//! Each probe's state, and each class's catch rate against its floor.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Arm, Ledger, Purpose, Sheet, TrialKey,
    ledger::Book,
    plan::PlannedProbe,
    qualify::{Qualified, Search},
    result::{
        Decision, Mode, ProbeDetail, ProbeResult, ProbeState, SideBySide, Strength, Unqualified,
    },
};
use crate::{
    format::{Conformance, FileState, Observation, ProbeClass, ProbeKind},
    oracle::{Outcome, stats},
};

/// The most characters of an answer that a result quotes.
const QUOTED: usize = 600;

pub fn probe(ledger: &Ledger, sheet: &Sheet, book: &Book, planned: &PlannedProbe) -> ProbeResult {
    let (probe, search) = (
        sheet.probe(planned.index),
        Search::new(sheet, book, planned),
    );
    let first = |arm, case| {
        book.get(TrialKey {
            arm,
            case,
            repetition: 1,
        })
    };
    let edited = |case| first(Arm::Edited(planned.index), case);
    let tried = search.candidates().iter().filter_map(|&case| {
        let entry = edited(case)?;
        Some((
            sheet.case(case).id.clone(),
            entry.is_measured().then(|| search.catches(entry)),
        ))
    });
    let mut detail = ProbeDetail {
        place: Some(probe.place.clone()),
        file: planned.files.first().cloned(),
        line: planned.line,
        tried: tried.collect(),
        ..ProbeDetail::default()
    };
    let compare = |case| {
        let [clean, edited] = [first(search.clean_arm(case), case), edited(case)]
            .map(|entry| ledger.observation(entry?));
        side_by_side(&clean?, &edited?)
    };
    let unfinished = || {
        (
            ProbeState::Unmeasured,
            None,
            "the run ended before it was decided".to_owned(),
        )
    };
    let (state, reason, message) = match search.qualify() {
        Err(_) => unfinished(),
        Ok(Qualified::Faulted(key)) => (
            ProbeState::Unmeasured,
            None,
            fault_message(sheet, book, key),
        ),
        Ok(Qualified::Not(reason)) => (
            ProbeState::Unqualified,
            Some(reason),
            unqualified(reason, planned, &probe.kind),
        ),
        Ok(Qualified::Unnoticed(case)) => {
            (detail.witness, detail.answers) = (Some(sheet.case(case).id.clone()), compare(case));
            let what = if matches!(probe.kind, ProbeKind::Hollow { .. }) {
                "it was given as"
            } else {
                "it changed"
            };
            (
                ProbeState::Missed,
                None,
                format!(
                    "{what} the answer to `{}`, and every oracle held",
                    sheet.case(case).id
                ),
            )
        }
        Ok(Qualified::Witness(case)) => {
            let witness = &sheet.case(case).id;
            detail.witness = Some(witness.clone());
            match search.votes(case) {
                Err(_) => unfinished(),
                Ok(votes) => {
                    let wrong = votes.iter().filter(|entry| search.catches(entry)).count();
                    let faults = votes.iter().filter(|entry| !entry.is_measured()).count();
                    let restored = search.restored(case);
                    detail.went_wrong = Some(wrong as u32);
                    detail.p = (sheet.evaluation.live && restored.1 > 0)
                        .then(|| stats::fisher((wrong, votes.len() - faults), restored));
                    let message = format!(
                        "{wrong} of {} fresh trials on `{witness}` went wrong",
                        votes.len()
                    );
                    if wrong * 2 > votes.len() {
                        (ProbeState::Caught, None, message)
                    } else if (wrong + faults) * 2 > votes.len() {
                        (
                            ProbeState::Unmeasured,
                            None,
                            format!("{message}, and {faults} ended in a fault"),
                        )
                    } else {
                        detail.answers = compare(case);
                        (ProbeState::Missed, None, format!("only {message}"))
                    }
                }
            }
        }
    };
    detail.message = Some(message);
    let waived =
        state != ProbeState::Caught && sheet.evaluation.waiver("probe", &probe.id).is_some();
    ProbeResult {
        id: probe.id.clone(),
        class: probe.class,
        state,
        reason,
        split: probe.split,
        waived,
        detail,
    }
}

fn fault_message(sheet: &Sheet, book: &Book, key: TrialKey) -> String {
    let case = &sheet.case(key.case).id;
    match book.get(key).map(|entry| &entry.scored.outcome) {
        Some(Outcome::Fault(fault)) => format!("on `{case}`, {fault}"),
        _ => format!("on `{case}`, its `signature` or `naive` oracle could not be decided"),
    }
}

fn unqualified(reason: Unqualified, planned: &PlannedProbe, way: &ProbeKind) -> String {
    match (reason, way) {
        (Unqualified::Unread, _) => {
            format!("the target never opened {}", planned.files.join(" or "))
        }
        (Unqualified::CleanFails, _) => "its cases go wrong without the defect too".into(),
        (Unqualified::NoEffect, ProbeKind::Hollow { .. }) => {
            "its `naive` oracle or its `signature` fits no case".into()
        }
        (Unqualified::NoEffect, _) => "no case that passes clean showed the defect".into(),
    }
}

/// The first part in which two trials differ.
fn side_by_side(clean: &Observation, edited: &Observation) -> Option<SideBySide> {
    let [clean, edited] = [clean, edited].map(parts);
    let names = clean.iter().chain(&edited).map(|(name, _)| name);
    let find = |parts: &[(String, String)], name| {
        parts
            .iter()
            .find(|part| part.0 == name)
            .map(|part| part.1.clone())
    };
    names.into_iter().find_map(|name| {
        let [clean, edited] =
            [&clean, &edited].map(|parts| find(parts, name.clone()).unwrap_or("(absent)".into()));
        let shared = clean
            .chars()
            .zip(edited.chars())
            .take_while(|(a, b)| a == b)
            .count();
        let from = if clean.len().max(edited.len()) > QUOTED {
            shared.saturating_sub(QUOTED / 4)
        } else {
            0
        };
        let quote = |text: &str| {
            let (before, after) = (from > 0, text.chars().nth(from + QUOTED).is_some());
            let middle: String = text.chars().skip(from).take(QUOTED).collect();
            format!(
                "{}{middle}{}",
                if before { "…" } else { "" },
                if after { "…" } else { "" }
            )
        };
        (clean != edited).then(|| SideBySide {
            part: name.clone(),
            clean: quote(&clean),
            edited: quote(&edited),
        })
    })
}

fn parts(observation: &Observation) -> Vec<(String, String)> {
    let mut parts = Vec::new();
    for (index, turn) in observation.turns.iter().enumerate() {
        let step = if observation.turns.len() > 1 {
            format!("steps[{index}].")
        } else {
            String::new()
        };
        let values = [
            ("text", turn.text().to_owned()),
            ("exit", serde_json::json!(turn.exit).to_string()),
            ("status", turn.status().to_owned()),
            ("json", serde_json::json!(turn.structured).to_string()),
            (
                "http.status",
                serde_json::json!(turn.http.as_ref().map(|head| head.status)).to_string(),
            ),
            ("tools", serde_json::json!(turn.tools).to_string()),
        ];
        parts.extend(values.map(|(name, value)| (format!("{step}{name}"), value)));
    }
    parts.extend(observation.files.iter().map(|(path, state)| match state {
        FileState::Text(text) => (format!("files[{path:?}]"), text.clone()),
        other => (
            format!("files[{path:?}]"),
            serde_json::json!(other).to_string(),
        ),
    }));
    parts.push(("deleted".into(), observation.deleted.join("\n")));
    parts
}

/// Each class with its standing, which tells a floor that was missed from one that faults left open.
pub fn classes(
    sheet: &Sheet,
    probes: &[ProbeResult],
) -> BTreeMap<ProbeClass, (Strength, Conformance)> {
    let (evaluation, request) = (sheet.evaluation, &sheet.plan.request);
    // A declared floor with no probe to hold it up is not met; but one whose probes this run leaves out is not in play.
    let owed = evaluation.suite.floors.keys().filter(|class| {
        request.purpose == Purpose::Evaluation
            && evaluation.mode == Mode::Headless
            && !evaluation.partial
            && !sheet
                .contract
                .probes
                .iter()
                .any(|probe| probe.class == **class)
    });
    let present: BTreeSet<_> = probes
        .iter()
        .map(|probe| &probe.class)
        .chain(owed)
        .copied()
        .collect();
    let of_class = |class: ProbeClass| {
        let counted = || probes.iter().filter(|probe| probe.class == class);
        let count = |state| {
            counted()
                .filter(|probe| probe.state == state && !probe.waived)
                .count()
        };
        let (caught, unmeasured, total) = (
            count(ProbeState::Caught),
            count(ProbeState::Unmeasured),
            counted().count(),
        );
        let gating = counted().filter(|probe| !probe.waived).count();
        let declared = evaluation.suite.floors.get(&class).copied();
        let floor = if request.purpose == Purpose::Mutation {
            declared
        } else {
            declared.or(Some(1.0))
        };
        let reaches = |catches: usize| {
            floor.is_none_or(|floor| {
                floor == 0.0
                    || (total > 0
                        && (gating == 0 || stats::at_least(catches as f64 / gating as f64, floor)))
            })
        };
        let (standing, basis) = match () {
            () if reaches(caught) => (Conformance::Meets, None),
            () if total == 0 => (
                Conformance::DoesNotMeet,
                Some("it has no probe of this class".to_owned()),
            ),
            () if reaches(caught + unmeasured) => (
                Conformance::Unmeasured,
                Some(format!(
                    "{caught} of {gating} caught, and {unmeasured} unmeasured"
                )),
            ),
            () => (
                Conformance::DoesNotMeet,
                Some(format!("{caught} of {gating} caught")),
            ),
        };
        let decision = match (floor, standing) {
            (None, _) => Decision::Undeclared,
            (_, Conformance::Meets) => Decision::Meets,
            _ => Decision::DoesNotMeet,
        };
        let (low, high) = (total > 0)
            .then(|| stats::wilson(caught as f64 / total as f64, total))
            .unzip();
        (
            class,
            (
                Strength {
                    caught,
                    total,
                    low,
                    high,
                    floor,
                    decision,
                    basis,
                },
                standing,
            ),
        )
    };
    present
        .into_iter()
        .filter(|class| *class != ProbeClass::Canary)
        .map(of_class)
        .collect()
}
