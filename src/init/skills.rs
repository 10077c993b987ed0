//! Finds the skills that a project has.

use std::{collections::BTreeSet, fs, path::Path};

use super::text::first_available_name;

const SKILL_FILE: &str = "SKILL.md";
/// The most bytes of a folder's name that go into an id.
const LONGEST_SLUG: usize = 64;

/// A folder with a `SKILL.md`.
pub struct ProjectSkill {
    /// The folder's path from the root. It is empty for the root itself.
    pub folder: String,
    /// An id that is unique among the skills, and fit to name a suite and a file.
    pub id: String,
    /// What its folder is called.
    pub name: String,
    /// The content of its `SKILL.md`.
    pub text: String,
    /// The files of its own that the text names, relative to its folder.
    pub referenced_files: BTreeSet<String>,
}

impl ProjectSkill {
    /// The path from the root of a file in the skill's folder.
    pub fn path(&self, file: &str) -> String {
        join(&self.folder, file)
    }

    pub fn skill_file(&self) -> String {
        self.path(SKILL_FILE)
    }

    /// What a suite names as its `subject`. For a skill at the root that is only its `SKILL.md`, not the whole project.
    pub fn subject(&self) -> String {
        if self.folder.is_empty() {
            self.skill_file()
        } else {
            self.folder.clone()
        }
    }
}

/// The skills among `files`, in the order of their folders. None gets one of `reserved_ids`, and `notes` gains a line
/// for each that must be left out.
pub fn find_skills(
    root: &Path,
    files: &BTreeSet<String>,
    reserved_ids: &[&str],
    notes: &mut Vec<String>,
) -> Vec<ProjectSkill> {
    let folders = skill_folders(root, files, notes);
    let mut taken_ids: BTreeSet<String> = reserved_ids.iter().copied().map(String::from).collect();
    let mut skills = Vec::new();
    for folder in &folders {
        if !is_inside_another_skill(folder, &folders) {
            let skill = read_skill(root, folder, files, &taken_ids);
            taken_ids.insert(skill.id.clone());
            skills.push(skill);
        }
    }
    skills
}

/// The folders of all `SKILL.md` files that can be used, nested ones included.
fn skill_folders(
    root: &Path,
    files: &BTreeSet<String>,
    notes: &mut Vec<String>,
) -> BTreeSet<String> {
    let mut folders = BTreeSet::new();
    for path in files {
        if !Path::new(path).ends_with(SKILL_FILE) || is_in_hidden_cache(path) {
            continue;
        }
        if root.join(path).is_symlink() {
            notes.push(format!("{path} is left out: it is a link"));
        } else if path.contains(char::is_control) {
            notes.push(format!(
                "{path} is left out: its path has a control character"
            ));
        } else {
            folders.insert(parent_folder(path).to_owned());
        }
    }
    folders
}

/// Whether `path` is in a hidden folder that has no `skills` directly above or below it. A folder such as `.claude` is
/// searched only in its `skills`; the rest is caches and copies.
fn is_in_hidden_cache(path: &str) -> bool {
    let mut above = "";
    let mut parts = path.split('/').peekable();
    while let Some(folder) = parts.next()
        && let Some(&below) = parts.peek()
    {
        if folder.starts_with('.') && above != "skills" && below != "skills" {
            return true;
        }
        above = folder;
    }
    false
}

/// A skill within another is that skill's template or test data. Everything is within a skill at the root, so there
/// this holds only for `evals/`.
fn is_inside_another_skill(folder: &str, skill_folders: &BTreeSet<String>) -> bool {
    Path::new(folder)
        .ancestors()
        .skip(1)
        .filter_map(Path::to_str)
        .filter(|above| skill_folders.contains(*above))
        .any(|outer| !outer.is_empty() || folder.starts_with("evals/"))
}

fn read_skill(
    root: &Path,
    folder: &str,
    files: &BTreeSet<String>,
    taken_ids: &BTreeSet<String>,
) -> ProjectSkill {
    let location = root.join(folder);
    let name = location.file_name().unwrap_or_default().to_string_lossy();
    let bytes = fs::read(location.join(SKILL_FILE)).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes).into_owned();
    let referenced_files = path_like_words(&text)
        .filter(|word| files.contains(&join(folder, word)))
        .map(String::from)
        .collect();
    ProjectSkill {
        folder: folder.to_owned(),
        id: first_available_name(&slug(&name), |id| !taken_ids.contains(id)),
        name: name.into_owned(),
        text,
        referenced_files,
    }
}

/// The words of `text` that may be paths. Case files are left out, as trials never see them.
fn path_like_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && !"/-_.".contains(letter))
        .map(|word| word.trim_start_matches("./").trim_end_matches('.'))
        .filter(|word| word.contains(['/', '.']))
        .filter(|word| *word != SKILL_FILE && !word.starts_with("evals"))
}

/// `name` as words in lower case with hyphens between them.
fn slug(name: &str) -> String {
    let name = name.to_lowercase();
    let words: Vec<&str> = name[..name.floor_char_boundary(LONGEST_SLUG)]
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        "skill".into()
    } else {
        words.join("-")
    }
}

/// The folder that holds `path`, which is empty at the root.
pub fn parent_folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn join(folder: &str, file: &str) -> String {
    Path::new(folder).join(file).to_string_lossy().into_owned()
}
