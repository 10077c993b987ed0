//! How a `verify` or oracle program is confined and started.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    format::{Answer, Fault, Suite},
    policy::Policy,
    runner::support::process_output::into_answer,
    sandbox::{Launch, TargetClock, Workspace},
};

/// A checker keeps to the suite's limits. The suite's capabilities bind the target, not the programs that check it.
pub fn checker_policy(suite: &Suite) -> Policy {
    Policy {
        limits: suite.limits,
        ..Policy::default()
    }
}

/// Runs `command` to its end, with none of any runner's variables.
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
