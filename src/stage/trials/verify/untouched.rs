//! Runs a `verify` program on the project as the target got it, once for all the trials that ask.

use std::time::Duration;

use crate::{
    digest::Digest,
    format::{UntouchedRun, Verification, VerifyRun},
    layer::Layer,
    policy::Policy,
    runner::{self, VerifyLaunch},
    stage::trials::{trial::Trial, untouched_runs::UntouchedFacts},
};

/// The bug that the target was to mend may be an endless loop, so the untouched project gets only so much longer.
const SLOWDOWN: u32 = 5;
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(10);

/// Returns `None` if it does not run to its end. `took` is how long it did on the target's work.
pub fn run(
    trial: &Trial,
    launch: &VerifyLaunch,
    supplied: &Layer,
    took: Duration,
) -> Option<UntouchedFacts> {
    let files = &trial.workspace.layer;
    let runner = &trial.state.evaluation.runner.name;
    let key = Digest::of_json(&(
        launch.verify,
        &launch.command,
        &launch.stdin,
        runner,
        &trial.suite().setup,
        files.digest(),
        supplied.digest(),
    ));
    trial.context.untouched_runs.get_or_run(key, || {
        let launch = VerifyLaunch {
            timeout: (took * SLOWDOWN).max(SHORTEST_TIMEOUT).min(launch.timeout),
            ..launch.clone()
        };
        let sandbox = trial.sandbox().ok()?;
        let workspace = sandbox.workspace(files, &Policy::default()).ok()?;
        let outcome = runner::verify(&workspace, &launch, supplied);
        match &outcome.verification {
            Verification::Exited(run) => Some(UntouchedFacts {
                run: summary_of(run),
                started: outcome.started,
            }),
            Verification::CannotRun(_) | Verification::Fault(_) => None,
        }
    })
}

pub fn summary_of(run: &VerifyRun) -> UntouchedRun {
    UntouchedRun {
        exit: run.exit,
        is_silent: run.is_silent(),
        tests: run.tests.clone(),
    }
}
