//! The skills that a project has.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use ignore::{DirEntry, WalkBuilder};

use super::{draft::numbered, skill_files};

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
}

impl Skill {
    pub fn path(&self, file: &str) -> String {
        Path::new(&self.folder).join(file).to_string_lossy().into_owned()
    }

    pub fn entry(&self) -> String {
        self.path(ENTRY)
    }

    pub fn subject(&self) -> String {
        if self.folder.is_empty() { self.entry() } else { self.folder.clone() }
    }
}

/// What trials would see, as far as `enter` lets the walk go. Paths are relative to the root.
fn walk(
    root: &Path,
    enter: impl Fn(&Path) -> bool + Send + Sync + 'static,
) -> impl Iterator<Item = (PathBuf, DirEntry)> {
    let relative = |root: &Path, entry: &DirEntry| entry.path().strip_prefix(root).unwrap_or(entry.path()).to_owned();
    let (mut walk, base) = (WalkBuilder::new(root), root.to_owned());
    walk.standard_filters(false).git_ignore(true).require_git(false).sort_by_file_name(Ord::cmp);
    walk.filter_entry(move |entry| enter(&relative(&base, entry)));
    walk.build().flatten().map(move |entry| (relative(root, &entry), entry))
}

pub fn is_in_workspace(root: &Path, file: &str) -> bool {
    let sought = PathBuf::from(file);
    walk(root, move |path| sought.starts_with(path)).any(|(path, _)| path == Path::new(file))
}

/// A hidden folder such as `.claude` is searched only in its `skills`; the rest is caches and copies.
fn may_hold_skills(path: &Path) -> bool {
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    match &parts[..] {
        [.., last] if INSTALLED.contains(&&**last) => false,
        [.., above, hidden, _] if hidden.starts_with('.') && above == "skills" => true,
        [.., hidden, last] if hidden.starts_with('.') => last == "skills",
        _ => true,
    }
}

pub fn skills(root: &Path, notes: &mut Vec<String>) -> Vec<Skill> {
    let mut folders = BTreeSet::new();
    for (path, entry) in walk(root, may_hold_skills).filter(|(path, _)| path.ends_with(ENTRY)) {
        match path.parent().and_then(Path::to_str) {
            _ if !entry.file_type().is_some_and(|kind| kind.is_file()) => {
                notes.push(format!("{} is left out: it is not a plain file", path.display()));
            }
            Some(folder) if !folder.contains(char::is_control) => drop(folders.insert(folder.to_owned())),
            _ => notes.push(format!("{} is left out: its path is not one line of UTF-8", path.display())),
        }
    }
    // One within another skill is that skill's template or test data.
    let is_inner = |folder: &str| {
        let mut above = Path::new(folder).ancestors().skip(1).filter_map(Path::to_str);
        above.any(|above| folders.contains(above) && (!above.is_empty() || folder.starts_with("evals/")))
    };
    let mut ids = BTreeSet::from([skill_files::ID.to_owned()]);
    let skill = |folder: &String| {
        let name = root.join(folder).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let id = numbered(&slug(&name)).find(|id| ids.insert(id.clone())).unwrap_or_default();
        Skill { folder: folder.clone(), id, name }
    };
    folders.iter().filter(|folder| !is_inner(folder)).map(skill).collect()
}

fn slug(name: &str) -> String {
    let name = name.to_lowercase();
    let name = &name[..name.floor_char_boundary(64)];
    let words: Vec<_> = name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "skill".into() } else { words.join("-") }
}

/// A folder that holds only skills becomes a glob, so that the next skill there cannot go unevaluated.
pub fn subjects(root: &Path, skills: &[Skill]) -> Vec<String> {
    let mut families = BTreeMap::<_, BTreeSet<_>>::new();
    for skill in skills {
        let parent = skill.folder.rsplit_once('/').map_or("", |(parent, _)| parent);
        families.entry(parent).or_default().insert(skill.subject());
    }
    let folders_in = |parent: &str| -> BTreeSet<_> {
        let entries = fs::read_dir(root.join(parent)).into_iter().flatten().flatten();
        let names = entries.filter(|entry| entry.path().is_dir()).map(|entry| entry.file_name().display().to_string());
        names.filter(|name| !name.starts_with('.')).map(|name| format!("{parent}/{name}")).collect()
    };
    let of_family = |(parent, members): (&str, BTreeSet<String>)| {
        let plain =
            !parent.is_empty() && parent.chars().all(|letter| letter.is_alphanumeric() || "/-_. ".contains(letter));
        // A folder that is really named `*` would be taken for the glob.
        let glob = format!("{parent}/*");
        if plain && folders_in(parent) == members && !members.contains(&glob) { [glob + "/"].into() } else { members }
    };
    families.into_iter().flat_map(of_family).collect()
}
