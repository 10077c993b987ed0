//! Notes on patterns over several runs, which the verdict of one comparison can hide.

use super::difference::{self, SetupDifference};
use crate::{
    format::{
        Comparator, Outline, Threshold,
        result::{Note, ProbeState, Verdict},
    },
    stage::digest::digest_of_no_files,
};

/// Runs in a row without a new passing case, after which it is time to try something else.
const STALLED_AFTER: usize = 3;
/// The floor of a class of probes for which the suite sets none.
const DEFAULT_FLOOR: f64 = 1.0;

/// A note for a regression, if it came with changes to the harness and none to the target.
pub fn harness_only(before: &Outline, after: &Outline) -> Option<Note> {
    let changed = difference::differences(before, after);
    // Where a suite names no subject, any file of the workspace may be the target.
    let names_subject = after.digests.subject != digest_of_no_files();
    let target_changed = changed.iter().any(|part| match part {
        SetupDifference::Subject | SetupDifference::Model { .. } => true,
        SetupDifference::Workspace => !names_subject,
        _ => false,
    });
    if changed.is_empty() || target_changed {
        return None;
    }
    let message = format!(
        "the subject is as it was, and only the harness changed ({}): look there first",
        difference::names(&changed).join(", ")
    );
    Some(Note::new("harness-only", message))
}

/// The notes that come of `earlier`: the runs of the same suite and runner before `after`, newest first.
pub fn from_history(before: &Outline, after: &Outline, earlier: &[Outline]) -> Vec<Note> {
    let mut notes = Vec::new();
    for red in red_runs(before, earlier) {
        let eased = loosened(red, after);
        if !eased.is_empty() {
            let message = format!("since the red run {}: {}", red.run, eased.join("; "));
            notes.push(Note::new("loosened", message));
            break;
        }
    }
    if is_stalled(after, earlier) {
        let message = format!(
            "{STALLED_AFTER} runs in a row brought no new passing case: rethink the approach"
        );
        notes.push(Note::new("stalled", message));
    }
    notes
}

/// The red runs that today's evaluation should be as strict as: all from `before` on, and the newest in any case.
///
/// The newest red run may itself be a step on the way down, which is why the others count.
fn red_runs<'a>(before: &'a Outline, earlier: &'a [Outline]) -> Vec<&'a Outline> {
    let mut runs: Vec<_> = earlier.iter().collect();
    runs.retain(|past| past.run >= before.run);
    runs.push(before);
    runs.retain(|run| is_red(run));
    if let Some(newest) = earlier.iter().find(|past| is_red(past)) {
        runs.push(newest);
    }
    runs
}

fn is_red(run: &Outline) -> bool {
    matches!(run.verdict, Verdict::Fail | Verdict::Weak)
}

/// Each way in which the evaluation has become easier to pass since a red run, as a phrase.
fn loosened(red: &Outline, now: &Outline) -> Vec<String> {
    let mut eased = loosened_bounds(red, now);
    eased.extend(loosened_failing_cases(red, now));
    for (id, old) in &red.probes {
        let is_removed = now.whole.contains(&old.split) && !now.probes.contains_key(id);
        if old.state == ProbeState::Missed && is_removed {
            eased.push(format!("the missed probe `{id}` was removed"));
        }
    }
    eased
}

fn loosened_bounds(red: &Outline, now: &Outline) -> Vec<String> {
    let mut eased = Vec::new();
    // A partial run may lack a threshold that the suite still has.
    if !now.whole.is_empty() {
        for old in &red.thresholds {
            if !now.thresholds.iter().any(|new| is_as_strict(new, old)) {
                eased.push(format!(
                    "the threshold {} {} {} was loosened or removed",
                    old.name, old.comparison, old.bound
                ));
            }
        }
    }
    for (class, floor) in &now.floors {
        if floor < red.floors.get(class).unwrap_or(&DEFAULT_FLOOR) {
            eased.push(format!("the {class} floor was lowered"));
        }
    }
    eased
}

/// Changing oracles is how a weak evaluation is mended, so it counts only against cases that failed.
fn loosened_failing_cases(red: &Outline, now: &Outline) -> Vec<String> {
    let mut eased = Vec::new();
    let any_failed = red.cases.values().any(|case| case.failed > 0);
    if any_failed && !red.oracles.is_subset(&now.oracles) {
        eased.push("an oracle for every case was changed or removed".into());
    }
    for (id, old) in red.cases.iter().filter(|(_, case)| case.failed > 0) {
        match now.cases.get(id) {
            Some(new) if !old.oracles.is_subset(&new.oracles) => {
                eased.push(format!(
                    "an oracle of the failing case `{id}` was changed or removed"
                ));
            }
            None if now.whole.contains(&old.split) => {
                eased.push(format!("the failing case `{id}` was removed"));
            }
            _ => {}
        }
    }
    eased
}

/// Whether every value that meets `new` also meets `old`.
fn is_as_strict(new: &Threshold, old: &Threshold) -> bool {
    use Comparator::{Above, AtLeast, AtMost, Below, Exactly};
    if new.measure != old.measure {
        return false;
    }
    match (old.comparison, new.comparison) {
        (AtLeast, AtLeast | Above | Exactly) | (Above, Above) => new.bound >= old.bound,
        (Above, AtLeast | Exactly) => new.bound > old.bound,
        (AtMost, AtMost | Below | Exactly) | (Below, Below) => new.bound <= old.bound,
        (Below, AtMost | Exactly) => new.bound < old.bound,
        (Exactly, Exactly) => new.bound == old.bound,
        _ => false,
    }
}

/// Whether cases still fail, and none of the last runs passed one that the run before it did not.
fn is_stalled(now: &Outline, earlier: &[Outline]) -> bool {
    let measured = earlier
        .iter()
        .filter(|past| past.cases.values().any(|case| case.measured() > 0));
    // One run more than those that count is taken, to tell whether the oldest of them gained a case.
    let mut runs = vec![now];
    runs.extend(measured.take(STALLED_AFTER));
    runs.len() >= STALLED_AFTER
        && runs[..STALLED_AFTER]
            .iter()
            .all(|run| has_failing_case(run))
        && !runs
            .array_windows()
            .any(|[new, old]| passes_new_case(new, old))
}

fn has_failing_case(run: &Outline) -> bool {
    run.cases
        .values()
        .any(|case| case.failed > 0 && !case.waived)
}

fn passes_new_case(new: &Outline, old: &Outline) -> bool {
    new.cases
        .iter()
        .any(|(id, case)| case.passes() && !old.cases.get(id).is_some_and(|case| case.passes()))
}
