//! Joins shards into the one run that they were cut from.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{StoredRun, differences, outline};
use crate::{
    error::Error,
    format::{Plan, Record},
    ledger::{Closing, Ledger},
    stage::aggregate,
    store::{Log, RunFolder, Store},
};

/// How far below a given folder run folders are looked for, as in `artifact/.trialrun/runs/RUN`.
const SEARCH_DEPTH: usize = 4;
const MOST_MISSING_LISTED: usize = 20;

/// Stores the joined run under `root`. Each of `folders` is a shard's run folder, or holds some.
pub fn merge(root: &Path, folders: &[PathBuf]) -> Result<StoredRun, Error> {
    let shards = find_shards(folders)?;
    require_one_run(&shards)?;
    require_each_shard_once(&shards)?;
    let closing = verify_shards(&shards)?;

    let mut plan = shards[0].plan.clone();
    plan.follows = None;
    plan.request.shard = None;
    plan.dirty = shards.iter().any(|shard| shard.plan.dirty);
    let (folder, reader) = Store::at(root).begin_run(&mut plan)?;
    let log = folder.append_from(reader.start())?;
    copy_trials(&shards, &log, closing)?;

    let ledger = Ledger::with_log(&plan, reader.clone());
    ledger.replay(|_| true)?;
    let mut result = aggregate::of_ledger(&ledger, closing, Some(log.chain()));
    drop(ledger);
    result.conceal();
    folder.write_result(&result)?;
    Ok(StoredRun {
        folder,
        plan,
        log: reader,
    })
}

/// The shards in `folders`, by their numbers.
fn find_shards(folders: &[PathBuf]) -> Result<Vec<StoredRun>, Error> {
    let mut shards = Vec::new();
    for folder in folders {
        let known = shards.len();
        collect_shards(folder, SEARCH_DEPTH, &mut shards)?;
        if shards.len() == known {
            return Err(Error::Invalid(format!(
                "{} holds no run that was made with --shard",
                folder.display()
            )));
        }
    }
    shards.sort_by_key(number_of);
    Ok(shards)
}

fn collect_shards(path: &Path, depth: usize, shards: &mut Vec<StoredRun>) -> Result<(), Error> {
    let folder = RunFolder::at(path.into());
    if folder.is_run() {
        let run = StoredRun::open(folder)?;
        if run.plan.request.shard.is_some() {
            shards.push(run);
        }
    } else if depth > 0 {
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            if entry.path().is_dir() {
                collect_shards(&entry.path(), depth - 1, shards)?;
            }
        }
    }
    Ok(())
}

fn number_of(shard: &StoredRun) -> u32 {
    shard.plan.request.shard.map_or(0, |shard| shard.index)
}

fn require_one_run(shards: &[StoredRun]) -> Result<(), Error> {
    let Some(first) = shards.first() else {
        return Err(Error::Usage("name the shards' run folders".into()));
    };
    let fingerprint = first.plan.fingerprint();
    match shards
        .iter()
        .find(|shard| shard.plan.fingerprint() != fingerprint)
    {
        None => Ok(()),
        Some(other) => Err(Error::Invalid(format!(
            "{} and {} are not shards of one run: they differ in {}",
            first.folder.path().display(),
            other.folder.path().display(),
            first_mismatch(&first.plan, &other.plan)
        ))),
    }
}

fn first_mismatch(one: &Plan, other: &Plan) -> String {
    if one.shards != other.shards {
        return "the number of shards".into();
    }
    if one.confinement != other.confinement {
        return "confinement".into();
    }
    if one.host_content != other.host_content {
        return "`LANG`, or the files that `provision`, `read` and `home` gave them".into();
    }
    for (a, b) in one.evaluations.iter().zip(&other.evaluations) {
        if let Some(difference) =
            differences(&outline::planned(one, a), &outline::planned(other, b)).first()
        {
            return difference.to_string();
        }
    }
    "their selection or settings".into()
}

fn require_each_shard_once(shards: &[StoredRun]) -> Result<(), Error> {
    let count = shards[0].plan.shards;
    for [one, other] in shards.array_windows() {
        if number_of(one) == number_of(other) {
            return Err(Error::Invalid(format!(
                "shard {}/{count} is repeated: {} and {}",
                number_of(one),
                one.folder.path().display(),
                other.folder.path().display()
            )));
        }
    }
    let missing: Vec<_> = (1..=count)
        .filter(|number| shards.binary_search_by_key(number, number_of).is_err())
        .take(MOST_MISSING_LISTED)
        .map(|number| format!("{number}/{count}"))
        .collect();
    if missing.is_empty() {
        Ok(())
    } else {
        Err(Error::Invalid(format!(
            "missing shards: {}",
            missing.join(", ")
        )))
    }
}

/// Verifies every shard's evidence, and returns how they ended together. They are taken to have run side by side.
fn verify_shards(shards: &[StoredRun]) -> Result<Closing, Error> {
    let mut together = Closing {
        interrupted: false,
        duration_ms: 0,
    };
    for shard in shards {
        let ledger = Ledger::with_log(&shard.plan, shard.log.clone());
        let (closing, _) = shard.replay_into(&ledger, |_| false)?;
        together.interrupted |= closing.interrupted;
        together.duration_ms = together.duration_ms.max(closing.duration_ms);
    }
    Ok(together)
}

/// Writes all shards' trials to `log`, as if one invocation had made them.
fn copy_trials(shards: &[StoredRun], log: &Log, closing: Closing) -> Result<(), Error> {
    log.append(&Record::Opened {
        digest_ms: 0,
        check_ms: 0,
    })?;
    for shard in shards {
        shard.log.read(
            |_, record| record,
            |record| {
                if let Record::Trial(trial) = &record {
                    if let Ok(observation) = trial.evidence.as_result() {
                        log.binary_files()
                            .copy_from(&shard.log.binary_files(), observation)?;
                    }
                    log.append(&record)?;
                }
                Ok(())
            },
        )?;
    }
    log.append(&Record::Closed {
        interrupted: closing.interrupted,
        duration_ms: closing.duration_ms,
    })?;
    Ok(())
}
