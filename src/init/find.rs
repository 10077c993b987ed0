//! The skills that a project has.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use super::{draft::numbered, skill_files};
use crate::{
    error::Error,
    sandbox::{FileSelection, Snapshot},
};

const ENTRY: &str = "SKILL.md";
/// Skills in these belong to other projects.
const INSTALLED: &[&str] = &["node_modules", "site-packages"];

pub struct Skill {
    /// Relative to the root, and empty for the root itself.
    pub folder: String,
    /// Unique, and fit to name a suite and a file.
    pub id: String,
    /// What its folder is called.
    pub name: String,
    pub text: String,
    /// Its own files that the text names, from its folder.
    pub named: BTreeSet<String>,
}

impl Skill {
    pub fn path(&self, file: &str) -> String {
        Path::new(&self.folder)
            .join(file)
            .to_string_lossy()
            .into_owned()
    }

    pub fn entry(&self) -> String {
        self.path(ENTRY)
    }

    pub fn subject(&self) -> String {
        if self.folder.is_empty() {
            self.entry()
        } else {
            self.folder.clone()
        }
    }
}

/// The paths of the files that trials would see, less installed packages.
pub fn files(root: &Path) -> Result<BTreeSet<String>, Error> {
    let exclude = INSTALLED
        .iter()
        .map(|folder| format!("**/{folder}"))
        .collect();
    let snapshot = Snapshot::scan(&FileSelection {
        root: root.into(),
        exclude,
        ..FileSelection::default()
    })
    .map_err(|error| Error::Environment(format!("cannot list the project's files: {error}")))?;
    Ok(snapshot.files().map(|(path, _)| path.to_owned()).collect())
}

/// A hidden folder such as `.claude` is searched only in its `skills`; the rest is caches and copies.
fn is_kept_by_the_project(path: &str) -> bool {
    let parts: Vec<_> = [""].into_iter().chain(path.split('/')).collect();
    parts
        .windows(3)
        .all(|near| !near[1].starts_with('.') || near.contains(&"skills"))
}

pub fn skills(root: &Path, files: &BTreeSet<String>, notes: &mut Vec<String>) -> Vec<Skill> {
    let mut folders = BTreeSet::new();
    for path in files
        .iter()
        .filter(|path| Path::new(path).ends_with(ENTRY) && is_kept_by_the_project(path))
    {
        if root.join(path).is_symlink() {
            notes.push(format!("{path} is left out: it is a link"));
        } else if path.contains(char::is_control) {
            notes.push(format!(
                "{path} is left out: its path has a control character"
            ));
        } else {
            folders.insert(
                path.rsplit_once('/')
                    .map_or("", |(folder, _)| folder)
                    .to_owned(),
            );
        }
    }
    // One within another skill is that skill's template or test data.
    let is_inner = |folder: &str| {
        let mut above = Path::new(folder)
            .ancestors()
            .skip(1)
            .filter_map(Path::to_str);
        above.any(|above| {
            folders.contains(above) && (!above.is_empty() || folder.starts_with("evals/"))
        })
    };
    let mut ids = BTreeSet::from([skill_files::ID.to_owned()]);
    let skill = |folder: &String| {
        let name = root
            .join(folder)
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let id = numbered(&slug(&name))
            .find(|id| ids.insert(id.clone()))
            .unwrap_or_default();
        let mut skill = Skill {
            folder: folder.clone(),
            id,
            name,
            text: String::new(),
            named: BTreeSet::new(),
        };
        skill.text =
            String::from_utf8_lossy(&fs::read(root.join(skill.entry())).unwrap_or_default())
                .into_owned();
        skill.named = paths_in(&skill.text)
            .filter(|path| files.contains(&skill.path(path)))
            .map(Into::into)
            .collect();
        skill
    };
    folders
        .iter()
        .filter(|folder| !is_inner(folder))
        .map(skill)
        .collect()
}

/// Words that may be paths. Case files are left out, as trials never see them.
fn paths_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && !"/-_.".contains(letter));
    let words = words.map(|word| word.trim_start_matches("./").trim_end_matches('.'));
    words.filter(|word| word.contains(['/', '.']) && *word != ENTRY && !word.starts_with("evals"))
}

fn slug(name: &str) -> String {
    let name = name.to_lowercase();
    let name = &name[..name.floor_char_boundary(64)];
    let words: Vec<_> = name
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        "skill".into()
    } else {
        words.join("-")
    }
}

/// A folder that holds only skills becomes a glob, so that the next skill there cannot go unevaluated.
pub fn subjects(root: &Path, skills: &[Skill]) -> Vec<String> {
    let mut families = BTreeMap::<_, BTreeSet<_>>::new();
    for skill in skills {
        let parent = skill
            .folder
            .rsplit_once('/')
            .map_or("", |(parent, _)| parent);
        families.entry(parent).or_default().insert(skill.subject());
    }
    let folders_in = |parent: &str| -> BTreeSet<_> {
        let entries = fs::read_dir(root.join(parent))
            .into_iter()
            .flatten()
            .flatten();
        let names = entries
            .filter(|entry| entry.path().is_dir())
            .map(|entry| entry.file_name().display().to_string());
        names
            .filter(|name| !name.starts_with('.'))
            .map(|name| format!("{parent}/{name}"))
            .collect()
    };
    let of_family = |(parent, members): (&str, BTreeSet<String>)| {
        let plain = !parent.is_empty()
            && parent
                .chars()
                .all(|letter| letter.is_alphanumeric() || "/-_. ".contains(letter));
        // A folder that is really named `*` would be taken for the glob.
        let glob = format!("{parent}/*");
        if plain && folders_in(parent) == members && !members.contains(&glob) {
            [glob + "/"].into()
        } else {
            members
        }
    };
    families.into_iter().flat_map(of_family).collect()
}
