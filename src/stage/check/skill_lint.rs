//! Lints the skills among the subjects.

use std::{collections::BTreeSet, path::Path};

use rayon::prelude::*;

use super::select;
use crate::{
    format::{Request, Stage, Suite},
    layer::FileChange,
    manifest::{Diagnostic, Project, SKILL_FILE, Severity, is_test_fixture, lint_skill},
    sandbox::FileTree,
};

/// `check` gets all that is found. A run gets only the errors, and none for a skill that only scripts and plain
/// models are given.
pub fn diagnostics(project: &Project, tree: &FileTree, request: &Request) -> Vec<Diagnostic> {
    let is_check = request.until == Some(Stage::Check) && request.mutation.is_none();
    let all_skills: BTreeSet<_> = tree.paths().filter_map(skill_folder).collect();
    let mut skills = BTreeSet::new();
    for subject in subjects(project, request, is_check) {
        skills.extend(skills_of_subject(subject, &all_skills));
    }
    let exists = |path: &str| project.root.join(path).exists() || tree.layer.0.contains_key(path);
    let mut found: Vec<_> = skills
        .into_par_iter()
        .flat_map_iter(|folder| {
            let path = folder.join(SKILL_FILE).to_string_lossy().into_owned();
            match tree.file(&tree.real_path(&path)) {
                Some(FileChange::Write { bytes, .. }) => lint_skill(&path, &bytes, &exists),
                _ => Vec::new(),
            }
        })
        .collect();
    found.retain(|diagnostic| is_check || diagnostic.severity == Severity::Error);
    found
}

/// The subjects of the suites that are asked for. A request that names none also answers for those without a suite.
fn subjects<'p>(project: &'p Project, request: &Request, is_check: bool) -> BTreeSet<&'p String> {
    let manifest = &project.manifest;
    let mut subjects = BTreeSet::new();
    if request.suites.is_empty() {
        subjects.extend(&manifest.subjects);
        subjects.extend(manifest.deferred.iter().flat_map(|owed| &owed.subject));
        for subject in manifest.suites.iter().flat_map(|suite| &suite.subjects) {
            subjects.remove(subject);
        }
    }
    for suite in select::matching_suites(project, request) {
        if is_check || installs_skills(project, suite) {
            subjects.extend(&suite.subjects);
        }
    }
    subjects
}

fn installs_skills(project: &Project, suite: &Suite) -> bool {
    let runners = suite.runners.iter();
    runners
        .filter_map(|name| project.manifest.runners.get(name))
        .any(|runner| runner.installs_skills())
}

fn skill_folder(path: &str) -> Option<&Path> {
    let path = Path::new(path);
    path.parent().filter(|_| path.ends_with(SKILL_FILE))
}

/// The skill that `subject` is or is part of, or else the outermost ones below it.
fn skills_of_subject<'t>(subject: &str, skills: &BTreeSet<&'t Path>) -> Vec<&'t Path> {
    let subject = Path::new(subject);
    let subject = subject.strip_prefix(".").unwrap_or(subject);
    if let Some(skill) = subject.ancestors().find_map(|folder| skills.get(folder)) {
        return vec![skill];
    }
    let mut below = Vec::new();
    for &skill in skills {
        if let Ok(rest) = skill.strip_prefix(subject)
            && !is_test_fixture(&rest.to_string_lossy())
            && !below.iter().any(|outer| skill.starts_with(outer))
        {
            below.push(skill);
        }
    }
    below
}
