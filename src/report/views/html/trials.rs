//! The page's trials: a small row for each, and the transcripts within a budget.
//!
//! A run's evidence can be far larger than a browser can open, or than memory should hold. So the transcripts are read
//! from the log a batch at a time, cut to an allowance, and written at once, each as one line of JSON. Equal ones are
//! written only once. What stays in memory is a row for each trial, which refers to its transcript by line number.
//!
//! A run that fits the budget is shown whole. In one that does not, the longest transcripts are cut first. The clean
//! trials that went wrong are what a reader has come for. They have half of the budget for certain, so that many
//! passes cannot thin them out, and they are written first, so that they are the last to be lost to the ceiling.

use std::{
    collections::{BTreeMap, HashMap},
    io::{self, Write},
};

use rayon::prelude::*;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{
    difference::Difference,
    files::{self, EmbeddedFiles, MadeFile},
    script_json,
};
use crate::{
    digest::Digest,
    format::{ArmKind, Check, EvaluationIndex, Evidence, Stage, Usage},
    ledger::{Arm, EvaluationState, Ledger, TrialDetail, TrialKey},
    oracle::{Outcome, mismatches},
    report::{analysis::transcript, input::Report},
    stage::preflight::Preflight,
    text::brief,
};

/// The bytes that all transcripts share. It is under the ceiling, since the size of a cut one is only estimated.
const BUDGET_BYTES: usize = 22 << 20;
const MIN_BYTES_PER_TRIAL: usize = 1 << 10;
const MAX_BYTES_PER_TRIAL: usize = 256 << 10;
/// No transcript is added to a page that has this many bytes of them.
const CEILING_BYTES: usize = 24 << 20;
/// How many transcripts one element holds, as `data.js` expects. Browsers are slow to read a single huge one.
const TRANSCRIPTS_PER_ELEMENT: usize = 64;
const MAX_CHECKS: usize = 50;
/// How many trials are read in parallel before they are written.
const BATCH_SIZE: usize = 64;

/// Every trial that the page lists.
#[derive(Serialize)]
pub struct TrialTable {
    /// The rows of each of the result's suites, in their order.
    rows: Vec<Vec<TrialRow>>,
    /// How many trials have something cut from their transcript.
    cut: usize,
    /// How many trials lost their whole transcript to the ceiling.
    omitted: usize,
}

/// One trial as the page lists it. It is a cell of a grid, and an entry of the timeline.
struct TrialRow {
    case: String,
    arm: ArmKind,
    /// The probe, the hollow answer or the shard that the arm belongs to.
    of: Option<String>,
    repetition: u32,
    outcome: RowOutcome,
    /// It is absent for a held-out trial.
    detail: Option<RowDetail>,
}

/// A row is an array, for size. `types.d.ts` describes it as `Row`.
impl Serialize for TrialRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (
            &self.case,
            self.arm,
            &self.of,
            self.repetition,
            self.outcome,
            &self.detail,
        )
            .serialize(serializer)
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum RowOutcome {
    Passed,
    Failed,
    Fault,
}

/// What a row has beyond the trial's name and outcome.
struct RowDetail {
    stage: Stage,
    started_ms: u64,
    ended_ms: u64,
    /// The number of the trial's transcript among those written, unless it was omitted.
    transcript: Option<usize>,
    usage: Option<Usage>,
    /// The earlier run that the trial was taken from.
    reused_from: Option<String>,
}

/// This is an array too. `types.d.ts` describes it as `Detail`.
impl Serialize for RowDetail {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (
            self.stage,
            self.started_ms,
            self.ended_ms,
            self.transcript,
            self.usage,
            &self.reused_from,
        )
            .serialize(serializer)
    }
}

/// A trial that gets a row, before its evidence is read.
struct ListedTrial {
    evaluation: EvaluationIndex,
    key: TrialKey,
    outcome: RowOutcome,
}

impl ListedTrial {
    fn went_wrong(&self) -> bool {
        self.key.arm == Arm::Clean && self.outcome != RowOutcome::Passed
    }

    fn row(&self, ledger: &Ledger, detail: Option<RowDetail>) -> TrialRow {
        let name = ledger.evaluation(self.evaluation).name(self.key);
        TrialRow {
            case: name.case,
            arm: name.arm,
            of: name.of,
            repetition: name.repetition,
            outcome: self.outcome,
            detail,
        }
    }
}

/// What is read from the log for a trial that may be shown.
struct LoadedTrial {
    detail: RowDetail,
    transcript: EncodedTranscript,
    files: Vec<MadeFile>,
}

struct EncodedTranscript {
    /// The JSON, with its newline.
    line: Vec<u8>,
    is_cut: bool,
    /// How much of its allowance it took.
    text_bytes: usize,
}

/// Writes the transcripts to the page, and returns the rows that refer to them.
pub fn write_transcripts(report: &Report, sink: &mut dyn Write) -> io::Result<TrialTable> {
    let mut table = TrialTable {
        rows: Vec::new(),
        cut: 0,
        omitted: 0,
    };
    table.rows.resize_with(report.result.suites.len(), Vec::new);
    let Some(ledger) = report.ledger else {
        return Ok(table);
    };
    let loader = TrialLoader {
        report,
        ledger,
        preflights: ledger.evaluations.iter().map(Preflight::new).collect(),
    };
    let mut writer = TranscriptWriter {
        sink,
        numbers: HashMap::new(),
        bytes_written: 0,
    };
    let mut embedded = EmbeddedFiles::default();
    let [went_wrong, others] = loader.list_in_groups();
    let wrong_sizes = loader.sizes(&went_wrong);
    let other_sizes = loader.sizes(&others);
    let for_others = total_bytes(&other_sizes, MAX_BYTES_PER_TRIAL).min(BUDGET_BYTES / 2);
    let wrong_allowance = greatest_allowance(&wrong_sizes, BUDGET_BYTES - for_others);
    let left = BUDGET_BYTES.saturating_sub(total_bytes(&wrong_sizes, wrong_allowance));
    let other_allowance = greatest_allowance(&other_sizes, left);
    for (group, allowance) in [(went_wrong, wrong_allowance), (others, other_allowance)] {
        for batch in group.chunks(BATCH_SIZE) {
            let loaded: Vec<_> = batch
                .par_iter()
                .map(|trial| loader.load(trial, allowance))
                .collect();
            for (trial, loaded) in batch.iter().zip(loaded) {
                let detail = match loaded {
                    Some(mut loaded) => {
                        for file in loaded.files.drain(..) {
                            embedded.add(ledger, file);
                        }
                        Some(table.store_transcript(loaded, &mut writer)?)
                    }
                    None => None,
                };
                table.rows[trial.evaluation.position()].push(trial.row(ledger, detail));
            }
        }
    }
    writer.finish()?;
    embedded.write(sink)?;
    Ok(table)
}

/// The room that a transcript takes with the greatest allowance.
struct TranscriptSize {
    /// What no allowance shortens: its checks, and the JSON around its texts.
    fixed: usize,
    /// What an allowance can.
    text: usize,
}

fn total_bytes(sizes: &[TranscriptSize], allowance: usize) -> usize {
    sizes
        .iter()
        .map(|size| size.fixed + size.text.min(allowance))
        .sum()
}

/// The allowance for each trial with which all fit the budget, or else the least one.
fn greatest_allowance(sizes: &[TranscriptSize], budget: usize) -> usize {
    let candidates: Vec<_> = (MIN_BYTES_PER_TRIAL..=MAX_BYTES_PER_TRIAL)
        .step_by(64)
        .collect();
    let fitting = candidates.partition_point(|&allowance| total_bytes(sizes, allowance) <= budget);
    candidates[fitting.saturating_sub(1)]
}

impl TrialTable {
    /// Writes a trial's transcript, counts what was lost of it, and returns the detail that refers to it.
    fn store_transcript(
        &mut self,
        loaded: LoadedTrial,
        writer: &mut TranscriptWriter,
    ) -> io::Result<RowDetail> {
        let number = writer.add(&loaded.transcript.line)?;
        if number.is_none() {
            self.omitted += 1;
        } else if loaded.transcript.is_cut {
            self.cut += 1;
        }
        Ok(RowDetail {
            transcript: number,
            ..loaded.detail
        })
    }
}

/// Lists the trials that the page shows, and reads them from the log. Threads share it.
struct TrialLoader<'a> {
    report: &'a Report<'a>,
    ledger: &'a Ledger<'a>,
    /// Each evaluation's preflight knows which stage asked for a trial.
    preflights: Vec<Preflight<'a>>,
}

impl TrialLoader<'_> {
    /// The trials that went wrong, and then the others.
    fn list_in_groups(&self) -> [Vec<ListedTrial>; 2] {
        let mut went_wrong = Vec::new();
        let mut others = Vec::new();
        for (position, state) in self.ledger.evaluations.iter().enumerate() {
            for (key, scored) in state.scores().trials() {
                if !self.report.may_list(state, key) {
                    continue;
                }
                let outcome = match scored.score.outcome {
                    Outcome::Passed => RowOutcome::Passed,
                    Outcome::Failed(_) => RowOutcome::Failed,
                    Outcome::Fault(_) => RowOutcome::Fault,
                };
                let trial = ListedTrial {
                    evaluation: EvaluationIndex::new(position),
                    key,
                    outcome,
                };
                if trial.went_wrong() {
                    went_wrong.push(trial);
                } else {
                    others.push(trial);
                }
            }
        }
        [went_wrong, others]
    }

    /// The size of each distinct transcript. This reads the trials once more, and keeps none.
    fn sizes(&self, trials: &[ListedTrial]) -> Vec<TranscriptSize> {
        let distinct: HashMap<_, _> = trials
            .par_iter()
            .filter_map(|trial| {
                let transcript = self.load(trial, MAX_BYTES_PER_TRIAL)?.transcript;
                let size = TranscriptSize {
                    fixed: transcript.line.len().saturating_sub(transcript.text_bytes),
                    text: transcript.text_bytes,
                };
                Some((Digest::of(&transcript.line), size))
            })
            .collect();
        distinct.into_values().collect()
    }

    /// Returns `None` for a trial that is held out, or whose record cannot be read.
    fn load(&self, listed: &ListedTrial, allowance: usize) -> Option<LoadedTrial> {
        let state = self.ledger.evaluation(listed.evaluation);
        let trial = self.report.visible_trial(self.ledger, state, listed.key)?;
        let files = files::made_in(&trial.record.evidence);
        let transcript = encode_transcript(state, listed.key, &trial, &files, allowance)?;
        let record = trial.record;
        let detail = RowDetail {
            stage: self.preflights[listed.evaluation.position()].stage_of(listed.key),
            started_ms: record.started_ms,
            ended_ms: record.ended_ms,
            transcript: None,
            usage: record.spent,
            reused_from: record.reused,
        };
        Some(LoadedTrial {
            detail,
            transcript,
            files,
        })
    }
}

/// `types.d.ts` describes the JSON as `Transcript`.
fn encode_transcript(
    state: &EvaluationState,
    key: TrialKey,
    trial: &TrialDetail,
    files: &[MadeFile],
    allowance: usize,
) -> Option<EncodedTranscript> {
    let sections = transcript::sections(trial, allowance);
    let mut checks: Vec<_> = trial.checks.iter().collect();
    let mut fault_text = None;
    match &trial.outcome {
        Outcome::Fault(fault) => fault_text = Some(brief(&fault.to_string(), allowance)),
        // A trial that left no answer has no checks but the one in its outcome.
        Outcome::Failed(check) if checks.is_empty() => checks.push(check),
        Outcome::Failed(_) | Outcome::Passed => {}
    }
    // The failed checks come first, so that they are the ones kept.
    checks.sort_by_key(|check| check.passed);
    let more_checks = checks.len().saturating_sub(MAX_CHECKS);
    checks.truncate(MAX_CHECKS);

    let mut body = json!({
        "parts": sections,
        "checks": checks,
        "differences": differences(state, trial, &checks),
        "metrics": metric_values(state, key),
        "more_checks": more_checks,
        "fault": fault_text,
        "tags": trial.case.tags,
    });
    if !files.is_empty() {
        body["files"] = json!(files);
    }
    let mut line = Vec::new();
    script_json::write(&mut line, &body).ok()?;
    line.push(b'\n');
    let is_cut = more_checks > 0 || sections.iter().any(|section| section.cut > 0);
    Some(EncodedTranscript {
        line,
        is_cut,
        text_bytes: transcript::allowance_for(&sections),
    })
}

/// Where what was seen differs from what was wanted, by the position of the failed check.
fn differences(
    state: &EvaluationState,
    trial: &TrialDetail,
    checks: &[&Check],
) -> BTreeMap<usize, Difference> {
    let mut differences = BTreeMap::new();
    if let Evidence::Observed(observation) = &trial.record.evidence
        && checks.iter().any(|check| !check.passed)
    {
        for mismatch in mismatches(state.contract, trial.case, observation) {
            let position = (0..checks.len()).find(|position| {
                let check = checks[*position];
                !check.passed
                    && check.oracle == mismatch.oracle
                    && check.place == mismatch.place
                    && !differences.contains_key(position)
            });
            if let Some(position) = position {
                differences.insert(
                    position,
                    Difference::between(&mismatch.wanted, &mismatch.seen),
                );
            }
        }
    }
    differences
}

/// The trial's own value of each metric that has a threshold.
fn metric_values<'s>(state: &'s EvaluationState, key: TrialKey) -> BTreeMap<&'s str, f64> {
    let mut values = BTreeMap::new();
    for threshold in &state.evaluation.suite.thresholds {
        if let Some(trial) = state.scores().get(key)
            && let Some(value) = state.scorer.metric_value(&threshold.measure, &trial.score)
        {
            values.insert(threshold.name.as_str(), value);
        }
    }
    values
}

/// Writes each distinct transcript once, into `script` elements of a fixed number of lines.
struct TranscriptWriter<'a> {
    sink: &'a mut dyn Write,
    /// The number of each transcript that was written, by its digest.
    numbers: HashMap<Digest, usize>,
    bytes_written: usize,
}

impl TranscriptWriter<'_> {
    /// Returns the transcript's number, or `None` if it is new and the page is full.
    fn add(&mut self, line: &[u8]) -> io::Result<Option<usize>> {
        let digest = Digest::of(line);
        if let Some(&number) = self.numbers.get(&digest) {
            return Ok(Some(number));
        }
        if self.bytes_written >= CEILING_BYTES {
            return Ok(None);
        }
        let number = self.numbers.len();
        if number.is_multiple_of(TRANSCRIPTS_PER_ELEMENT) {
            self.close_element()?;
            self.sink
                .write_all(b"<script type=\"application/jsonl\">")?;
        }
        self.sink.write_all(line)?;
        self.numbers.insert(digest, number);
        self.bytes_written += line.len();
        Ok(Some(number))
    }

    fn finish(mut self) -> io::Result<()> {
        self.close_element()
    }

    /// An element is open from the first transcript on.
    fn close_element(&mut self) -> io::Result<()> {
        if self.numbers.is_empty() {
            return Ok(());
        }
        self.sink.write_all(b"</script>\n")
    }
}
