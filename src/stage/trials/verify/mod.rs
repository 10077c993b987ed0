//! Runs a trial's `verify` programs on the files that the target left.
//!
//! In doubt, a program runs again: without the target's changes to what may be the tests, or on the project as the
//! target got it.

mod changes;
mod control;
mod test_config;
mod test_context;
mod untouched;

use std::{
    collections::BTreeSet,
    slice,
    time::{Duration, Instant},
};

pub use self::changes::is_test_file;
use self::{
    changes::{TargetChanges, is_source},
    control::ControlInquiry,
    test_context::TestInquiry,
};
use super::scaffold;
use super::trial::Trial;
use crate::{
    command_line::{fill_in, script_of, words_of},
    expr::Reads,
    format::{
        Fault, FaultClass, FileState, Observation, RunWithOriginals, TestRunner, Verification,
        Verify, VerifyRun,
    },
    globs::path_glob_set,
    layer::{FileChange, FileMode, Layer},
    ledger::Arm,
    policy::Policy,
    runner::{self, StartedPrograms, VerifyLaunch, VerifyOutcome},
    sandbox::Workspace,
    stage::check::own_workspace,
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
    let written = match trial.key.arm {
        Arm::Solution => trial.solution()?,
        _ => text_files(observation),
    };
    let sandbox = scaffold::sandbox(trial)?;
    let workspace = sandbox.workspace(
        &trial.workspace.layer.with_layer(&written),
        &Policy::default(),
    )?;
    run_all(trial, &workspace, observation);
    Ok(())
}

fn text_files(observation: &Observation) -> Layer {
    let mut files = Layer::default();
    for (path, file) in &observation.files {
        if let FileState::Text(text) = file {
            files.write(path, text.as_bytes(), FileMode::Plain);
        }
    }
    files
}

/// Adds each program's result to `observation`, where the next program's `stdin` can read it.
pub fn run_all(trial: &Trial, finished: &Workspace, observation: &mut Observation) {
    for program in trial.state.contract.verify_for(&trial.case) {
        if trial.key.arm == Arm::Solution && !program.tests_only_files() {
            continue;
        }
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
            if let Some(why) = Reads::of_template(template).unmeasured_in(&scope) {
                return Err(Verification::Fault(Fault::new(FaultClass::Launch, why)).into());
            }
            let (rendered, _) = trial.tree.render(template, &scope).map_err(|error| {
                Verification::CannotRun(format!(
                    "its stdin cannot be rendered from this answer: {error}"
                ))
            })?;
            stdin = rendered;
        }
        let mut supplied = without_reports(program, observation);
        if trial.suite().workspace.is_some() {
            // Its script is in the project, which such a workspace does not hold.
            let script = Vec::from_iter(script_of(&command).map(String::from));
            let mut files = own_workspace::named_files(&script, &trial.tree);
            files
                .0
                .retain(|path, _| trial.workspace.file(path).is_none());
            supplied.0.extend(files.0);
        }
        let supplied = supplied.with_layer(&trial.loaded.layer(&program.files));
        Ok(Self {
            trial,
            finished,
            launch: VerifyLaunch {
                setting: trial.checker_setting(),
                verify: program,
                command,
                stdin,
                timeout: program.timeout.unwrap_or(trial.suite().timeout),
            },
            changes: TargetChanges::new(&trial.workspace, observation, program, &supplied),
            supplied,
        })
    }

    fn run(&self) -> Verification {
        let protected = self.changes.undo_protected();
        let config = self.changes.undo_test_config();
        let mut attempt = self.attempt(protected.with_layer(&config));
        let mut doubtful = Layer::default();
        if !config.is_empty()
            && let Verification::Exited(run) = &attempt.verification
        {
            let added_tests = self.added_tests(run);
            if run.tests.is_empty() {
                // Where no test runner reads the configuration, writing it may have been the task.
                attempt = self.attempt(protected);
                doubtful = config;
            } else if run.exit != 0 && !added_tests.is_empty() {
                // The target's own tests may need its configuration, and so go with that.
                attempt = self.attempt(attempt.undone.with_layer(&added_tests));
            }
        }

        doubtful = doubtful.with_layer(&self.doubts_about(&attempt));
        doubtful
            .0
            .retain(|path, _| !attempt.undone.0.contains_key(path));
        if !doubtful.is_empty()
            && let Verification::Exited(run) = &mut attempt.verification
        {
            run.with_originals = Some(Box::new(RunWithOriginals {
                verification: self
                    .attempt(attempt.undone.with_layer(&doubtful))
                    .verification,
                paths: doubtful.0.into_keys().collect(),
            }));
        }
        attempt.verification
    }

    /// Takes back those of the target's changes that may be changes to the test itself.
    fn doubts_about(&self, attempt: &VerifyAttempt) -> Layer {
        let Verification::Exited(run) = &attempt.verification else {
            return Layer::default();
        };
        let named = named_files(&self.launch.command);
        let tests = self.changes.undo_tests(&named, &run.runners());
        if run.exit != 0 {
            return tests;
        }
        tests
            .with_layer(&self.added_tests(run))
            .with_layer(&self.scripts_that_drop_tests(attempt))
    }

    /// Where there are no other tests, or where they are meant to fail, those that the target added are the work.
    fn added_tests(&self, run: &VerifyRun) -> Layer {
        let runners = run.runners();
        let added = self
            .changes
            .undo_added_tests(&named_files(&self.launch.command), &runners);
        if added.is_empty() || !self.launch.verify.accepts(0) || !self.has_other_tests(&runners) {
            return Layer::default();
        }
        added
    }

    fn has_other_tests(&self, runners: &[TestRunner]) -> bool {
        let mut paths = self
            .trial
            .workspace
            .paths()
            .chain(self.supplied.0.keys().map(String::as_str));
        paths.any(|path| {
            let is_scaffolding = path.ends_with("__init__.py") || path.ends_with("conftest.py");
            is_source(path) && is_test_file(runners, path) && !is_scaffolding
        })
    }

    /// A changed script may be the work. It is the test if tests are started without the change that are not with it.
    fn scripts_that_drop_tests(&self, attempt: &VerifyAttempt) -> Layer {
        let scripts = self.changes.undo_scripts(&attempt.started.words);
        if !scripts.is_empty()
            && let Some(untouched) =
                untouched::run(self.trial, &self.launch, &self.supplied, attempt.took)
            && !untouched
                .started
                .test_runs
                .is_subset(&attempt.started.test_runs)
        {
            return scripts;
        }
        Layer::default()
    }

    /// Runs the program on the target's work, less the changes that `undone` takes back.
    fn attempt(&self, undone: Layer) -> VerifyAttempt {
        let files = undone.with_layer(&self.supplied);
        let began = Instant::now();
        let VerifyOutcome {
            mut verification,
            started,
        } = runner::verify(self.finished, &self.launch, &files);
        let took = began.elapsed();
        if let Verification::Exited(run) = &mut verification {
            // Whatever else was in the way, the program has not accepted this answer.
            if self.trial.is_hollow() {
                run.obstacles.clear();
            }
            self.trial.drop_ruled_out(&mut run.obstacles);
            run.restored = undone.0.keys().cloned().collect();
            if run.exit == 0 && !run.tests.is_empty() {
                let inquiry = TestInquiry {
                    trial: self.trial,
                    launch: &self.launch,
                    changes: &self.changes,
                    supplied: &self.supplied,
                };
                run.context = inquiry.context_for(run, took).map(Box::new);
                if self.launch.verify.accepts(0) && !self.changes.is_empty() {
                    let inquiry = ControlInquiry {
                        trial: self.trial,
                        finished: self.finished,
                        launch: &self.launch,
                        supplied: &self.supplied,
                        started: &started,
                        took,
                    };
                    run.control = inquiry.run(run, &files).map(Box::new);
                }
            }
        }
        VerifyAttempt {
            undone,
            verification,
            started,
            took,
        }
    }
}

/// One run of the program.
struct VerifyAttempt {
    /// The target's changes that it did not see.
    undone: Layer,
    verification: Verification,
    started: StartedPrograms,
    took: Duration,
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
