//! Stage 3: calibrates the judge, sees the runner answer, and tries the hollow answers that `check` could not.

use super::{
    Arm, Ledger, Sheet, Stage, TrialKey,
    hollow::{self, HollowKind},
    ledger::{Book, Entry, Needs},
    result::Mode,
};
use crate::{
    format::{Calibration, Conformance},
    oracle::{Outcome, Scorer},
};

/// Whether the suite's trials are worth launching.
pub fn clear(ledger: &Ledger, sheet: &Sheet, book: &Book) -> Result<bool, Needs> {
    let leads = sheet.plan.leads();
    if leads
        && calibration(ledger, sheet, book)?
            .is_some_and(|found| found.decision != Conformance::Meets)
    {
        return Ok(false);
    }
    // Where nothing is launched, one missing answer says nothing of the others.
    if let Some(key) = first_trial(sheet).filter(|_| sheet.evaluation.mode == Mode::Headless)
        && !book.need([key].into_iter())?[0].is_measured()
    {
        return Ok(false);
    }
    if leads && witnesses(sheet, book)? != Witnesses::Sound {
        return Ok(false);
    }
    Ok(true)
}

impl Sheet<'_> {
    /// The stage that asks for a trial.
    pub fn stage(&self, key: TrialKey) -> Stage {
        match key.arm {
            Arm::Repeat | Arm::Hollow(_) | Arm::Calibration => Stage::Preflight,
            _ if first_trial(self) == Some(key) || witness_trials(self).contains(&key) => {
                Stage::Preflight
            }
            Arm::Survey { .. } | Arm::Edited(_) | Arm::Restored(_) => Stage::Qualify,
            Arm::Clean | Arm::Planted(_) => Stage::Trials,
        }
    }
}

/// A waived case is known to be in trouble, so it speaks for the runner only if no other can.
pub fn first_trial(sheet: &Sheet) -> Option<TrialKey> {
    *sheet.first_trial.get_or_init(|| choose_first_trial(sheet))
}

fn choose_first_trial(sheet: &Sheet) -> Option<TrialKey> {
    let witness = witness_cases(sheet)
        .map(|[first, _]| first)
        .filter(|&case| sheet.plan.owns(&sheet.case(case).id));
    // By id, so that the order of the cases cannot change a verdict.
    let sound = || {
        sheet.own_cases().min_by_key(|&case| {
            (
                sheet
                    .evaluation
                    .waiver("case", &sheet.case(case).id)
                    .is_some(),
                &sheet.case(case).id,
            )
        })
    };
    witness.or_else(sound).map(|case| TrialKey {
        arm: Arm::Clean,
        case,
        repetition: 1,
    })
}

pub fn calibration_trials(sheet: &Sheet) -> impl Iterator<Item = TrialKey> + Clone + use<> {
    let (examples, attempts) = sheet
        .contract
        .judge
        .as_ref()
        .map_or((0, 0), |j| (j.calibration.len() as u32, j.attempts));
    (0..examples).flat_map(move |case| {
        (1..=attempts).map(move |repetition| TrialKey {
            arm: Arm::Calibration,
            case,
            repetition,
        })
    })
}

pub fn calibration(
    ledger: &Ledger,
    sheet: &Sheet,
    book: &Book,
) -> Result<Option<Calibration>, Needs> {
    let keys = calibration_trials(sheet);
    let Some(first) = keys.clone().next() else {
        return Ok(None);
    };
    // A judge that cannot be reached costs one call, not one for each example.
    let reachable = book.need([first].into_iter())?[0].is_measured();
    let entries = if reachable {
        book.need(keys.clone())?
    } else {
        Vec::new()
    };
    let observed: Vec<_> = keys
        .zip(entries)
        .map(|(key, entry)| {
            (
                key.case as usize,
                ledger.observation(entry).unwrap_or_default(),
            )
        })
        .collect();
    let mut found = sheet.scorer.calibration(
        &observed
            .iter()
            .map(|(index, seen)| (*index, seen))
            .collect::<Vec<_>>(),
    );
    if !reachable {
        found.decision = Conformance::Unmeasured;
    }
    Ok(Some(found))
}

#[derive(PartialEq)]
pub enum Witnesses {
    Sound,
    Unmeasured,
    Failed(String),
}

/// The declared pair, if both are selected.
pub fn witness_cases(sheet: &Sheet) -> Option<[u32; 2]> {
    let [first, second] = sheet.contract.witnesses.as_ref()?;
    Some([sheet.case_index(first)?, sheet.case_index(second)?])
}

pub fn witness_trials(sheet: &Sheet) -> Vec<TrialKey> {
    let Some(cases) = witness_cases(sheet) else {
        return Vec::new();
    };
    let once = |arm, case| TrialKey {
        arm,
        case,
        repetition: 1,
    };
    let can_repeat = !sheet.evaluation.live && sheet.evaluation.mode == Mode::Headless;
    let pair = cases.map(|case| once(sheet.clean_arm(case, 1), case));
    pair.into_iter()
        .chain(can_repeat.then(|| once(Arm::Repeat, cases[0])))
        .collect()
}

pub fn witnesses(sheet: &Sheet, book: &Book) -> Result<Witnesses, Needs> {
    let keys = witness_trials(sheet);
    let entries = book.need(keys.iter().copied())?;
    let id = |position: usize| &sheet.case(keys[position].case).id;
    Ok(match entries[..] {
        _ if !entries.iter().all(|entry| entry.is_measured()) => Witnesses::Unmeasured,
        [first, second, ..] if first.scored.answer == second.scored.answer => {
            Witnesses::Failed(format!(
                "the witnesses `{}` and `{}` got the same answer, so the input may not be reaching the target",
                id(0),
                id(1)
            ))
        }
        [first, _, again] if first.scored.checks != again.scored.checks => {
            Witnesses::Failed(format!(
                "the witness `{}` got other oracle results when sent again, yet the suite is not live",
                id(0)
            ))
        }
        _ => Witnesses::Sound,
    })
}

/// The hollow answers that only a judge or a program can reject. A partial run does not pay for them.
pub fn untested_hollow(sheet: &Sheet) -> Vec<HollowKind> {
    let evaluation = sheet.evaluation;
    let due = !evaluation.partial
        && sheet.plan.leads()
        && !evaluation.hollow.iter().any(|hollow| hollow.accepted);
    evaluation
        .hollow
        .iter()
        .filter(|_| due)
        .map(|hollow| hollow.kind)
        .collect()
}

/// Whether the suite accepts this answer; `None` if faults hid that. It stops at the first cases that settle it.
pub fn accepts_hollow(sheet: &Sheet, book: &Book, kind: HollowKind) -> Result<Option<bool>, Needs> {
    let gates = |case: &&u32| {
        sheet
            .evaluation
            .waiver("case", &sheet.case(**case).id)
            .is_none()
    };
    let keys = sheet
        .evaluation
        .cases
        .iter()
        .filter(gates)
        .map(|&case| TrialKey {
            arm: Arm::Hollow(kind),
            case,
            repetition: 1,
        });
    let entries: Vec<Option<&Entry>> = keys.clone().map(|key| book.get(key)).collect();
    let scorer = Scorer::new(&sheet.rejecting, sheet.contract);
    let standing = hollow::standing(
        &scorer,
        entries.iter().map(|entry| entry.map(|entry| &entry.scored)),
    );
    let faulted = entries
        .iter()
        .flatten()
        .any(|entry| matches!(entry.scored.outcome, Outcome::Fault(_)));
    let missing = keys.filter(|key| book.get(*key).is_none());
    let due: Needs = missing
        .take(entries.iter().flatten().count().div_ceil(2).max(1))
        .collect();
    match standing {
        Conformance::DoesNotMeet => Ok(Some(false)),
        _ if faulted => Ok(None),
        _ if !due.is_empty() => Err(due),
        standing => Ok(Some(standing == Conformance::Meets)),
    }
}
