//! Puts the starter evaluation together, and writes it.

use std::{collections::BTreeSet, path::Path};

use rayon::prelude::*;

use super::{
    agent_runner::{AgentChoice, runner_table},
    behavior_suite::BehaviorSuite,
    pending_files::PendingFiles,
    program,
    project_files::visible_files,
    sample, skill_files_suite,
    skills::{ProjectSkill, find_skills},
    subjects::subjects_setting,
    summary::InitSummary,
};
use crate::{
    error::Error,
    git::Git,
    manifest::{self, SCHEMA},
};

/// Writes all of the starter below `root`, or none of it. `manifest` is relative to `root`.
pub fn write(
    root: &Path,
    manifest: &str,
    agent: Option<&AgentChoice>,
) -> Result<InitSummary, Error> {
    let mut pending = PendingFiles::new(root, manifest);
    let mut summary = InitSummary::new(manifest, agent);
    // Commands search upwards for a manifest of this name, so the new one hides any above it.
    if Path::new(manifest).ends_with("evals.toml")
        && let Some(outer) = root.parent().and_then(manifest::find_manifest)
    {
        let note = format!("commands in this folder no longer find {}", outer.display());
        summary.notes.push(note);
    }
    let files = visible_files(root)?;
    let skills = find_skills(root, &files, &[skill_files_suite::ID], &mut summary.notes);

    let mut text = format!("schema = {SCHEMA}\n");
    if manifest.contains('/') {
        text += "root = \"..\"\n";
    }
    if !skills.is_empty() {
        text += &add_suites(&skills, &files, agent, &mut pending, &mut summary)?;
    } else if agent.is_none()
        && let Some(tables) = program::add(
            &files,
            &default_owner(root, "project"),
            &mut pending,
            &mut summary,
        )
    {
        text += &tables;
    } else {
        text += &sample::add(&mut pending, agent);
    }
    summary.files = pending.commit(&text)?;
    Ok(summary)
}

/// Adds the files of the suites for a project's own skills, and returns their part of the manifest.
fn add_suites(
    skills: &[ProjectSkill],
    files: &BTreeSet<String>,
    agent: Option<&AgentChoice>,
    pending: &mut PendingFiles,
    summary: &mut InitSummary,
) -> Result<String, Error> {
    let root = pending.root();
    let owner = default_owner(root, "skill");
    let suites: Vec<BehaviorSuite> = skills
        .par_iter()
        .map(|skill| BehaviorSuite::plan(root, files, skill))
        .collect::<Result<_, Error>>()?;
    let mut tables = subjects_setting(root, skills);
    tables += &skill_files_suite::add(pending, skills, &owner, &mut summary.notes)?;
    tables += &runner_table(agent);
    for suite in &suites {
        tables += &suite.add(pending, agent, &owner, summary);
    }
    Ok(tables)
}

/// The `owner` of the waivers and deferrals, which names git's user if there is one.
fn default_owner(root: &Path, maintained: &str) -> String {
    let user = Git::in_project(root).line(&["config", "user.name"]);
    match user.unwrap_or_default().as_str() {
        "" => format!("{maintained} maintainers"),
        name => format!("{maintained} maintainers, through {name}"),
    }
}
