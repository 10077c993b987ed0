//! Chooses the files that trials get: the project's, less those that would give the answers away.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use super::screen::ProjectScreen;
use crate::{
    command_line::words_of,
    error::Error,
    format::{Contract, ProbeKind, StepInput, Suite},
    globs,
    manifest::{LoadedContract, Project, baselines_folder, load_siblings},
    sandbox::{FileSelection, Snapshot},
    store::Store,
};

#[derive(Clone, Copy, PartialEq)]
pub enum SnapshotMode {
    /// Only hashes the files, and writes nothing into the project. That is enough where nothing is launched.
    Scan,
    /// Also copies them into the store's cache, for workspaces to be made from.
    Freeze,
}

/// Adds to the project a warning for each unexpected copy of its answers.
pub fn take_snapshot(project: &mut Project, mode: SnapshotMode) -> Result<Arc<Snapshot>, Error> {
    let store = Store::at(&project.root);
    let settings = &project.manifest.workspace;
    let mut withheld = withheld_by_contracts(project);
    let screen = Arc::new(ProjectScreen::new(
        project,
        &withheld,
        named_for_targets(project),
    ));
    withheld.insert(baselines_folder(&project.manifest_path));
    withheld.extend(store.reports());
    for path in load_siblings(project)
        .into_iter()
        .flat_map(|sibling| sibling.answer_files)
    {
        let relative = path.strip_prefix(&project.root).unwrap_or(&path);
        if !screen.is_wanted(&relative.to_string_lossy()) {
            withheld.insert(path);
        }
    }
    let selection = FileSelection {
        root: project.root.clone(),
        exclude: settings.exclude.clone(),
        provision: settings.provision.clone(),
        programs: project
            .manifest
            .runners
            .values()
            .filter_map(|runner| runner.command.first())
            .map(PathBuf::from)
            .collect(),
        withheld,
        screen: Some(screen.clone()),
    };
    let taken = match mode {
        SnapshotMode::Scan => Snapshot::scan(&selection),
        SnapshotMode::Freeze => {
            store.create()?;
            Snapshot::freeze(&selection, &store.cache())
        }
    };
    project.diagnostics.extend(screen.warnings());
    taken
        .map(Arc::new)
        .map_err(|error| Error::Environment(format!("cannot take the project's snapshot: {error}")))
}

fn withheld_by_contracts(project: &Project) -> BTreeSet<PathBuf> {
    let mut withheld = project.withheld.clone();
    for suite in &project.manifest.suites {
        for path in meant_for_the_target(suite, &project.contracts[&suite.contract]) {
            withheld.remove(&project.root.join(path));
        }
    }
    withheld
}

/// The files that a runner's command names, a prompt inlines or a probe edits.
fn named_for_targets(project: &Project) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for runner in project.manifest.runners.values() {
        paths.extend(words_of(&runner.command));
        paths.extend(
            runner
                .system
                .iter()
                .flat_map(|system| system.reads())
                .cloned(),
        );
    }
    for loaded in project.contracts.values() {
        paths.extend(inlined_or_edited(&loaded.contract).into_iter().cloned());
    }
    paths
}

/// Files that a contract names for its own use, but that the suite also means the target to have.
fn meant_for_the_target<'a>(suite: &Suite, loaded: &'a LoadedContract) -> Vec<&'a String> {
    if loaded.showable.is_empty() {
        return Vec::new();
    }
    let fixtures = globs::path_glob_set(&suite.fixtures).unwrap_or_default();
    let named = inlined_or_edited(&loaded.contract);
    loaded
        .showable
        .iter()
        .filter(|path| named.contains(path) || fixtures.is_match(path))
        .collect()
}

/// The files that a prompt inlines.
pub fn inlined_files(contract: &Contract) -> BTreeSet<&String> {
    let mut paths = BTreeSet::new();
    if let Some(template) = &contract.prompt {
        paths.extend(template.reads());
    }
    for step in contract.cases.iter().flat_map(|case| &case.steps) {
        if let StepInput::Prompt(template) = &step.says {
            paths.extend(template.reads());
        }
    }
    paths
}

/// The files that a prompt inlines or a probe edits.
pub fn inlined_or_edited(contract: &Contract) -> BTreeSet<&String> {
    let mut paths = inlined_files(contract);
    for probe in &contract.probes {
        if let ProbeKind::Edit(edit) = &probe.kind {
            paths.insert(&edit.file);
        }
    }
    paths
}
