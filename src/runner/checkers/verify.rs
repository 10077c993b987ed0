//! Runs a `verify` program, and tells a check that failed from one that the host could not run.

use std::{cell::Cell, sync::LazyLock};

use regex::Regex;

use super::launch::{checker_policy, run_checker};
use crate::{
    format::{Answer, Fault, FaultClass, Suite, Verification, Verify},
    layer::{FileChange, Layer},
    manifest,
    runner::support::process_output::describe_exit,
    sandbox::Workspace,
};

// A shell reports what befell its child with these exit codes.
const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;
const KILLED: i32 = 137;

/// Modules that are run as `python -m NAME`, and that it is the host's job to provide.
const PYTHON_TOOLS: [&str; 10] = [
    "pytest", "nose2", "tox", "nox", "coverage", "mypy", "ruff", "flake8", "pylint", "pip",
];

/// Matches Python's message for a missing module, whose name it captures, and make's for a missing program.
static MISSING_TOOL: LazyLock<Regex> = LazyLock::new(|| {
    let python = r"\S*python[\d.]*: No module named (\w+)";
    let make = r"make(?:\[\d+\])?: [a-z][\w+-]*: (?:No such file or directory|Command not found)";
    Regex::new(&format!("(?m)^(?:{python}|{make})")).expect("a valid pattern")
});

/// Runs a `verify` program on its own copy of `finished`, with `files` and then its edit applied.
pub fn verify(
    finished: &Workspace,
    suite: &Suite,
    verify: &Verify,
    files: &Layer,
    stdin: &str,
) -> Verification {
    match try_verify(finished, suite, verify, files, stdin) {
        Ok(verification) => verification,
        Err(mut fault) => {
            fault.message = format!("verify `{}`: {}", verify.id, fault.message);
            Verification::Fault(fault)
        }
    }
}

fn try_verify(
    finished: &Workspace,
    suite: &Suite,
    verify: &Verify,
    files: &Layer,
    stdin: &str,
) -> Result<Verification, Fault> {
    let edit = match edit_layer(finished, verify, files) {
        Ok(edit) => edit,
        Err(VerifyEditError::DoesNotApply(reason)) => return Ok(Verification::CannotRun(reason)),
        Err(VerifyEditError::Unreadable(fault)) => return Err(fault),
    };
    let workspace = finished.fork(&files.with_layer(&edit), &checker_policy(suite))?;
    let timeout = verify.timeout.unwrap_or(suite.timeout);
    let answer = run_checker(workspace, &verify.command, stdin, timeout)?;
    let Some(exit) = answer.exit else {
        return Err(Fault::new(FaultClass::Resource, describe_exit(&answer)));
    };
    if let Some(class) = fault_behind_exit(exit, &answer, verify) {
        return Err(Fault::new(class, describe_exit(&answer)));
    }
    Ok(Verification::Exited {
        exit,
        stdout: answer.stdout,
        stderr: answer.stderr,
    })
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

/// The class of the fault that an exit code stands for, if it says nothing of the target's work.
///
/// A shell in between reports a kill or a missing program by its own exit code, which must not pass for `"nonzero"`.
/// A code that the contract names exactly is always taken at face value.
fn fault_behind_exit(exit: i32, answer: &Answer, verify: &Verify) -> Option<FaultClass> {
    if verify.exit == Some(exit) {
        return None;
    }
    let expects_any_failure = verify.exit.is_none();
    match exit {
        KILLED => Some(FaultClass::Resource),
        NOT_EXECUTABLE | NOT_FOUND if expects_any_failure => Some(FaultClass::Launch),
        NOT_FOUND if shell_missed_program(&answer.stderr) => Some(FaultClass::Launch),
        1 | 2 if python_or_make_missed_tool(&answer.stderr, verify) => Some(FaultClass::Launch),
        _ => None,
    }
}

/// Whether a shell missed a program on `PATH`, as opposed to a file that the target should have made.
fn shell_missed_program(stderr: &str) -> bool {
    // The message ends in `NAME: not found` or `NAME: command not found`.
    let mut parts = stderr.trim_end().rsplit(": ");
    parts.next().is_some_and(|last| last.ends_with("not found"))
        && parts.next().is_some_and(|name| !name.contains('/'))
}

/// Whether Python or make lacked the tool to run. Any other module may be one that the target should have written,
/// which is a failure, but never the kind that `"nonzero"` asks for.
fn python_or_make_missed_tool(stderr: &str, verify: &Verify) -> bool {
    let Some(message) = MISSING_TOOL.captures(stderr) else {
        return false;
    };
    match message.get(1) {
        Some(module) => verify.exit.is_none() || PYTHON_TOOLS.contains(&module.as_str()),
        None => true,
    }
}
