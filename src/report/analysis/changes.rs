//! Words for how a suite changed from its baseline, or from the run that it is compared with.

use crate::{
    figures::decimals,
    format::result::{CaseChange, ChangeOutcome, Verdict},
    history::SuiteComparison,
    text::count,
};

/// How many names a list gives. The rest are counted.
const MAX_LISTED: usize = 8;
/// A suite that is not live regresses on one lost case, and over fewer changes than this a p could only mislead.
const MIN_CHANGES_FOR_P: usize = 6;

/// What a verdict means when it is a comparison's.
pub fn outcome(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Fail => "regressed",
        Verdict::Weak => "lost a catch",
        Verdict::Inconclusive => "inconclusive",
        Verdict::Invalid => "invalid",
        Verdict::Unscored => "nothing to compare",
        _ => "no regression",
    }
}

/// The outcome, the cases lost and gained, and the exact test where it says something.
pub fn headline(pair: &SuiteComparison) -> String {
    let words = match (pair.verdict, pair.outcome) {
        (Verdict::Pass, ChangeOutcome::Better) => "better",
        (Verdict::Pass, ChangeOutcome::Undecided) => "too few trials to tell",
        (verdict, _) => outcome(verdict),
    };
    let mut text = format!(
        "{words}: {} lost, {} gained of {}",
        pair.lost,
        pair.gained,
        count(pair.paired, "case")
    );
    let changed = pair.lost + pair.gained;
    if pair.live && changed > 0 {
        text += &format!(
            ", p = {:.6} two-sided, {:.6} for worse",
            pair.p, pair.p_worse
        );
    } else if changed >= MIN_CHANGES_FOR_P {
        text += &format!(", p = {:.6}", pair.p);
    }
    text
}

/// Whether there is nothing to warn of: no regression, no changed or removed case, and no note.
pub fn is_unchanged(pair: &SuiteComparison) -> bool {
    pair.verdict == Verdict::Pass
        && pair.changes.is_empty()
        && pair.notes.is_empty()
        && pair.removed.is_empty()
}

/// A line for each kind of change in one suite. The lines are not yet inert.
pub fn details(pair: &SuiteComparison) -> Vec<String> {
    let mut lines = case_lines(&pair.changes);
    lines.extend(details_without_cases(pair));
    lines
}

/// A line for the cases that were lost, and one for those that were gained.
pub fn case_lines(changes: &[CaseChange]) -> Vec<String> {
    let mut lost = Vec::new();
    let mut gained = Vec::new();
    for change in changes {
        let [passed_before, measured_before] = change.before;
        let [passed_after, measured_after] = change.after;
        let text = format!(
            "{} ({passed_before}/{measured_before} to {passed_after}/{measured_after})",
            change.case
        );
        if change.lost {
            lost.push(text);
        } else {
            gained.push(text);
        }
    }
    let mut lines = Vec::new();
    push_list(&mut lines, "lost", &lost);
    push_list(&mut lines, "gained", &gained);
    lines
}

/// As [`details`], for a view that shows the lost and gained cases in its own way.
pub fn details_without_cases(pair: &SuiteComparison) -> Vec<String> {
    let mut moved_measures = Vec::new();
    for (name, [before, after]) in &pair.measures {
        if before != after {
            let digits = decimals(&[*before, *after]);
            moved_measures.push(format!("{name} {before:.digits$} to {after:.digits$}"));
        }
    }
    let mut lines = Vec::new();
    push_list(&mut lines, "no longer caught", &pair.lost_catches);
    push_list(&mut lines, "unmeasured", &pair.unmeasured);
    push_list(&mut lines, "new cases", &pair.added);
    push_list(&mut lines, "removed cases", &pair.removed);
    push_list(
        &mut lines,
        "not in this run, and so not compared",
        &pair.left_out,
    );
    push_list(&mut lines, "measures", &moved_measures);
    push_list(&mut lines, "differs in", &pair.differences);
    for note in &pair.notes {
        lines.push(format!("{}: {}", note.code, note.message));
    }
    lines
}

/// Adds one line that lists `items`, unless there are none.
pub fn push_list(lines: &mut Vec<String>, label: &str, items: &[String]) {
    if items.is_empty() {
        return;
    }
    let (listed, rest) = items.split_at(items.len().min(MAX_LISTED));
    let mut line = format!("{label}: {}", listed.join(", "));
    if !rest.is_empty() {
        line += &format!(" and {} more", rest.len());
    }
    lines.push(line);
}
