//! Runs a `verify` program, and records how it ended.

use std::{cell::Cell, collections::BTreeMap, time::Duration};

use super::{
    launch::{CheckerSetting, run_checker},
    test_reports::{self, ReportCollector, StartedPrograms},
};
use crate::{
    format::{Answer, Fault, FaultClass, Verification, Verify, VerifyRun},
    layer::{FileChange, Layer},
    manifest,
    policy::Policy,
    runner::support::process_output::describe_exit,
    sandbox::Workspace,
};

/// A `verify` as it is run for one trial.
#[derive(Clone)]
pub struct VerifyLaunch<'a> {
    pub setting: CheckerSetting<'a>,
    pub verify: &'a Verify,
    /// The command, with its templates filled in.
    pub command: Vec<String>,
    pub stdin: String,
    pub timeout: Duration,
}

pub struct VerifyOutcome {
    pub verification: Verification,
    pub started: StartedPrograms,
}

impl From<Verification> for VerifyOutcome {
    fn from(verification: Verification) -> Self {
        Self {
            verification,
            started: StartedPrograms::default(),
        }
    }
}

/// Runs a `verify` program on its own copy of `finished`, with `files` and then its edit applied.
pub fn verify(finished: &Workspace, launch: &VerifyLaunch, files: &Layer) -> VerifyOutcome {
    try_verify(finished, launch, files).unwrap_or_else(|mut fault| {
        fault.message = format!("verify `{}`: {}", launch.verify.id, fault.message);
        Verification::Fault(fault).into()
    })
}

fn try_verify(
    finished: &Workspace,
    launch: &VerifyLaunch,
    files: &Layer,
) -> Result<VerifyOutcome, Fault> {
    let edit = match edit_layer(finished, launch.verify, files) {
        Ok(edit) => edit,
        Err(VerifyEditError::DoesNotApply(reason)) => {
            return Ok(Verification::CannotRun(reason).into());
        }
        Err(VerifyEditError::Unreadable(fault)) => return Err(fault),
    };
    let files = files.with_layer(&edit);
    let policy = Policy {
        records_commands: true,
        ..launch.setting.policy()
    };
    let mut workspace = finished.fork(&files, &policy)?;
    let reports = ReportCollector::new(launch.verify, &launch.command);
    let mut variables = launch.setting.variables()?;
    reports.ask_for_reports(&workspace, &mut variables);
    let mut answer = launch.run_in(&mut workspace, variables)?;
    if test_reports::was_request_refused(&answer) {
        workspace = finished.fork(&files, &policy)?;
        answer = launch.run_in(&mut workspace, launch.setting.variables()?)?;
    }

    let Some(exit) = answer.exit else {
        return Err(Fault::new(FaultClass::Resource, describe_exit(&answer)));
    };
    let started = StartedPrograms::in_workspace(&workspace, &launch.command);
    let mut run = VerifyRun {
        exit,
        tests: reports.collect(&mut workspace, &started, &answer)?,
        ..VerifyRun::default()
    };
    if exit != 0 {
        run.obstacles = workspace.obstacles(&answer)?;
    }
    run.stdout = answer.stdout;
    run.stderr = answer.stderr;
    Ok(VerifyOutcome {
        verification: Verification::Exited(run),
        started,
    })
}

impl VerifyLaunch<'_> {
    fn run_in(
        &self,
        workspace: &mut Workspace,
        variables: BTreeMap<String, String>,
    ) -> Result<Answer, Fault> {
        run_checker(
            workspace,
            &self.command,
            variables,
            &self.stdin,
            self.timeout,
        )
    }
}

/// Why a verify's `edit` could not be applied.
enum VerifyEditError {
    /// The edit does not fit the file as the target left it.
    DoesNotApply(String),
    /// The workspace could not be read, which is not the target's doing.
    Unreadable(Fault),
}

/// The change that the verify's `edit` makes to `finished` with `files` on top. It is empty if there is no edit.
fn edit_layer(
    finished: &Workspace,
    verify: &Verify,
    files: &Layer,
) -> Result<Layer, VerifyEditError> {
    let Some(edit) = &verify.edit else {
        return Ok(Layer::default());
    };
    // The callback has no way to fail, so a fault is kept aside.
    let read_fault = Cell::new(None);
    let applied = manifest::apply_edit(edit, &|path: &str| match files.0.get(path) {
        Some(FileChange::Remove) => None,
        Some(supplied) => Some(supplied.clone()),
        None => finished.read(path).unwrap_or_else(|fault| {
            read_fault.set(Some(fault));
            None
        }),
    });
    applied.map_err(|reason| match read_fault.take() {
        Some(fault) => VerifyEditError::Unreadable(fault),
        None => VerifyEditError::DoesNotApply(reason),
    })
}
