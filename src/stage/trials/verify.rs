//! Runs a trial's `verify` programs on the files that the target left.

use super::{attribution, trial::Trial};
use crate::{
    format::{Fault, FileState, Observation, Verification, Verify},
    globs,
    layer::{FileMode, Layer},
    ledger::Arm,
    policy::Policy,
    runner,
    sandbox::Workspace,
    variables::trial_scope,
};

/// A script is taken for a test if a word of its path is one of these, with at most two more letters.
const TEST_WORDS: [&str; 7] = ["test", "spec", "check", "verif", "hidden", "grade", "smoke"];

pub fn is_due(trial: &Trial) -> bool {
    trial.key.arm != Arm::Calibration
        && trial
            .state
            .contract
            .verify_for(&trial.case)
            .next()
            .is_some()
}

/// For an answer that was given and not launched: runs the programs in a workspace that has that answer's files.
pub fn on_given_files(trial: &Trial, observation: &mut Observation) -> Result<(), Fault> {
    if !is_due(trial) {
        return Ok(());
    }
    let mut written = Layer::default();
    for (path, file) in &observation.files {
        if let FileState::Text(text) = file {
            written.write(path, text.as_bytes(), FileMode::Plain);
        }
    }
    let sandbox = trial.context.runners.sandbox()?;
    let workspace =
        sandbox.workspace(&trial.tree.layer.with_layer(&written), &Policy::default())?;
    run_all(trial, &workspace, observation);
    Ok(())
}

/// Adds each program's result to `observation`, where the next program's `stdin` can read it.
pub fn run_all(trial: &Trial, finished: &Workspace, observation: &mut Observation) {
    for program in trial.state.contract.verify_for(&trial.case) {
        let verification = run_one(trial, finished, program, observation);
        observation.verify.insert(program.id.clone(), verification);
    }
}

fn run_one(
    trial: &Trial,
    finished: &Workspace,
    program: &Verify,
    observation: &Observation,
) -> Verification {
    let mut stdin = String::new();
    if let Some(template) = &program.stdin {
        let scope = trial_scope(&trial.case.input, &trial.case.data, observation);
        match trial.tree.render(template, &scope) {
            Ok((text, _)) => stdin = text,
            Err(error) => {
                return Verification::CannotRun(format!(
                    "its stdin cannot be rendered from this answer: {error}"
                ));
            }
        }
    }
    let files =
        original_test_script(trial, program).with_layer(&trial.loaded.layer(&program.files));
    let verification = runner::verify(finished, trial.suite(), program, &files, &stdin);
    if let Verification::Exited {
        exit: 1..,
        stdout,
        stderr,
    } = &verification
        && let Some(fault) = attribution::of_verify_failure(
            trial.context.planned,
            program,
            &format!("{stdout}{stderr}"),
        )
    {
        return Verification::Fault(fault);
    }
    verification
}

/// The project's version of the test script that a `verify` runs, which the target must not rewrite to pass.
/// A script that is no test, or that the suite names as a subject or fixture, is the target's to change.
fn original_test_script(trial: &Trial, program: &Verify) -> Layer {
    let mut layer = Layer::default();
    if let Some(script) = attribution::script_of(&program.command)
        && looks_like_a_test(script)
        && !is_given_to_the_target(trial, script)
        && let Some(original) = trial.tree.file(script)
    {
        layer.0.insert(script.to_owned(), original);
    }
    layer
}

fn looks_like_a_test(script: &str) -> bool {
    let path = script.to_lowercase();
    let mut words = path.split(['/', '_', '-', '.']);
    words.any(|word| {
        TEST_WORDS
            .iter()
            .any(|start| word.starts_with(start) && word.len() <= start.len() + 2)
    })
}

fn is_given_to_the_target(trial: &Trial, path: &str) -> bool {
    let suite = trial.suite();
    let patterns = [suite.subjects.as_slice(), suite.fixtures.as_slice()].concat();
    trial.case.files.contains_key(path)
        || globs::path_glob_set(&patterns).is_ok_and(|given| given.is_match(path))
}
