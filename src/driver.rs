//! Takes a project through the stages, for the commands and the library alike.
//!
//! The stages know nothing of generated edits, of baselines or of earlier commits. This is where those are added to a plan.

use crate::{
    error::Error,
    format::{Request, Stage},
    history,
    manifest::Project,
    mutate,
    run::{Event, FinishedRun, Observer, Options, execute},
    stage::{
        check::{self, PlannedRun},
        digest::{self, SnapshotMode},
    },
};

/// Plans a request only to look at the plan. It writes nothing.
pub fn plan(project: Project, request: &Request) -> Result<PlannedRun, Error> {
    plan_with(project, request, SnapshotMode::Scan)
}

/// Plans a request, ready for [`start`].
pub fn prepare(project: Project, request: &Request) -> Result<PlannedRun, Error> {
    if request.reaches(Stage::Preflight) {
        plan_with(project, request, SnapshotMode::Freeze)
    } else {
        plan(project, request)
    }
}

/// Runs what [`prepare`] has planned.
pub fn start(
    planned: PlannedRun,
    options: &Options,
    observer: Observer,
) -> Result<FinishedRun, Error> {
    for warning in &planned.checked.warnings {
        observer(Event::Warning(warning));
    }
    execute(planned, options, observer)
}

/// Plans a request and runs it.
pub fn run(
    project: Project,
    request: &Request,
    options: &Options,
    observer: Observer,
) -> Result<FinishedRun, Error> {
    start(prepare(project, request)?, options, observer)
}

fn plan_with(project: Project, request: &Request, mode: SnapshotMode) -> Result<PlannedRun, Error> {
    let digested = digest::run(project, request, mode)?;
    let mut checked = check::validate(digested, request)?;
    if let Some(scope) = &request.mutation {
        mutate::generate_probes(&mut checked, request, scope)?;
    }
    let mut planned = check::plan(checked, request)?;
    history::skip_unreached(&mut planned)?;
    // A change that reaches no suite leaves `--against` nothing to compare, which is no slip of the user's.
    if request.since.is_none() || !planned.plan.evaluations.is_empty() {
        history::add_second_arms(&mut planned)?;
    }
    history::replay_baselines(&mut planned);
    Ok(planned)
}
