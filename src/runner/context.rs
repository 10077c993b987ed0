//! What a session is told about the trial that it serves.

use std::time::{Duration, Instant};

use crate::{
    format::{Capabilities, Contract, Limits, Suite},
    layer::Layer,
    sandbox::{Sandbox, Snapshot},
};

/// Which trial is to run, and on which files.
#[derive(Clone, Copy)]
pub struct TrialSetup<'a> {
    pub suite: &'a Suite,
    pub contract: &'a Contract,
    pub snapshot: &'a Snapshot,
    /// The arm's edit over the case's files.
    pub layer: &'a Layer,
    pub case: &'a str,
    pub repetition: u32,
    /// Whether `verify` or an oracle program will want the workspace, even if the adapter does not.
    pub keep_workspace: bool,
}

/// Where and for how long a session runs.
#[derive(Clone, Copy)]
pub struct SessionContext<'a> {
    pub sandbox: &'a Sandbox,
    /// This is `None` for a question to a judge or a proposer, which sees nothing of the project.
    pub trial: Option<TrialSetup<'a>>,
    /// All turns together must end by this time.
    pub deadline: Instant,
}

impl<'a> SessionContext<'a> {
    pub fn for_trial(sandbox: &'a Sandbox, trial: TrialSetup<'a>) -> Self {
        Self {
            sandbox,
            trial: Some(trial),
            deadline: deadline_after(trial.suite.timeout),
        }
    }

    pub fn for_question(sandbox: &'a Sandbox, timeout: Duration) -> Self {
        Self {
            sandbox,
            trial: None,
            deadline: deadline_after(timeout),
        }
    }

    pub fn limits(&self) -> Limits {
        match self.trial {
            Some(trial) => trial.suite.limits,
            None => Limits::default(),
        }
    }

    pub fn capabilities(&self) -> Capabilities {
        match self.trial {
            Some(trial) => trial.suite.capabilities.clone(),
            None => Capabilities::default(),
        }
    }
}

/// When `timeout` ends if it starts now. It is cut to a year, since a huge one would overflow an `Instant`.
pub fn deadline_after(timeout: Duration) -> Instant {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    Instant::now() + timeout.min(YEAR)
}
