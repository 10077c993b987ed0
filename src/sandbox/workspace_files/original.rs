//! What a workspace had at a path before the trial: the layer's file, else the setup's, else the snapshot's.

use std::{ffi::OsString, fs, os::unix::ffi::OsStringExt, path::Path};

use super::WorkspaceFiles;
use crate::{
    digest::Digest,
    layer::{FileChange, FileMode},
    sandbox::{
        files::{FileStamp, Folder, Symlinks},
        repository,
        snapshot::{file_digest, link_digest},
    },
};

/// What a file or link held before the trial.
struct OriginalContent {
    size: u64,
    digest: Digest,
}

impl OriginalContent {
    fn of_file(bytes: &[u8], mode: FileMode) -> Option<Self> {
        Some(Self {
            size: bytes.len() as u64,
            digest: file_digest(bytes, mode).ok()?,
        })
    }

    fn of_link(target: &Path) -> Self {
        Self {
            size: target.as_os_str().len() as u64,
            digest: link_digest(target),
        }
    }

    fn of_saved(content: Vec<u8>, stamp: &FileStamp) -> Option<Self> {
        if stamp.is_link() {
            Some(Self::of_link(Path::new(&OsString::from_vec(content))))
        } else if stamp.is_file() {
            Self::of_file(&content, stamp.file_mode())
        } else {
            None
        }
    }
}

impl WorkspaceFiles {
    fn original_content(&self, path: &str) -> Option<OriginalContent> {
        let change = self.change_after_setup(path);
        if change.is_none()
            && let Some(saved) = self.saved()
        {
            let path = Path::new(path);
            if let Some(stamp) = saved.entry(path) {
                return OriginalContent::of_saved(
                    saved.content(path, stamp, &self.slot_root).ok()?,
                    stamp,
                );
            }
            if saved.hides(path) {
                return None;
            }
        }
        match change {
            Some(FileChange::Write { bytes, mode }) => OriginalContent::of_file(bytes, *mode),
            Some(FileChange::Link { target }) => Some(OriginalContent::of_link(Path::new(target))),
            Some(FileChange::Remove) => None,
            None if path == repository::HEAD_PATH => {
                OriginalContent::of_file(repository::HEAD_CONTENT, FileMode::Plain)
            }
            None if repository::layer_replaces(&self.layer, path) => None,
            None => {
                let entry = self.snapshot.file_or_link(path)?;
                Some(OriginalContent {
                    size: entry.stamp.size,
                    digest: entry.digest,
                })
            }
        }
    }

    /// Whether there was a file or link at `path` before the trial.
    pub fn had_file(&self, path: &str) -> bool {
        self.original_content(path).is_some()
    }

    /// Whether the file or link at `path` has the content and exec bit that it had before the trial.
    pub fn has_original_content(&self, path: &Path, stamp: &FileStamp, work: &Folder) -> bool {
        let Some(original) = path.to_str().and_then(|path| self.original_content(path)) else {
            return false;
        };
        original.size == stamp.size
            && self.current_digest(path, stamp, work) == Some(original.digest)
    }

    fn current_digest(&self, path: &Path, stamp: &FileStamp, work: &Folder) -> Option<Digest> {
        if stamp.is_link() {
            let target = fs::read_link(self.store.join(path)).ok()?;
            return Some(link_digest(&target));
        }
        let (file, _) = work.open_file(path, Symlinks::Refuse).ok()??;
        file_digest(file, stamp.file_mode()).ok()
    }
}
