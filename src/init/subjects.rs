//! Writes lists of skills, as globs where those say the same.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use super::{skills::ProjectSkill, text::toml_string};
use crate::manifest::SKILL_FILE;

/// The key `subjects` with its comment. A folder that holds only skills becomes a glob, so that the next skill there
/// cannot go unevaluated.
pub fn subjects_setting(root: &Path, skills: &[ProjectSkill]) -> String {
    let mut by_parent: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for skill in skills {
        let siblings = by_parent.entry(skill.parent()).or_default();
        siblings.insert(skill.subject());
    }
    let mut entries = Vec::new();
    for (parent, subjects) in &by_parent {
        if glob_matches_exactly(root, parent, subjects) {
            entries.push(toml_string(&format!("{parent}/*/")));
        } else {
            entries.extend(subjects.iter().map(|subject| toml_string(subject)));
        }
    }
    format!(
        "# Each of these needs a behavioral suite, or a deferral that says what is missing.\nsubjects = [{}]\n",
        entries.join(", ")
    )
}

/// The glob for a suite's `subject`, if the skills in `parent` are all among `skills` and need no id of their own.
pub fn glob_of_skills(root: &Path, parent: &str, skills: &[ProjectSkill]) -> Option<String> {
    let mut in_parent = subfolders(root, parent);
    in_parent.retain(|folder| root.join(folder).join(SKILL_FILE).exists());
    let siblings = skills.iter().filter(|skill| skill.parent() == parent);
    let plain: BTreeSet<_> = siblings
        .filter(|skill| skill.has_plain_name())
        .map(ProjectSkill::subject)
        .collect();
    (is_literal(parent) && plain.len() > 1 && plain == in_parent).then(|| format!("{parent}/*"))
}

/// Whether the glob `parent/*/` would stand for these subjects and no others.
fn glob_matches_exactly(root: &Path, parent: &str, subjects: &BTreeSet<String>) -> bool {
    // A folder that is really named `*` would be taken for the glob.
    let has_star_folder = subjects.contains(&format!("{parent}/*"));
    is_literal(parent) && !has_star_folder && subfolders(root, parent) == *subjects
}

fn is_literal(folder: &str) -> bool {
    let is_plain = |letter: char| letter.is_alphanumeric() || "/-_. ".contains(letter);
    !folder.is_empty() && folder.chars().all(is_plain)
}

/// The paths of the folders in `parent` that are not hidden.
fn subfolders(root: &Path, parent: &str) -> BTreeSet<String> {
    let mut folders = BTreeSet::new();
    let Ok(entries) = fs::read_dir(root.join(parent)) else {
        return folders;
    };
    for entry in entries.flatten() {
        let name = entry.file_name().display().to_string();
        if entry.path().is_dir() && !name.starts_with('.') {
            folders.insert(format!("{parent}/{name}"));
        }
    }
    folders
}
