//! The programs that a contract runs on a trial's outcome. They get no secrets and no network.

use std::{cell::Cell, collections::BTreeMap, sync::LazyLock, time::Duration};

use regex::Regex;
use serde_json::Value;

use super::{
    deadline_after, launch_fault,
    program::{answer_of, describe_end},
};
use crate::{
    format::{Answer, Fault, FaultClass, Reply, Suite, Verification, Verify},
    layer::{FileChange, Layer},
    manifest,
    policy::Policy,
    sandbox::{Launch, Sandbox, Workspace},
};

/// The suite's capabilities bind the target, not the programs that check it.
pub fn policy(suite: &Suite) -> Policy {
    Policy {
        limits: suite.limits,
        ..Policy::default()
    }
}

/// Runs a `verify` program on its own copy of `finished`, with `files` and then its edit applied.
pub fn verify(
    finished: &Workspace,
    suite: &Suite,
    verify: &Verify,
    files: &Layer,
    stdin: &str,
) -> Verification {
    try_verify(finished, suite, verify, files, stdin).unwrap_or_else(|fault| {
        Verification::Fault(Fault {
            message: format!("verify `{}`: {}", verify.id, fault.message),
            ..fault
        })
    })
}

fn try_verify(
    finished: &Workspace,
    suite: &Suite,
    verify: &Verify,
    files: &Layer,
    stdin: &str,
) -> Result<Verification, Fault> {
    let unreadable = Cell::new(None);
    let lookup = |path: &str| match files.0.get(path) {
        Some(FileChange::Remove) => None,
        Some(supplied) => Some(supplied.clone()),
        None => finished
            .read(path)
            .map_err(|fault| unreadable.set(Some(fault)))
            .ok()
            .flatten(),
    };
    let edit = match verify
        .edit
        .as_ref()
        .map(|edit| manifest::apply_edit(edit, &lookup))
        .transpose()
    {
        Ok(edit) => edit.unwrap_or_default(),
        Err(reason) => {
            return unreadable
                .take()
                .map_or(Ok(Verification::CannotRun(reason)), Err);
        }
    };
    let workspace = finished.fork(&files.under(&edit), &policy(suite))?;
    let answer = run(
        workspace,
        &verify.command,
        stdin,
        verify.timeout.unwrap_or(suite.timeout),
    )?;
    // A shell in between reports the same events by its exit code, which must not pass for "nonzero".
    let wants_failure = verify.exit.is_none();
    match answer.exit {
        None => Err(Fault::new(FaultClass::Resource, describe_end(&answer))),
        Some(137) if verify.exit != Some(137) => {
            Err(Fault::new(FaultClass::Resource, describe_end(&answer)))
        }
        Some(126 | 127) if wants_failure => Err(launch_fault(describe_end(&answer))),
        Some(127) if verify.exit != Some(127) && lacks_tool(&answer.stderr) => {
            Err(launch_fault(describe_end(&answer)))
        }
        Some(1 | 2)
            if verify.exit != answer.exit && lacks_runner(&answer.stderr, wants_failure) =>
        {
            Err(launch_fault(describe_end(&answer)))
        }
        Some(exit) => Ok(Verification::Exited {
            exit,
            stdout: answer.stdout,
            stderr: answer.stderr,
        }),
    }
}

/// Whether a shell missed a program on `PATH`, as opposed to a file that the target should have made.
fn lacks_tool(stderr: &str) -> bool {
    let mut parts = stderr.trim_end().rsplit(": ");
    parts.next().is_some_and(|last| last.ends_with("not found"))
        && parts.next().is_some_and(|name| !name.contains('/'))
}

/// Whether Python or make lacked the tool to run. Any other module may be one that the target should have written,
/// which is a failure, but never the kind that `"nonzero"` asks for.
fn lacks_runner(stderr: &str, any_module: bool) -> bool {
    static LACKS: LazyLock<Regex> = LazyLock::new(|| {
        let make =
            r"make(?:\[\d+\])?: [a-z][\w+-]*: (?:No such file or directory|Command not found)";
        Regex::new(&format!(
            r"(?m)^(?:\S*python[\d.]*: No module named (\w+)|{make})"
        ))
        .expect("a valid pattern")
    });
    const TOOLS: [&str; 10] = [
        "pytest", "nose2", "tox", "nox", "coverage", "mypy", "ruff", "flake8", "pylint", "pip",
    ];
    LACKS.captures(stderr).is_some_and(|lack| {
        any_module
            || lack
                .get(1)
                .is_none_or(|module| TOOLS.contains(&module.as_str()))
    })
}

/// Runs an oracle program in a fresh workspace holding `layer`, which has the withheld files that it names.
pub fn run_oracle(
    sandbox: &Sandbox,
    suite: &Suite,
    layer: &Layer,
    command: &[String],
    stdin: &str,
) -> Result<Reply, Fault> {
    let name = command.join(" ");
    let spoiled =
        |class, what: &str| Fault::new(class, format!("the oracle program `{name}`: {what}"));
    let ran = sandbox
        .workspace(layer, &policy(suite))
        .and_then(|fresh| run(fresh, command, stdin, suite.timeout));
    // An oracle's timeout is not the target's, whatever `fail_on` says.
    let answer = ran.map_err(|fault| match fault.class {
        FaultClass::Launch => spoiled(FaultClass::Launch, &fault.message),
        _ => spoiled(FaultClass::Judge, &fault.message),
    })?;
    // Many checkers, such as `jq -e`, say no with both their output and their exit code.
    let says_no = || {
        serde_json::from_str(&answer.stdout)
            .is_ok_and(|no: Value| no == false || no["pass"] == false)
    };
    if answer.crashed() && !(answer.exit == Some(1) && says_no()) {
        return Err(spoiled(FaultClass::Judge, &describe_end(&answer)));
    }
    Ok(Reply {
        text: answer.stdout,
        usage: None,
    })
}

fn run(
    mut workspace: Workspace,
    command: &[String],
    stdin: &str,
    timeout: Duration,
) -> Result<Answer, Fault> {
    let launch = Launch {
        argv: command.to_vec(),
        env: BTreeMap::new(),
        deadline: deadline_after(timeout),
    };
    workspace.run(&launch, stdin.as_bytes()).map(answer_of)
}
