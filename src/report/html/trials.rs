//! The page's transcripts: written as they are read, each distinct one once, within a budget.

use std::{
    collections::HashMap,
    io::{self, Write},
};

use rayon::prelude::*;
use serde::Serialize;
use serde_json::json;

use super::Embedded;
use crate::{
    digest::Digest,
    format::{ArmKind, Stage, Usage},
    ledger::{Arm, EvaluationState, Ledger, TrialKey},
    oracle::Outcome,
    report::{Report, transcript},
    stage::preflight::Preflight,
};

/// Bytes of text that the trials which went wrong share, and again that the others share.
const SHARED: usize = 6 << 20;
/// The least and the most that one trial gets of that.
const ALLOWANCE: (usize, usize) = (1 << 10, 256 << 10);
/// No transcript is added to a page that has this many bytes of them.
const CEILING: usize = 24 << 20;
/// Transcripts in one element, as `data.js` expects. Browsers are slow to read a single huge one.
const PER_ELEMENT: usize = 64;
const CHECKS: usize = 50;
/// Trials that are read at once.
const BATCH: usize = 64;

#[derive(Default, Serialize)]
pub struct Index {
    /// For each suite of the result.
    rows: Vec<Vec<Row>>,
    /// Transcripts with something cut from them, and those left out whole.
    cut: usize,
    omitted: usize,
}

/// Case, arm, probe or hollow answer, repetition, outcome, and the rest unless it is held out. An array, for size.
#[derive(Serialize)]
struct Row(
    String,
    ArmKind,
    Option<String>,
    u32,
    &'static str,
    Option<Detail>,
);

/// Stage, start, end, the line of its transcript, usage, and the run that it was taken from.
#[derive(Serialize)]
struct Detail(
    Stage,
    u64,
    u64,
    Option<usize>,
    Option<Usage>,
    Option<String>,
);

struct Wanted {
    state: usize,
    key: TrialKey,
    outcome: &'static str,
    is_telling: bool,
}

/// Writes one line of JSON for each transcript. Those of trials that went wrong come first, so they are the last to go.
pub fn write(report: &Report, sink: &mut dyn Write) -> io::Result<Index> {
    let mut index = Index::default();
    index.rows.resize_with(report.result.suites.len(), Vec::new);
    let Some(ledger) = report.ledger else {
        return Ok(index);
    };
    let preflights: Vec<_> = ledger.evaluations.iter().map(Preflight::new).collect();
    let all = ledger
        .evaluations
        .iter()
        .enumerate()
        .flat_map(|(position, state)| wanted(report, position, state));
    let (telling, others): (Vec<_>, Vec<_>) = all.partition(|wanted| wanted.is_telling);
    let (mut lines, mut size) = (HashMap::new(), 0);
    for group in [telling, others] {
        let allowance = (SHARED / group.len().max(1)).clamp(ALLOWANCE.0, ALLOWANCE.1);
        for batch in group.chunks(BATCH) {
            let read: Vec<_> = batch
                .par_iter()
                .map(|wanted| read(report, ledger, &preflights, wanted, allowance))
                .collect();
            for (wanted, read) in batch.iter().zip(read) {
                let mut detail = None;
                if let Some((mut found, line, is_cut)) = read {
                    let (digest, next) = (Digest::of(&line), lines.len());
                    if size < CEILING && !lines.contains_key(&digest) {
                        lines.insert(digest, next);
                        size += line.len();
                        if next % PER_ELEMENT == 0 {
                            let close = if next == 0 { "" } else { "</script>\n" };
                            write!(sink, "{close}<script type=\"application/jsonl\">")?;
                        }
                        sink.write_all(&line)?;
                    }
                    found.3 = lines.get(&digest).copied();
                    index.cut += usize::from(is_cut && found.3.is_some());
                    index.omitted += usize::from(found.3.is_none());
                    detail = Some(found);
                }
                let name = ledger.evaluations[wanted.state].name(wanted.key);
                index.rows[wanted.state].push(Row(
                    name.case,
                    name.arm,
                    name.of,
                    name.repetition,
                    wanted.outcome,
                    detail,
                ));
            }
        }
    }
    sink.write_all(if lines.is_empty() {
        b""
    } else {
        b"</script>\n"
    })?;
    Ok(index)
}

/// Even which cases a held-out probe was tried on is closed, so only clean trials appear without their details.
fn wanted(report: &Report, position: usize, state: &EvaluationState) -> Vec<Wanted> {
    let scores = state.scores();
    let shown = scores
        .trials()
        .filter(|(key, _)| key.arm == Arm::Clean || report.is_open(state, *key));
    shown
        .map(|(key, entry)| {
            let outcome = match entry.score.outcome {
                Outcome::Passed => "passed",
                Outcome::Failed(_) => "failed",
                Outcome::Fault(_) => "fault",
            };
            Wanted {
                state: position,
                key,
                outcome,
                is_telling: key.arm == Arm::Clean && outcome != "passed",
            }
        })
        .collect()
}

/// The trial's details, its transcript's line, and whether anything was cut from that.
fn read(
    report: &Report,
    ledger: &Ledger,
    preflights: &[Preflight],
    wanted: &Wanted,
    allowance: usize,
) -> Option<(Detail, Vec<u8>, bool)> {
    let state = &ledger.evaluations[wanted.state];
    let trial = report
        .is_open(state, wanted.key)
        .then(|| ledger.detail(state, wanted.key))??;
    let parts = transcript::parts(&trial, allowance);
    let mut checks: Vec<_> = trial.checks.iter().collect();
    let fault = match &trial.outcome {
        Outcome::Fault(fault) => Some(crate::text::brief(&fault.to_string(), allowance)),
        Outcome::Failed(check) if checks.is_empty() => {
            checks.push(check);
            None
        }
        _ => None,
    };
    checks.sort_by_key(|check| check.passed);
    let more_checks = checks.len().saturating_sub(CHECKS);
    checks.truncate(CHECKS);
    let body = json!({ "parts": parts, "checks": checks, "more_checks": more_checks, "fault": fault, "tags": trial.case.tags });
    let mut line = Vec::new();
    serde_json::to_writer(Embedded(&mut line), &body).ok()?;
    line.push(b'\n');
    let record = &trial.record;
    let detail = Detail(
        preflights[wanted.state].stage_of(wanted.key),
        record.started_ms,
        record.ended_ms,
        None,
        record.spent,
        record.reused.clone(),
    );
    Some((
        detail,
        line,
        more_checks > 0 || parts.iter().any(|part| part.cut > 0),
    ))
}
