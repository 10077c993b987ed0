//! Tells a `verify` program that found something wrong from one that the host kept from testing anything.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    command_line::{script_of, words_of},
    format::{
        Basis, Fault, FaultClass, FileState, Observation, Obstacle, TestRunner, Verify, VerifyRun,
    },
    import_errors::missing_modules,
    oracle::{
        attribution::is_failed_lookup,
        obstacles::Ending,
        quote::{output_suffix, quote_text},
    },
};

// A shell reports what befell its child with these exit codes.
const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;
const KILLED: i32 = 137;

const PYTEST_USAGE_ERROR: i32 = 4;

/// Matches the message of a shell, `env`, make, Python or Node for a tool that is not installed. The group is its name.
static MISSING_TOOL: LazyLock<Regex> = LazyLock::new(|| {
    let messages = [
        r"\S+: (?:line )?(?:\d+: )?(?:exec: )?([\w.+-]+): (?:command )?not found",
        r"\S*env: \W?([\w.+-]+)\W?: No such file or directory",
        r"make(?:\[\d+\])?: ([a-z][\w+-]*): (?:No such file or directory|Command not found)",
        r"\S*python[\d.]*: No module named (pytest|nose2|tox|nox|coverage|mypy|ruff|flake8|pylint|pip)",
        r"ModuleNotFoundError: No module named '(pytest)'",
        r".*raise child_exception_type\(.*\n(?:E +)?FileNotFoundError: .*: '([\w.+-]+)'",
        r".*Error: spawn(?:Sync)? ([\w.+-]+) ENOENT",
    ];
    Regex::new(&format!("(?m)^(?:{})$", messages.join("|"))).expect("a valid pattern")
});

/// The fault that kept the program from testing the target's work, if one did.
pub fn why(verify: &Verify, run: &VerifyRun, observation: &Observation) -> Option<Fault> {
    // A code that the contract names exactly is taken at face value.
    if run.exit == 0 || verify.exit == Some(run.exit) {
        return None;
    }
    seen_obstacle(verify, run)
        .or_else(|| missing_tool(run, observation))
        .or_else(|| missing_plugin(run))
        .or_else(|| missing_network(run))
        .or_else(|| unwanted_failure(verify, run))
}

/// A test runner ends with a summary, so here any line of the output but a warning or a skip may give the reason.
fn seen_obstacle(verify: &Verify, run: &VerifyRun) -> Option<Fault> {
    let ending = Ending {
        exit: Some(run.exit),
        signal: None,
        lines: run
            .stderr
            .lines()
            .chain(run.stdout.lines())
            .map(str::trim)
            .filter(|line| !is_warning(line) && !line.starts_with("SKIPPED"))
            .collect(),
    };
    run.obstacles.iter().find_map(|obstacle| {
        let fault = ending.explained_by(obstacle)?.fault;
        match obstacle {
            // The target may have been meant to write it. That is a failure, but not one that "nonzero" asks for.
            Obstacle::AbsentScript { .. } if verify.exit == Some(0) => None,
            Obstacle::LeftOut { path } if script_of(&verify.command) == Some(path) => Some(fault),
            // What the command names is what it checks. The project's is left from an earlier build.
            Obstacle::LeftOut { path } if words_of(&verify.command).contains(path) => None,
            Obstacle::LeftOut { .. } => Some(
                Fault {
                    class: FaultClass::MissingArtifact,
                    ..fault
                }
                .with_basis(Basis::Guessed),
            ),
            Obstacle::UnpassedVariable { .. } if fault.basis == Basis::Guessed => None,
            Obstacle::UnpassedVariable { name, .. } => Some(guess(format!(
                "it is not given {name}: the runner's `pass_env` or `env_file` passes that on, unless it is a secret"
            ))),
            _ => Some(fault),
        }
    })
}

fn is_warning(line: &str) -> bool {
    line.to_ascii_lowercase().contains("warn")
}

/// A tool that the target brought into its own files is its own mistake.
fn missing_tool(run: &VerifyRun, observation: &Observation) -> Option<Fault> {
    let messages = MISSING_TOOL
        .captures_iter(&run.stderr)
        .chain(MISSING_TOOL.captures_iter(&run.stdout));
    for message in messages {
        let (line, [tool]) = message.extract();
        if !was_written_by_target(tool, observation) && !was_got_over(run, line, tool) {
            let last_line = line.lines().last().unwrap_or_default();
            return Some(guess(format!(
                "a tool is missing: {}",
                quote_text(last_line)
            )));
        }
    }
    None
}

/// Whether only a shell spoke of the tool, and tests then ran and failed without a word of it.
fn was_got_over(run: &VerifyRun, message: &str, tool: &str) -> bool {
    let mut counts = run.tests.iter().filter_map(|report| report.counts);
    let mut lines = run.stderr.lines().chain(run.stdout.lines());
    message.ends_with("not found")
        && counts.any(|counts| counts.failed > 0)
        && !lines.any(|line| line != message && has_word(line, tool))
}

/// The target's changes to the options were taken back, so one that pytest does not know is a missing plugin's.
fn missing_plugin(run: &VerifyRun) -> Option<Fault> {
    if run.exit != PYTEST_USAGE_ERROR || !run.runners().contains(&TestRunner::Pytest) {
        return None;
    }
    let mut lines = run.stderr.lines().chain(run.stdout.lines());
    let line = lines.find(|line| line.contains("error: unrecognized arguments"))?;
    Some(guess(format!(
        "a plugin of pytest is missing: {}",
        quote_text(line)
    )))
}

/// A build that has to download something ends before any test. A refused connection may be the target's own server.
fn missing_network(run: &VerifyRun) -> Option<Fault> {
    let mut counts = run.tests.iter().filter_map(|report| report.counts);
    if counts.any(|counts| counts.total() > 0) {
        return None;
    }
    let mut lines = run.stderr.lines().chain(run.stdout.lines());
    let line = lines.rfind(|line| is_failed_lookup(line))?;
    Some(guess(format!(
        "it has no network, so install what it needs beforehand: {}",
        quote_text(line.trim())
    )))
}

fn was_written_by_target(word: &str, observation: &Observation) -> bool {
    observation.files.iter().any(|(path, state)| {
        let was_there = observation
            .before
            .get(path)
            .is_some_and(|text| has_word(text, word));
        matches!(state, FileState::Text(text) if has_word(text, word)) && !was_there
    })
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|letter: char| !letter.is_alphanumeric() && !"_.+-".contains(letter))
        .any(|found| found == word)
}

/// A kill is never a verdict, and a program or module that is missing is not the failure that `"nonzero"` asks for.
fn unwanted_failure(verify: &Verify, run: &VerifyRun) -> Option<Fault> {
    let ending = format!(
        "exited with {}{}",
        run.exit,
        output_suffix(&run.stderr, &run.stdout)
    );
    if run.exit == KILLED {
        return Some(Fault {
            class: FaultClass::Resource,
            ..guess(ending)
        });
    }
    if verify.exit.is_none() && [NOT_EXECUTABLE, NOT_FOUND].contains(&run.exit) {
        return Some(guess(ending));
    }
    if verify.exit == Some(0) {
        return None;
    }
    let module = missing_modules(&run.stderr)
        .chain(missing_modules(&run.stdout))
        .next()?;
    Some(guess(format!(
        "it stopped at the missing module `{module}`"
    )))
}

fn guess(message: String) -> Fault {
    Fault::new(FaultClass::Launch, message).with_basis(Basis::Guessed)
}
