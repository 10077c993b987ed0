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

/// Where tests, their helpers and their expected values are kept, whatever runs them.
const TEST_FOLDERS: &str = "**/{test,tests,testdata,__tests__,__snapshots__}";

/// What each runner takes for its tests by default.
const TEST_FILES: [(TestRunner, &[&str]); 7] = [
    (
        TestRunner::Pytest,
        &[
            TEST_FOLDERS,
            "**/test_*.py",
            "**/*_test.py",
            "**/conftest.py",
        ],
    ),
    (TestRunner::Unittest, &[TEST_FOLDERS, "**/test*.py"]),
    (TestRunner::Jest, &[TEST_FOLDERS, "**/*.{test,spec}.*"]),
    (TestRunner::Vitest, &[TEST_FOLDERS, "**/*.{test,spec}.*"]),
    (
        TestRunner::Node,
        &[
            TEST_FOLDERS,
            "**/*[._-]test.*[jt]s",
            "**/test.*[jt]s",
            "**/test-*.*[jt]s",
        ],
    ),
    (TestRunner::Cargo, &[TEST_FOLDERS]),
    (TestRunner::Go, &[TEST_FOLDERS, "**/*_test.go"]),
];

/// The code that a test runner loads. Notes and logs may say anything.
const SOURCE_ENDINGS: [&str; 11] = [
    ".py", ".js", ".cjs", ".mjs", ".jsx", ".ts", ".tsx", ".mts", ".rs", ".go", ".sh",
];

/// Files that say which commands to run, and that no command need name.
static TASK_FILES: LazyLock<GlobSet> = LazyLock::new(|| {
    test_config::built_in_globs(&[
        "**/*.{sh,bash,mk}",
        "**/{Makefile,makefile,GNUmakefile,justfile,Justfile,Taskfile.yml}",
        "**/{package.json,pyproject.toml,tox.ini,noxfile.py}",
    ])
});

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

pub fn is_source(path: &str) -> bool {
    SOURCE_ENDINGS.iter().any(|ending| path.ends_with(ending))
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
        self.undo_edits(|path| named.contains(path) || is_test_file(runners, path))
    }

    /// The project's version of each changed file that may start tests. `named` is what any started command names.
    pub fn undo_scripts(&self, named: &BTreeSet<String>) -> Layer {
        self.undo_edits(|path| named.contains(path) || TASK_FILES.is_match(path))
    }

    fn undo_edits(&self, is_chosen: impl Fn(&str) -> bool) -> Layer {
        let mut layer = Layer::default();
        for &path in &self.uncovered {
            if is_chosen(path)
                && let Some(original) = self.tree.file(path)
            {
                layer.0.insert(path.into(), original);
            }
        }
        layer
    }

    /// Removes the code that the target added among the tests, unless it is `named`.
    pub fn undo_added_tests(&self, named: &BTreeSet<String>, runners: &[TestRunner]) -> Layer {
        let mut layer = Layer::default();
        for &path in &self.uncovered {
            if is_source(path)
                && is_test_file(runners, path)
                && !named.contains(path)
                && self.tree.file(path).is_none()
            {
                layer.0.insert(path.into(), FileChange::Remove);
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
