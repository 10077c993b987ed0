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
    text::commented_out,
    trigger_sets::find_trigger_sets,
    trigger_suites::add_trigger_suites,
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
    }
    if !skills.is_empty() || !plugins.is_empty() {
        let found = FoundFiles {
            files: &files,
            new_skills: &skills,
            all_skills: &all_skills(root, &files),
        };
        text += &add_suites(&found, agent, None, &mut pending, &mut summary)?;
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
    let mut files = visible_files(root)?;
    let is_new = |skill: &ProjectSkill| !existing.covers(&skill.folder, &skill.subject());
    let skills = find_skills(
        root,
        &files,
        is_new,
        existing.suite_ids(),
        &mut summary.notes,
    );
    existing.remove_trigger_sets(&mut files);
    let found = FoundFiles {
        files: &files,
        new_skills: &skills,
        all_skills: &all_skills(root, &files),
    };
    let tables = add_suites(&found, agent, Some(&existing), &mut pending, &mut summary)?;
    if !summary.skills.is_empty() || !summary.trigger_sets.is_empty() {
        summary.files = pending.commit(&ManifestText::Addition(existing.addition(&tables)?))?;
    }
    Ok(summary)
}

/// A skill that needs no behavioral suite may still have a trigger set.
fn all_skills(root: &Path, files: &BTreeSet<String>) -> Vec<ProjectSkill> {
    find_skills(root, files, |_| true, BTreeSet::new(), &mut Vec::new())
}

/// What a project has that suites can be made of.
struct FoundFiles<'a> {
    files: &'a BTreeSet<String>,
    /// The skills that have no behavioral suite yet.
    new_skills: &'a [ProjectSkill],
    all_skills: &'a [ProjectSkill],
}

/// Adds the files of the suites for a project's own skills, and returns their part of the manifest.
fn add_suites(
    project: &FoundFiles,
    agent: Option<&AgentChoice>,
    existing: Option<&ExistingManifest>,
    pending: &mut PendingFiles,
    summary: &mut InitSummary,
) -> Result<String, Error> {
    let root = pending.root();
    let skills = project.new_skills;
    let owner = default_owner(root, "skill");
    let found: Vec<_> = skills
        .par_iter()
        .map(|skill| {
            let mut notes = Vec::new();
            let case_file = find_case_file(root, project.files, skill, &mut notes)?;
            Ok((SkillWithCases { skill, case_file }, notes))
        })
        .collect::<Result<_, Error>>()?;
    let runners = SkillRunners::choose(agent, existing);
    let mut suites = SkillSuites::new(&runners);
    for (skill, notes) in &found {
        summary.notes.extend_from_slice(notes);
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
    let mut sets = find_trigger_sets(root, project.files, project.all_skills, &mut summary.notes)?;
    let is_new = |skill: &&ProjectSkill| skills.iter().any(|new| new.folder == skill.folder);
    if agent.is_none() {
        // A suite in comments covers nothing, so every later `init` would add it again.
        sets.retain(|sets| sets.skills.iter().all(is_new));
    }
    let mut taken_ids = existing
        .map(ExistingManifest::suite_ids)
        .unwrap_or_default();
    taken_ids.extend(skills.iter().map(|skill| skill.id.clone()));
    let is_free_id = |id: &str| !taken_ids.contains(id);
    let routing = add_trigger_suites(&sets, &runners.agent, is_free_id, pending, summary);

    let mut tables = runners.tables.clone();
    if agent.is_some() {
        tables += &suites.live_tables(root, may_be_globbed);
        tables += &routing;
    } else {
        tables += &suites.deferred_tables(root, may_be_globbed, &owner);
        tables += &commented_out(&routing);
    }
    Ok(tables + &suites.deferral_of_broken(&owner))
}

/// The `owner` of the waivers and deferrals, which names git's user if there is one.
pub(super) fn default_owner(root: &Path, maintained: &str) -> String {
    let user = Git::in_project(root).line(&["config", "user.name"]);
    match user.unwrap_or_default().as_str() {
        "" => format!("{maintained} maintainers"),
        name => format!("{maintained} maintainers, through {name}"),
    }
}
