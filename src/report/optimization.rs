//! `optimize` in a terminal.

use crate::{
    optimize::{Optimization, Round, Stop, Tally},
    text::{brief, count, inert, word},
};

const WIDTH: usize = 300;

pub fn round(round: &Round) -> String {
    let ids = |verb: &str, ids: &[String]| {
        (!ids.is_empty()).then(|| format!(", {verb} {}", brief(&ids.join(" "), 80)))
    };
    let outcome = match (&round.measured, &round.refused) {
        (Some(tally), _) => {
            let changes = [ids("gained", &round.gained), ids("lost", &round.lost)]
                .into_iter()
                .flatten();
            let pool = if round.kept { "kept" } else { "dropped" };
            format!("{}{}; {pool}", passing(tally), changes.collect::<String>())
        }
        (None, Some(why)) => format!("refused: {}", brief(why, WIDTH)),
        (None, None) => format!(
            "unmeasured: {}",
            brief(round.fault.as_deref().unwrap_or_default(), WIDTH)
        ),
    };
    let parent = if round.parent == 0 {
        "the original".into()
    } else {
        format!("round {}", round.parent)
    };
    format!("round {} (from {parent}): {outcome}\n", round.number)
}

fn passing(tally: &Tally) -> String {
    format!("{}/{} cases pass", tally.passing, tally.cases)
}

pub fn summary(result: &Optimization) -> String {
    let mut lines = Vec::new();
    let change = |before: &Tally, after: Option<&Tally>| match after {
        Some(after) => format!("{}/{} → {}", before.passing, before.cases, passing(after)),
        None => passing(before),
    };
    lines.extend(
        result
            .before
            .as_ref()
            .map(|before| format!("development  {}", change(before, result.after.as_ref()))),
    );
    lines.extend(
        result
            .held_out
            .as_ref()
            .map(|held| format!("held-out     {}", change(&held.before, Some(&held.after)))),
    );
    lines.extend(result.stopped.map(|stop| {
        let why = match stop {
            Stop::AllPass => "every development case passes",
            Stop::NoProgress => "three rounds in a row brought no net new passing case",
            Stop::Rounds => "--max-rounds is reached",
            Stop::Budget => "the budget has no room for another round",
            Stop::Proposer => "the proposer gave no answer",
        };
        format!("stopped      {why}")
    }));
    lines.extend([String::new(), last_line(result)]);
    lines.extend(result.output.as_ref().map(|path| {
        let path = word(path);
        format!(
            "next: read the patch, check it with `trialrun run --patch {path}`, then `git apply {path}` in the root"
        )
    }));
    lines.join("\n").trim_start().to_owned() + "\n"
}

pub fn last_line(result: &Optimization) -> String {
    let mut facts = vec![
        count(result.rounds.len(), "round"),
        count(result.launches as usize, "launch"),
    ];
    facts.extend(result.cost.map(|cost| format!("${cost:.2}")));
    facts.extend(
        result
            .confinement
            .map(|confinement| format!("confinement {confinement}")),
    );
    facts.push(
        result
            .output
            .as_ref()
            .map_or("no patch".into(), |path| format!("patch {}", inert(path))),
    );
    format!(
        "{} (exit {}): {}; {}",
        result.decision,
        result.exit,
        brief(&result.reason, WIDTH),
        facts.join(", ")
    )
}
