//! The library's five functions. Each gives what the command of its name gives.

use std::path::Path;

use crate::{
    driver,
    error::Error,
    format::{Request, Stage, result::RunResult},
    history::StoredRun,
    ledger::Ledger,
    manifest::{self, Project},
    run::{Launches, Options, forecast},
    store::RunFolder,
};

/// Reads a manifest and every file that it names. Authoring defects are reported by the function that takes the project.
///
/// # Errors
/// [`Error::Usage`] if the manifest cannot be opened.
pub fn load(manifest: impl AsRef<Path>) -> Result<Project, Error> {
    let path = manifest.as_ref();
    manifest::load(path)
        .map_err(|error| Error::Usage(format!("cannot read {}: {error}", path.display())))
}

/// Checks the whole project and tries the hollow answers, launching nothing.
///
/// # Errors
/// [`Error::Defects`], with every authoring defect.
pub fn check(project: Project) -> Result<RunResult, Error> {
    let request = Request {
        until: Some(Stage::Check),
        ..Request::default()
    };
    run(project, &request, &Options::default())
}

/// One suite on one runner, as a run would take it.
#[derive(Clone, Debug)]
pub struct Planned {
    /// The suite's id.
    pub suite: String,
    /// The runner's name.
    pub runner: String,
    /// Whether its launches call a model or use the network.
    pub live: bool,
    /// How often the target would be started.
    pub launches: Launches,
}

/// Says what [`run`] would launch for `request`, launching nothing.
///
/// # Errors
/// [`Error::Defects`], or [`Error::Usage`] for a selection that matches nothing.
pub fn plan(project: Project, request: &Request) -> Result<Vec<Planned>, Error> {
    let plan = driver::plan(project, request)?.plan;
    let ledger = Ledger::empty(&plan);
    let planned = ledger.evaluations.iter().map(|state| Planned {
        suite: state.evaluation.suite.id.clone(),
        runner: state.evaluation.runner.name.clone(),
        live: state.evaluation.live,
        launches: forecast(state),
    });
    Ok(planned.collect())
}

/// Measures the targets, plants the defects, and stores the run in `.trialrun/runs/` under the project's root.
///
/// # Errors
/// Only when there is no run to give a verdict on. A failing target or a weak evaluation is an `Ok` with that verdict.
pub fn run(project: Project, request: &Request, options: &Options) -> Result<RunResult, Error> {
    Ok(driver::run(project, request, options, &|_| {})?.result)
}

/// Verifies the run stored in `folder` and scores it again, launching nothing. Held-out details stay closed.
///
/// If an earlier release stored another result than today's rules give, one of the result's `problems` says so.
///
/// # Errors
/// [`Error::Invalid`] if its evidence is absent or altered.
pub fn score(folder: impl AsRef<Path>) -> Result<RunResult, Error> {
    let stored = StoredRun::open(RunFolder::at(folder.as_ref().into()))?;
    let mut result = stored.score()?.result;
    result.conceal();
    Ok(result)
}
