//! One item of a snapshot, and its digest.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use crate::{
    digest::Digest,
    layer::FileMode,
    sandbox::{
        errors::with_path,
        files::{FileStamp, Folder},
    },
};

/// A file, a link, or a folder with nothing in it to show.
#[derive(Clone, Debug, Default)]
pub struct SnapshotEntry {
    pub path: String,
    /// The stamp of the project's own file, not of the frozen copy.
    pub stamp: FileStamp,
    pub digest: Digest,
    /// Whether `stamp` was old enough, when `digest` was taken, to vouch for it later.
    pub(super) settled: bool,
    /// Whether the frozen copy is an empty file, since the content must not be stored.
    pub(super) holds_secret: bool,
    /// When the frozen copy of this entry last changed.
    pub(super) copy_changed: i64,
}

impl SnapshotEntry {
    /// Makes an entry that has no digest yet.
    pub(super) fn new(path: String, stamp: FileStamp) -> Self {
        Self {
            path,
            stamp,
            ..Self::default()
        }
    }

    /// Hashes the version of this entry that is below `root`.
    pub(super) fn digest_in(&self, root: &Path) -> io::Result<Digest> {
        let path = root.join(&self.path);
        let digest = if self.stamp.is_link() {
            fs::read_link(&path).map(|target| link_digest(&target))
        } else if self.stamp.is_file() {
            File::open(&path).and_then(|file| file_digest(file, self.stamp.file_mode()))
        } else {
            Ok(Digest::default())
        };
        digest.map_err(with_path(&path))
    }

    /// Copies this entry from below `root` to the same place in `destination`.
    pub fn copy(&self, root: &Path, destination: &Folder) -> io::Result<()> {
        // Others may read the copy only if they may read the original.
        let mode = self.stamp.file_mode().permissions() & (self.stamp.mode | 0o700);
        if self.holds_secret {
            return destination.write(
                Path::new(&self.path),
                io::empty(),
                mode,
                self.stamp.modified_time(),
            );
        }
        let source = root.join(&self.path);
        destination.copy_in(Path::new(&self.path), &source, &self.stamp, mode)
    }

    /// The path of the folder that holds it, which is empty at the top.
    pub(super) fn parent(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(parent, _)| parent)
    }

    pub(super) fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

/// Looks `path` up among entries that are in path order.
pub fn find<'e>(entries: &'e [SnapshotEntry], path: &str) -> Option<&'e SnapshotEntry> {
    let found = entries.binary_search_by(|entry| entry.path.as_str().cmp(path));
    found.ok().map(|index| &entries[index])
}

// A leading byte tells plain files (0), executable files (1) and links (2) apart.

pub fn file_digest(content: impl Read, mode: FileMode) -> io::Result<Digest> {
    Digest::of_reader([mode as u8].chain(content))
}

pub fn link_digest(target: &Path) -> Digest {
    Digest::of([&[2], target.as_os_str().as_bytes()].concat())
}
