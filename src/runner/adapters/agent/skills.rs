//! Installs a suite's subject skills where a CLI looks for them.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use crate::{
    format::Fault,
    layer::FileChange,
    runner::{context::TrialSetup, support::faults::launch_fault},
    sandbox::Workspace,
};

const SKILL_FILE: &str = "SKILL.md";

/// Links each skill from the first of `skill_folders`, in `HOME`, to its folder in the workspace.
///
/// With a link, the agent gets this arm's version, opening the skill is opening the subject, and the workspace gains
/// no file.
pub fn install(
    trial: &TrialSetup,
    skill_folders: &[&str],
    workspace: &mut Workspace,
) -> Result<(), Fault> {
    let mut skills = BTreeSet::new();
    for subject in &trial.suite.subjects {
        skills.extend(skills_of_subject(trial, subject));
    }
    let mut installed = BTreeMap::new();
    for skill in &skills {
        let path = Path::new(skill);
        let is_found_in_project = skill_folders
            .iter()
            .any(|folder| path.parent() == Some(Path::new(folder)));
        if is_found_in_project {
            continue;
        }
        let name = match path.file_name() {
            Some(name) => name.to_string_lossy(),
            // The project's root is the skill.
            None => trial.suite.id.as_str().into(),
        };
        if let Some(other) = installed.insert(name.to_string(), skill) {
            return Err(launch_fault(format!(
                "{other} and {skill} would both be installed as the skill `{name}`"
            )));
        }
        let target = workspace.path().join(path);
        workspace.link_home(&format!("{}/{name}", skill_folders[0]), &target)?;
    }
    Ok(())
}

/// The folder of the skill that `subject` is or is part of, or else those of the skills below it.
fn skills_of_subject(trial: &TrialSetup, subject: &str) -> Vec<String> {
    let subject = Path::new(subject);
    let subject = subject.strip_prefix(".").unwrap_or(subject);
    if let Some(skill) = subject.ancestors().find(|folder| is_skill(trial, folder)) {
        return vec![skill.to_string_lossy().into()];
    }
    let project_paths = trial.tree.snapshot.files().map(|(path, _)| path);
    let edited_paths = trial.tree.layer.0.keys().map(String::as_str);
    let mut skills = Vec::new();
    for path in project_paths.chain(edited_paths) {
        if let Some(folder) = folder_of_skill_file(path)
            && folder.starts_with(subject)
            && is_outermost_skill(trial, folder)
        {
            skills.push(folder.to_string_lossy().into());
        }
    }
    skills
}

fn folder_of_skill_file(path: &str) -> Option<&Path> {
    Some(Path::new(path.strip_suffix(SKILL_FILE)?.strip_suffix('/')?))
}

/// Whether `folder` is a skill, and lies within no other.
fn is_outermost_skill(trial: &TrialSetup, folder: &Path) -> bool {
    let mut folders_above = folder.ancestors().skip(1);
    is_skill(trial, folder) && !folders_above.any(|above| is_skill(trial, above))
}

/// Whether `folder` has a `SKILL.md` once the arm's edit is applied.
fn is_skill(trial: &TrialSetup, folder: &Path) -> bool {
    let skill_file = folder.join(SKILL_FILE).to_string_lossy().into_owned();
    match trial.tree.layer.0.get(&skill_file) {
        Some(change) => *change != FileChange::Remove,
        None => matches!(trial.tree.snapshot.read(&skill_file), Ok(Some(_))),
    }
}
