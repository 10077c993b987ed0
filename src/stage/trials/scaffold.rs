//! Gets the workspace and `HOME` ready for a case of `claude plugin eval`, and reads what its graders need at the end.

use std::{collections::BTreeSet, path::Path};

use super::trial::Trial;
use crate::{
    digest::Digest,
    format::{Fault, FileState, Files, GradedFiles, Observation, PluginEval},
    layer::{FileChange, Layer},
    policy::Policy,
    runner::{run_scaffold, scaffold_policy},
    sandbox::{FileTree, Sandbox, Workspace},
};

/// Scaffolds commit without saying who they are.
const GIT_CONFIG: &str = "[user]\n\tname = Developer\n\temail = developer@example.invalid\n";
/// The most bytes of one file that are kept for a grader.
const LARGEST_GRADED_FILE: usize = 4 << 20;

/// The sandbox whose workspaces start as the case's scaffold leaves them. All arms with the same files share one run.
pub fn sandbox(trial: &Trial) -> Result<Sandbox, Fault> {
    let bare = trial.sandbox()?;
    let conditions = trial.case.plugin_eval.as_ref();
    let Some(conditions) = conditions.filter(|own| own.files_digest.is_some()) else {
        return Ok(bare);
    };
    let key = Digest::of_json(&(
        &trial.suite().id,
        &trial.checker_setting().runner.name,
        &conditions.scaffold,
        Vec::from_iter(conditions.shown_paths()),
        trial.workspace.layer.digest(),
    ));
    let setups = trial.context.setups;
    setups.once(key, || prepare(trial, conditions, &bare))
}

fn prepare(trial: &Trial, conditions: &PluginEval, bare: &Sandbox) -> Result<Sandbox, Fault> {
    let setting = trial.checker_setting();
    let mut workspace = bare.workspace(&trial.workspace.layer, &scaffold_policy(setting))?;
    workspace.write_home(".gitconfig", GIT_CONFIG.as_bytes())?;
    if let Some(scaffold) = &conditions.scaffold {
        // Every arm starts from the same files, so the script sees the plugin as it is.
        let project = &trial.context.checked().tree;
        let mut files = Layer::default();
        if let Some(folder) = &scaffold.plugin_folder {
            for (relative, source) in project.files_below(folder) {
                let path = Path::new(folder).join(relative).display().to_string();
                files
                    .0
                    .extend(project.file(&source).map(|file| (path, file)));
            }
        }
        let files = files.with_layer(&attached(trial, [&scaffold.suite_folder]));
        copy_to_home(&mut workspace, &files)?;
        run_scaffold(&mut workspace, setting, &scaffold.script)?;
        workspace.remove_from_home(PluginEval::HOME_FOLDER)?;
    }
    copy_to_home(&mut workspace, &attached(trial, conditions.shown_paths()))?;
    bare.starting_from(workspace, &[])
}

fn attached<'p>(trial: &Trial, paths: impl IntoIterator<Item = &'p String>) -> Layer {
    let in_place = paths.into_iter().map(|path| (path.clone(), path.clone()));
    trial.loaded.layer(&Files::from_iter(in_place))
}

fn copy_to_home(workspace: &mut Workspace, files: &Layer) -> Result<(), Fault> {
    let folder = PluginEval::HOME_FOLDER;
    let mut plain = Files::new();
    for (path, file) in &files.0 {
        if let FileChange::Link { target } = file {
            workspace.link_home(&format!("{folder}/{path}"), Path::new(target))?;
        } else {
            plain.insert(path.clone(), path.clone());
        }
    }
    workspace.install_in_home(Path::new(folder), &FileTree::of_layer(files), &plain)
}

/// For an answer that was given and not launched, graders see its files on top of the scaffold's.
pub fn record_given(trial: &Trial, observation: &mut Observation) -> Result<(), Fault> {
    if trial.case.plugin_eval.is_none() {
        return Ok(());
    }
    let sandbox = sandbox(trial)?;
    let workspace = sandbox.workspace(&trial.workspace.layer, &Policy::default())?;
    record(trial, &sandbox, &workspace, observation)
}

/// Notes which files are new, and the text of those that graders name.
pub fn record(
    trial: &Trial,
    sandbox: &Sandbox,
    finished: &Workspace,
    observation: &mut Observation,
) -> Result<(), Fault> {
    if trial.case.plugin_eval.is_none() {
        return Ok(());
    }
    let mut written = BTreeSet::from_iter(finished.written_paths()?);
    written.extend(observation.files.keys().cloned());
    written.retain(|path| trial.workspace.file(path).is_none() && !sandbox.setup_made(path));
    let mut graded = GradedFiles {
        created: written.into_iter().collect(),
        ..GradedFiles::default()
    };
    for path in trial.case.graded_paths() {
        let text = match observation.files.get(path) {
            Some(FileState::Oversize { .. }) => continue,
            Some(FileState::Text(text)) => Some(text.clone()),
            _ => match finished.read(path)? {
                Some(FileChange::Write { bytes, .. }) if bytes.len() > LARGEST_GRADED_FILE => {
                    continue;
                }
                Some(FileChange::Write { bytes, .. }) => {
                    Some(String::from_utf8_lossy(&bytes).into())
                }
                _ => None,
            },
        };
        graded.texts.insert(path.clone(), text);
    }
    observation.graded_files = Some(Box::new(graded));
    Ok(())
}
