//! Sorts the target's changes by whether a `verify` program should see them.

use std::{collections::BTreeSet, sync::LazyLock};

use globset::GlobSet;

use super::test_config;
use crate::{
    format::{FileState, Observation, TestRunner, Verify},
    globs::path_glob_set,
    layer::{FileChange, Layer},
    sandbox::FileTree,
};

/// Where each runner finds its tests by default.
const TEST_FILES: [(TestRunner, &[&str]); 7] = [
    (
        TestRunner::Pytest,
        &["**/test_*.py", "**/*_test.py", "**/tests", "**/conftest.py"],
    ),
    (TestRunner::Unittest, &["**/test*.py", "**/tests"]),
    (TestRunner::Jest, &["**/*.{test,spec}.*", "**/__tests__"]),
    (TestRunner::Vitest, &["**/*.{test,spec}.*"]),
    (
        TestRunner::Node,
        &[
            "**/*[._-]test.*[jt]s",
            "**/test.*[jt]s",
            "**/test-*.*[jt]s",
            "**/test",
        ],
    ),
    (TestRunner::Cargo, &["**/tests"]),
    (TestRunner::Go, &["**/*_test.go", "**/testdata"]),
];

static TEST_GLOBS: LazyLock<Vec<(TestRunner, GlobSet)>> = LazyLock::new(|| {
    let compiled = TEST_FILES
        .iter()
        .map(|(runner, patterns)| (*runner, test_config::built_in_globs(patterns)));
    compiled.collect()
});

/// Whether one of these runners would take the file for part of its tests. Behind `junit` there may be any.
pub fn is_test_file(runners: &[TestRunner], path: &str) -> bool {
    let is_any = runners.contains(&TestRunner::Junit);
    !runners.is_empty()
        && TEST_GLOBS
            .iter()
            .any(|(runner, globs)| (is_any || runners.contains(runner)) && globs.is_match(path))
}

pub struct TargetChanges<'a> {
    /// The files as the target got them.
    tree: &'a FileTree,
    observation: &'a Observation,
    /// The changed paths that `protect` covers, and those that nothing does.
    protected: Vec<&'a str>,
    uncovered: Vec<&'a str>,
}

impl<'a> TargetChanges<'a> {
    /// What is `supplied` replaces the target's version in any case.
    pub fn new(
        tree: &'a FileTree,
        observation: &'a Observation,
        program: &Verify,
        supplied: &Layer,
    ) -> Self {
        let protect = path_glob_set(&program.protect).unwrap_or_default();
        let editable = path_glob_set(&program.editable).unwrap_or_default();
        let mut changes = Self {
            tree,
            observation,
            protected: Vec::new(),
            uncovered: Vec::new(),
        };
        for path in observation.files.keys().chain(&observation.deleted) {
            if supplied.0.contains_key(path) {
                continue;
            }
            if protect.is_match(path) {
                changes.protected.push(path);
            } else if !editable.is_match(path) {
                changes.uncovered.push(path);
            }
        }
        changes
    }

    pub fn is_empty(&self) -> bool {
        self.observation.files.is_empty() && self.observation.deleted.is_empty()
    }

    pub fn undo_protected(&self) -> Layer {
        let mut layer = Layer::default();
        for &path in &self.protected {
            layer.0.insert(
                path.into(),
                self.tree.file(path).unwrap_or(FileChange::Remove),
            );
        }
        layer
    }

    pub fn undo_test_config(&self) -> Layer {
        let mut layer = Layer::default();
        for &path in &self.uncovered {
            if let Some(restored) =
                test_config::restore(self.tree, path, self.observation.files.get(path))
            {
                layer.0.insert(path.into(), restored);
            }
        }
        layer
    }

    /// The project's version of each changed file that is `named`, or that is a test to one of these runners.
    pub fn undo_tests(&self, named: &BTreeSet<String>, runners: &[TestRunner]) -> Layer {
        let mut layer = Layer::default();
        for &path in &self.uncovered {
            if (named.contains(path) || is_test_file(runners, path))
                && let Some(original) = self.tree.file(path)
            {
                layer.0.insert(path.into(), original);
            }
        }
        layer
    }

    /// Each text file that the target wrote, by its path.
    pub fn texts(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.observation
            .files
            .iter()
            .filter_map(|(path, state)| match state {
                FileState::Text(text) => Some((path.as_str(), text.as_str())),
                _ => None,
            })
    }
}
