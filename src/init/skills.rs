//! Finds the skills that a project has.

use std::{collections::BTreeSet, fs, path::Path};

use super::text::first_available_name;
use crate::manifest::{FrontMatter, SKILL_FILE, is_test_fixture};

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
}

impl ProjectSkill {
    /// The path from the root of a file in the skill's folder.
    pub fn path(&self, file: &str) -> String {
        join(&self.folder, file)
    }

    pub fn skill_file(&self) -> String {
        self.path(SKILL_FILE)
    }

    pub fn parent(&self) -> &str {
        parent_folder(&self.folder)
    }

    /// Agents go by the name of its folder, or by that in its front matter.
    pub fn is_called(&self, name: &str) -> bool {
        let bare = name.rsplit(':').next().unwrap_or(name);
        self.name == bare
            || FrontMatter::parse(&self.text)
                .is_ok_and(|front| front.text("name").is_some_and(|own| own == bare))
    }

    /// Whether a `[[suite]]` without an `id` would give it the one that it has.
    pub fn has_plain_name(&self) -> bool {
        !self.folder.is_empty() && self.id == self.name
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

/// The skills among `files` that `is_wanted` accepts, in the order of their folders. None gets one of `taken_ids`, and
/// `notes` gains a line for each that must be left out.
pub fn find_skills(
    root: &Path,
    files: &BTreeSet<String>,
    is_wanted: impl Fn(&ProjectSkill) -> bool,
    mut taken_ids: BTreeSet<String>,
    notes: &mut Vec<String>,
) -> Vec<ProjectSkill> {
    let folders = skill_folders(root, files, notes);
    let mut outermost: Vec<_> = folders
        .iter()
        .filter(|folder| !is_inside_another_skill(folder, &folders))
        .collect();
    // Of two skills with one name, the deeper is usually a packaged copy, and gets the numbered id.
    outermost.sort_by_key(|folder| folder.matches('/').count());
    let mut skills = Vec::new();
    for folder in outermost {
        let skill = read_skill(root, folder, &taken_ids);
        if is_wanted(&skill) {
            taken_ids.insert(skill.id.clone());
            skills.push(skill);
        }
    }
    skills.sort_by(|a, b| a.folder.cmp(&b.folder));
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
        if is_test_fixture(parent_folder(path)) {
            notes.push(format!("{path} is left out: it is test data"));
        } else if root.join(path).is_symlink() {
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

/// A skill within another is that skill's template or test data. That cannot be said of a skill at the root.
fn is_inside_another_skill(folder: &str, skill_folders: &BTreeSet<String>) -> bool {
    Path::new(folder)
        .ancestors()
        .skip(1)
        .filter_map(Path::to_str)
        .any(|above| !above.is_empty() && skill_folders.contains(above))
}

fn read_skill(root: &Path, folder: &str, taken_ids: &BTreeSet<String>) -> ProjectSkill {
    let location = root.join(folder);
    let name = location.file_name().unwrap_or_default().to_string_lossy();
    let bytes = fs::read(location.join(SKILL_FILE)).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes).into_owned();
    ProjectSkill {
        folder: folder.to_owned(),
        id: first_available_name(&slug(&name), |id| !taken_ids.contains(id)),
        name: name.into_owned(),
        text,
    }
}

/// `name` as words in lower case with hyphens between them.
pub fn slug(name: &str) -> String {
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
fn parent_folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn join(folder: &str, file: &str) -> String {
    Path::new(folder).join(file).to_string_lossy().into_owned()
}
