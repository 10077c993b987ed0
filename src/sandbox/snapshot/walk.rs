//! Lists the files that a selection shows, in parallel.

use std::{
    collections::{BTreeSet, HashSet},
    ffi::{OsStr, OsString},
    fs::{self, DirEntry},
    io, mem,
    path::{Path, PathBuf},
    sync::Mutex,
};

use globset::GlobSet;
use ignore::gitignore::Gitignore;
use rayon::prelude::*;

use super::{
    entry::SnapshotEntry,
    ignored::wanted_though_ignored,
    selection::{FileSelection, ProjectLocation},
};
use crate::{
    git::Git,
    sandbox::{dependencies::DependencyFolder, errors::with_path, files::FileStamp, locking::lock},
};

/// Lists the entries in path order, without digests. `cache` is left out if it is in the project.
pub fn list_project(
    selection: &FileSelection,
    cache: Option<&Path>,
) -> io::Result<(ProjectLocation, Vec<SnapshotEntry>)> {
    let mut location = ProjectLocation::of(selection)?;
    let root = &location.root;
    let mut unlisted: HashSet<&str> = location.shared_paths().map(String::as_str).collect();
    for path in location.withheld.iter().map(PathBuf::as_path).chain(cache) {
        unlisted.extend(path.strip_prefix(root).ok().and_then(Path::to_str));
    }
    let walker = ProjectWalker {
        root,
        exclude: crate::globs::path_glob_set(&selection.exclude).map_err(io::Error::other)?,
        unlisted,
        left_out: Mutex::default(),
        dependencies: Mutex::default(),
    };
    let outer_rules = match &location.work_tree {
        Some(work_tree) => rules_above(root, work_tree).unwrap_or_default(),
        None => Vec::new(),
    };
    let mut entries = walker.walk("", &Vec::from_iter(&outer_rules))?;
    let ProjectWalker {
        exclude,
        left_out,
        dependencies,
        ..
    } = walker;
    location.left_out = mem::take(&mut *lock(&left_out));
    location.dependencies.append(&mut lock(&dependencies));
    location.dependencies.sort_by(|a, b| a.path.cmp(&b.path));
    DependencyFolder::add_outside(
        &mut location.dependencies,
        &location.root,
        &selection.programs,
    );

    for entry in wanted_though_ignored(&location, selection, &exclude) {
        location.left_out.remove(&entry.path);
        entries.push(entry);
    }
    entries.sort_by(|a, b| a.path.cmp(&b.path));
    Ok((location, entries))
}

/// Reads the ignore files from the top of the work tree down to the parent of `root`.
///
/// Returns `None` if they ignore the root itself, which is then no part of that repository.
fn rules_above(root: &Path, work_tree: &Path) -> Option<Vec<Gitignore>> {
    let mut rules = Vec::new();
    let mut folder = work_tree.to_owned();
    for part in root.strip_prefix(work_tree).ok()? {
        rules.push(read_ignore_file(&folder));
        folder.push(part);
        if is_ignored(&Vec::from_iter(&rules), &folder, ItemKind::Folder) {
            return None;
        }
    }
    Some(rules)
}

/// Lines that are not valid patterns are skipped.
fn read_ignore_file(folder: &Path) -> Gitignore {
    let (rules, _error) = Gitignore::new(folder.join(".gitignore"));
    rules
}

/// `rules` run from the outermost folder inwards, and the nearest that matches decides.
fn is_ignored(rules: &[&Gitignore], path: &Path, kind: ItemKind) -> bool {
    for rules in rules.iter().rev() {
        let found = rules.matched(path, kind == ItemKind::Folder);
        if !found.is_none() {
            return found.is_ignore();
        }
    }
    false
}

#[derive(Clone, Copy, PartialEq)]
enum ItemKind {
    Folder,
    FileOrLink,
    /// A socket, FIFO or device, which a snapshot does not hold.
    Special,
}

impl ItemKind {
    fn of(entry: &DirEntry) -> io::Result<Self> {
        let file_type = entry.file_type()?;
        Ok(if file_type.is_dir() {
            Self::Folder
        } else if file_type.is_file() || file_type.is_symlink() {
            Self::FileOrLink
        } else {
            Self::Special
        })
    }
}

/// What one folder contributes to a snapshot.
#[derive(Default)]
struct FolderListing {
    entries: Vec<SnapshotEntry>,
    /// Workspace paths, each with a final slash.
    subfolders: Vec<String>,
    /// Whether something was excluded or withheld. A folder that holds nothing else is left out too.
    hides_something: bool,
}

impl FolderListing {
    fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.subfolders.is_empty() && !self.hides_something
    }
}

struct ProjectWalker<'a> {
    root: &'a Path,
    exclude: GlobSet,
    /// Workspace paths of what is withheld or provisioned.
    unlisted: HashSet<&'a str>,
    /// The ignored and excluded paths that have been met so far.
    left_out: Mutex<BTreeSet<String>>,
    dependencies: Mutex<Vec<DependencyFolder>>,
}

impl ProjectWalker<'_> {
    /// Lists all below the folder at `prefix`, which is empty or ends in a slash.
    fn walk(&self, prefix: &str, outer_rules: &[&Gitignore]) -> io::Result<Vec<SnapshotEntry>> {
        let folder = self.root.join(prefix);
        let children = match sorted_children(&folder) {
            Ok(children) => children,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            Err(error) => return Err(with_path(&folder)(error)),
        };
        // A virtual environment works only as a dependency folder, whether or not it is ignored.
        if !prefix.is_empty()
            && children.iter().any(|(name, _)| name == "pyvenv.cfg")
            && !holds_source(&folder, &children)
            && self.note_dependency_folder(prefix.trim_end_matches('/'))
        {
            return Ok(Vec::new());
        }
        let has_ignore_file = children.iter().any(|(name, _)| name == ".gitignore");
        let own_rules = has_ignore_file.then(|| read_ignore_file(&folder));
        let all_rules = outer_rules.iter().copied().chain(&own_rules);
        let rules: Vec<_> = all_rules.filter(|rules| !rules.is_empty()).collect();

        let mut listing = FolderListing::default();
        for (name, child) in children {
            self.add_child(&mut listing, prefix, &name, &child, &rules)?;
        }
        if listing.is_empty() && !prefix.is_empty() {
            let path = prefix.trim_end_matches('/').to_owned();
            return Ok(vec![SnapshotEntry::new(path, FileStamp::any_folder())]);
        }

        let below = listing
            .subfolders
            .par_iter()
            .map(|prefix| self.walk(prefix, &rules))
            .collect::<io::Result<Vec<_>>>()?;
        let mut entries = listing.entries;
        entries.reserve_exact(below.iter().map(Vec::len).sum());
        entries.extend(below.into_iter().flatten());
        Ok(entries)
    }

    fn add_child(
        &self,
        listing: &mut FolderListing,
        prefix: &str,
        name: &OsStr,
        child: &DirEntry,
        rules: &[&Gitignore],
    ) -> io::Result<()> {
        let kind = ItemKind::of(child)?;
        if name == ".git" || name == ".trialrun" {
            return Ok(());
        }
        let path = [prefix, &name.to_string_lossy()].concat();
        let is_ignored = !rules.is_empty() && is_ignored(rules, &child.path(), kind);
        let is_unlisted = self.unlisted.contains(path.as_str());
        let is_excluded = self.is_excluded(&path);
        if is_ignored || is_unlisted || is_excluded {
            listing.hides_something |= !is_ignored;
            if !is_unlisted && (is_excluded || !self.note_dependency_folder(&path)) {
                lock(&self.left_out).insert(path);
            }
            return Ok(());
        }
        if name.to_str().is_none() {
            let advice =
                "the name is not UTF-8; rename it, or list it in .gitignore or `workspace.exclude`";
            return Err(with_path(child.path())(io::Error::other(advice)));
        }
        match kind {
            ItemKind::Folder => listing.subfolders.push(path + "/"),
            ItemKind::FileOrLink => match child.metadata() {
                Ok(metadata) => {
                    let stamp = FileStamp::of(&metadata);
                    listing.entries.push(SnapshotEntry::new(path, stamp));
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(with_path(child.path())(error)),
            },
            ItemKind::Special => {}
        }
        Ok(())
    }

    /// Returns whether it is one.
    fn note_dependency_folder(&self, path: &str) -> bool {
        let Some(folder) = DependencyFolder::at(self.root, path) else {
            return false;
        };
        lock(&self.dependencies).push(folder);
        true
    }

    fn is_excluded(&self, path: &str) -> bool {
        !self.exclude.is_empty() && self.exclude.is_match(path)
    }
}

/// Whether a virtual environment was made right among the project's own files, as by `python -m venv backend`.
fn holds_source(folder: &Path, children: &[(OsString, DirEntry)]) -> bool {
    children
        .iter()
        .any(|(name, _)| name.as_encoded_bytes().ends_with(b".py"))
        || !Git::in_project(folder).tracked_files().is_empty()
}

fn sorted_children(folder: &Path) -> io::Result<Vec<(OsString, DirEntry)>> {
    let mut children = Vec::new();
    for child in fs::read_dir(folder)? {
        let child = child?;
        children.push((child.file_name(), child));
    }
    children.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    Ok(children)
}
