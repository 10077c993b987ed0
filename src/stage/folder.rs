//! Chooses a run's folder, and the earlier trials that it may take.

use std::{cell::LazyCell, path::PathBuf, time::SystemTime};

use jiff::Timestamp;
use serde::Deserialize;

use super::{Checked, Event, Observer, Options, Plan, Resume, recall::Recall};
use crate::{
    error::Error,
    sandbox,
    store::{LogReader, RunFolder, Store},
};

pub struct Opened {
    pub folder: RunFolder,
    pub log: LogReader,
    pub recall: Recall,
    /// The folder is that of an earlier invocation.
    pub resumed: bool,
}

/// The part of an earlier plan that decides whether to look at its trials.
#[derive(Deserialize)]
struct Heading {
    started: Timestamp,
    follows: Option<String>,
}

pub fn open(checked: &mut Checked, options: &Options, observer: Observer) -> Result<Opened, Error> {
    let store = Store::at(&checked.project.root);
    // Digests do not reach these, so a run counts only if it began after their last change.
    let shared = shared_paths(checked);
    let last_change = LazyCell::new(|| sandbox::last_change(&shared));
    let is_current = |started: Timestamp| {
        SystemTime::try_from(started).is_ok_and(|started| started > *last_change)
    };
    let (mut recall, mut resumed, mut ancestor) = (Recall::default(), None, None);
    if let Some(Resume(path)) = &options.resume {
        let mut folder = RunFolder::at(path.clone());
        folder.claim()?;
        let (sealed, log): (Plan, _) = folder.plan()?;
        // It may have stopped before it took all that the run before it had to give.
        ancestor = sealed.follows.clone();
        let is_same = sealed.fingerprint() == checked.plan.fingerprint()
            && sealed.request == checked.plan.request;
        if is_same && is_current(sealed.started) {
            recall.add(None, log.clone())?;
            checked.plan = sealed;
            resumed = Some((folder, log));
        } else {
            let id = folder.id();
            observer(Event::Note(&format!(
                "things have changed since run {id}; a new run takes those of its trials that still hold"
            )));
            if is_current(sealed.started) {
                recall.add(Some(id.clone()), log)?;
            }
            checked.plan.follows = Some(id);
        }
    }
    let taken = resumed
        .as_ref()
        .map(|(folder, _)| folder.id())
        .or(checked.plan.follows.clone());
    for earlier in if options.reuse || ancestor.is_some() {
        store.runs()
    } else {
        Vec::new()
    } {
        let id = Some(earlier.id());
        if id == taken || (!options.reuse && id != ancestor) {
            continue;
        }
        let added = earlier.plan().and_then(|(heading, log): (Heading, _)| {
            ancestor = heading.follows;
            if is_current(heading.started) {
                recall.add(id, log)
            } else {
                Ok(())
            }
        });
        if let Err(error) = added {
            observer(Event::Note(&format!(
                "nothing is reused from run {}: {error}",
                earlier.id()
            )));
        }
    }
    if let Some((folder, log)) = resumed {
        return Ok(Opened {
            folder,
            log,
            recall,
            resumed: true,
        });
    }
    let id = Store::new_id();
    checked.plan.run = Some(id.clone());
    let (folder, log) = store.begin(&id, &checked.plan)?;
    Ok(Opened {
        folder,
        log,
        recall,
        resumed: false,
    })
}

/// What this run's programs can read of the host, beside the system and its toolchains.
fn shared_paths(checked: &Checked) -> Vec<PathBuf> {
    let (root, manifest) = (&checked.project.root, &checked.project.manifest);
    let names = checked
        .plan
        .evaluations
        .iter()
        .flat_map(|evaluation| evaluation.judge.iter().chain([&evaluation.runner]));
    let read = names.flat_map(|identity| manifest.runners[&identity.name].read.iter().cloned());
    let mut paths: Vec<_> = manifest
        .workspace
        .provision
        .iter()
        .map(|folder| root.join(folder))
        .chain(read)
        .collect();
    paths.sort();
    paths.dedup();
    paths
}
