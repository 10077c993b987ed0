//! Keeps a copy of the project in the cache, and brings it up to date by copying only what changed.
//!
//! Each copy is a folder `tree-N` with `files` and an `index`. Runs that use it hold a shared lock
//! on the folder, and only a run that can lock it alone changes it; any other makes a new copy. The
//! index is removed before the files change and written after, so a killed run leaves no copy that
//! looks whole. The cache's own lock makes runs take turns here.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use nix::{fcntl::AtFlags, sys::stat::fstatat};
use rayon::prelude::*;

use super::{
    entry::{SnapshotEntry, find},
    index, screen,
    selection::{FileSelection, ProjectLocation},
    walk,
};
use crate::{
    layer::Layer,
    sandbox::{
        errors::with_path,
        files::{FileStamp, Folder, recursive, stamp},
    },
};

/// A copy in the cache, which no run changes or removes while this value lives.
pub struct FrozenCopy {
    pub cache: PathBuf,
    /// The folder that holds the copied files.
    pub files: PathBuf,
    _lock: File,
}

pub struct FrozenProject {
    pub location: ProjectLocation,
    pub entries: Vec<SnapshotEntry>,
    pub secret_files: Layer,
    pub copy: FrozenCopy,
}

pub fn freeze(selection: &FileSelection, cache: &Path) -> io::Result<FrozenProject> {
    fs::create_dir_all(cache).map_err(with_path(cache))?;
    let cache = cache.canonicalize()?;
    let _turn = lock_cache(&cache)?;
    let started = stamp::now();
    let newest = cached_trees(&cache)?.pop();
    let (listed, previous) = rayon::join(
        || walk::list_project(selection, Some(&cache)),
        || PreviousCopy::read(&newest.as_ref()?.path),
    );
    let (mut location, mut entries) = listed?;
    let root = &location.root;

    let criteria = selection
        .screen
        .as_ref()
        .map_or(0, |screen| screen.criteria());
    let mut secret_files = Layer::default();
    if let Some(screen) = &selection.screen {
        secret_files = screen::apply(
            &**screen,
            root,
            &mut location.withheld,
            &mut entries,
            |position, entry| {
                previous.as_ref().is_some_and(|copy| {
                    copy.criteria == criteria && copy.has_plain(position, entry)
                })
            },
        )?;
    }
    let old_entries = previous.as_ref().map_or(&[][..], |copy| &copy.entries);
    let freshness = compare_entries(&mut entries, old_entries, root, started);
    let reused = match &previous {
        Some(copy) if copy.is_intact => copy.reuse(root, criteria, &mut entries, &freshness)?,
        _ => None,
    };
    let tree = match reused {
        Some(tree) => tree,
        None => {
            let number = newest.map_or(0, |tree| tree.number + 1);
            create_tree(
                cache.join(format!("tree-{number}")),
                root,
                criteria,
                &mut entries,
            )?
        }
    };
    tree.lock.lock_shared()?;
    remove_unused(&cache)?;
    let copy = FrozenCopy {
        cache,
        files: tree.path.join("files"),
        _lock: tree.lock,
    };
    Ok(FrozenProject {
        location,
        entries,
        secret_files,
        copy,
    })
}

/// Removes the copies that no run is using, and returns the bytes freed.
pub fn prune(cache: &Path) -> io::Result<u64> {
    if !cache.is_dir() {
        return Ok(0);
    }
    let _turn = lock_cache(cache)?;
    remove_unused(cache)
}

fn lock_cache(cache: &Path) -> io::Result<File> {
    let path = cache.join("trees.lock");
    let file = File::create(&path).map_err(with_path(&path))?;
    file.lock().map_err(with_path(&path))?;
    Ok(file)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CachedTree {
    number: u64,
    path: PathBuf,
}

/// Lists the copies in the cache, the oldest first.
fn cached_trees(cache: &Path) -> io::Result<Vec<CachedTree>> {
    let mut trees = Vec::new();
    for name in recursive::names(cache)? {
        if let Some(digits) = name.to_str().and_then(|name| name.strip_prefix("tree-"))
            && let Ok(number) = digits.parse()
        {
            let path = cache.join(name);
            trees.push(CachedTree { number, path });
        }
    }
    trees.sort();
    Ok(trees)
}

fn remove_unused(cache: &Path) -> io::Result<u64> {
    let mut freed = 0;
    for CachedTree { path, .. } in cached_trees(cache)? {
        if File::open(&path)?.try_lock().is_ok() {
            freed += recursive::bytes_below(&path);
            recursive::remove(&path.join("index"))?;
            recursive::remove(&path).map_err(with_path(&path))?;
        }
    }
    Ok(freed)
}

/// A copy that is up to date, with the descriptor by which it is locked.
struct OpenTree {
    path: PathBuf,
    lock: File,
}

fn create_tree(
    path: PathBuf,
    root: &Path,
    criteria: u32,
    entries: &mut [SnapshotEntry],
) -> io::Result<OpenTree> {
    fs::create_dir_all(path.join("files")).map_err(with_path(&path))?;
    copy_entries(&path, root, entries.iter_mut().collect())?;
    index::write(&path.join("index"), criteria, entries).map_err(with_path(&path))?;
    let lock = File::open(&path)?;
    Ok(OpenTree { path, lock })
}

/// The newest copy that an earlier run made.
struct PreviousCopy {
    path: PathBuf,
    /// What its files were screened by.
    criteria: u32,
    entries: Vec<SnapshotEntry>,
    /// False if something else has changed the copy, such as a search and replace over the whole project.
    is_intact: bool,
}

impl PreviousCopy {
    fn read(tree: &Path) -> Option<Self> {
        let index_path = tree.join("index");
        let (criteria, entries) = index::read(&index_path)?;
        let files = Folder::open(&tree.join("files")).ok()?;
        let indexed_at = index_path.metadata().ok()?.modified().ok()?;
        let is_intact = has_no_strays(&files, indexed_at)
            && entries
                .par_chunk_by(|a, b| a.parent() == b.parent())
                .all(|siblings| siblings_are_intact(&files, siblings, indexed_at));
        Some(Self {
            path: tree.to_owned(),
            criteria,
            entries,
            is_intact,
        })
    }

    /// Whether it has this very file, which the screen found to be plain.
    fn has_plain(&self, position: usize, entry: &SnapshotEntry) -> bool {
        let old = counterpart(&self.entries, position, entry);
        old.is_some_and(|old| old.stamp == entry.stamp && old.settled && !old.holds_secret)
    }

    /// Makes this copy hold `entries`. Returns `None` if it would have to change but is in use.
    fn reuse(
        &self,
        root: &Path,
        criteria: u32,
        entries: &mut [SnapshotEntry],
        freshness: &[CopyFreshness],
    ) -> io::Result<Option<OpenTree>> {
        let lock = File::open(&self.path)?;
        let index_path = self.path.join("index");
        let is_unchanged =
            self.entries.len() == entries.len() && !freshness.contains(&CopyFreshness::Stale);
        if is_unchanged {
            if criteria != self.criteria || freshness.contains(&CopyFreshness::Confirmed) {
                index::write(&index_path, criteria, entries)?;
            }
        } else {
            if lock.try_lock().is_err() {
                return Ok(None);
            }
            fs::remove_file(&index_path)?;
            self.remove_departed(entries)?;
            let mut stale = Vec::new();
            for (entry, freshness) in entries.iter_mut().zip(freshness) {
                if *freshness == CopyFreshness::Stale {
                    stale.push(entry);
                }
            }
            copy_entries(&self.path, root, stale)?;
            index::write(&index_path, criteria, entries).map_err(with_path(&self.path))?;
        }
        let path = self.path.clone();
        Ok(Some(OpenTree { path, lock }))
    }

    /// Removes what is no longer among `entries`, and the folders that this leaves empty.
    fn remove_departed(&self, entries: &[SnapshotEntry]) -> io::Result<()> {
        let files = self.path.join("files");
        for old in &self.entries {
            if find(entries, &old.path).is_some() {
                continue;
            }
            recursive::remove(&files.join(&old.path))?;
            for parent in Path::new(&old.path).ancestors().skip(1) {
                if parent.as_os_str().is_empty() || fs::remove_dir(files.join(parent)).is_err() {
                    break;
                }
            }
        }
        Ok(())
    }
}

/// Adding a file changes its folder's time, so a folder older than the index has gained nothing.
fn has_no_strays(folder: &Folder, indexed_at: SystemTime) -> bool {
    let modified = folder.path().metadata().and_then(|found| found.modified());
    modified.is_ok_and(|modified| modified <= indexed_at)
}

/// Checks the copies of entries that share one folder.
fn siblings_are_intact(files: &Folder, siblings: &[SnapshotEntry], indexed_at: SystemTime) -> bool {
    let Ok(parent) = files.subfolder(Path::new(siblings[0].parent())) else {
        return false;
    };
    has_no_strays(&parent, indexed_at) && siblings.iter().all(|entry| is_intact(&parent, entry))
}

fn is_intact(parent: &Folder, entry: &SnapshotEntry) -> bool {
    let Ok(stat) = fstatat(parent, entry.name(), AtFlags::AT_SYMLINK_NOFOLLOW) else {
        return false;
    };
    entry.stamp.is_folder()
        || stamp::nanoseconds(stat.st_ctime, stat.st_ctime_nsec) == entry.copy_changed
}

/// How the previous copy of one entry compares with the project.
#[derive(Clone, Copy, PartialEq)]
enum CopyFreshness {
    /// The stamp alone shows that the copy is right.
    Current,
    /// The copy is right, but it took reading the file to know that.
    Confirmed,
    /// The copy is missing or out of date.
    Stale,
}

fn compare_entries(
    entries: &mut [SnapshotEntry],
    old_entries: &[SnapshotEntry],
    root: &Path,
    started: i64,
) -> Vec<CopyFreshness> {
    let numbered = entries.par_iter_mut().enumerate();
    numbered
        .map(|(position, entry)| {
            entry.settled = entry.stamp.settled_by(started);
            match counterpart(old_entries, position, entry) {
                Some(old) if old.stamp == entry.stamp && old.holds_secret == entry.holds_secret => {
                    carry_over(entry, old, root)
                }
                _ => CopyFreshness::Stale,
            }
        })
        .collect()
}

fn counterpart<'e>(
    old_entries: &'e [SnapshotEntry],
    position: usize,
    entry: &SnapshotEntry,
) -> Option<&'e SnapshotEntry> {
    // Most entries have not moved in the list, which saves a search.
    match old_entries.get(position) {
        Some(old) if old.path == entry.path => Some(old),
        _ => find(old_entries, &entry.path),
    }
}

/// Gives `entry` what is known from `old`, which has the same stamp.
fn carry_over(entry: &mut SnapshotEntry, old: &SnapshotEntry, root: &Path) -> CopyFreshness {
    entry.copy_changed = old.copy_changed;
    if entry.holds_secret {
        return CopyFreshness::Current;
    }
    entry.digest = old.digest;
    if old.settled {
        return CopyFreshness::Current;
    }
    match entry.digest_in(root) {
        Ok(digest) if digest == old.digest => CopyFreshness::Confirmed,
        _ => CopyFreshness::Stale,
    }
}

/// Digests are taken from the copies, so that they hold even if the project is being edited.
fn copy_entries(tree: &Path, root: &Path, mut entries: Vec<&mut SnapshotEntry>) -> io::Result<()> {
    let destination = tree.join("files");
    let files = Folder::open(&destination)?;
    // The folders come first, so that the parallel copies do not race to make them.
    for siblings in entries.chunk_by(|a, b| a.parent() == b.parent()) {
        files.make_folder(Path::new(siblings[0].parent()))?;
    }
    entries.par_iter_mut().try_for_each(|entry| {
        entry.copy(root, &files)?;
        let metadata = destination.join(&entry.path).symlink_metadata()?;
        entry.copy_changed = FileStamp::of(&metadata).changed;
        if !entry.holds_secret {
            entry.digest = entry.digest_in(&destination)?;
        }
        Ok(())
    })
}
