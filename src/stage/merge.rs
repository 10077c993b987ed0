//! Joins shards into the one run that they were cut from.

use std::path::{Path, PathBuf};

use super::{
    Ledger, Plan, Stored, aggregate,
    history::{Outline, differences},
    ledger::Closing,
    result::RunResult,
};
use crate::{
    error::Error,
    store::{Record, RunFolder, Store},
};

/// How far below a given folder run folders are looked for, as in `artifact/.trialrun/runs/RUN`.
const DEPTH: usize = 4;

/// Stores the joined run under `root`. Each of `folders` is a shard's run folder, or holds some.
pub fn merge(root: &Path, folders: &[PathBuf]) -> Result<Stored, Error> {
    let mut shards = Vec::new();
    for folder in folders {
        let found = shards_in(folder, DEPTH)?;
        if found.is_empty() {
            return Err(Error::Invalid(format!(
                "{} holds no run that was made with --shard",
                folder.display()
            )));
        }
        shards.extend(found);
    }
    shards.sort_by_key(|shard| shard.plan.request.shard.map(|shard| shard.index));
    require_one_whole(&shards)?;
    let mut closing = Closing {
        interrupted: false,
        duration_ms: 0,
    };
    for shard in &shards {
        let (own, _) = shard
            .replay_into(&Ledger::new(&shard.plan, Some(shard.log.clone())), |_| {
                false
            })?;
        closing = Closing {
            interrupted: closing.interrupted || own.interrupted,
            duration_ms: closing.duration_ms.max(own.duration_ms),
        };
    }

    let id = Store::new_id();
    let mut plan = Plan {
        run: Some(id.clone()),
        follows: None,
        ..shards[0].plan.clone()
    };
    plan.request.shard = None;
    plan.dirty = shards.iter().any(|shard| shard.plan.dirty);
    let (folder, reader) = Store::at(root).begin(&id, &plan)?;
    let log = folder.append_from(reader.start())?;
    log.append(&Record::Opened {
        digest_ms: 0,
        check_ms: 0,
    })?;
    for shard in &shards {
        shard.log.read(
            |_, record| record,
            |record| match record {
                Record::Trial(_) => log.append(&record).map(drop),
                _ => Ok(()),
            },
        )?;
    }
    log.append(&Record::Closed {
        interrupted: closing.interrupted,
        duration_ms: closing.duration_ms,
    })?;
    let ledger = Ledger::new(&plan, Some(reader.clone()));
    ledger.replay(|_| true)?;
    let mut result: RunResult = aggregate::of_ledger(&ledger, closing, Some(log.chain()));
    result.conceal();
    folder.write_result(&result)?;
    drop(ledger);
    Ok(Stored {
        folder,
        plan,
        log: reader,
    })
}

fn shards_in(path: &Path, depth: usize) -> Result<Vec<Stored>, Error> {
    let folder = RunFolder::at(path.into());
    if folder.is_run() {
        let stored = Stored::open(folder)?;
        return Ok(stored
            .plan
            .request
            .shard
            .is_some()
            .then_some(stored)
            .into_iter()
            .collect());
    }
    let entries = std::fs::read_dir(path)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| depth > 0 && entry.path().is_dir());
    let found: Result<Vec<_>, _> = entries
        .map(|entry| shards_in(&entry.path(), depth - 1))
        .collect();
    Ok(found?.into_iter().flatten().collect())
}

fn require_one_whole(shards: &[Stored]) -> Result<(), Error> {
    let first = shards
        .first()
        .ok_or_else(|| Error::Usage("name the shards' run folders".into()))?;
    let place = |shard: &Stored| shard.folder.path().display().to_string();
    let fingerprint = first.plan.fingerprint();
    if let Some(odd) = shards
        .iter()
        .find(|shard| shard.plan.fingerprint() != fingerprint)
    {
        let what = mismatch(&first.plan, &odd.plan);
        return Err(Error::Invalid(format!(
            "{} and {} are not shards of one run: they differ in {what}",
            place(first),
            place(odd)
        )));
    }
    let (index, count) = (
        |shard: &Stored| shard.plan.request.shard.map_or(0, |shard| shard.index),
        first.plan.shards,
    );
    if let Some(pair) = shards
        .windows(2)
        .find(|pair| index(&pair[0]) == index(&pair[1]))
    {
        let (number, one, other) = (index(&pair[0]), place(&pair[0]), place(&pair[1]));
        return Err(Error::Invalid(format!(
            "shard {number}/{count} is repeated: {one} and {other}"
        )));
    }
    let missing = (1..=count).filter(|wanted| shards.binary_search_by_key(wanted, index).is_err());
    match missing
        .take(20)
        .map(|number| format!("{number}/{count}"))
        .collect::<Vec<_>>()
    {
        missing if missing.is_empty() => Ok(()),
        missing => Err(Error::Invalid(format!(
            "missing shards: {}",
            missing.join(", ")
        ))),
    }
}

fn mismatch(one: &Plan, other: &Plan) -> String {
    let pairs = one.evaluations.iter().zip(&other.evaluations);
    let mut parts = pairs
        .flat_map(|(a, b)| differences(&Outline::planned(one, a), &Outline::planned(other, b)));
    match parts.next() {
        _ if one.shards != other.shards => "the number of shards".into(),
        _ if one.confinement != other.confinement => "confinement".into(),
        Some(part) => part,
        None => "their selection or settings".into(),
    }
}
