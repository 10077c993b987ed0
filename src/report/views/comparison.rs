//! `compare` in a terminal: how each suite changed, and whether that is a regression.

use std::cmp::Reverse;

use super::screen::{Colour, TerminalText, Verbosity, verdict_style};
use crate::{
    format::result::{ChangeOutcome, Verdict},
    history::{Comparison, SuiteComparison},
    report::analysis::changes,
    text::{count, inert},
};

/// How many suites are shown in full. The rest are counted.
const MAX_LISTED: usize = 20;

pub fn render(comparison: &Comparison, verbosity: Verbosity, colour: Colour) -> String {
    let mut out = TerminalText::new(colour);
    if verbosity == Verbosity::Normal {
        write_pairs(&mut out, &comparison.suites);
        write_unpaired(&mut out, &comparison.unpaired);
        out.line("");
    }
    let verdict = comparison.verdict;
    let mut outcomes = comparison.suites.iter().map(|pair| pair.outcome);
    let words = if verdict == Verdict::Pass
        && outcomes.any(|outcome| outcome == ChangeOutcome::Undecided)
    {
        "no regression shown, with too few trials to rule one out"
    } else {
        changes::outcome(verdict)
    };
    let outcome = out.paint(verdict_style(verdict), words);
    out.line(format!("{outcome} (exit {})", comparison.exit));
    out.finish()
}

/// Lists the gravest changes first.
fn write_pairs(out: &mut TerminalText, pairs: &[SuiteComparison]) {
    let mut sorted: Vec<_> = pairs.iter().collect();
    sorted.sort_by_key(|pair| Reverse((pair.verdict, pair.notes.len(), pair.lost + pair.gained)));
    let (listed, unlisted) = sorted.split_at(sorted.len().min(MAX_LISTED));
    for pair in listed {
        out.line(inert(&format!(
            "{} on {}, run {} against {}",
            pair.id, pair.runner, pair.run, pair.against
        )));
        let headline = out.paint(verdict_style(pair.verdict), changes::headline(pair));
        out.line(format!("    {headline}"));
        for detail in changes::details(pair) {
            out.line(format!("    {}", inert(&detail)));
        }
    }
    for group in unlisted.chunk_by(|a, b| a.verdict == b.verdict) {
        let outcome = changes::outcome(group[0].verdict);
        out.line(format!("{}: {outcome}", count(group.len(), "more suite")));
    }
}

/// Names the suites that only one side has, or counts them if they are many.
fn write_unpaired(out: &mut TerminalText, names: &[String]) {
    if names.len() > MAX_LISTED {
        out.line(format!(
            "{} suites: nothing to compare them with",
            names.len()
        ));
        return;
    }
    for name in names {
        out.line(format!("{}: nothing to compare it with", inert(name)));
    }
}
