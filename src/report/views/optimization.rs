//! `optimize` in a terminal: a line for each round as it ends, and then a summary.

use crate::{
    optimize::{Optimization, Round, RunTally, StopReason},
    report::analysis::remarks::QUOTE_WIDTH,
    text::{brief, count, inert, word},
};

/// How many characters of a round's gained or lost case ids are shown.
const CASE_IDS_WIDTH: usize = 80;

/// One line on a round: which candidate it started from, and what became of its proposal.
pub fn round(round: &Round) -> String {
    let parent = match round.parent {
        0 => "the original".into(),
        number => format!("round {number}"),
    };
    format!(
        "round {} (from {parent}): {}\n",
        round.number,
        round_outcome(round)
    )
}

fn round_outcome(round: &Round) -> String {
    let Some(tally) = &round.measured else {
        return match &round.refused {
            Some(why) => format!("refused: {}", brief(why, QUOTE_WIDTH)),
            None => {
                let fault = round.fault.as_deref().unwrap_or_default();
                format!("unmeasured: {}", brief(fault, QUOTE_WIDTH))
            }
        };
    };
    let mut text = passing_cases(tally);
    for (verb, ids) in [("gained", &round.gained), ("lost", &round.lost)] {
        if !ids.is_empty() {
            text += &format!(", {verb} {}", brief(&ids.join(" "), CASE_IDS_WIDTH));
        }
    }
    text + if round.kept { "; kept" } else { "; dropped" }
}

fn passing_cases(tally: &RunTally) -> String {
    format!("{}/{} cases pass", tally.passing, tally.cases)
}

fn before_and_after(before: &RunTally, after: &RunTally) -> String {
    format!(
        "{}/{} → {}",
        before.passing,
        before.cases,
        passing_cases(after)
    )
}

/// The passing cases before and after, why the search stopped, the decision, and what to do with the patch.
pub fn summary(result: &Optimization) -> String {
    let mut out = String::new();
    if let Some(before) = &result.before {
        let change = match &result.after {
            Some(after) => before_and_after(before, after),
            None => passing_cases(before),
        };
        out += &format!("development  {change}\n");
    }
    if let Some(held_out) = &result.held_out {
        let change = before_and_after(&held_out.before, &held_out.after);
        out += &format!("held-out     {change}\n");
    }
    if result.restored_lines > 0 {
        let lines = count(result.restored_lines, "line");
        out += &format!("put back     {lines} that the winner dropped or changed for no gain\n");
    }
    if let Some(stop) = result.stopped {
        out += &format!("stopped      {}\n", stop_reason(stop));
    }
    if !out.is_empty() {
        out.push('\n');
    }
    out += &last_line(result);
    out.push('\n');
    if let Some(path) = &result.output {
        let path = word(path);
        out += &format!(
            "next: read the patch, check it with `trialrun run --patch {path}`, then `git apply {path}` in the root\n"
        );
    }
    out
}

fn stop_reason(stop: StopReason) -> &'static str {
    match stop {
        StopReason::AllPass => "every development case passes",
        StopReason::NoProgress => "three rounds in a row brought no net new passing case",
        StopReason::Rounds => "--max-rounds is reached",
        StopReason::Budget => "the budget has no room for another round",
        StopReason::Proposer => "the proposer gave no answer",
    }
}

/// The decision with its reason and cost, which is all that `--quiet` shows.
pub fn last_line(result: &Optimization) -> String {
    let mut facts = vec![
        count(result.rounds.len(), "round"),
        count(result.launches as usize, "launch"),
    ];
    if let Some(cost) = result.cost {
        facts.push(format!("${cost:.2}"));
    }
    if let Some(confinement) = result.confinement {
        facts.push(format!("confinement {confinement}"));
    }
    match &result.output {
        Some(path) => facts.push(format!("patch {}", inert(path))),
        None => facts.push("no patch".into()),
    }
    format!(
        "{} (exit {}): {}; {}",
        result.decision,
        result.exit,
        brief(&result.reason, QUOTE_WIDTH),
        facts.join(", ")
    )
}
