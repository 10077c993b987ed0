//! Comparisons and trends, as plain text.

use std::fmt::Write;

use super::text::{count, inert};
use crate::stage::{
    history::{Comparison, Pair, Series},
    result::Verdict,
};

const LISTED: usize = 8;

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

pub fn headline(pair: &Pair) -> String {
    let Pair { lost, gained, p, p_worse, .. } = pair;
    let test = match (lost + gained, pair.live) {
        (0, _) => String::new(),
        (_, true) => format!(", p = {p:.6} two-sided, {p_worse:.6} for worse"),
        (_, false) => format!(", p = {p:.6}"),
    };
    format!("{}: {lost} lost, {gained} gained of {}{test}", outcome(pair.verdict), count(pair.paired, "case"))
}

/// What changed in one suite, a line each, not yet made inert.
pub fn details(pair: &Pair) -> Vec<String> {
    let list = |label: &str, items: &[String]| {
        let more =
            items.len().checked_sub(LISTED + 1).map(|more| format!(" and {} more", more + 1)).unwrap_or_default();
        (!items.is_empty()).then(|| format!("{label}: {}{more}", items[..items.len().min(LISTED)].join(", ")))
    };
    let changed = |lost: bool| {
        let changes = pair.changes.iter().filter(|change| change.lost == lost);
        changes
            .map(|c| format!("{} ({}/{} to {}/{})", c.case, c.before[0], c.before[1], c.after[0], c.after[1]))
            .collect::<Vec<_>>()
    };
    let moved = pair.measures.iter().filter(|(_, [before, after])| before != after);
    let moved: Vec<_> = moved.map(|(name, [before, after])| format!("{name} {before:.3} to {after:.3}")).collect();
    let lists = [
        list("lost", &changed(true)),
        list("gained", &changed(false)),
        list("no longer caught", &pair.lost_catches),
        list("unmeasured", &pair.unmeasured),
        list("new cases", &pair.added),
        list("removed cases", &pair.removed),
        list("measures", &moved),
        list("differs in", &pair.differences),
    ];
    lists
        .into_iter()
        .flatten()
        .chain(pair.notes.iter().map(|note| format!("{}: {}", note.code, note.message)))
        .collect()
}

pub fn comparison(comparison: &Comparison) -> String {
    let mut out = String::new();
    for pair in &comparison.suites {
        let _ =
            writeln!(out, "{} on {}, run {} against {}", pair.id, pair.runner, inert(&pair.run), inert(&pair.against));
        for line in [headline(pair)].into_iter().chain(details(pair)) {
            let _ = writeln!(out, "    {}", inert(&line));
        }
    }
    comparison.unpaired.iter().for_each(|name| _ = writeln!(out, "{name}: nothing to compare it with"));
    out + &format!("\n{} (exit {})\n", outcome(comparison.verdict), comparison.exit)
}

pub fn trend(all: &[Series]) -> String {
    let mut out = String::new();
    for series in all {
        let model = series.model.as_ref().map(|model| format!(" ({})", inert(model))).unwrap_or_default();
        let apart = if series.differences.is_empty() {
            String::new()
        } else {
            format!(", with other {}", inert(&series.differences.join(", ")))
        };
        let _ = writeln!(out, "{} on {}{model}{apart}", series.suite, series.runner);
        for point in &series.points {
            let commit = point.commit.as_deref().and_then(|commit| commit.get(..7)).unwrap_or("-");
            let measures =
                point.measures.iter().filter_map(|(name, value)| Some(format!(", {} {:.3}", inert(name), (*value)?)));
            let _ = writeln!(
                out,
                "    {}  {commit:7}  {:12}  {}/{} cases, {}/{} caught{}",
                point.run,
                point.verdict.to_string(),
                point.passing_cases,
                point.cases,
                point.caught,
                point.probes,
                measures.collect::<String>()
            );
        }
    }
    out
}
