//! Each probe's state: whether the evaluation caught its defect.

use std::collections::BTreeMap;

use super::side_by_side;
use crate::{
    format::{
        CaseIndex, Waivable,
        result::{ProbeDetail, ProbeResult, ProbeState, SideBySide, Unqualified},
    },
    ledger::{Ledger, ScoredTrial, TrialKey},
    oracle::stats,
    stage::qualify::{self, Confirmation, ProbeTrials, Qualification},
};

const UNFINISHED: &str = "the run ended before it was decided";

pub fn result(ledger: &Ledger, trials: &ProbeTrials) -> ProbeResult {
    let probe = trials.probe;
    let mut detail = ProbeDetail {
        place: Some(probe.place.clone()),
        file: trials.planned.files.first().cloned(),
        line: trials.planned.line,
        tried: tried_cases(trials),
        ..ProbeDetail::default()
    };
    let mut reason = None;
    let (state, message) = match qualify::run(trials) {
        Err(_) => (ProbeState::Unmeasured, UNFINISHED.to_owned()),
        Ok(Qualification::Faulted(key)) => (ProbeState::Unmeasured, describe_fault(trials, key)),
        Ok(Qualification::Unqualified(why)) => {
            reason = Some(why);
            detail.noisy = why == Unqualified::NoEffect && answers_vary(trials);
            (ProbeState::Unqualified, describe_unqualified(trials, why))
        }
        Ok(Qualification::Unnoticed(case)) => {
            let id = &trials.state.case(case).id;
            detail.witness = Some(id.clone());
            detail.answers = compare_answers(ledger, trials, case);
            let what = if probe.is_hollow() {
                "it was given as"
            } else {
                "it changed"
            };
            (
                ProbeState::Missed,
                format!("{what} the answer to `{id}`, and every oracle held"),
            )
        }
        Ok(Qualification::Witness(case)) => count_votes(ledger, trials, case, &mut detail),
        Ok(Qualification::Confirmed(confirmation)) => (
            ProbeState::Caught,
            describe_catch(trials, confirmation, &mut detail),
        ),
    };
    detail.message = Some(message);
    let has_waiver = trials
        .state
        .evaluation
        .waiver(Waivable::Probe(&probe.id))
        .is_some();
    ProbeResult {
        id: probe.id.clone(),
        class: probe.class,
        state,
        reason,
        split: probe.split,
        waived: has_waiver && state != ProbeState::Caught,
        detail,
    }
}

fn describe_catch(
    trials: &ProbeTrials,
    confirmation: Confirmation,
    detail: &mut ProbeDetail,
) -> String {
    let Confirmation {
        case,
        planted,
        restored,
        too_close,
    } = confirmation;
    let id = &trials.state.case(case).id;
    detail.witness = Some(id.clone());
    detail.went_wrong = Some(planted.hits);
    detail.too_close = too_close;
    detail.p = Some(stats::fisher(
        (planted.hits as usize, planted.of as usize),
        (restored.hits as usize, restored.of as usize),
    ));
    format!(
        "{} of {} fresh trials on `{id}` went wrong, and {} of {} without it",
        planted.hits, planted.of, restored.hits, restored.of
    )
}

/// Whether some case of a live suite got more than one answer, with the defect or without.
fn answers_vary(trials: &ProbeTrials) -> bool {
    trials.state.evaluation.live
        && trials.candidates.iter().any(|&case| {
            let clean = trials.measured(trials.clean_arm(case), case);
            let edited = trials.all(trials.edited_arm(), case);
            let answers: Vec<_> = clean
                .chain(edited)
                .map(|trial| trial.score.answer)
                .collect();
            answers.windows(2).any(|pair| pair[0] != pair[1])
        })
}

/// A defect is caught if most of the fresh trials on its witness go wrong.
fn count_votes(
    ledger: &Ledger,
    trials: &ProbeTrials,
    witness: CaseIndex,
    detail: &mut ProbeDetail,
) -> (ProbeState, String) {
    let id = &trials.state.case(witness).id;
    detail.witness = Some(id.clone());
    let Ok(votes) = trials.votes(witness) else {
        return (ProbeState::Unmeasured, UNFINISHED.to_owned());
    };
    let wrong = votes
        .iter()
        .filter(|trial| trials.catches_defect(trial))
        .count();
    let faults = votes.iter().filter(|trial| !trial.is_measured()).count();
    detail.went_wrong = Some(wrong as u32);

    let restored: Vec<_> = trials.measured(trials.restored_arm(), witness).collect();
    if trials.state.evaluation.live && !restored.is_empty() {
        let restored_wrong = restored
            .iter()
            .filter(|trial| trials.goes_wrong(trial))
            .count();
        detail.p = Some(stats::fisher(
            (wrong, votes.len() - faults),
            (restored_wrong, restored.len()),
        ));
    }

    let tally = format!(
        "{wrong} of {} fresh trials on `{id}` went wrong",
        votes.len()
    );
    if wrong * 2 > votes.len() {
        (ProbeState::Caught, tally)
    } else if (wrong + faults) * 2 > votes.len() {
        (
            ProbeState::Unmeasured,
            format!("{tally}, and {faults} ended in a fault"),
        )
    } else {
        detail.answers = compare_answers(ledger, trials, witness);
        (ProbeState::Missed, format!("only {tally}"))
    }
}

/// Each case that was launched with the defect, and whether a trial caught it; `None` for a fault.
fn tried_cases(trials: &ProbeTrials) -> BTreeMap<String, Option<bool>> {
    let mut tried = BTreeMap::new();
    for &case in trials.candidates {
        if let Some(trial) = trials.first(trials.edited_arm(), case) {
            let mut all = trials.all(trials.edited_arm(), case);
            let caught = trial
                .is_measured()
                .then(|| all.any(|trial| trials.catches_defect(trial)));
            tried.insert(trials.state.case(case).id.clone(), caught);
        }
    }
    tried
}

fn compare_answers(ledger: &Ledger, trials: &ProbeTrials, case: CaseIndex) -> Option<SideBySide> {
    let clean = ledger.observation(trials.first(trials.clean_arm(case), case)?)?;
    let edited = ledger.observation(trials.first(trials.edited_arm(), case)?)?;
    side_by_side::first_difference(&clean, &edited)
}

fn describe_fault(trials: &ProbeTrials, key: TrialKey) -> String {
    let case = &trials.state.case(key.case).id;
    match trials.scores.get(key).and_then(ScoredTrial::fault) {
        Some(fault) => format!("on `{case}`, {fault}"),
        None => format!("on `{case}`, its `signature` or `naive` oracle could not be decided"),
    }
}

fn describe_unqualified(trials: &ProbeTrials, reason: Unqualified) -> String {
    match reason {
        Unqualified::Unread => format!(
            "the target never opened {}",
            trials.planned.files.join(" or ")
        ),
        Unqualified::BreaksSetup => {
            let cases = trials.candidates.iter();
            let mut faults =
                cases.filter_map(|&case| trials.first(trials.edited_arm(), case)?.fault());
            match faults.find(|fault| fault.setup_failed) {
                Some(fault) => format!("no trial ran with it, because of {}", fault.message),
                None => "the suite's `setup` fails with it, so no trial ran".into(),
            }
        }
        Unqualified::CleanFails => "its cases go wrong without the defect too".into(),
        Unqualified::NoEffect if trials.probe.is_hollow() => {
            "its `naive` oracle or its `signature` fits no case".into()
        }
        Unqualified::NoEffect => "no case that passes clean showed the defect".into(),
    }
}
