//! Makes a run the baseline, and reads baselines back.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{ScoredRun, StoredRun, outlines};
use crate::{
    error::Error,
    format::{
        Baseline, Contract, Evidence, FORMAT, Observation, Obstacle, Outline, Purpose, Split,
        migration::StoredKind,
        result::{RunResult, SuiteResult, Verdict},
    },
    ledger::{Arm, EvaluationState, Ledger},
    manifest::{Project, baselines_folder},
    oracle::contract_reads,
    stage::trials::Sample,
    store,
};

/// The fields that have a line for each entry go last, in this order.
const LONG_FIELDS: [&str; 3] = ["probes", "cases", "answers"];

pub fn baseline_path(project: &Project, suite: &str, runner: &str) -> PathBuf {
    baselines_folder(&project.manifest_path)
        .join(suite)
        .join(format!("{runner}.json"))
}

/// The baseline of a suite on a runner, if it has one.
pub(super) fn read(
    project: &Project,
    suite: &str,
    runner: &str,
) -> Result<Option<Baseline>, Error> {
    let path = baseline_path(project, suite, runner);
    let bytes = match fs::read(&path) {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => {
            return Err(Error::Environment(format!(
                "cannot read {}: {error}",
                path.display()
            )));
        }
    };
    // A baseline is committed, so an editor may have saved it again.
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    store::parse_stored(StoredKind::Baseline, &path, text.as_bytes()).map(Some)
}

/// The baselines of those of these suites that have one.
pub fn baselines(project: &Project, suites: &[Outline]) -> Result<Vec<Outline>, Error> {
    let mut found = Vec::new();
    for outline in suites {
        if let Some(baseline) = read(project, &outline.suite, &outline.runner.name)? {
            found.push(baseline.outline);
        }
    }
    Ok(found)
}

/// Writes a baseline for each suite of the run, and returns their paths.
pub fn accept(project: &Project, run: &StoredRun) -> Result<Vec<PathBuf>, Error> {
    let ScoredRun { ledger, result } = run.read()?;
    require_acceptable(run, &result)?;
    let mut paths = Vec::new();
    for (state, outline) in ledger.evaluations.iter().zip(outlines(&run.plan, &result)) {
        let path = baseline_path(project, &outline.suite, &outline.runner.name);
        write(&path, &make_baseline(&ledger, state, outline)?)?;
        paths.push(path);
    }
    Ok(paths)
}

/// A baseline must be a whole measurement of the project itself. It may be a red one.
fn require_acceptable(run: &StoredRun, result: &RunResult) -> Result<(), Error> {
    let request = &run.plan.request;
    let refusal = format!("run {} cannot be a baseline", run.folder.id());
    if result.verdict == Verdict::Invalid
        || result
            .suites
            .iter()
            .any(|suite| suite.verdict == Verdict::Invalid)
    {
        Err(Error::Invalid(format!("{refusal}: it is invalid")))
    } else if result.patched {
        Err(Error::Usage(format!(
            "{refusal}: it measured a patch, not the project"
        )))
    } else if request.purpose == Purpose::BeforeState {
        Err(Error::Usage(format!(
            "{refusal}: it was made with --before-state"
        )))
    } else if request.purpose.is_experiment() {
        Err(Error::Usage(format!(
            "{refusal}: it was made by `mutate` or `optimize`"
        )))
    } else if result.partial || result.suites.is_empty() || !request.includes(Split::Dev) {
        Err(Error::Usage(format!("{refusal}: it is partial")))
    } else if result.suites.iter().any(has_gaps) {
        Err(Error::Environment(format!(
            "{refusal}: it is inconclusive, with trials unmeasured"
        )))
    } else {
        Ok(())
    }
}

fn has_gaps(suite: &SuiteResult) -> bool {
    suite
        .cases
        .iter()
        .any(|case| case.faults + case.skipped > 0 && !case.waived)
        || suite
            .reasons
            .iter()
            .any(|reason| reason.verdict == Verdict::Inconclusive)
}

fn make_baseline(
    ledger: &Ledger,
    state: &EvaluationState,
    outline: Outline,
) -> Result<Baseline, Error> {
    let has_timings = reads_timings(state.contract);
    let scores = state.scores();
    let sample = Sample::of(state, &scores);
    let mut answers = BTreeMap::<_, Vec<(u32, Observation)>>::new();
    let mut first_of_group = 0;
    for key in state
        .own_cases()
        .flat_map(|case| sample.keys(Arm::Clean, case))
    {
        // Some measures take only the first trials, so an answer is not counted with a like one from an earlier group.
        let id = &state.case(key.case).id;
        if [0, outline.repetitions, sample.rounds].contains(&(key.repetition - 1)) {
            first_of_group = answers.get(id).map_or(0, Vec::len);
        }
        let Some(trial) = scores.get(key) else {
            continue;
        };
        let Some(record) = ledger.record(trial) else {
            return Err(Error::Invalid(
                "the evidence changed while it was being read".into(),
            ));
        };
        // A fault that `fail_on` made a failure has no answer. A replay counts it from the outline.
        let Evidence::Observed(mut observation) = record.evidence else {
            continue;
        };
        drop_what_no_oracle_reads(&mut observation);
        if !has_timings {
            drop_timings(&mut observation);
        }
        let distinct = answers.entry(id.clone()).or_default();
        match distinct[first_of_group..]
            .iter_mut()
            .find(|(_, known)| *known == observation)
        {
            Some((times, _)) => *times += 1,
            None => distinct.push((1, observation)),
        }
    }
    Ok(Baseline {
        schema: FORMAT,
        outline,
        has_timings,
        answers,
    })
}

fn drop_what_no_oracle_reads(observation: &mut Observation) {
    observation.opened = None;
    observation.before.clear();
    for reply in observation.replies.values_mut().flatten() {
        reply.usage = None;
    }
}

fn drop_timings(observation: &mut Observation) {
    observation.duration_ms = 0;
    observation
        .obstacles
        .retain(|obstacle| !matches!(obstacle, Obstacle::Suspension { .. }));
    for turn in &mut observation.turns {
        turn.duration_ms = 0;
        turn.usage = None;
    }
}

/// Whether the contract may read durations or usage. An oracle program is sent everything, so it may.
pub(super) fn reads_timings(contract: &Contract) -> bool {
    const TIMINGS: [&str; 2] = ["duration_ms", "usage"];
    contract.has_oracle_programs()
        || contract_reads(contract).any(|(_, reads)| {
            reads.has_any(&TIMINGS)
                || reads.has_whole_step()
                || TIMINGS.iter().any(|name| reads.needs_of_steps(&[name]))
        })
}

fn write(path: &Path, baseline: &Baseline) -> Result<(), Error> {
    store::write_whole(path, |file| write_for_diffs(baseline, file))
}

/// Writes JSON with one line for each case, probe and answer, so that a diff shows just what changed.
fn write_for_diffs(baseline: &Baseline, file: &mut dyn Write) -> io::Result<()> {
    let Value::Object(fields) = serde_json::to_value(baseline)? else {
        unreachable!("a struct is an object")
    };
    let mut fields: Vec<_> = fields.into_iter().collect();
    fields.sort_by_key(|(name, _)| LONG_FIELDS.iter().position(|long| long == name));
    let lines: Vec<_> = fields
        .iter()
        .map(|(name, value)| field_lines(name, value))
        .collect();
    writeln!(file, "{{\n{}\n}}", lines.join(",\n"))
}

fn field_lines(name: &str, value: &Value) -> String {
    let name = Value::from(name);
    match value {
        Value::Object(entries) if !entries.is_empty() => {
            let lines: Vec<_> = entries
                .iter()
                .map(|(key, entry)| format!("    {}: {entry}", Value::from(key.as_str())))
                .collect();
            format!("  {name}: {{\n{}\n  }}", lines.join(",\n"))
        }
        _ => format!("  {name}: {value}"),
    }
}
