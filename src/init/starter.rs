//! Puts the starter evaluation together, and writes it.

use std::{collections::BTreeSet, path::Path};

use rayon::prelude::*;

use super::{
    agent_runner::AgentChoice,
    case_file::find_case_file,
    existing_manifest::ExistingManifest,
    pending_files::{ManifestText, PendingFiles},
    plugin_suites::PluginSuites,
    program,
    project_files::visible_files,
    sample,
    skill_runners::SkillRunners,
    skill_suites::{SkillSuites, SkillWithCases},
    skills::{ProjectSkill, find_skills},
    subjects::subjects_setting,
    summary::InitSummary,
};
use crate::{
    error::Error,
    git::Git,
    manifest::{self, SCHEMA, Severity},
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
    let plugins = PluginSuites::find(root, &files, agent, &mut summary.notes);
    let is_wanted = |skill: &ProjectSkill| !plugins.covers(root, skill);
    let skills = find_skills(root, &files, is_wanted, BTreeSet::new(), &mut summary.notes);

    let mut text = format!("schema = {SCHEMA}\n");
    if manifest.contains('/') {
        text += "root = \"..\"\n";
    }
    if !skills.is_empty() {
        text += &subjects_setting(root, &skills);
        text += &add_suites(&skills, &files, agent, None, &mut pending, &mut summary)?;
    } else if !plugins.is_empty() {
        text += &SkillRunners::choose(agent, None).tables;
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
    text += &plugins.add(
        &SkillRunners::choose(agent, None),
        &mut pending,
        &mut summary,
    );
    summary.files = pending.commit(&ManifestText::Whole(text))?;
    Ok(summary)
}

/// Appends to the manifest at `path` what its project's skills lack. All that is there stays, byte for byte.
pub fn add_to(path: &Path, agent: Option<&AgentChoice>) -> Result<InitSummary, Error> {
    let existing = ExistingManifest::load(path)?;
    let root = &existing.project.root;
    let manifest = &existing.project.manifest_path;
    let manifest = manifest
        .strip_prefix(root)
        .unwrap_or(manifest)
        .to_string_lossy();
    let mut pending = PendingFiles::new(root, &manifest);
    let mut summary = InitSummary::new(&manifest, agent);
    let files = visible_files(root)?;
    let is_new = |skill: &ProjectSkill| !existing.covers(&skill.folder, &skill.subject());
    let skills = find_skills(
        root,
        &files,
        is_new,
        existing.suite_ids(),
        &mut summary.notes,
    );
    if !skills.is_empty() {
        let tables = add_suites(
            &skills,
            &files,
            agent,
            Some(&existing),
            &mut pending,
            &mut summary,
        )?;
        summary.files = pending.commit(&ManifestText::Addition(existing.addition(&tables)?))?;
    }
    Ok(summary)
}

/// Adds the files of the suites for a project's own skills, and returns their part of the manifest.
fn add_suites(
    skills: &[ProjectSkill],
    files: &BTreeSet<String>,
    agent: Option<&AgentChoice>,
    existing: Option<&ExistingManifest>,
    pending: &mut PendingFiles,
    summary: &mut InitSummary,
) -> Result<String, Error> {
    let root = pending.root();
    let owner = default_owner(root, "skill");
    let found: Vec<_> = skills
        .par_iter()
        .map(|skill| {
            find_case_file(root, files, skill).map(|case_file| SkillWithCases { skill, case_file })
        })
        .collect::<Result<_, Error>>()?;
    let runners = SkillRunners::choose(agent, existing);
    let mut suites = SkillSuites::new(&runners);
    for skill in &found {
        suites.add(skill, pending, summary);
    }
    for skill in skills {
        let found = manifest::lint_skill(&skill.skill_file(), skill.text.as_bytes(), &|_| true);
        let errors = found
            .iter()
            .filter(|found| found.severity == Severity::Error);
        summary
            .notes
            .extend(errors.map(|error| format!("{}: {}", error.place, error.message)));
    }
    // A glob could match what an existing manifest's own glob does.
    let may_be_globbed = if existing.is_some_and(|old| !old.suite_ids().is_empty()) {
        &[]
    } else {
        skills
    };
    let mut tables = runners.tables.clone();
    if agent.is_some() {
        tables += &suites.live_tables(root, may_be_globbed);
    } else {
        tables += &suites.deferred_tables(root, may_be_globbed, &owner);
    }
    Ok(tables + &suites.deferral_of_broken(&owner))
}

/// The `owner` of the waivers and deferrals, which names git's user if there is one.
fn default_owner(root: &Path, maintained: &str) -> String {
    let user = Git::in_project(root).line(&["config", "user.name"]);
    match user.unwrap_or_default().as_str() {
        "" => format!("{maintained} maintainers"),
        name => format!("{maintained} maintainers, through {name}"),
    }
}
