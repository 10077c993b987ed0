//! Chooses a run's folder, and the earlier trials that it may take.
//!
//! `--resume` goes on in the old folder if the plan is still the same. If not, a new run `follows` the old one, and takes
//! those of its trials whose identity is unchanged. `--reuse` does the latter with every stored run.

use std::{cell::OnceCell, collections::BTreeMap, path::PathBuf, time::SystemTime};

use jiff::Timestamp;

use super::{Event, Observer, Options, Resume};
use crate::{
    digest::Digest,
    error::Error,
    format::Plan,
    sandbox,
    stage::{check::PlannedRun, digest::host_paths, trials::TrialCache},
    store::{LogReader, RunFolder, Store},
};

pub struct OpenRun {
    /// It is locked for as long as this lives.
    pub folder: RunFolder,
    pub log: LogReader,
    pub cache: TrialCache,
    /// The folder is that of an earlier invocation, and its log has trials already.
    pub resumed: bool,
}

/// Afterwards the plan in `planned` is the sealed one.
pub fn open_run(
    planned: &mut PlannedRun,
    options: &Options,
    observer: Observer,
) -> Result<OpenRun, Error> {
    let store = Store::at(&planned.checked.project.root);
    let mut earlier = EarlierRuns {
        cache: TrialCache::default(),
        host: planned.plan.host.clone(),
        host_paths: all_host_paths(planned),
        last_host_change: OnceCell::new(),
        resumed_id: None,
        next_followed: None,
    };
    let mut same_folder = None;
    if let Some(Resume(path)) = &options.resume {
        same_folder = earlier.resume(RunFolder::at(path.clone()), &mut planned.plan, observer)?;
    }
    earlier.add_stored_runs(&store, options, observer);
    let resumed = same_folder.is_some();
    let (folder, log) = match same_folder {
        Some(opened) => opened,
        None => store.begin_run(&mut planned.plan)?,
    };
    Ok(OpenRun {
        folder,
        log,
        cache: earlier.cache,
        resumed,
    })
}

/// Gathers the trials that a run may take.
struct EarlierRuns {
    cache: TrialCache,
    /// Where the host paths of this run's runners lead.
    host: BTreeMap<String, Digest>,
    host_paths: Vec<PathBuf>,
    last_host_change: OnceCell<SystemTime>,
    resumed_id: Option<String>,
    /// The next run back in the chain of `follows`. A run may have stopped before it took all that this one had to give.
    next_followed: Option<String>,
}

impl EarlierRuns {
    /// Returns the folder and its log if the run can go on there, and `plan` is then the sealed one.
    fn resume(
        &mut self,
        mut folder: RunFolder,
        plan: &mut Plan,
        observer: Observer,
    ) -> Result<Option<(RunFolder, LogReader)>, Error> {
        folder.lock()?;
        let (sealed, log) = folder.plan()?;
        let id = folder.id();
        self.resumed_id = Some(id.clone());
        self.next_followed = sealed.follows.clone();
        let is_current = self.is_current(sealed.started, &sealed.host);
        let is_same_plan =
            sealed.fingerprint() == plan.fingerprint() && sealed.request == plan.request;
        if is_current && is_same_plan && log.is_current_format() {
            self.cache.add(None, log.clone())?;
            *plan = sealed;
            return Ok(Some((folder, log)));
        }
        observer(Event::Note(&format!(
            "things have changed since run {id}; a new run takes those of its trials that still hold"
        )));
        if is_current {
            self.cache.add(Some(id.clone()), log)?;
        }
        plan.follows = Some(id);
        Ok(None)
    }

    /// Adds every stored run under `--reuse`, and otherwise only the chain that the resumed run follows.
    fn add_stored_runs(&mut self, store: &Store, options: &Options, observer: Observer) {
        if !options.reuse && self.next_followed.is_none() {
            return;
        }
        for folder in store.runs() {
            let id = Some(folder.id());
            let is_wanted = options.reuse || id == self.next_followed;
            if is_wanted
                && id != self.resumed_id
                && let Err(error) = self.add_run(&folder)
            {
                observer(Event::Note(&format!(
                    "nothing is reused from run {}: {error}",
                    folder.id()
                )));
            }
        }
    }

    fn add_run(&mut self, folder: &RunFolder) -> Result<(), Error> {
        let (heading, log) = folder.plan_heading()?;
        self.next_followed = heading.follows;
        if self.is_current(heading.started, &heading.host) {
            self.cache.add(Some(folder.id()), log)?;
        }
        Ok(())
    }

    /// A run counts only if its host paths led where they lead now, and it began after their last change.
    fn is_current(&self, started: Timestamp, host: &BTreeMap<String, Digest>) -> bool {
        if host
            .iter()
            .any(|(runner, then)| self.host.get(runner).is_some_and(|now| now != then))
        {
            return false;
        }
        let last_change = self
            .last_host_change
            .get_or_init(|| sandbox::last_change(&self.host_paths));
        SystemTime::try_from(started).is_ok_and(|started| started > *last_change)
    }
}

fn all_host_paths(planned: &PlannedRun) -> Vec<PathBuf> {
    let project = &planned.checked.project;
    let runners = planned
        .plan
        .host
        .keys()
        .map(|name| &project.manifest.runners[name]);
    let mut paths: Vec<_> = runners
        .flat_map(|runner| host_paths(project, runner))
        .collect();
    paths.extend(planned.checked.tree.snapshot.dependency_sources().cloned());
    paths.sort();
    paths.dedup();
    paths
}
