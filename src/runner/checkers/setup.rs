//! Runs a suite's `setup`.

use std::time::Duration;

use super::launch::{CheckerSetting, run_checker};
use crate::{
    format::{Answer, DenialKind, Fault, FaultClass, Limits, Setup},
    layer::Layer,
    policy::Policy,
    runner::support::{faults::excerpt, process_output::describe_exit},
    sandbox::{Sandbox, Workspace},
};

/// A suite's `timeout` is for its target, which may well be quicker than its build.
pub(super) const SHORTEST_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// Runs it on the project with `layer` on top, and returns the sandbox whose workspaces start from the result. There the
/// layer's files at the paths `on_top` replace what it has made.
///
/// Whatever goes wrong is a `launch` fault, so that no `fail_on` takes it for the target's.
pub fn run_setup(
    sandbox: &Sandbox,
    setting: CheckerSetting,
    setup: &Setup,
    layer: &Layer,
    on_top: &[String],
) -> Result<Sandbox, Fault> {
    try_setup(sandbox, setting, setup, layer, on_top).map_err(|fault| Fault {
        class: FaultClass::Launch,
        message: format!("the setup `{}`: {}", setup.command.join(" "), fault.message),
        ..fault
    })
}

fn try_setup(
    sandbox: &Sandbox,
    setting: CheckerSetting,
    setup: &Setup,
    layer: &Layer,
    on_top: &[String],
) -> Result<Sandbox, Fault> {
    let policy = Policy {
        limits: at_least_default(setting.suite.limits),
        egress: setup.egress.clone(),
        records_lookups: true,
        ..setting.policy()
    };
    let mut workspace = sandbox.workspace(layer, &policy)?;
    let timeout = setting.suite.timeout.max(SHORTEST_TIMEOUT);
    let answer = run_checker(
        &mut workspace,
        &setup.command,
        setting.variables()?,
        "",
        timeout,
    )?;
    if answer.crashed() {
        return Err(Fault {
            setup_failed: true,
            ..failure(&workspace, &answer, "`setup_egress`")
        });
    }
    sandbox.starting_from(workspace, on_top)
}

pub(super) fn at_least_default(limits: Limits) -> Limits {
    let default = Limits::default();
    Limits {
        memory: limits.memory.max(default.memory),
        processes: limits.processes.max(default.processes),
        output: limits.output.max(default.output),
        writes: limits.writes.max(default.writes),
    }
}

/// `egress_key` names the setting that lets this program reach a host.
pub(super) fn failure(workspace: &Workspace, answer: &Answer, egress_key: &str) -> Fault {
    let mut message = describe_exit(answer);
    // Compilers such as `tsc` print their errors on stdout.
    if answer.stderr.trim().is_empty() && !answer.stdout.trim().is_empty() {
        message += &format!(": {}", excerpt(&answer.stdout));
    }
    let denied = workspace.denied();
    if let Some(denial) = denied.iter().find(|denial| denial.kind == DenialKind::Host) {
        message += &format!(
            "; reaching {} was refused, which {egress_key} would allow",
            denial.what
        );
    }
    Fault {
        denied,
        ..Fault::new(FaultClass::Launch, message)
    }
}
