//! Runner admission: what a few launches show about a runner, before a suite relies on it.

mod bench;
mod points;

use serde::{Deserialize, Serialize};

use self::bench::Bench;
use crate::{
    error::Error,
    format::{Adapter, Confinement, Fault, RunnerIdentity, Usage},
    manifest::{Project, Severity},
    runner::Runner,
    sandbox::Sandbox,
    secret::Secrets,
    stage::digest,
};

#[derive(Serialize, Deserialize)]
pub struct Admission {
    pub schema: u32,
    pub exit: u8,
    pub confinement: Confinement,
    pub runner: RunnerIdentity,
    pub points: Vec<Point>,
    pub usage: Option<Usage>,
}

#[derive(Serialize, Deserialize)]
pub struct Point {
    pub id: String,
    pub state: State,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Proven,
    Unproven,
    /// It works, at a risk.
    Warning,
    Failed,
    NotApplicable,
}

crate::display_as_serialized!(State);

pub fn admit(
    project: Project,
    name: &str,
    confinement: Option<Confinement>,
) -> Result<Admission, Error> {
    if project
        .defects
        .iter()
        .any(|defect| defect.severity == Severity::Error)
    {
        return Err(Error::Defects {
            root: project.root,
            defects: project.defects,
        });
    }
    let manifest = &project.manifest;
    let settings = manifest.runners.get(name).ok_or_else(|| {
        let known: Vec<_> = manifest.runners.keys().map(String::as_str).collect();
        Error::Usage(format!(
            "there is no runner `{name}`; the manifest has {}",
            known.join(", ")
        ))
    })?;
    if settings.adapter == Adapter::Records {
        return Err(Error::Usage(format!(
            "`{name}` reads records and launches nothing, so there is nothing to admit"
        )));
    }
    let stopped =
        |fault: Fault| Error::Environment(format!("runner `{name}` cannot be tried: {fault}"));
    let snapshot = digest::take_snapshot(&project, digest::SnapshotMode::Freeze)?;
    let confinement = confinement.unwrap_or(manifest.confinement);
    let sandbox =
        Sandbox::open(snapshot.clone(), confinement, manifest.workspace.mode).map_err(stopped)?;
    let runner = Runner::prepare(settings, &project.root, &sandbox).map_err(stopped)?;
    let secrets = Secrets::new(runner.secrets());

    let bench = Bench::new(&project, settings, &runner, &sandbox, snapshot);
    let seen = bench
        .observe()
        .map_err(|fault| stopped(secrets.scrub(fault)))?;
    let points = points::judge(&bench, &seen);
    Ok(secrets.scrub(Admission {
        schema: 1,
        exit: u8::from(points.iter().any(|point| point.state == State::Failed)),
        confinement: sandbox.confinement(),
        runner: runner.identity().clone(),
        points,
        usage: Usage::total(seen.all().map(|observation| observation.usage())),
    }))
}
