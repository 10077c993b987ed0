//! The files of the arm that a suite is measured against.

use std::{collections::BTreeSet, path::Path};

use super::verify::is_test_file;
use crate::{
    command_line::{script_of, words_of},
    format::{Evaluation, Suite, TestRunner},
    git::Git,
    globs::path_glob_set,
    layer::{FileChange, Layer},
    manifest::changed_files,
    stage::{
        check::{CheckedProject, own_workspace::fixture_folder},
        digest::matching_files,
    },
};

/// Takes the suite's subject away, under every name that it has.
pub fn without_subject(checked: &CheckedProject, evaluation: &Evaluation) -> Layer {
    let tree = &checked.tree;
    let mut subjects = evaluation.suite.subjects.clone();
    subjects.extend(
        evaluation
            .suite
            .subjects
            .iter()
            .map(|path| tree.real_path(path)),
    );
    let mut layer = Layer::default();
    for (path, _) in matching_files(tree, &subjects) {
        if !is_shared_fixture(&evaluation.suite, path) {
            layer.0.insert(path.into(), FileChange::Remove);
        }
    }
    layer
}

/// Both arms start in the same `workspace`, unless a subject lies within that.
fn is_shared_fixture(suite: &Suite, path: &str) -> bool {
    let Some(folder) = fixture_folder(suite) else {
        return false;
    };
    let path = Path::new(path);
    let mut subjects = suite.subjects.iter().map(Path::new);
    path.starts_with(folder)
        && !subjects.any(|subject| subject.starts_with(folder) && path.starts_with(subject))
}

/// Takes the project back to a commit. What asks the questions and checks the answers stays as it is today.
///
/// So do the files that git does not track, such as local settings, unless they are part of the subject.
pub fn at_commit(
    checked: &CheckedProject,
    evaluation: &Evaluation,
    commit: &str,
) -> Result<Layer, String> {
    let CheckedProject { project, tree, .. } = checked;
    let mut layer = Layer::default();
    for path in tree.layer.0.keys() {
        let unpatched = tree.snapshot.read(path).ok().flatten();
        layer
            .0
            .insert(path.clone(), unpatched.unwrap_or(FileChange::Remove));
    }
    let subject = without_subject(checked, evaluation);
    let tracked: BTreeSet<_> = Git::in_project(&project.root)
        .tracked_files()
        .into_iter()
        .collect();
    for path in subject.0.keys().filter(|path| !tracked.contains(*path)) {
        layer.0.insert(path.clone(), FileChange::Remove);
    }

    let harness = harness_files(checked, evaluation);
    for file in changed_files(project, &[commit], &|path| tree.file(path))? {
        let path = file.before.path();
        // Without a program that starts the target, the old version could only fail.
        let is_new_harness =
            file.before.is_absent() && harness.contains(path) && !subject.0.contains_key(path);
        if !is_new_harness {
            layer.0.insert(path.into(), file.before.read(project)?);
        }
    }
    let is_evaluation = evaluation_files(checked, evaluation);
    layer.0.retain(|path, change| {
        let is_subject = evaluation
            .suite
            .subjects
            .iter()
            .any(|subject| subject == path);
        let is_as_today = tree.file(path).unwrap_or(FileChange::Remove) == *change;
        !is_as_today
            && !is_shared_fixture(&evaluation.suite, path)
            && (is_subject || !is_evaluation(path))
    });
    Ok(layer)
}

/// The files that the runner's command and the suite's `setup` name.
fn harness_files(checked: &CheckedProject, evaluation: &Evaluation) -> BTreeSet<String> {
    let runner = &checked.project.manifest.runners[&evaluation.runner.name];
    let mut files = words_of(&runner.command);
    if let Some(setup) = &evaluation.suite.setup {
        files.extend(words_of(&setup.command));
    }
    files
}

/// Tells the suite's fixtures, and the tests that its `verify` programs run.
fn evaluation_files(checked: &CheckedProject, evaluation: &Evaluation) -> impl Fn(&str) -> bool {
    let contract = &checked.project.contracts[&evaluation.suite.contract].contract;
    let of_cases = contract.cases.iter().flat_map(|case| &case.verify);
    let mut patterns = BTreeSet::from_iter(evaluation.suite.fixtures.iter().cloned());
    let mut scripts = BTreeSet::new();
    for verify in contract.verify.iter().chain(of_cases) {
        patterns.extend(verify.protect.iter().cloned());
        scripts.extend(
            script_of(&verify.command).map(|script| script.trim_start_matches("./").to_owned()),
        );
    }
    let globs = path_glob_set(&Vec::from_iter(patterns)).unwrap_or_default();
    let has_verify = contract.has_verify();
    move |path| {
        globs.is_match(path)
            || scripts.contains(path)
            || (has_verify && is_test_file(&[TestRunner::Junit], path))
    }
}

/// The first of the layer's files that the runner also gets from the real project, where the layer does not reach.
pub fn first_bypassed<'l>(
    checked: &CheckedProject,
    evaluation: &Evaluation,
    layer: &'l Layer,
) -> Option<&'l String> {
    let project = &checked.project;
    let runner = &project.manifest.runners[&evaluation.runner.name];
    let real = |path| project.root.join(path).canonicalize().ok();
    let mut given: Vec<_> = runner.home.values().filter_map(real).collect();
    // What `home` copies from within the project follows the arm.
    given.retain(|source| !source.starts_with(&project.root));
    given.extend(runner.read.iter().filter_map(real));
    layer.0.keys().find(|path| {
        let real_file = project.root.join(path);
        given.iter().any(|folder| real_file.starts_with(folder))
    })
}
