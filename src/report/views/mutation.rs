//! `mutate` in a terminal: the source with each line's status, the list of edits, and the probe to keep.

use std::collections::HashMap;

use console::Style;
use serde_json::{Value, json};

use super::screen::Colour;
use crate::{
    format::{
        FORMAT, Mutant, Mutation,
        result::{
            EditOutcome, FileCoverage, LineCoverage, LineStatus, RunResult, SuiteResult, Verdict,
        },
    },
    ledger::Ledger,
    mutate::declared_edit,
    run::forecast as forecast_launches,
    text::{brief, count, inert, word},
};

/// How many characters of a source line, and of a case's id, are shown.
const SOURCE_WIDTH: usize = 160;
const CASE_WIDTH: usize = 60;
const STATUS_WIDTH: usize = "unprotected".len();

/// Each file that the suite's edits were made in, with the status of every line and the edits that were missed.
pub(super) fn annotated_sources(suite: &SuiteResult, colour: Colour) -> String {
    let mut witnesses = HashMap::new();
    for probe in &suite.probes {
        if let Some(case) = &probe.detail.witness {
            witnesses.insert(probe.id.as_str(), case.as_str());
        }
    }
    let mut listing = SourceListing {
        text: String::new(),
        colour,
        witnesses,
    };
    for file in &suite.mutation {
        listing.add_file(file);
    }
    listing.text
}

/// Builds the annotated source, with columns for the status, the line number and the text.
struct SourceListing<'a> {
    text: String,
    colour: Colour,
    /// For the id of an edit, the case whose answer it changes.
    witnesses: HashMap<&'a str, &'a str>,
}

impl SourceListing<'_> {
    fn add_file(&mut self, file: &FileCoverage) {
        let heading = self.colour.paint(Style::new().bold(), file_heading(file));
        self.text += &format!("\n{heading}\n");
        let mut statuses = file.lines.iter().filter_map(|line| line.status);
        if statuses.all(|status| status == LineStatus::Unread) {
            self.text +=
                "  no clean trial opened or inlined it, so none of its edits was launched\n";
            return;
        }
        let number_width = file.lines.len().to_string().len();
        for line in &file.lines {
            self.add_source_line(line, number_width);
            for edit in &line.edits {
                if edit.status == LineStatus::Unprotected {
                    self.add_missed_edit(edit, number_width);
                }
            }
        }
    }

    fn add_source_line(&mut self, line: &LineCoverage, number_width: usize) {
        let word = line
            .status
            .map(|status| status.to_string())
            .unwrap_or_default();
        let status = self
            .colour
            .paint(status_style(line.status), format!("{word:STATUS_WIDTH$}"));
        let source = brief(&line.text.replace('\t', "    "), SOURCE_WIDTH);
        self.text += format!("  {status} {:number_width$} | {source}", line.number).trim_end();
        self.text.push('\n');
    }

    fn add_missed_edit(&mut self, edit: &EditOutcome, number_width: usize) {
        let mut note = format!("missed {}: {}", edit.id, inert(&edit.change));
        if let Some(case) = self.witnesses.get(edit.id.as_str()) {
            note += &format!(" (changes the answer to `{}`)", brief(case, CASE_WIDTH));
        }
        let note = self.colour.paint(Style::new().dim(), note);
        self.text += &format!("  {:STATUS_WIDTH$} {:number_width$} |   {note}\n", "", "");
    }
}

/// The file's mutation score, and how many of its lines have each status.
fn file_heading(file: &FileCoverage) -> String {
    let mut line_counts = Vec::new();
    for status in [
        LineStatus::Protected,
        LineStatus::Unprotected,
        LineStatus::NoEffect,
        LineStatus::Noisy,
        LineStatus::Unmeasured,
        LineStatus::Unread,
        LineStatus::BreaksSetup,
    ] {
        let lines = file
            .lines
            .iter()
            .filter(|line| line.status == Some(status))
            .count();
        if lines > 0 {
            line_counts.push(format!("{lines} {status}"));
        }
    }
    // The score is rounded down, so that 1.00 means every edit.
    let score = (file.caught * 100 / file.edits.max(1)) as f64 / 100.0;
    format!(
        "{}: score {score:.2} ({} of {} caught); lines: {}",
        inert(&file.file),
        file.caught,
        count(file.edits, "edit"),
        line_counts.join(", ")
    )
}

fn status_style(status: Option<LineStatus>) -> Style {
    match status {
        Some(LineStatus::Protected) => Style::new().green(),
        Some(LineStatus::Unprotected) => Style::new().red().bold(),
        Some(LineStatus::Unmeasured | LineStatus::Noisy) => Style::new().yellow(),
        Some(LineStatus::NoEffect | LineStatus::Unread | LineStatus::BreaksSetup) | None => {
            Style::new().dim()
        }
    }
}

/// What to do after `mutate`, or `None` where the advice for any other run holds.
pub(super) fn next_step(result: &RunResult) -> Option<String> {
    let suite = result
        .suites
        .iter()
        .find(|suite| suite.verdict == result.verdict)?;
    let run = result.run.as_ref()?;
    match result.verdict {
        Verdict::Inconclusive | Verdict::Interrupted => Some(format!(
            "finished trials are kept; go on with `trialrun run --resume {run}`"
        )),
        Verdict::Fail | Verdict::Invalid => None,
        _ => advice_on_uncaught_edit(suite),
    }
}

/// A missed edit comes before one with no effect, since it is known to change an answer.
fn advice_on_uncaught_edit(suite: &SuiteResult) -> Option<String> {
    let mutate = format!("trialrun mutate {}", word(&suite.id));
    if let Some(id) = first_edit_with(suite, LineStatus::Unprotected) {
        return Some(format!(
            "add an oracle that sees what a missed edit changes, then `{mutate} --probe {id}`"
        ));
    }
    if let Some(id) = first_edit_with(suite, LineStatus::Noisy) {
        return Some(format!(
            "add a case that a noisy edit surely breaks, then `{mutate} --probe {id}`"
        ));
    }
    let id = first_edit_with(suite, LineStatus::NoEffect)?;
    Some(format!(
        "add a case on which a no-effect edit matters, then `{mutate} --probe {id}`"
    ))
}

fn first_edit_with(suite: &SuiteResult, status: LineStatus) -> Option<&str> {
    let lines = suite.mutation.iter().flat_map(|file| &file.lines);
    let edit = lines
        .flat_map(|line| &line.edits)
        .find(|edit| edit.status == status)?;
    Some(&edit.id)
}

/// What a plan could cost in launches of the target. `price` is what one cost lately, in US dollars.
pub fn forecast(ledger: &Ledger, price: Option<f64>) -> String {
    let mut most = 0;
    let mut least = 0;
    for state in &ledger.evaluations {
        let launches = forecast_launches(state);
        most += launches.most;
        least += launches.expected;
    }
    let edits = ledger
        .evaluations
        .first()
        .map_or(0, |state| state.evaluation.probes.len());
    let mut text = format!(
        "{}: at most {}",
        count(edits, "edit"),
        count(most, "launch")
    );
    if let Some(price) = price {
        text += &format!(
            " (about ${:.2} at the last run's price)",
            price * most as f64
        );
    }
    format!("{text}, and {least} if each is caught at the first try")
}

/// A line for each edit, with its id, its place and what it changes.
pub fn listing(mutants: &[&Mutant]) -> String {
    let id_width = mutants
        .iter()
        .map(|mutant| mutant.id.len())
        .max()
        .unwrap_or(0);
    let mut out = String::new();
    for mutant in mutants {
        out += &format!(
            "{:id_width$}  {}:{}  {}\n",
            mutant.id,
            inert(&mutant.file),
            mutant.line,
            inert(&mutant.change)
        );
    }
    out
}

pub fn listing_as_json(mutants: &[&Mutant]) -> Value {
    json!({ "schema": FORMAT, "probes": mutants })
}

/// The `[[probe]]` table that keeps this edit, to be added to the contract.
pub fn declaration(mutation: &Mutation, mutant: &Mutant) -> String {
    let edit = declared_edit(mutant, &mutation.sources[&mutant.file]);
    let mut table = String::from("\n[[probe]]\n");
    for (key, text) in [
        ("id", &mutant.id),
        ("file", &edit.file),
        ("replace", &edit.replace),
        ("with", &edit.with),
    ] {
        table += &format!("{key} = {}\n", toml::Value::from(text.as_str()));
    }
    table
}
