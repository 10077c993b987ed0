//! Installs a suite's subject skills where a CLI looks for them.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use crate::{
    format::Fault,
    layer::FileChange,
    runner::{TrialSetup, launch_fault},
    sandbox::Workspace,
};

const ENTRY: &str = "SKILL.md";

/// Each skill is a link in `HOME` to its folder in the workspace. So it is this arm's version, opening it
/// is opening the subject, and the workspace gains no file.
pub fn install(
    trial: &TrialSetup,
    folders: &[&str],
    workspace: &mut Workspace,
) -> Result<(), Fault> {
    let mut installed = BTreeMap::new();
    for skill in trial
        .suite
        .subjects
        .iter()
        .flat_map(|subject| skills_of(trial, subject))
        .collect::<BTreeSet<_>>()
    {
        let path = Path::new(&skill);
        if folders
            .iter()
            .any(|folder| path.parent() == Some(Path::new(folder)))
        {
            continue;
        }
        let name = path
            .file_name()
            .map_or(trial.suite.id.as_str().into(), |name| {
                name.to_string_lossy()
            });
        if let Some(other) = installed.insert(name.to_string(), skill.clone()) {
            return Err(launch_fault(format!(
                "{other} and {skill} would both be installed as the skill `{name}`"
            )));
        }
        let target = workspace.path().join(path);
        workspace.link_home(&format!("{}/{name}", folders[0]), &target)?;
    }
    Ok(())
}

/// The skill that `subject` is, or is part of; else those below it.
fn skills_of(trial: &TrialSetup, subject: &str) -> Vec<String> {
    let is_skill = |folder: &Path| {
        let entry = folder.join(ENTRY).to_string_lossy().into_owned();
        match trial.layer.0.get(&entry) {
            Some(change) => *change != FileChange::Remove,
            None => matches!(trial.snapshot.read(&entry), Ok(Some(_))),
        }
    };
    let subject = Path::new(subject);
    let subject = subject.strip_prefix(".").unwrap_or(subject);
    if let Some(skill) = subject.ancestors().find(|folder| is_skill(folder)) {
        return vec![skill.to_string_lossy().into()];
    }
    let paths = trial
        .snapshot
        .files()
        .map(|(path, _)| path)
        .chain(trial.layer.0.keys().map(String::as_str));
    let folders = paths
        .filter_map(|path| path.strip_suffix(ENTRY)?.strip_suffix('/'))
        .map(Path::new);
    let is_outermost = |folder: &&Path| {
        folder
            .ancestors()
            .filter(|above| is_skill(above))
            .eq([*folder])
    };
    let below = folders
        .filter(|folder| folder.starts_with(subject))
        .filter(is_outermost);
    below
        .map(|folder| folder.to_string_lossy().into())
        .collect()
}
