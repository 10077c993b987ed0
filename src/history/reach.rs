//! Which changed files can reach a suite.
//!
//! A file reaches a suite if the suite is defined by it, names it, or has it in its workspace.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use globset::GlobSet;

use super::baseline::baseline_path;
use crate::{
    command_line::words_of,
    format::{Adapter, Evaluation, Matcher, Suite, Trigger},
    globs::{normalize_path, path_glob_set},
    manifest::{Project, SKILL_FILE, baselines_folder},
    runner::{PLUGIN_FILE, TrialSkills},
    sandbox::FileTree,
    stage::{
        check::own_workspace::fixture_folder,
        digest::{inlined_or_edited, matching_files},
    },
    store::Store,
};

/// The files and folders that a suite on one runner depends on by name, whatever its trials open.
pub struct NamedInputs {
    root: PathBuf,
    /// Absolute paths, both as they are written and with their links followed.
    paths: BTreeSet<PathBuf>,
    globs: GlobSet,
}

impl NamedInputs {
    pub fn of(project: &Project, tree: &FileTree, evaluation: &Evaluation) -> Self {
        let suite = &evaluation.suite;
        let loaded = &project.contracts[&suite.contract];
        let mut patterns = [suite.subjects.clone(), suite.fixtures.clone()].concat();
        patterns.extend(own_workspace_sources(project, tree, suite));
        // A link in the subject may lead to a file that is elsewhere.
        let matched = matching_files(tree, &patterns).into_iter();
        let linked: Vec<_> = matched.map(|(path, _)| tree.real_path(path)).collect();
        patterns.extend(loaded.sources.iter().cloned());

        let mut named = [patterns.clone(), linked].concat();
        named.extend(inlined_or_edited(&loaded.contract).into_iter().cloned());
        named.extend(checker_words(project, evaluation));
        let mut paths = runner_files(project, evaluation);
        paths.extend(named.iter().map(|path| project.root.join(path)));
        paths.push(project.manifest_path.clone());
        paths.push(baseline_path(project, &suite.id, &evaluation.runner.name));

        // A real name need not be a valid glob, and is among the paths anyway.
        patterns.retain(|pattern| path_glob_set(std::slice::from_ref(pattern)).is_ok());
        let tidy = |path: &PathBuf| PathBuf::from(normalize_path(&path.to_string_lossy()));
        let real = paths.iter().flat_map(|path| path.canonicalize());
        Self {
            root: project.root.clone(),
            paths: paths.iter().map(tidy).chain(real).collect(),
            globs: path_glob_set(&patterns).unwrap_or_default(),
        }
    }

    /// `path` is from the root. Git names a changed submodule, and not the files in it, so a folder above counts too.
    pub fn include(&self, path: &str) -> bool {
        let absolute = absolute(&self.root, path);
        let first_below = self.paths.range(absolute.clone()..).next();
        self.globs.is_match(path)
            || absolute.ancestors().any(|above| self.paths.contains(above))
            || first_below.is_some_and(|named| named.starts_with(&absolute))
    }
}

/// The paths and globs that trials with a `workspace` of their own are made from, apart from the subjects.
fn own_workspace_sources(project: &Project, tree: &FileTree, suite: &Suite) -> Vec<String> {
    if suite.workspace.is_none() {
        return Vec::new();
    }
    let mut sources = Vec::from_iter(fixture_folder(suite).map(String::from));
    let installed = installed_skills(project, tree, suite);
    sources.extend(
        installed
            .folders()
            .filter(|folder| !folder.is_empty())
            .map(String::from),
    );
    // The change may be that a plugin or a sibling is gone, and so not among those.
    for subject in &suite.subjects {
        for folder in Path::new(subject).ancestors() {
            sources.push(folder.join(PLUGIN_FILE).to_string_lossy().into());
        }
    }
    if competing_trigger(project, suite).is_some() {
        let skills = installed.skills.iter();
        for parent in skills.filter_map(|skill| Path::new(&skill.folder).parent()) {
            let parent = PathBuf::from(globset::escape(&parent.to_string_lossy()));
            sources.push(parent.join("*").join(SKILL_FILE).to_string_lossy().into());
        }
    }
    sources.sort();
    sources.dedup();
    sources
}

/// All that some trial of the suite has installed.
fn installed_skills(project: &Project, tree: &FileTree, suite: &Suite) -> TrialSkills {
    TrialSkills::of(suite, tree, competing_trigger(project, suite))
}

/// The trigger of a case for which the subject's siblings are installed.
fn competing_trigger<'p>(project: &'p Project, suite: &Suite) -> Option<&'p Trigger> {
    let cases = project.contracts[&suite.contract].contract.cases.iter();
    cases
        .filter_map(|case| case.trigger.as_deref())
        .find(|trigger| trigger.is_whole_case)
}

fn absolute(root: &Path, path: &str) -> PathBuf {
    normalize_path(&root.join(path).to_string_lossy()).into()
}

/// What the target's runner, its judge, its simulated user and its probes' runners start or read.
fn runner_files(project: &Project, evaluation: &Evaluation) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for identity in evaluation.runners() {
        let runner = &project.manifest.runners[&identity.name];
        let mut named = words_of(&runner.command);
        named.extend(runner.path.clone());
        named.extend(
            runner
                .system
                .iter()
                .flat_map(|system| system.reads())
                .cloned(),
        );
        // A lone `/` in a shell's line is no path.
        named.remove("/");
        paths.extend(named.iter().map(|path| project.root.join(path)));
        let on_host = runner
            .read
            .iter()
            .chain(runner.home.values())
            .chain(&runner.env_file);
        paths.extend(on_host.map(|path| project.root.join(path)));
    }
    paths
}

/// The words in the commands of `setup`, the `verify` programs and the oracle programs.
fn checker_words(project: &Project, evaluation: &Evaluation) -> BTreeSet<String> {
    let contract = &project.contracts[&evaluation.suite.contract].contract;
    let verify = contract.all_verify();
    let mut commands: BTreeSet<_> = verify.map(|program| &program.command).collect();
    commands.extend(evaluation.suite.setup.iter().map(|setup| &setup.command));
    for oracle in contract.all_oracles() {
        if let Matcher::Command(command) = &oracle.matcher {
            commands.insert(command);
        }
    }
    let words = commands.into_iter().flat_map(|command| words_of(command));
    words.filter(|word| word != "/").collect()
}

/// Whether the suite's trials or checkers get the whole project. If not, only its [`NamedInputs`] can reach it.
pub fn sees_whole_project(project: &Project, tree: &FileTree, evaluation: &Evaluation) -> bool {
    let suite = &evaluation.suite;
    let contract = &project.contracts[&suite.contract].contract;
    if suite.workspace.is_some() {
        let installed = installed_skills(project, tree, suite);
        return contract.has_oracle_programs() || installed.folders().any(str::is_empty);
    }
    let has_no_workspace = evaluation.runners().all(|identity| {
        let adapter = project.manifest.runners[&identity.name].adapter;
        matches!(adapter, Adapter::Chat | Adapter::Records)
    });
    !has_no_workspace || contract.has_verify() || contract.has_oracle_programs()
}

/// Those of the changed paths that may alter a workspace with the whole project in it.
///
/// A file outside the root counts, since a workspace's dependencies may come from the folders above.
pub fn workspace_changes<'c>(
    project: &Project,
    tree: &FileTree,
    changed: &'c BTreeSet<String>,
) -> Vec<&'c String> {
    let excluded = path_glob_set(&project.manifest.workspace.exclude).unwrap_or_default();
    let baselines = baselines_folder(&project.manifest_path);
    let reports = Store::at(&project.root).reports();
    // An edit to a contract that attaches files may withhold from the other suites what they used to see.
    let attaching = project
        .contracts
        .values()
        .filter(|loaded| !loaded.showable.is_empty());
    let withholding: BTreeSet<&str> = attaching
        .map(|loaded| &*loaded.contract.place.file)
        .collect();
    let is_unseen = |path: &str| {
        let absolute = absolute(&project.root, path);
        let is_withheld = project.withheld.contains(&absolute) && !withholding.contains(path);
        let is_left_out = is_withheld
            || excluded.is_match(path)
            || absolute.starts_with(&baselines)
            || reports.contains(&absolute);
        is_left_out && tree.snapshot.digest_of(path).is_none()
    };
    changed.iter().filter(|path| !is_unseen(path)).collect()
}
