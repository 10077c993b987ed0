//! Runs a `verify` program that has passed once more, with control tests that must fail.
//!
//! The run whose output and exit code count has no controls, so they cannot disturb it.

use std::{collections::BTreeSet, time::Duration};

use super::{
    changes::{is_source, is_test_file},
    untouched,
};
use crate::{
    format::{ControlRun, TestReport, UntouchedControl, Verification, VerifyRun},
    layer::{FileChange, Layer},
    runner::{self, StartedPrograms, VerifyLaunch},
    sandbox::Workspace,
    stage::trials::trial::Trial,
};

pub struct ControlInquiry<'a> {
    pub trial: &'a Trial<'a>,
    pub finished: &'a Workspace<'a>,
    pub launch: &'a VerifyLaunch<'a>,
    pub supplied: &'a Layer,
    /// What the run that passed started, and how long it took.
    pub started: &'a StartedPrograms,
    pub took: Duration,
}

impl ControlInquiry<'_> {
    /// `files` is what `passed` had on top of the target's work. Returns `None` if no control could be run.
    pub fn run(&self, passed: &VerifyRun, files: &Layer) -> Option<ControlRun> {
        let controls = self.controls(passed, files, |path| self.finished.read(path).ok()?);
        if controls.is_empty() {
            return None;
        }
        let outcome = runner::verify(self.finished, self.launch, &files.with_layer(&controls));
        let Verification::Exited(controlled) = outcome.verification else {
            return None;
        };
        let mut control = ControlRun {
            tests: controlled.tests,
            untouched: None,
        };
        if !only_adds_failures(&passed.tests, &control.tests) {
            control.untouched = self.on_untouched_project(passed);
        }
        Some(control)
    }

    fn on_untouched_project(&self, passed: &VerifyRun) -> Option<UntouchedControl> {
        let controls = self.controls(passed, self.supplied, |path| {
            self.trial.workspace.file(path)
        });
        let reports_with = |files: &Layer| {
            untouched::run(self.trial, self.launch, files, self.took).map(|facts| facts.run.tests)
        };
        Some(UntouchedControl {
            without: reports_with(self.supplied)?,
            with: reports_with(&self.supplied.with_layer(&controls))?,
        })
    }

    /// Each test file with its control. `read` gives the files that are not in `files`.
    fn controls(
        &self,
        passed: &VerifyRun,
        files: &Layer,
        read: impl Fn(&str) -> Option<FileChange>,
    ) -> Layer {
        let mut controls = Layer::default();
        for path in self.test_files(passed) {
            let file = files.0.get(path).cloned().or_else(|| read(path));
            if let Some(FileChange::Write { bytes, mode }) = file
                && let Ok(text) = str::from_utf8(&bytes)
                && let Some(text) = runner::with_control(path, text, self.started)
            {
                controls.write(path, text.into_bytes(), mode);
            }
        }
        controls
    }

    /// A hidden file, or one that a command names, may hold tests whatever it is called.
    fn test_files(&self, passed: &VerifyRun) -> BTreeSet<&str> {
        let runners = passed.runners();
        let given = self.trial.workspace.paths();
        given
            .filter(|path| is_test_file(&runners, path) || self.started.words.contains(*path))
            .chain(self.supplied.0.keys().map(String::as_str))
            // pytest reads the plugins of these files at another time.
            .filter(|path| is_source(path) && !path.ends_with("conftest.py"))
            .collect()
    }
}

/// Whether the controls plainly failed, so that there is nothing to ask the untouched project.
fn only_adds_failures(without: &[TestReport], with: &[TestReport]) -> bool {
    without.len() == with.len()
        && without.iter().zip(with).all(|(without, with)| {
            let without = without.counts.unwrap_or_default();
            let with = with.counts.unwrap_or_default();
            with.failed > without.failed && with.passed <= without.passed
        })
}
