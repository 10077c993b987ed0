//! Runs a trial's `verify` programs on the files that the target left.
//!
//! In doubt, a program runs again: without the target's changes to what may be the tests, or on the project as the
//! target got it.

mod changes;
mod test_config;
mod test_context;

use std::{collections::BTreeSet, slice, time::Instant};

use self::{changes::TargetChanges, test_context::TestInquiry};
use super::trial::Trial;
use crate::{
    command_line::{fill_in, words_of},
    format::{Fault, FaultClass, FileState, Observation, RunWithOriginals, Verification, Verify},
    globs::path_glob_set,
    layer::{FileChange, FileMode, Layer},
    ledger::Arm,
    policy::Policy,
    runner::{self, VerifyLaunch},
    sandbox::Workspace,
    variables::trial_scope,
};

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
        let verification = match TrialVerify::new(trial, finished, program, observation) {
            Ok(verify) => verify.run(),
            Err(verification) => *verification,
        };
        observation.verify.insert(program.id.clone(), verification);
    }
}

/// One `verify` of one trial.
struct TrialVerify<'a> {
    trial: &'a Trial<'a>,
    finished: &'a Workspace<'a>,
    launch: VerifyLaunch<'a>,
    changes: TargetChanges<'a>,
    /// The program's own `files`, and the removal of every report that it has not written itself.
    supplied: Layer,
}

impl<'a> TrialVerify<'a> {
    /// An error is the result of a program that cannot be started.
    fn new(
        trial: &'a Trial<'a>,
        finished: &'a Workspace<'a>,
        program: &'a Verify,
        observation: &'a Observation,
    ) -> Result<Self, Box<Verification>> {
        let command = fill_in(&program.command, &trial.case.scope()).map_err(|error| {
            Verification::Fault(Fault::new(
                FaultClass::Launch,
                format!("its command cannot be filled in: {error}"),
            ))
        })?;
        let mut stdin = String::new();
        if let Some(template) = &program.stdin {
            let scope = trial_scope(&trial.case.input, &trial.case.data, observation);
            (stdin, _) = trial.tree.render(template, &scope).map_err(|error| {
                Verification::CannotRun(format!(
                    "its stdin cannot be rendered from this answer: {error}"
                ))
            })?;
        }
        let supplied =
            without_reports(program, observation).with_layer(&trial.loaded.layer(&program.files));
        Ok(Self {
            trial,
            finished,
            launch: VerifyLaunch {
                suite: trial.suite(),
                verify: program,
                command,
                stdin,
                timeout: program.timeout.unwrap_or(trial.suite().timeout),
            },
            changes: TargetChanges::new(&trial.tree, observation, program, &supplied),
            supplied,
        })
    }

    fn run(&self) -> Verification {
        let protected = self.changes.undo_protected();
        let config = self.changes.undo_test_config();
        let mut undone = protected.with_layer(&config);
        let mut verification = self.run_with(&undone);
        let mut doubtful = Layer::default();
        // Where no test runner reads the configuration, writing it may have been the task.
        if !config.is_empty()
            && matches!(&verification, Verification::Exited(run) if run.tests.is_empty())
        {
            undone = protected;
            doubtful = config;
            verification = self.run_with(&undone);
        }
        let Verification::Exited(run) = &mut verification else {
            return verification;
        };

        let runners: Vec<_> = run.tests.iter().map(|report| report.runner).collect();
        for (path, original) in self
            .changes
            .undo_tests(&named_files(&self.launch.command), &runners)
            .0
        {
            if !undone.0.contains_key(&path) {
                doubtful.0.insert(path, original);
            }
        }
        if !doubtful.is_empty() {
            run.with_originals = Some(Box::new(RunWithOriginals {
                verification: self.run_with(&undone.with_layer(&doubtful)),
                paths: doubtful.0.into_keys().collect(),
            }));
        }
        verification
    }

    /// Runs the program on the target's work, less the changes that `undone` takes back.
    fn run_with(&self, undone: &Layer) -> Verification {
        let started = Instant::now();
        let mut verification = runner::verify(
            self.finished,
            &self.launch,
            &undone.with_layer(&self.supplied),
        );
        if let Verification::Exited(run) = &mut verification {
            // Whatever else was in the way, the program has not accepted this answer.
            if self.trial.is_hollow() {
                run.obstacles.clear();
            }
            run.restored = undone.0.keys().cloned().collect();
            if run.exit == 0 && !run.tests.is_empty() {
                let inquiry = TestInquiry {
                    trial: self.trial,
                    launch: &self.launch,
                    changes: &self.changes,
                    supplied: &self.supplied,
                };
                run.context = inquiry.context_for(run, started.elapsed()).map(Box::new);
            }
        }
        verification
    }
}

/// The paths that a command names. To name `make` is to name its makefile.
fn named_files(command: &[String]) -> BTreeSet<String> {
    let mut words = words_of(command);
    if words.contains("make") {
        words.extend(["Makefile", "makefile", "GNUmakefile"].map(String::from));
    }
    words
}

/// A report that the target left would pass for the program's own.
fn without_reports(program: &Verify, observation: &Observation) -> Layer {
    let mut layer = Layer::default();
    if let Some(pattern) = &program.junit {
        let reports = path_glob_set(slice::from_ref(pattern)).unwrap_or_default();
        for path in observation
            .files
            .keys()
            .filter(|path| reports.is_match(path))
        {
            layer.0.insert(path.clone(), FileChange::Remove);
        }
    }
    layer
}
