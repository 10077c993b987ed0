//! Sets a runner up as a run would, tries it, and puts the result together.

use super::{
    launcher::AdmissionLauncher,
    points,
    result::{Admission, exit_status},
};
use crate::{
    error::Error,
    format::{Adapter, Confinement, FORMAT, Fault, Observation, Usage},
    manifest::{Project, RunnerSettings, Severity},
    runner::{Runner, RunnerRole},
    sandbox::Sandbox,
    secret::Secrets,
    stage::digest::{SnapshotMode, take_snapshot},
};

/// Tries the runner called `name`. Without a `confinement`, it is confined as the manifest says.
pub fn admit(
    mut project: Project,
    name: &str,
    confinement: Option<Confinement>,
) -> Result<Admission, Error> {
    if project
        .diagnostics
        .iter()
        .any(|diagnostic| diagnostic.severity == Severity::Error)
    {
        return Err(Error::Defects {
            root: project.root,
            defects: project.diagnostics,
        });
    }
    let settings = &launchable_runner(&project, name)?.clone();
    let snapshot = take_snapshot(&mut project, SnapshotMode::Freeze)?;
    let confinement = confinement.unwrap_or(project.manifest.confinement);
    let sandbox = Sandbox::open(
        snapshot.clone(),
        confinement,
        project.manifest.workspace.mode,
    )
    .map_err(|fault| cannot_try(name, fault))?;
    let runner = Runner::prepare(settings, &project.root, &sandbox, RunnerRole::Target)
        .map_err(|fault| cannot_try(name, fault))?;
    let secrets = Secrets::new(runner.secrets());

    let launcher = AdmissionLauncher::new(&project, settings, &runner, &sandbox, snapshot);
    let observed = launcher
        .observe()
        .map_err(|fault| cannot_try(name, secrets.scrub(fault)))?;
    let points = points::decide(&launcher, &observed);
    Ok(secrets.scrub(Admission {
        schema: FORMAT,
        exit: exit_status(&points).code(),
        confinement: sandbox.confinement(),
        runner: runner.identity().clone(),
        points,
        usage: Usage::total(observed.all().map(Observation::usage)),
    }))
}

fn launchable_runner<'a>(project: &'a Project, name: &str) -> Result<&'a RunnerSettings, Error> {
    let runners = &project.manifest.runners;
    let Some(settings) = runners.get(name) else {
        let known: Vec<_> = runners.keys().map(String::as_str).collect();
        return Err(Error::Usage(format!(
            "there is no runner `{name}`; the manifest has {}",
            known.join(", ")
        )));
    };
    if settings.adapter == Adapter::Records {
        return Err(Error::Usage(format!(
            "`{name}` reads records and launches nothing, so there is nothing to admit"
        )));
    }
    Ok(settings)
}

fn cannot_try(name: &str, fault: Fault) -> Error {
    Error::Environment(format!("runner `{name}` cannot be tried: {fault}"))
}
