//! The files of the arm that a suite is measured against.

use std::{collections::BTreeSet, path::Path};

use super::verify::is_test_file;
use crate::{
    command_line::{script_of, words_of},
    format::{Contract, Evaluation, Suite, TestRunner},
    git::Git,
    globs::{RankedGlobs, path_glob_set},
    layer::{FileChange, Layer},
    manifest::changed_files,
    sandbox::FileTree,
    stage::{
        check::{CheckedProject, own_workspace::fixture_folder},
        digest::{inlined_files, matching_files},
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
        let is_as_today = tree.file(path).unwrap_or(FileChange::Remove) == *change;
        !is_as_today && !is_shared_fixture(&evaluation.suite, path) && !is_evaluation(path)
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
///
/// A fixture within a subject is one only if it is named more closely. A script there is what is being tested.
fn evaluation_files(checked: &CheckedProject, evaluation: &Evaluation) -> impl Fn(&str) -> bool {
    let contract = &checked.project.contracts[&evaluation.suite.contract].contract;
    let protected: BTreeSet<_> = contract
        .all_verify()
        .flat_map(|verify| verify.protect.iter().cloned())
        .collect();
    let protected = path_glob_set(&Vec::from_iter(protected)).unwrap_or_default();
    let scripts = verify_scripts(contract);
    let has_verify = contract.has_verify();
    let subjects = &evaluation.suite.subjects;
    let subject_globs = RankedGlobs::new(subjects);
    let fixture_globs = RankedGlobs::new(&evaluation.suite.fixtures);
    move |path| {
        if subjects.iter().any(|subject| subject == path) {
            return false;
        }
        // The whole project as the subject says nothing of any one file.
        let in_subject = subject_globs.closest(path).filter(|&depth| depth > 0);
        protected.is_match(path)
            || (has_verify && is_test_file(&[TestRunner::Junit], path))
            || fixture_globs.closest(path) > in_subject
            || (scripts.contains(path) && in_subject.is_none())
    }
}

fn verify_scripts(contract: &Contract) -> BTreeSet<String> {
    let scripts = contract
        .all_verify()
        .filter_map(|verify| script_of(&verify.command));
    scripts.map(String::from).collect()
}

/// The first file or folder that today's suite names, and that the arm has nothing of, as after a rename.
///
/// The old version would fail for that alone, and any new one would look better.
pub fn first_missing(
    checked: &CheckedProject,
    evaluation: &Evaluation,
    layer: &Layer,
) -> Option<String> {
    let project = &checked.project;
    let contract = &project.contracts[&evaluation.suite.contract].contract;
    let runner = &project.manifest.runners[&evaluation.runner.name];
    let mut named = harness_files(checked, evaluation);
    named.extend(evaluation.suite.subjects.iter().cloned());
    named.extend(inlined_files(contract).into_iter().cloned());
    named.extend(
        runner
            .system
            .iter()
            .flat_map(|system| system.reads())
            .cloned(),
    );
    named.extend(verify_scripts(contract));
    for source in runner.home.values() {
        let in_project = source.strip_prefix(&project.root).ok();
        named.extend(in_project.and_then(Path::to_str).map(String::from));
    }
    let then = checked.tree.with_layer(layer);
    let has = |tree: &FileTree, path: &str| {
        tree.file(&tree.real_path(path)).is_some() || !tree.files_below(path).is_empty()
    };
    named
        .into_iter()
        .find(|path| has(&checked.tree, path) && !has(&then, path))
}

/// The first provisioned folder that holds a part of the subject. Every arm gets the same one.
pub fn first_provisioned<'c>(
    checked: &'c CheckedProject,
    evaluation: &Evaluation,
) -> Option<&'c String> {
    let suite = &evaluation.suite;
    if suite.workspace.is_some() {
        return None;
    }
    let within = path_glob_set(&suite.subjects).unwrap_or_default();
    let mut folders = checked.tree.snapshot.provisioned_folders();
    folders.find(|folder| {
        let holds = |subject| Path::new(subject).starts_with(folder);
        within.is_match(folder) || suite.subjects.iter().any(holds)
    })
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
