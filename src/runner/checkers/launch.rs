//! How a `setup`, `verify` or oracle program is confined and started.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    format::{Answer, Fault, Suite},
    manifest::RunnerSettings,
    policy::Policy,
    runner::support::{
        env_file::EnvFile, environment::open_variables, process_output::into_answer,
    },
    sandbox::{Launch, TargetClock, Workspace},
};

/// Whose target a program checks. It needs the same tools as that target, and none of its secrets.
#[derive(Clone, Copy)]
pub struct CheckerSetting<'a> {
    pub suite: &'a Suite,
    pub runner: &'a RunnerSettings,
}

impl CheckerSetting<'_> {
    /// The suite's capabilities bind the target, not the programs that check it.
    pub(super) fn policy(self) -> Policy {
        Policy {
            limits: self.suite.limits,
            read: self.runner.read.clone(),
            ..Policy::default()
        }
    }

    pub(super) fn variables(self) -> Result<BTreeMap<String, String>, Fault> {
        Ok(open_variables(self.runner, &EnvFile::of(self.runner)?))
    }
}

/// Runs `command` to its end.
pub fn run_checker(
    workspace: &mut Workspace,
    command: &[String],
    env: BTreeMap<String, String>,
    stdin: &str,
    timeout: Duration,
) -> Result<Answer, Fault> {
    let launch = Launch {
        argv: command.to_vec(),
        env,
        clock: TargetClock::start(timeout),
    };
    workspace.run(&launch, stdin.as_bytes()).map(into_answer)
}
