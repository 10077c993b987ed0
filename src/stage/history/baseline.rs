//! Baselines: one committed file per suite and runner, with the answers that it takes to score them again.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Outline;
use crate::{
    error::Error,
    format::{Conformance, Contract, Observation, Split, Waiver},
    manifest::Project,
    oracle::{self, Outcome, Scorer, TrialScore},
    stage::{
        Arm, Checked, Ledger, Purpose, Sheet, Stored,
        digest::{baselines_folder, has_oracle_programs, no_files, oracles, settings},
        rescore::outdated,
        result::{Replay, RunResult, Skipped, Verdict},
    },
    store,
};

#[derive(Serialize, Deserialize)]
struct Baseline {
    schema: u32,
    #[serde(flatten)]
    outline: Outline,
    /// Durations and usage are left out unless the contract reads them, since they differ on every run.
    has_timings: bool,
    /// By case: each distinct answer, and how many trials gave it.
    answers: BTreeMap<String, Vec<(u32, Observation)>>,
}

pub fn baseline_path(project: &Project, suite: &str, runner: &str) -> PathBuf {
    baselines_folder(project)
        .join(suite)
        .join(format!("{runner}.json"))
}

impl Baseline {
    fn read(path: &Path) -> Result<Option<Self>, Error> {
        match std::fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::Environment(format!(
                "cannot read {}: {error}",
                path.display()
            ))),
            Ok(bytes) => Ok(Some(store::parse_versioned(
                path,
                encoding_rs::UTF_8.decode(&bytes).0.as_bytes(),
            )?)),
        }
    }

    fn of(ledger: &Ledger, sheet: &Sheet, outline: Outline) -> Result<Self, Error> {
        let (book, has_timings) = (sheet.book(), reads_timings(sheet.contract));
        let mut answers = BTreeMap::<_, Vec<(u32, Observation)>>::new();
        for (key, entry) in book.entries().take_while(|(key, _)| key.arm == Arm::Clean) {
            let record = ledger.record(entry).ok_or_else(|| {
                Error::Invalid("the evidence changed while it was being read".into())
            })?;
            // A fault that `fail_on` made a failure has no answer; replay counts it from the outline.
            let store::Evidence::Observed(mut observation) = record.evidence else {
                continue;
            };
            (observation.opened, observation.before) = Default::default();
            if !has_timings {
                observation.duration_ms = 0;
                observation
                    .turns
                    .iter_mut()
                    .for_each(|turn| (turn.duration_ms, turn.usage) = (0, None));
            }
            observation
                .replies
                .values_mut()
                .flatten()
                .for_each(|reply| reply.usage = None);
            let distinct = answers.entry(sheet.case(key.case).id.clone()).or_default();
            match distinct.iter_mut().find(|(_, known)| *known == observation) {
                Some((times, _)) => *times += 1,
                None => distinct.push((1, observation)),
            }
        }
        Ok(Self {
            schema: store::FORMAT,
            outline,
            has_timings,
            answers,
        })
    }

    /// One line for each case, probe and answer, so that a diff shows just what changed.
    fn write(&self, file: &mut dyn Write) -> io::Result<()> {
        let Value::Object(fields) = serde_json::to_value(self)? else {
            unreachable!("a struct is an object")
        };
        let mut fields: Vec<_> = fields.into_iter().collect();
        fields.sort_by_key(|(name, _)| {
            ["probes", "cases", "answers"]
                .iter()
                .position(|bulky| bulky == name)
        });
        let key = |name: &str| Value::from(name);
        let field = |(name, value): &(String, Value)| match value {
            Value::Object(entries) if !entries.is_empty() => {
                let lines: Vec<_> = entries
                    .iter()
                    .map(|(name, entry)| format!("    {}: {entry}", key(name)))
                    .collect();
                format!("  {}: {{\n{}\n  }}", key(name), lines.join(",\n"))
            }
            _ => format!("  {}: {value}", key(name)),
        };
        writeln!(
            file,
            "{{\n{}\n}}",
            fields.iter().map(field).collect::<Vec<_>>().join(",\n")
        )
    }
}

fn reads_timings(contract: &Contract) -> bool {
    let case_oracles: Vec<_> = oracles(contract).collect();
    let sources = serde_json::json!([
        case_oracles,
        contract.metrics,
        contract.findings,
        contract.stable
    ])
    .to_string();
    ["duration_ms", "usage"]
        .iter()
        .any(|name| sources.contains(name))
        || has_oracle_programs(contract)
}

/// The baselines of those of these suites that have one.
pub fn baselines(project: &Project, of: &[Outline]) -> Result<Vec<Outline>, Error> {
    let read = |outline: &Outline| {
        Baseline::read(&baseline_path(
            project,
            &outline.suite,
            &outline.runner.name,
        ))
    };
    of.iter()
        .filter_map(|outline| read(outline).transpose())
        .map(|baseline| Ok(baseline?.outline))
        .collect()
}

/// Writes a baseline for each suite of the run, and returns their paths.
pub fn accept(project: &Project, stored: &Stored) -> Result<Vec<PathBuf>, Error> {
    let (ledger, result) = stored.score()?;
    if let Some(error) = refusal(stored, &result) {
        return Err(error);
    }
    let outlines = Outline::all(&stored.plan, &result);
    let write = |(sheet, outline): (&Sheet, Outline)| {
        let path = baseline_path(project, &outline.suite, &outline.runner.name);
        let baseline = Baseline::of(&ledger, sheet, outline)?;
        store::write_whole(&path, |file| baseline.write(file))?;
        Ok(path)
    };
    ledger.sheets.iter().zip(outlines).map(write).collect()
}

fn refusal(stored: &Stored, result: &RunResult) -> Option<Error> {
    let request = &stored.plan.request;
    let because = |why: &str| format!("run {} cannot be a baseline: {why}", stored.folder.id());
    let has = |verdict| {
        result.verdict == verdict || result.suites.iter().any(|suite| suite.verdict == verdict)
    };
    let gaps = result.suites.iter().any(|suite| {
        suite
            .cases
            .iter()
            .any(|case| case.faults + case.skipped > 0 && !case.waived)
            || suite
                .reasons
                .iter()
                .any(|reason| reason.verdict == Verdict::Inconclusive)
    });
    Some(match request.purpose {
        _ if has(Verdict::Invalid) => Error::Invalid(because("it is invalid")),
        _ if result.patched => Error::Usage(because("it measured a patch, not the project")),
        Purpose::BeforeState => Error::Usage(because("it was made with --before-state")),
        Purpose::Mutation | Purpose::Candidate => {
            Error::Usage(because("it was made by `mutate` or `optimize`"))
        }
        _ if result.partial || result.suites.is_empty() || !request.includes(Split::Dev) => {
            Error::Usage(because("it is partial"))
        }
        _ if gaps => Error::Environment(because("it is inconclusive, with trials unmeasured")),
        _ => return None,
    })
}

/// Scores a skipped suite's baseline with today's oracles. `None` if it has no baseline.
pub fn replay(checked: &Checked, skipped: &Skipped) -> Option<Replay> {
    let path = baseline_path(&checked.project, &skipped.suite, &skipped.runner);
    let baseline = match Baseline::read(&path) {
        Ok(baseline) => baseline?,
        Err(error) => {
            return Some(Replay {
                run: String::new(),
                stale: Vec::new(),
                verdict: Verdict::Invalid,
                message: error.to_string(),
            });
        }
    };
    let (then, now) = (&baseline.outline, &checked.digests[&skipped.suite]);
    let runner = &checked.project.manifest.runners[&skipped.runner];
    let unusable = outdated(&then.digests, now);
    let mut stale: Vec<_> = unusable.iter().map(|part| part.to_string()).collect();
    let same_workspace = then.digests.workspace == now.workspace;
    let others = [
        ("subject", then.digests.subject == now.subject),
        ("workspace", same_workspace || now.subject != no_files()),
        ("runner or model", then.settings == settings(runner)),
        (
            "judge or oracle programs",
            then.digests.referee == now.referee,
        ),
    ];
    stale.extend(
        others
            .into_iter()
            .filter(|(_, same)| !same)
            .map(|(part, _)| part.to_owned()),
    );
    let (verdict, mut message) = match unusable.is_empty() {
        true => rescored(checked, &baseline, stale.is_empty() && same_workspace),
        false => (
            Verdict::Pass,
            "its baseline answers other questions than today's, and was not replayed".into(),
        ),
    };
    if stale.is_empty() && !same_workspace {
        message += "; files outside its subject have changed since, so it may be stale";
    }
    Some(Replay {
        run: then.run.clone(),
        stale,
        verdict,
        message,
    })
}

fn rescored(checked: &Checked, baseline: &Baseline, fresh: bool) -> (Verdict, String) {
    let (project, then) = (&checked.project, &baseline.outline);
    let mut suite = project
        .manifest
        .suites
        .iter()
        .find(|suite| suite.id == then.suite)
        .expect("it was skipped")
        .clone();
    suite.repetitions = then.repetitions;
    let (loaded, mut differing) = (&project.contracts[&suite.contract], 0);
    if reads_timings(&loaded.contract) && !baseline.has_timings {
        return (
            Verdict::Pass,
            "today's oracles read timings or usage that its baseline lacks, so it was not replayed"
                .into(),
        );
    }
    let scorer = Scorer::new(&suite, &loaded.contract);
    let mut cases: Vec<Vec<TrialScore>> = Vec::new();
    for (case, accepted) in loaded
        .contract
        .cases
        .iter()
        .filter_map(|case| Some((case, then.cases.get(&case.id)?)))
    {
        let answers = baseline.answers.get(&case.id).into_iter().flatten();
        let repeated = answers.flat_map(|(times, seen)| {
            std::iter::repeat_n(scorer.trial(case, Ok(seen)), *times as usize)
        });
        let mut scores: Vec<_> = repeated.take(then.repetitions as usize).collect();
        let own_fault = suite
            .fail_on
            .first()
            .map(|class| crate::format::Fault::new(*class, "as accepted"));
        scores.extend(
            own_fault
                .iter()
                .cycle()
                .take(then.repetitions as usize - scores.len())
                .map(|fault| scorer.trial(case, Err(fault))),
        );
        differing += usize::from(
            scores
                .iter()
                .filter(|scored| matches!(scored.outcome, Outcome::Passed))
                .count()
                != accepted.passed as usize,
        );
        let waives = |waiver: &Waiver| {
            waiver.suite == suite.id && waiver.item.strip_prefix("case:") == Some(&case.id)
        };
        cases.extend((!project.manifest.waivers.iter().any(waives)).then_some(scores));
    }
    let slots = |scores| {
        (0..then.repetitions as usize)
            .map(move |index| <[TrialScore]>::get(scores, index))
            .collect()
    };
    let standing = scorer
        .measures(&cases.iter().map(|scores| slots(scores)).collect::<Vec<_>>())
        .standing;
    let same_rules =
        loaded.digest == then.digests.contract && then.scorer_version == oracle::VERSION;
    let (verdict, finding) = match standing {
        _ if same_rules && differing > 0 => (
            Verdict::Invalid,
            "does not give the scores that it states; it was altered",
        ),
        Conformance::Meets => (Verdict::Pass, "meets today's thresholds"),
        Conformance::Unmeasured => (
            Verdict::Pass,
            "lacks evidence or replies that today's oracles need",
        ),
        Conformance::DoesNotMeet if then.verdict == Verdict::Fail => {
            (Verdict::Pass, "falls short, as it did when accepted")
        }
        // Only answers from today's project can fail today's target.
        Conformance::DoesNotMeet => (
            if fresh { Verdict::Fail } else { Verdict::Pass },
            "falls short under today's oracles and thresholds",
        ),
    };
    (verdict, format!("replayed, its baseline {finding}"))
}
