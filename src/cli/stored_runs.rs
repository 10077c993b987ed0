//! Finds the stored run that a `RUN` argument means: a folder, an id, the start of an id, or by default the newest.

use std::path::Path;

use super::lazy_project::LazyProject;
use crate::{
    error::Error,
    format::Purpose,
    history::StoredRun,
    store::{RunFolder, Store},
};

/// Opens the named run, or else the newest. A run that is named by its folder needs no project.
pub fn open(project: &mut LazyProject, name: Option<&str>) -> Result<StoredRun, Error> {
    let folder = match name {
        Some(name) => match run_at_path(name) {
            Some(folder) => folder,
            None => find_by_id(&project.get()?.root, name)?,
        },
        None => newest(&project.get()?.root)?,
    };
    StoredRun::open(folder)
}

/// As [`open`], but the default passes over what `mutate` and `optimize` ran on the side, if there is any other run.
pub fn open_measurement(root: &Path, name: Option<&str>) -> Result<StoredRun, Error> {
    if let Some(name) = name {
        return StoredRun::open(find(root, name)?);
    }
    for folder in Store::at(root).runs() {
        let stored = StoredRun::open(folder)?;
        if !matches!(
            stored.plan.request.purpose,
            Purpose::Mutation | Purpose::Candidate
        ) {
            return Ok(stored);
        }
    }
    StoredRun::open(newest(root)?)
}

/// Finds a run by its folder, its id or the start of its id.
pub fn find(root: &Path, name: &str) -> Result<RunFolder, Error> {
    match run_at_path(name) {
        Some(folder) => Ok(folder),
        None => find_by_id(root, name),
    }
}

fn run_at_path(path: &str) -> Option<RunFolder> {
    let folder = RunFolder::at(path.into());
    folder.is_run().then_some(folder)
}

fn find_by_id(root: &Path, prefix: &str) -> Result<RunFolder, Error> {
    let mut matching = Store::at(root).runs();
    matching.retain(|folder| folder.id().starts_with(prefix));
    if matching.len() > 1 {
        return Err(Error::Usage(format!("several runs begin with `{prefix}`")));
    }
    matching
        .pop()
        .ok_or_else(|| Error::Usage(format!("there is no run `{prefix}`")))
}

fn newest(root: &Path) -> Result<RunFolder, Error> {
    let newest = Store::at(root).runs().into_iter().next();
    newest.ok_or_else(|| Error::Usage("there is no run yet: start one with `trialrun run`".into()))
}
