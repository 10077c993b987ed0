//! `mutate` in a terminal: the source with each line's status, the list of edits, and the probe to keep.

use std::fmt::Write;

use console::Style;
use serde_json::{Value, json};

use crate::{
    format::{
        Mutant, Mutation,
        result::{FileCoverage, LineStatus, ProbeResult, RunResult, SuiteResult, Verdict},
    },
    ledger::Ledger,
    text::{brief, count, inert, word},
};

const WIDTH: usize = 160;
/// That of the longest status.
const LABEL: usize = 11;

/// Each edited file of a suite.
pub fn annotated(suite: &SuiteResult, colour: bool) -> String {
    let mut out = String::new();
    let probes: std::collections::HashMap<_, _> = suite
        .probes
        .iter()
        .map(|probe| (&probe.id, probe))
        .collect();
    for file in &suite.mutation {
        let _ = writeln!(
            out,
            "\n{}",
            Style::new()
                .bold()
                .force_styling(colour)
                .apply_to(heading(file))
        );
        if file.lines.iter().all(|line| {
            line.status
                .is_none_or(|status| status == LineStatus::Unread)
        }) {
            let _ = writeln!(
                out,
                "  no clean trial opened or inlined it, so none of its edits was launched"
            );
            continue;
        }
        let digits = file.lines.len().to_string().len();
        for line in &file.lines {
            let label = format!(
                "{:LABEL$}",
                line.status
                    .map(|status| status.to_string())
                    .unwrap_or_default()
            );
            let label = style(line.status).force_styling(colour).apply_to(label);
            let text = brief(&line.text.replace('\t', "    "), WIDTH);
            let _ = writeln!(
                out,
                "{}",
                format!("  {label} {:digits$} | {text}", line.number).trim_end()
            );
            for edit in line
                .edits
                .iter()
                .filter(|edit| edit.status == LineStatus::Unprotected)
            {
                let why = probes
                    .get(&edit.id)
                    .map(|probe| evidence(probe))
                    .unwrap_or_default();
                let note = format!("missed {}: {}{why}", edit.id, inert(&edit.change));
                let note = Style::new().dim().force_styling(colour).apply_to(note);
                let _ = writeln!(out, "  {:LABEL$} {:digits$} |   {note}", "", "");
            }
        }
    }
    out
}

fn heading(file: &FileCoverage) -> String {
    use LineStatus::*;
    let lines = [Protected, Unprotected, NoEffect, Unmeasured, Unread]
        .into_iter()
        .filter_map(|status| {
            let number = file
                .lines
                .iter()
                .filter(|line| line.status == Some(status))
                .count();
            (number > 0).then(|| format!("{number} {status}"))
        });
    // Rounded down, so that 1.00 means every edit.
    let score = (file.caught * 100 / file.edits.max(1)) as f64 / 100.0;
    let (edits, lines) = (
        count(file.edits, "edit"),
        lines.collect::<Vec<_>>().join(", "),
    );
    format!(
        "{}: score {score:.2} ({} of {edits} caught); lines: {lines}",
        inert(&file.file),
        file.caught
    )
}

fn evidence(probe: &ProbeResult) -> String {
    probe
        .detail
        .witness
        .as_ref()
        .map(|case| format!(" (changes the answer to `{}`)", brief(case, 60)))
        .unwrap_or_default()
}

fn style(status: Option<LineStatus>) -> Style {
    match status {
        Some(LineStatus::Protected) => Style::new().green(),
        Some(LineStatus::Unprotected) => Style::new().red().bold(),
        Some(LineStatus::Unmeasured) => Style::new().yellow(),
        Some(LineStatus::NoEffect | LineStatus::Unread) | None => Style::new().dim(),
    }
}

/// `None` where the advice for any other run holds.
pub fn next_step(result: &RunResult) -> Option<String> {
    let suite = result
        .suites
        .iter()
        .find(|suite| suite.verdict == result.verdict)?;
    let first = |status| {
        let mut edits = suite
            .mutation
            .iter()
            .flat_map(|file| &file.lines)
            .flat_map(|line| &line.edits);
        edits
            .find(|edit| edit.status == status)
            .map(|edit| &edit.id)
    };
    let (resume, mutate) = (
        result.run.as_ref()?,
        format!("trialrun mutate {}", word(&suite.id)),
    );
    Some(
        match (
            result.verdict,
            first(LineStatus::Unprotected),
            first(LineStatus::NoEffect),
        ) {
            (Verdict::Inconclusive | Verdict::Interrupted, ..) => {
                format!("finished trials are kept; go on with `trialrun run --resume {resume}`")
            }
            (Verdict::Fail | Verdict::Invalid, ..) => return None,
            (_, Some(id), _) => format!(
                "add an oracle that sees what a missed edit changes, then `{mutate} --probe {id}`"
            ),
            (_, None, Some(id)) => format!(
                "add a case on which a no-effect edit matters, then `{mutate} --probe {id}`"
            ),
            _ => return None,
        },
    )
}

/// What a plan could cost in starts of the target. `price` is what one cost lately, in US dollars.
pub fn forecast(ledger: &Ledger, price: Option<f64>) -> String {
    let launches: Vec<_> = ledger
        .evaluations
        .iter()
        .map(crate::run::forecast)
        .collect();
    let (most, least) = launches.iter().fold((0, 0), |sum, each| {
        (sum.0 + each.most, sum.1 + each.expected)
    });
    let dollars = price.map(|price| {
        format!(
            " (about ${:.2} at the last run's price)",
            price * most as f64
        )
    });
    let edits = count(
        ledger
            .evaluations
            .first()
            .map_or(0, |state| state.evaluation.probes.len()),
        "edit",
    );
    let most = count(most, "launch");
    format!(
        "{edits}: at most {most}{}, and {least} if each is caught at the first try",
        dollars.unwrap_or_default()
    )
}

pub fn listing(mutants: &[&Mutant]) -> String {
    let width = mutants
        .iter()
        .map(|mutant| mutant.id.len())
        .max()
        .unwrap_or(0);
    let row = |edit: &&Mutant| {
        format!(
            "{:width$}  {}:{}  {}\n",
            edit.id,
            inert(&edit.file),
            edit.line,
            inert(&edit.change)
        )
    };
    mutants.iter().map(row).collect()
}

pub fn listing_as_json(mutants: &[&Mutant]) -> Value {
    json!({ "schema": crate::format::FORMAT, "probes": mutants })
}

/// A table to add to the contract.
pub fn declaration(mutation: &Mutation, mutant: &Mutant) -> String {
    let edit = crate::mutate::declared_edit(mutant, &mutation.sources[&mutant.file]);
    let keys = [
        ("id", &mutant.id),
        ("file", &edit.file),
        ("replace", &edit.replace),
        ("with", &edit.with),
    ];
    let keys = keys.map(|(key, text)| format!("{key} = {}\n", toml::Value::from(text.as_str())));
    format!("\n[[probe]]\n{}", keys.concat())
}
