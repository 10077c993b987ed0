//! Runs the program of a `command` oracle.

use super::launch::{CheckerSetting, run_checker};
use crate::{
    expr::read_json,
    format::{Answer, Fault, FaultClass, Reply},
    layer::Layer,
    runner::support::process_output::describe_exit,
    sandbox::Sandbox,
};

/// Runs an oracle program in a fresh workspace holding `layer`, which has the withheld files that it names.
pub fn run_oracle(
    sandbox: &Sandbox,
    setting: CheckerSetting,
    layer: &Layer,
    command: &[String],
    stdin: &str,
) -> Result<Reply, Fault> {
    let outcome = sandbox
        .workspace(layer, &setting.policy())
        .and_then(|mut workspace| {
            run_checker(
                &mut workspace,
                command,
                setting.variables()?,
                stdin,
                setting.suite.timeout,
            )
        });
    let answer = match outcome {
        Ok(answer) => answer,
        Err(fault) if fault.class == FaultClass::Launch => {
            return Err(oracle_fault(FaultClass::Launch, command, &fault.message));
        }
        // An oracle's timeout is not the target's, whatever `fail_on` says.
        Err(fault) => return Err(oracle_fault(FaultClass::Judge, command, &fault.message)),
    };
    if answer.crashed() && !is_failing_verdict(&answer) {
        let ending = describe_exit(&answer);
        return Err(oracle_fault(FaultClass::Judge, command, &ending));
    }
    Ok(Reply {
        text: answer.stdout,
        usage: None,
    })
}

/// Many checkers, such as `jq -e`, say no with both their output and their exit code. That is no crash.
fn is_failing_verdict(answer: &Answer) -> bool {
    answer.exit == Some(1)
        && read_json(&answer.stdout)
            .is_ok_and(|verdict| verdict == false || verdict["pass"] == false)
}

fn oracle_fault(class: FaultClass, command: &[String], detail: &str) -> Fault {
    let name = command.join(" ");
    Fault::new(class, format!("the oracle program `{name}`: {detail}"))
}
