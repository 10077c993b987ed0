//! `--trials`: one row for each trial, for data frames and spreadsheets.
//!
//! `row` says what a row holds, and `sheet` how a value is written to CSV. Trials are read from the log one at a time.

mod row;
mod sheet;

use std::io::{self, Write};

use serde::Serializer;

use self::row::ExportedTrial;
use crate::{
    ledger::{Arm, EvaluationState, TrialKey},
    report::input::Report,
    stage::trials::Sample,
};

pub fn write_csv(report: &Report, sink: &mut dyn Write) -> io::Result<()> {
    sink.write_all(sheet::BYTE_ORDER_MARK.as_bytes())?;
    let header = ExportedTrial::default().columns().map(|(name, _)| name);
    sheet::write_line(sink, header)?;
    for row in rows(report) {
        sheet::write_line(sink, row.columns().map(|(_, value)| sheet::cell(value)))?;
    }
    Ok(())
}

pub fn write_jsonl(report: &Report, sink: &mut dyn Write) -> io::Result<()> {
    for row in rows(report) {
        serde_json::Serializer::new(&mut *sink).collect_map(row.columns())?;
        writeln!(sink)?;
    }
    Ok(())
}

fn rows<'a>(report: &'a Report<'a>) -> impl Iterator<Item = ExportedTrial> + 'a {
    report.ledger.into_iter().flat_map(move |ledger| {
        ledger.evaluations.iter().flat_map(move |state| {
            let keys = listed_trials(report, state).into_iter();
            keys.map(move |key| ExportedTrial::new(report, ledger, state, key))
        })
    })
}

/// The trials that were made, and those of the compared arms that were due and never started.
fn listed_trials(report: &Report, state: &EvaluationState) -> Vec<TrialKey> {
    let scores = state.scores();
    let sample = Sample::of(state, &scores);
    let due = state
        .own_cases()
        .flat_map(|case| sample.keys(Arm::Clean, case))
        .flat_map(|key| state.in_compared_arms(key));
    let made = scores.trials().map(|(key, _)| key);
    let mut keys: Vec<_> = due
        .chain(made)
        .filter(|&key| report.may_list(state, key))
        .collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}
