//! Runs the scaffold script of a `claude plugin eval` case.

use super::{
    launch::{CheckerSetting, run_checker},
    setup::{SHORTEST_TIMEOUT, at_least_default, failure},
};
use crate::{
    format::{Fault, FaultClass, PluginEval},
    policy::Policy,
    sandbox::Workspace,
};

/// It may reach what the target may, and gets none of its secrets.
pub fn scaffold_policy(setting: CheckerSetting) -> Policy {
    Policy {
        limits: at_least_default(setting.suite.limits),
        egress: setting.runner.egress.clone(),
        ..setting.policy()
    }
}

/// Runs the copy of `script` in `HOME`. Whatever goes wrong is a `launch` fault, which no `fail_on` takes for the target's.
pub fn run_scaffold(
    workspace: &mut Workspace,
    setting: CheckerSetting,
    script: &str,
) -> Result<(), Fault> {
    try_scaffold(workspace, setting, script).map_err(|fault| Fault {
        class: FaultClass::Launch,
        message: format!("the scaffold {script}: {}", fault.message),
        ..fault
    })
}

fn try_scaffold(
    workspace: &mut Workspace,
    setting: CheckerSetting,
    script: &str,
) -> Result<(), Fault> {
    let copy = workspace.home().join(PluginEval::HOME_FOLDER).join(script);
    let command = ["bash".into(), copy.display().to_string()];
    let timeout = setting.suite.timeout.max(SHORTEST_TIMEOUT);
    let answer = run_checker(workspace, &command, setting.variables()?, "", timeout)?;
    if answer.crashed() {
        return Err(failure(workspace, &answer, "the runner's `egress`"));
    }
    Ok(())
}
