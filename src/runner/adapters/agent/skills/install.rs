//! Installs a trial's skills and plugins where an agent looks for them.

use std::{collections::BTreeMap, path::Path};

use super::discovery::{Skill, TrialSkills};
use crate::{
    format::Fault,
    runner::{
        adapters::agent::cli::AgentCliFacts,
        context::{SessionContext, TrialSetup},
        support::faults::launch_fault,
    },
    sandbox::{Launch, Workspace},
};

/// Where a skill or a plugin keeps its cases, and the notes on them. It is not installed.
const EVALS_FOLDER: &str = "evals";
/// The folder in `HOME` for the plugins that are not in the workspace.
const PLUGINS_FOLDER: &str = "plugins";

/// Installs a trial's plugins, and those of its skills that the CLI would not find otherwise.
pub fn install(
    trial: &TrialSetup,
    found: &TrialSkills,
    facts: &AgentCliFacts,
    launch: &mut Launch,
    workspace: &mut Workspace,
) -> Result<(), Fault> {
    let mut skills: Vec<_> = found.skills.iter().collect();
    if let Some(flag) = facts.plugin_flag {
        for plugin in &found.plugins {
            let mut folder = workspace.path().join(&plugin.folder);
            if trial.own_workspace.is_some() {
                let destination = Path::new(PLUGINS_FOLDER).join(&plugin.folder);
                copy(trial, found, &plugin.folder, &destination, workspace)?;
                folder = workspace.home().join(destination);
            }
            let folder = folder.to_string_lossy();
            launch
                .argv
                .push(format!("{flag}={}", folder.trim_end_matches('/')));
            skills.retain(|skill| !plugin.provides(&skill.folder));
        }
    }
    if trial.own_workspace.is_none() {
        // The CLI finds these in the workspace by itself.
        skills.retain(|skill| {
            let parent = Path::new(&skill.folder).parent();
            let mut searched = facts.skill_folders.iter().map(Path::new);
            !searched.any(|folder| parent == Some(folder))
        });
    }
    install_skills(trial, found, skills, facts.skill_folders[0], workspace)
}

/// Installs all of a trial's skills in a runner's `skills_dir`.
pub fn install_in_folder(
    context: &SessionContext,
    skills_dir: &str,
    workspace: &mut Workspace,
) -> Result<(), Fault> {
    let Some(trial) = &context.trial else {
        return Ok(());
    };
    context.clock.paused(|| {
        // A program that lists the folder must not crash in the arm without the skill, which would pass for a lift.
        workspace.make_home_folder(skills_dir)?;
        let found = TrialSkills::of(trial.suite, trial.tree, trial.case.trigger.as_deref());
        let skills = found.skills.iter().collect();
        install_skills(trial, &found, skills, skills_dir, workspace)
    })
}

/// What is in the workspace is linked to, so the workspace gains no file. Anything else is copied into `HOME`. Either
/// way the agent gets this arm's version, and opening it is opening the subject.
fn install_skills(
    trial: &TrialSetup,
    found: &TrialSkills,
    skills: Vec<&Skill>,
    skills_dir: &str,
    workspace: &mut Workspace,
) -> Result<(), Fault> {
    let mut installed = BTreeMap::new();
    for skill in skills {
        if let Some(other) = installed.insert(&skill.name, &skill.folder) {
            return Err(launch_fault(format!(
                "{other} and {} would both be installed as the skill `{}`",
                skill.folder, skill.name
            )));
        }
        let destination = format!("{skills_dir}/{}", skill.name);
        if trial.own_workspace.is_some() {
            copy(
                trial,
                found,
                &skill.folder,
                Path::new(&destination),
                workspace,
            )?;
        } else {
            workspace.link_home(&destination, &workspace.path().join(&skill.folder))?;
        }
    }
    Ok(())
}

fn copy(
    trial: &TrialSetup,
    found: &TrialSkills,
    folder: &str,
    destination: &Path,
    workspace: &mut Workspace,
) -> Result<(), Fault> {
    let mut files = trial.tree.files_below(folder);
    files.retain(|relative, _| {
        let path = Path::new(folder).join(relative);
        let mut owners = found
            .skills
            .iter()
            .map(|skill| skill.folder.as_str())
            .chain([folder]);
        !owners.any(|owner| path.starts_with(Path::new(owner).join(EVALS_FOLDER)))
    });
    workspace.install_in_home(destination, trial.tree, &files)
}
