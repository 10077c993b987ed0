//! Writes the manifest's `subjects`: the list of what must be evaluated.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use super::{
    skills::{ProjectSkill, parent_folder},
    text::toml_string,
};

/// The key `subjects` with its comment. A folder that holds only skills becomes a glob, so that the next skill there
/// cannot go unevaluated.
pub fn subjects_setting(root: &Path, skills: &[ProjectSkill]) -> String {
    let mut by_parent: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for skill in skills {
        let siblings = by_parent.entry(parent_folder(&skill.folder)).or_default();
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
        "# Each of these needs a behavioral suite, or a deferral that says what is missing.\nsubjects = [{}]\n\n",
        entries.join(", ")
    )
}

/// Whether the glob `parent/*/` would stand for these subjects and no others.
fn glob_matches_exactly(root: &Path, parent: &str, subjects: &BTreeSet<String>) -> bool {
    let has_no_glob_syntax = parent
        .chars()
        .all(|letter| letter.is_alphanumeric() || "/-_. ".contains(letter));
    // A folder that is really named `*` would be taken for the glob.
    let has_star_folder = subjects.contains(&format!("{parent}/*"));
    !parent.is_empty()
        && has_no_glob_syntax
        && !has_star_folder
        && subfolders(root, parent) == *subjects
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
