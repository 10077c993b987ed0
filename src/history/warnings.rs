//! Patterns over runs that a green result can hide.

use super::differences;
use crate::format::{
    Comparator, Outline, Threshold,
    result::{Note, ProbeState, Verdict},
};

/// Runs in a row without a new passing case, after which it is time to try something else.
const STALLED_AFTER: usize = 3;

/// `history` is newest first, and may hold other suites.
pub fn about(regressed: bool, before: &Outline, after: &Outline, history: &[Outline]) -> Vec<Note> {
    let is_earlier = |past: &&Outline| past.is_of(after) && past.run < after.run;
    let earlier: Vec<_> = history.iter().filter(is_earlier).collect();
    let mut notes = Vec::new();
    let changed = differences(before, after);
    let of_target = |part: &String| {
        ["subject", "workspace", "model"]
            .iter()
            .any(|name| part.starts_with(name))
    };
    let beside_subject = changed
        .iter()
        .all(|part| part == "workspace" || !of_target(part))
        && after.digests.subject != crate::stage::digest::digest_of_no_files();
    if regressed && !changed.is_empty() && (beside_subject || !changed.iter().any(of_target)) {
        let message = format!(
            "the subject is as it was, and only the harness changed ({}): look there first",
            changed.join(", ")
        );
        notes.push(Note::new("harness-only", message));
    }
    let is_red = |past: &&Outline| matches!(past.verdict, Verdict::Fail | Verdict::Weak);
    // The newest red run may itself be a step on the way down, so each since the comparison's start counts.
    let since = earlier
        .iter()
        .copied()
        .filter(|past| past.run >= before.run)
        .chain([before])
        .filter(is_red);
    let latest = earlier.iter().copied().find(is_red);
    if let Some((red, eased)) = since
        .chain(latest)
        .map(|red| (red, loosened(red, after)))
        .find(|(_, eased)| !eased.is_empty())
    {
        notes.push(Note::new(
            "loosened",
            format!("since the red run {}: {}", red.run, eased.join("; ")),
        ));
    }
    if is_stalled(after, &earlier) {
        let message = format!(
            "{STALLED_AFTER} runs in a row brought no new passing case: rethink the approach"
        );
        notes.push(Note::new("stalled", message));
    }
    notes
}

fn loosened(red: &Outline, now: &Outline) -> Vec<String> {
    let mut eased = Vec::new();
    for old in red.thresholds.iter().filter(|_| !now.whole.is_empty()) {
        if !now.thresholds.iter().any(|new| is_as_strict(new, old)) {
            eased.push(format!(
                "the threshold {} {} {} was loosened or removed",
                old.name, old.comparison, old.bound
            ));
        }
    }
    let floor = |outline: &Outline, class| outline.floors.get(class).copied().unwrap_or(1.0);
    let lowered = now
        .floors
        .keys()
        .filter(|class| floor(now, *class) < floor(red, *class));
    eased.extend(lowered.map(|class| format!("the {class} floor was lowered")));
    // Changing oracles is how a weak evaluation is mended, so it counts only against cases that failed.
    let failed: Vec<_> = red
        .cases
        .iter()
        .filter(|(_, case)| case.failed > 0)
        .collect();
    if !failed.is_empty() && !red.oracles.is_subset(&now.oracles) {
        eased.push("an oracle for every case was changed or removed".into());
    }
    for (id, old) in failed {
        match now.cases.get(id) {
            Some(new) if !old.oracles.is_subset(&new.oracles) => eased.push(format!(
                "an oracle of the failing case `{id}` was changed or removed"
            )),
            None if now.whole.contains(&old.split) => {
                eased.push(format!("the failing case `{id}` was removed"))
            }
            _ => {}
        }
    }
    let dropped = red.probes.iter().filter(|(id, old)| {
        old.state == ProbeState::Missed
            && now.whole.contains(&old.split)
            && !now.probes.contains_key(*id)
    });
    eased.extend(dropped.map(|(id, _)| format!("the missed probe `{id}` was removed")));
    eased
}

fn is_as_strict(new: &Threshold, old: &Threshold) -> bool {
    use Comparator::*;
    new.measure == old.measure
        && match (old.comparison, new.comparison) {
            (AtLeast, AtLeast | Above | Exactly) | (Above, Above) => new.bound >= old.bound,
            (Above, AtLeast | Exactly) => new.bound > old.bound,
            (AtMost, AtMost | Below | Exactly) | (Below, Below) => new.bound <= old.bound,
            (Below, AtMost | Exactly) => new.bound < old.bound,
            (Exactly, Exactly) => new.bound == old.bound,
            _ => false,
        }
}

/// Whether cases still fail, and none of the last runs passed one that the run before it did not.
fn is_stalled(now: &Outline, earlier: &[&Outline]) -> bool {
    let measured = earlier
        .iter()
        .copied()
        .filter(|past| past.cases.values().any(|case| case.measured() > 0));
    let runs: Vec<_> = [now]
        .into_iter()
        .chain(measured)
        .take(STALLED_AFTER + 1)
        .collect();
    let gained = |new: &Outline, old: &Outline| {
        new.cases
            .iter()
            .any(|(id, case)| case.passes() && !old.cases.get(id).is_some_and(|case| case.passes()))
    };
    let failing = |run: &&Outline| {
        run.cases
            .values()
            .any(|case| case.failed > 0 && !case.waived)
    };
    runs.len() >= STALLED_AFTER
        && runs[..STALLED_AFTER].iter().all(failing)
        && !runs.windows(2).any(|pair| gained(pair[0], pair[1]))
}
