//! The project's files at one moment.

mod freeze;
mod index;
mod walk;

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Read},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use rayon::prelude::*;

use super::{
    folder::{Folder, at},
    stamp::Stamp,
};
use crate::{
    digest::{Digest, Hasher},
    layer::FileChange,
};

/// Which of the root's files a target may see.
#[derive(Clone, Debug, Default)]
pub struct FileSelection {
    pub root: PathBuf,
    /// Globs.
    pub exclude: Vec<String>,
    /// Ignored folders that are shown without being copied.
    pub provision: Vec<String>,
    /// Absolute paths of files and folders, inside the root or not. `.trialrun` and the real git
    /// history are always withheld.
    pub withheld: BTreeSet<PathBuf>,
}

/// A file, a link, or a folder with nothing to show.
#[derive(Clone, Debug, Default)]
pub(super) struct Entry {
    pub path: String,
    /// Of the project's own file.
    pub stamp: Stamp,
    pub digest: Digest,
    /// Whether `stamp` was old enough, when `digest` was taken, to vouch for it later.
    settled: bool,
    /// When the frozen copy last changed.
    frozen: i64,
}

/// Where the project lies on this host. All paths are canonical.
#[derive(Debug, Default)]
pub(super) struct Origin {
    pub root: PathBuf,
    pub withheld: BTreeSet<PathBuf>,
    /// The folders that hold the real git history; none outside a repository.
    pub history: Vec<PathBuf>,
    /// Workspace paths of the provisioned folders that exist.
    pub provision: Vec<String>,
}

/// The project's files at one moment.
#[derive(Default)]
pub struct Snapshot {
    pub(super) origin: Origin,
    /// In path order.
    pub(super) entries: Vec<Entry>,
    /// Where the entries' content is.
    pub(super) content: PathBuf,
    /// The cache, and the lock that keeps this copy in it unchanged.
    pub(super) frozen: Option<(PathBuf, File)>,
    digest: Digest,
}

impl Snapshot {
    /// Lists and hashes. It writes nothing into the project.
    pub fn scan(selection: &FileSelection) -> io::Result<Self> {
        let (origin, mut entries) = walk::project(selection, None)?;
        entries.par_iter_mut().try_for_each(|entry| {
            entry
                .digest_in(&origin.root)
                .map(|digest| entry.digest = digest)
        })?;
        Ok(Self::new(origin.root.clone(), origin, entries, None))
    }

    /// As `scan`, and later edits to the project reach neither `read` nor any workspace.
    /// `cache` is a folder that lasts between runs and that other runs may be using too.
    pub fn freeze(selection: &FileSelection, cache: &Path) -> io::Result<Self> {
        // An editor's temporary file may vanish between being listed and being copied.
        let vanished = |outcome: &io::Result<Self>| {
            outcome
                .as_ref()
                .is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
        };
        let attempt = || freeze::freeze(selection, cache);
        std::iter::repeat_with(attempt)
            .take(2)
            .find(|outcome| !vanished(outcome))
            .unwrap_or_else(attempt)
    }

    fn new(
        content: PathBuf,
        origin: Origin,
        entries: Vec<Entry>,
        frozen: Option<(PathBuf, File)>,
    ) -> Self {
        let mut snapshot = Self {
            origin,
            entries,
            content,
            frozen,
            digest: Digest::default(),
        };
        let mut hasher = Hasher::default();
        for (path, digest) in snapshot.files() {
            hasher.field(path).field(digest.0);
        }
        snapshot.digest = hasher.finish();
        snapshot
    }

    /// Of paths, bytes, exec bits and link targets.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Every file and link in path order, with the digest of its content and mode.
    pub fn files(&self) -> impl Iterator<Item = (&str, Digest)> {
        self.entries
            .iter()
            .filter(|entry| !entry.stamp.is_folder())
            .map(|entry| (&*entry.path, entry.digest))
    }

    /// A file's content, following links that stay inside the workspace. `None` if there is none.
    pub fn read(&self, path: &str) -> io::Result<Option<FileChange>> {
        match self.resolve(path).filter(|path| self.entry(path).is_some()) {
            Some(path) => Folder::open(&self.content)?.read(path.as_ref()),
            None => Ok(None),
        }
    }

    /// Removes the frozen copies in `cache` that no run is using, and returns the bytes freed.
    pub fn prune(cache: &Path) -> io::Result<u64> {
        freeze::prune(cache)
    }

    /// The path that `path` leads to through the snapshot's links, unless they leave the workspace.
    pub fn resolve(&self, path: &str) -> Option<String> {
        let mut pending: Vec<String> = path.rsplit('/').map(Into::into).collect();
        let (mut reached, mut links) = (Vec::new(), 0);
        while let Some(part) = pending.pop() {
            match &*part {
                "" | "." => continue,
                ".." => drop(reached.pop()?),
                _ => reached.push(part),
            }
            if let Some(link) = self
                .entry(&reached.join("/"))
                .filter(|entry| entry.stamp.is_link())
            {
                let target = fs::read_link(self.content.join(&link.path)).ok()?;
                links += 1;
                if target.is_absolute() || links > 40 {
                    return None;
                }
                reached.pop();
                pending.extend(target.to_str()?.rsplit('/').map(Into::into));
            }
        }
        Some(reached.join("/"))
    }

    pub(super) fn entry(&self, path: &str) -> Option<&Entry> {
        find(&self.entries, path)
    }

    /// The entries below a folder.
    pub(super) fn below(&self, folder: &str) -> &[Entry] {
        let prefix = format!("{folder}/");
        let rest = &self.entries[self.entries.partition_point(|entry| entry.path < prefix)..];
        &rest[..rest.partition_point(|entry| entry.path.starts_with(&prefix))]
    }

    pub(super) fn has_folder(&self, path: &str) -> bool {
        !self.below(path).is_empty()
            || self
                .entry(path)
                .is_some_and(|entry| entry.stamp.is_folder())
    }
}

fn find<'e>(entries: &'e [Entry], path: &str) -> Option<&'e Entry> {
    entries
        .binary_search_by(|entry| entry.path.as_str().cmp(path))
        .ok()
        .map(|index| &entries[index])
}

impl Entry {
    fn digest_in(&self, root: &Path) -> io::Result<Digest> {
        let path = root.join(&self.path);
        if self.stamp.is_link() {
            fs::read_link(&path).map(|target| link_digest(&target))
        } else if self.stamp.is_file() {
            File::open(&path).and_then(|file| file_digest(file, self.stamp.is_executable()))
        } else {
            Ok(Digest::default())
        }
        .map_err(at(&path))
    }
}

pub(super) fn file_digest(content: impl Read, executable: bool) -> io::Result<Digest> {
    Digest::of_reader([u8::from(executable)].chain(content))
}

pub(super) fn link_digest(target: &Path) -> Digest {
    Digest::of([&[2], target.as_os_str().as_bytes()].concat())
}

impl Origin {
    pub fn withholds(&self, path: &Path) -> bool {
        path.ancestors().any(|above| {
            self.withheld.contains(above) || self.history.iter().any(|history| history == above)
        })
    }
}
