//! Keeps a copy of the project in the cache, and brings it up to date by copying only what changed.
//!
//! Each copy is a folder `tree-N` with `files` and an `index`. Runs that use it hold a shared lock on the
//! folder, and only a run that can lock it alone changes it. The cache's own lock makes runs take turns here.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use nix::{fcntl::AtFlags, sys::stat::fstatat};
use rayon::prelude::*;

use super::{Entry, FileSelection, Snapshot, find, index, walk};
use crate::sandbox::{
    folder::{self, Folder, at},
    stamp::{self, Stamp},
};

pub fn freeze(selection: &FileSelection, cache: &Path) -> io::Result<Snapshot> {
    fs::create_dir_all(cache).map_err(at(cache))?;
    let cache = cache.canonicalize()?;
    let _turn = take_turn(&cache)?;
    let started = stamp::now();
    let newest = trees(&cache)?.pop();
    let (listed, stored) = rayon::join(
        || walk::project(selection, Some(&cache)),
        || newest.as_ref().and_then(|(_, tree)| Stored::read(tree)),
    );
    let (origin, mut entries) = listed?;

    let old = stored.as_ref().map_or(&[][..], |stored| &stored.entries);
    let states: Vec<_> = (entries.par_iter_mut().enumerate())
        .map(|(position, entry)| {
            let same_place = old.get(position).filter(|old| old.path == entry.path);
            entry.inherit(
                same_place.or_else(|| find(old, &entry.path)),
                &origin.root,
                started,
            )
        })
        .collect();
    let unchanged = old.len() == entries.len() && !states.contains(&State::Stale);
    let reusable = match &stored {
        Some(stored) if stored.intact => {
            let lock = File::open(&stored.tree)?;
            (unchanged || lock.try_lock().is_ok()).then_some((stored.tree.clone(), lock))
        }
        _ => None,
    };
    let (tree, lock) = match reusable {
        Some((tree, lock)) if unchanged => {
            if states.contains(&State::Confirmed) {
                index::write(&tree.join("index"), &entries)?;
            }
            (tree, lock)
        }
        Some((tree, lock)) => {
            fs::remove_file(tree.join("index"))?;
            remove_departed(&tree.join("files"), old, &entries)?;
            fill(&tree, &origin.root, &mut entries, |position| {
                states[position] == State::Stale
            })?;
            (tree, lock)
        }
        None => {
            let tree = cache.join(format!(
                "tree-{}",
                newest.map_or(0, |(number, _)| number + 1)
            ));
            fs::create_dir_all(tree.join("files")).map_err(at(&tree))?;
            fill(&tree, &origin.root, &mut entries, |_| true)?;
            (tree.clone(), File::open(tree)?)
        }
    };
    lock.lock_shared()?;
    remove_unused(&cache)?;
    Ok(Snapshot::new(
        tree.join("files"),
        origin,
        entries,
        Some((cache, lock)),
    ))
}

pub fn prune(cache: &Path) -> io::Result<u64> {
    if !cache.is_dir() {
        return Ok(0);
    }
    let _turn = take_turn(cache)?;
    remove_unused(cache)
}

fn take_turn(cache: &Path) -> io::Result<File> {
    let path = cache.join("trees.lock");
    File::create(&path)
        .and_then(|file| file.lock().map(|()| file))
        .map_err(at(&path))
}

/// Oldest first.
fn trees(cache: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let numbered = |name: std::ffi::OsString| {
        Some((
            name.to_str()?.strip_prefix("tree-")?.parse().ok()?,
            cache.join(name),
        ))
    };
    let mut trees: Vec<_> = folder::names(cache)?
        .into_iter()
        .filter_map(numbered)
        .collect();
    trees.sort();
    Ok(trees)
}

fn remove_unused(cache: &Path) -> io::Result<u64> {
    let mut freed = 0;
    for (_, tree) in trees(cache)? {
        if File::open(&tree)?.try_lock().is_ok() {
            freed += folder::bytes_below(&tree);
            folder::remove(&tree.join("index"))?;
            folder::remove(&tree).map_err(at(&tree))?;
        }
    }
    Ok(freed)
}

struct Stored {
    tree: PathBuf,
    entries: Vec<Entry>,
    /// False if something else has been at the copy, such as a search and replace over the whole project.
    intact: bool,
}

impl Stored {
    fn read(tree: &Path) -> Option<Self> {
        let entries = index::read(&tree.join("index"))?;
        let files = Folder::open(&tree.join("files")).ok()?;
        let written = tree
            .join("index")
            .metadata()
            .and_then(|index| index.modified())
            .ok()?;
        let has_no_strays = |folder: &Folder| {
            folder
                .path()
                .metadata()
                .and_then(|found| found.modified())
                .is_ok_and(|last| last <= written)
        };
        let intact = has_no_strays(&files)
            && entries
                .par_chunk_by(|a, b| split(a).0 == split(b).0)
                .all(|siblings| {
                    let Ok(parent) = files.child(split(&siblings[0]).0.as_ref()) else {
                        return false;
                    };
                    has_no_strays(&parent)
                        && siblings.iter().all(|entry| {
                            fstatat(&parent, split(entry).1, AtFlags::AT_SYMLINK_NOFOLLOW)
                                .is_ok_and(|stat| {
                                    entry.stamp.is_folder()
                                        || stat.st_ctime * 1_000_000_000 + stat.st_ctime_nsec
                                            == entry.frozen
                                })
                        })
                });
        Some(Self {
            tree: tree.into(),
            entries,
            intact,
        })
    }
}

fn split(entry: &Entry) -> (&str, &str) {
    entry.path.rsplit_once('/').unwrap_or(("", &entry.path))
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Current,
    /// Current, but that took reading it.
    Confirmed,
    Stale,
}

impl Entry {
    fn inherit(&mut self, old: Option<&Entry>, root: &Path, started: i64) -> State {
        self.settled = self.stamp.settled_by(started);
        let Some(old) = old.filter(|old| old.stamp == self.stamp) else {
            return State::Stale;
        };
        (self.digest, self.frozen) = (old.digest, old.frozen);
        match old.settled {
            true => State::Current,
            false
                if self
                    .digest_in(root)
                    .is_ok_and(|digest| digest == old.digest) =>
            {
                State::Confirmed
            }
            false => State::Stale,
        }
    }
}

fn remove_departed(files: &Path, old: &[Entry], entries: &[Entry]) -> io::Result<()> {
    for gone in old.iter().filter(|old| find(entries, &old.path).is_none()) {
        folder::remove(&files.join(&gone.path))?;
        let mut parents = Path::new(&gone.path)
            .ancestors()
            .skip(1)
            .filter(|parent| parent != &Path::new(""));
        // Stops at the first folder that still holds something.
        parents.all(|parent| fs::remove_dir(files.join(parent)).is_ok());
    }
    Ok(())
}

/// Digests are taken from the copies, so that they hold even if the project is being edited.
fn fill(
    tree: &Path,
    root: &Path,
    entries: &mut [Entry],
    stale: impl Fn(usize) -> bool + Sync,
) -> io::Result<()> {
    let path = tree.join("files");
    let files = Folder::open(&path)?;
    let mut wanted: Vec<_> = entries
        .iter_mut()
        .enumerate()
        .filter(|(position, _)| stale(*position))
        .collect();
    for siblings in wanted.chunk_by(|a, b| split(a.1).0 == split(b.1).0) {
        files.make(split(siblings[0].1).0.as_ref())?;
    }
    wanted.par_iter_mut().try_for_each(|(_, entry)| {
        let mode = folder::plain_mode(entry.stamp.is_executable());
        files.copy_in(
            entry.path.as_ref(),
            &root.join(&entry.path),
            &entry.stamp,
            mode,
        )?;
        entry.frozen = Stamp::of(&path.join(&entry.path).symlink_metadata()?).changed;
        entry.digest_in(&path).map(|digest| entry.digest = digest)
    })?;
    index::write(&tree.join("index"), entries).map_err(at(tree))
}
