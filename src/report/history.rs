//! Comparisons and trends, as plain text.

use std::fmt::Write;

use super::terminal::{Screen, style};
use crate::{
    format::result::Verdict,
    history::{Comparison, Pair, Series},
    text::{count, inert},
};

const LISTED: usize = 8;
/// Suites that a comparison shows in full; the rest are counted.
const SUITES: usize = 20;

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
    let Pair {
        lost,
        gained,
        p,
        p_worse,
        ..
    } = pair;
    let test = match (lost + gained, pair.live) {
        (0, _) => String::new(),
        (_, true) => format!(", p = {p:.6} two-sided, {p_worse:.6} for worse"),
        // A suite that is not live regresses on one lost case, and over so few a p could only mislead.
        (..6, false) => String::new(),
        (_, false) => format!(", p = {p:.6}"),
    };
    format!(
        "{}: {lost} lost, {gained} gained of {}{test}",
        outcome(pair.verdict),
        count(pair.paired, "case")
    )
}

pub(super) fn is_unchanged(pair: &Pair) -> bool {
    pair.verdict == Verdict::Pass
        && pair.changes.is_empty()
        && pair.notes.is_empty()
        && pair.removed.is_empty()
}

fn list(label: &str, items: &[String]) -> Option<String> {
    let more = items
        .len()
        .checked_sub(LISTED + 1)
        .map(|more| format!(" and {} more", more + 1))
        .unwrap_or_default();
    (!items.is_empty()).then(|| {
        format!(
            "{label}: {}{more}",
            items[..items.len().min(LISTED)].join(", ")
        )
    })
}

/// What changed in one suite, a line each, not yet made inert.
pub fn details(pair: &Pair) -> Vec<String> {
    let changed = |lost: bool| {
        let changes = pair.changes.iter().filter(|change| change.lost == lost);
        changes
            .map(|c| {
                format!(
                    "{} ({}/{} to {}/{})",
                    c.case, c.before[0], c.before[1], c.after[0], c.after[1]
                )
            })
            .collect::<Vec<_>>()
    };
    [
        list("lost", &changed(true)),
        list("gained", &changed(false)),
    ]
    .into_iter()
    .flatten()
    .chain(beyond_cases(pair))
    .collect()
}

/// As [`details`], without the lost and gained cases.
pub(super) fn beyond_cases(pair: &Pair) -> Vec<String> {
    let moved = pair
        .measures
        .iter()
        .filter(|(_, [before, after])| before != after);
    let moved: Vec<_> = moved
        .map(|(name, [before, after])| format!("{name} {before:.3} to {after:.3}"))
        .collect();
    let lists = [
        list("no longer caught", &pair.lost_catches),
        list("unmeasured", &pair.unmeasured),
        list("new cases", &pair.added),
        list("removed cases", &pair.removed),
        list("not in this run, and so not compared", &pair.left_out),
        list("measures", &moved),
        list("differs in", &pair.differences),
    ];
    let notes = pair
        .notes
        .iter()
        .map(|note| format!("{}: {}", note.code, note.message));
    lists.into_iter().flatten().chain(notes).collect()
}

pub fn comparison(comparison: &Comparison, quiet: bool, colour: bool) -> String {
    let mut screen = Screen::new(colour);
    let mut pairs: Vec<_> = comparison.suites.iter().filter(|_| !quiet).collect();
    pairs.sort_by_key(|pair| {
        std::cmp::Reverse((pair.verdict, pair.notes.len(), pair.lost + pair.gained))
    });
    for pair in pairs.iter().take(SUITES) {
        screen.line(inert(&format!(
            "{} on {}, run {} against {}",
            pair.id, pair.runner, pair.run, pair.against
        )));
        screen.line(format!(
            "    {}",
            screen.paint(style(pair.verdict), headline(pair))
        ));
        details(pair)
            .iter()
            .for_each(|line| screen.line(format!("    {}", inert(line))));
    }
    for alike in pairs
        .get(SUITES..)
        .unwrap_or_default()
        .chunk_by(|a, b| a.verdict == b.verdict)
    {
        screen.line(format!(
            "{}: {}",
            count(alike.len(), "more suite"),
            outcome(alike[0].verdict)
        ));
    }
    match comparison.unpaired.len() {
        _ if quiet => {}
        ..=SUITES => comparison
            .unpaired
            .iter()
            .for_each(|name| screen.line(format!("{}: nothing to compare it with", inert(name)))),
        many => screen.line(format!("{many} suites: nothing to compare them with")),
    }
    let (gap, word) = (
        if quiet { "" } else { "\n" },
        screen.paint(style(comparison.verdict), outcome(comparison.verdict)),
    );
    screen.line(format!("{gap}{word} (exit {})", comparison.exit));
    screen.text
}

pub fn trend(all: &[Series]) -> String {
    let mut out = String::new();
    for series in all {
        let model = series
            .model
            .as_ref()
            .map(|model| format!(" ({})", inert(model)))
            .unwrap_or_default();
        let apart = if series.differences.is_empty() {
            String::new()
        } else {
            format!(", with other {}", inert(&series.differences.join(", ")))
        };
        let _ = writeln!(out, "{} on {}{model}{apart}", series.suite, series.runner);
        for point in &series.points {
            let commit = point
                .commit
                .as_deref()
                .and_then(|commit| commit.get(..7))
                .unwrap_or("-");
            let measures = point
                .measures
                .iter()
                .filter_map(|(name, value)| Some(format!(", {} {:.3}", inert(name), (*value)?)));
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
