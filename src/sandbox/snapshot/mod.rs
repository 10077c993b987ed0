//! The project's files at one moment.

mod entry;
mod freeze;
mod ignored;
mod index;
mod screen;
mod selection;
#[cfg(test)]
mod tests;
mod walk;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use rayon::prelude::*;

pub(super) use self::entry::{SnapshotEntry, file_digest, link_digest};
use self::freeze::FrozenCopy;
pub(super) use self::selection::ProjectLocation;
pub use self::{
    screen::{FileClass, FileScreen, SCREENED_BYTES},
    selection::FileSelection,
};
use super::{files::Folder, system_paths::MAX_SYMLINKS};
use crate::{
    digest::{Digest, Hasher},
    layer::{FileChange, Layer},
};

const FREEZE_RETRIES: usize = 2;

/// The files that a target may see, with their digests.
#[derive(Default)]
pub struct Snapshot {
    pub(super) location: ProjectLocation,
    /// The entries, in path order.
    pub(super) entries: Vec<SnapshotEntry>,
    /// Without a frozen copy, content is read from the project itself.
    pub(super) frozen: Option<FrozenCopy>,
    /// The files whose content the frozen copy lacks. Every workspace gets them on top of it.
    pub(super) secret_files: Layer,
    digest: Digest,
}

impl Snapshot {
    /// Lists and hashes the files. It writes nothing into the project.
    pub fn scan(selection: &FileSelection) -> io::Result<Self> {
        let (mut location, mut entries) = walk::list_project(selection, None)?;
        let mut secret_files = Layer::default();
        if let Some(screen) = &selection.screen {
            secret_files = screen::apply(
                &**screen,
                &location.root,
                &mut location.withheld,
                &mut entries,
                |_, _| false,
            )?;
        }
        entries.par_iter_mut().try_for_each(|entry| {
            entry.digest = entry.digest_in(&location.root)?;
            io::Result::Ok(())
        })?;
        Ok(Self::new(location, entries, secret_files, None))
    }

    /// As `scan`, and later edits to the project reach neither `read` nor any workspace.
    /// `cache` is a folder that lasts between runs and that other runs may be using too.
    pub fn freeze(selection: &FileSelection, cache: &Path) -> io::Result<Self> {
        let mut retries = 0;
        let frozen = loop {
            match freeze::freeze(selection, cache) {
                // An editor's temporary file may vanish between being listed and being copied.
                Err(error)
                    if error.kind() == io::ErrorKind::NotFound && retries < FREEZE_RETRIES =>
                {
                    retries += 1;
                }
                result => break result?,
            }
        };
        Ok(Self::new(
            frozen.location,
            frozen.entries,
            frozen.secret_files,
            Some(frozen.copy),
        ))
    }

    /// Removes the frozen copies in `cache` that no run is using, and returns the bytes freed.
    pub fn prune(cache: &Path) -> io::Result<u64> {
        freeze::prune(cache)
    }

    fn new(
        location: ProjectLocation,
        entries: Vec<SnapshotEntry>,
        secret_files: Layer,
        frozen: Option<FrozenCopy>,
    ) -> Self {
        let mut snapshot = Self {
            location,
            entries,
            frozen,
            secret_files,
            digest: Digest::default(),
        };
        let mut hasher = Hasher::default();
        for (path, digest) in snapshot.files() {
            hasher.field(path).field(digest.0);
        }
        snapshot.digest = hasher.finish();
        snapshot
    }

    /// The digest covers paths, bytes, exec bits and link targets.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Lists every file and link in path order, with the digest of its content and mode.
    pub fn files(&self) -> impl Iterator<Item = (&str, Digest)> {
        self.entries
            .iter()
            .filter(|entry| !entry.stamp.is_folder())
            .map(|entry| (entry.path.as_str(), entry.digest))
    }

    /// Lists the links, each with its target.
    pub(super) fn links(&self) -> impl Iterator<Item = (&str, PathBuf)> {
        let links = self.entries.iter().filter(|entry| entry.stamp.is_link());
        links.filter_map(|link| {
            Some((
                link.path.as_str(),
                fs::read_link(self.content_root().join(&link.path)).ok()?,
            ))
        })
    }

    pub fn is_dependency_folder(&self, path: &str) -> bool {
        self.location
            .dependencies
            .iter()
            .any(|folder| folder.path == path)
    }

    /// The workspace paths of the folders that are shown as they are on the host, dependencies aside.
    pub fn provisioned_folders(&self) -> impl Iterator<Item = &String> {
        self.location.provision.iter()
    }

    /// Lists where on the host the project's installed packages are.
    pub fn dependency_sources(&self) -> impl Iterator<Item = &PathBuf> {
        self.location
            .dependencies
            .iter()
            .map(|folder| &folder.source)
    }

    /// Lists the folders that hold nothing, which the digest leaves out.
    pub fn empty_folders(&self) -> impl Iterator<Item = &str> {
        let folders = self.entries.iter().filter(|entry| entry.stamp.is_folder());
        folders.map(|entry| entry.path.as_str())
    }

    /// The digest of the file at exactly this path, if there is one.
    pub fn digest_of(&self, path: &str) -> Option<Digest> {
        Some(self.file_or_link(path)?.digest)
    }

    /// Reads a file, following links that stay inside the workspace. Returns `None` if there is none.
    pub fn read(&self, path: &str) -> io::Result<Option<FileChange>> {
        match self.resolve(path) {
            Some(path) if self.secret_files.0.contains_key(&path) => {
                Ok(self.secret_files.0.get(&path).cloned())
            }
            Some(path) if self.entry(&path).is_some() => {
                Folder::open(self.content_root())?.read(Path::new(&path))
            }
            _ => Ok(None),
        }
    }

    /// Finds where `path` leads through the snapshot's links, unless they leave the workspace.
    pub fn resolve(&self, path: &str) -> Option<String> {
        // The parts still to follow are a stack, onto which a link pushes its target.
        let mut pending: Vec<String> = path.rsplit('/').map(String::from).collect();
        let mut reached = Vec::new();
        let mut links_followed = 0;
        while let Some(part) = pending.pop() {
            match part.as_str() {
                "" | "." => continue,
                ".." => {
                    reached.pop()?;
                }
                _ => reached.push(part),
            }
            if let Some(entry) = self.entry(&reached.join("/"))
                && entry.stamp.is_link()
            {
                let target = fs::read_link(self.content_root().join(&entry.path)).ok()?;
                links_followed += 1;
                if target.is_absolute() || links_followed > MAX_SYMLINKS {
                    return None;
                }
                reached.pop();
                pending.extend(target.to_str()?.rsplit('/').map(String::from));
            }
        }
        Some(reached.join("/"))
    }

    /// The folder below which the entries' content is.
    pub(super) fn content_root(&self) -> &Path {
        match &self.frozen {
            Some(copy) => &copy.files,
            None => &self.location.root,
        }
    }

    pub(super) fn entry(&self, path: &str) -> Option<&SnapshotEntry> {
        entry::find(&self.entries, path)
    }

    pub(super) fn file_or_link(&self, path: &str) -> Option<&SnapshotEntry> {
        self.entry(path).filter(|entry| !entry.stamp.is_folder())
    }

    pub(super) fn entries_below(&self, folder: &str) -> &[SnapshotEntry] {
        let prefix = format!("{folder}/");
        let start = self.entries.partition_point(|entry| entry.path < prefix);
        let rest = &self.entries[start..];
        let count = rest.partition_point(|entry| entry.path.starts_with(&prefix));
        &rest[..count]
    }

    pub(super) fn has_folder(&self, path: &str) -> bool {
        !self.entries_below(path).is_empty()
            || self
                .entry(path)
                .is_some_and(|entry| entry.stamp.is_folder())
    }
}
