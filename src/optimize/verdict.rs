//! Whether the held-out cases accept the winner.

use serde_json::Value;

use super::{Decision, HeldOut, Round, Stop, measure::Measurement, pool::Candidate};
use crate::stage::check::PlannedRun;

pub fn compare(before: &Measurement, after: &Measurement) -> HeldOut {
    let ((gained, lost), lost_thresholds) =
        (after.against(before), after.thresholds_lost_since(before));
    HeldOut {
        before: before.tally(),
        after: after.tally(),
        gained,
        lost,
        lost_thresholds,
    }
}

pub fn of_winner(
    held_out: &HeldOut,
    base: &PlannedRun,
    original: &Candidate,
    winner: &Candidate,
) -> (Decision, String) {
    let HeldOut {
        before,
        after,
        gained,
        lost,
        lost_thresholds,
    } = held_out;
    // Noise moves single cases of a live suite. A test of significance would be too lenient here, since with a few
    // held-out cases it could never reject.
    let regressed = if base.plan.evaluations[0].live {
        after.passed_trials < before.passed_trials
    } else {
        !lost.is_empty()
    };
    let could_gain = before.passing < before.cases;
    match () {
        () if regressed => (
            Decision::Rejected,
            format!("held-out cases got worse: {}", lost.join(", ")),
        ),
        () if !lost_thresholds.is_empty() => (
            Decision::Rejected,
            format!(
                "the held-out cases no longer meet {}",
                lost_thresholds.join(", ")
            ),
        ),
        () if gained.is_empty() && could_gain && memorises(base, original, winner) => (
            Decision::Rejected,
            "it quotes the development cases that it gained, and gains no held-out case".into(),
        ),
        () if after.passed_trials > before.passed_trials => {
            (Decision::Accepted, "the held-out cases improved too".into())
        }
        () => (
            Decision::Accepted,
            "the held-out cases did no worse, and no better".into(),
        ),
    }
}

/// Whether each case that it gained has a part of its input newly written into the file.
fn memorises(base: &PlannedRun, original: &Candidate, winner: &Candidate) -> bool {
    let (gained, _) = winner.measured.against(&original.measured);
    let is_new =
        |text: &str| winner.text.matches(text).count() > original.text.matches(text).count();
    let cases = &base.plan.contract(&base.plan.evaluations[0]).cases;
    cases
        .iter()
        .filter(|case| gained.contains(&case.id))
        .all(|case| any_part(&case.input.value(), &is_new))
}

fn any_part(value: &Value, holds: &impl Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => !text.trim().is_empty() && holds(text.trim()),
        Value::Number(number) => holds(&number.to_string()),
        Value::Array(items) => items.iter().any(|item| any_part(item, holds)),
        Value::Object(fields) => fields.values().any(|field| any_part(field, holds)),
        Value::Null | Value::Bool(_) => false,
    }
}

pub fn without_winner(stop: Stop, rounds: &[Round]) -> (Decision, String) {
    match (
        stop,
        rounds.iter().rev().find_map(|round| round.fault.clone()),
    ) {
        (Stop::AllPass, _) => (
            Decision::NothingToImprove,
            "every development case passes already".into(),
        ),
        (_, Some(fault)) => (Decision::Inconclusive, fault),
        (Stop::Budget, _) if rounds.is_empty() => {
            (Decision::Inconclusive, "the budget allows no round".into())
        }
        _ => (
            Decision::NoImprovement,
            "no candidate passed more development cases than the original".into(),
        ),
    }
}
