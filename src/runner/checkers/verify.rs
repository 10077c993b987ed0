//! Runs a `verify` program, and records how it ended.

use std::{cell::Cell, time::Duration};

use super::{
    launch::{checker_policy, run_checker},
    test_reports::ReportCollector,
};
use crate::{
    format::{Fault, FaultClass, Suite, Verification, Verify, VerifyRun},
    layer::{FileChange, Layer},
    manifest,
    policy::Policy,
    runner::support::process_output::describe_exit,
    sandbox::Workspace,
};

/// A `verify` as it is run for one trial.
pub struct VerifyLaunch<'a> {
    pub suite: &'a Suite,
    pub verify: &'a Verify,
    /// The command, with its templates filled in.
    pub command: Vec<String>,
    pub stdin: String,
    pub timeout: Duration,
}

/// Runs a `verify` program on its own copy of `finished`, with `files` and then its edit applied.
pub fn verify(finished: &Workspace, launch: &VerifyLaunch, files: &Layer) -> Verification {
    match try_verify(finished, launch, files) {
        Ok(verification) => verification,
        Err(mut fault) => {
            fault.message = format!("verify `{}`: {}", launch.verify.id, fault.message);
            Verification::Fault(fault)
        }
    }
}

fn try_verify(
    finished: &Workspace,
    launch: &VerifyLaunch,
    files: &Layer,
) -> Result<Verification, Fault> {
    let edit = match edit_layer(finished, launch.verify, files) {
        Ok(edit) => edit,
        Err(VerifyEditError::DoesNotApply(reason)) => return Ok(Verification::CannotRun(reason)),
        Err(VerifyEditError::Unreadable(fault)) => return Err(fault),
    };
    let policy = Policy {
        records_commands: true,
        ..checker_policy(launch.suite)
    };
    let mut workspace = finished.fork(&files.with_layer(&edit), &policy)?;
    let reports = ReportCollector::new(launch.verify, &launch.command);
    let env = reports.variables(&workspace);
    let answer = run_checker(
        &mut workspace,
        &launch.command,
        env,
        &launch.stdin,
        launch.timeout,
    )?;
    let Some(exit) = answer.exit else {
        return Err(Fault::new(FaultClass::Resource, describe_exit(&answer)));
    };
    let mut run = VerifyRun {
        exit,
        tests: reports.collect(&mut workspace, &answer)?,
        ..VerifyRun::default()
    };
    if exit != 0 {
        run.obstacles = workspace.obstacles(&answer)?;
    }
    run.stdout = answer.stdout;
    run.stderr = answer.stderr;
    Ok(Verification::Exited(run))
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
