//! The run's private folder below the temporary folder.

use std::{
    env,
    ffi::OsStr,
    fs::{DirEntry, File, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use nix::unistd::geteuid;

use super::recursive;
use crate::sandbox::errors::with_path;

const PREFIX: &str = "trialrun-sandbox-";

/// A folder that is locked while its run lives, so that a later run can tell what a killed one left.
pub struct ScratchDir {
    path: PathBuf,
    _lock: File,
}

impl ScratchDir {
    pub fn new() -> io::Result<Self> {
        let parent = env::temp_dir();
        let parent = parent.canonicalize().map_err(with_path(&parent))?;
        remove_leftovers(&parent);
        loop {
            let path = tempfile::Builder::new()
                .prefix(PREFIX)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(&parent)?
                .keep();
            // Until it is locked, another run may take it for a leftover. Then we start again.
            match open_locked(&path) {
                Ok(lock) if path.exists() => return Ok(Self { path, _lock: lock }),
                Ok(_) => {}
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(with_path(&path)(error)),
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes a folder in this one. The paths of all such folders have the same length.
    pub fn new_folder(&self) -> io::Result<RemoveOnDrop> {
        let folder = tempfile::Builder::new().prefix("").tempdir_in(&self.path)?;
        Ok(RemoveOnDrop(folder.keep()))
    }

    /// Lists the scratch folders of all runs, living or not, in `parent`.
    pub fn all_in(parent: &Path) -> impl Iterator<Item = DirEntry> {
        recursive::readable_entries(parent).filter(|entry| is_scratch_name(&entry.file_name()))
    }
}

impl Drop for ScratchDir {
    fn drop(&mut self) {
        let _ = recursive::remove(&self.path);
    }
}

fn is_scratch_name(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
}

fn open_locked(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    file.lock()?;
    Ok(file)
}

fn remove_leftovers(parent: &Path) {
    for entry in ScratchDir::all_in(parent) {
        let is_ours = entry
            .metadata()
            .is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == geteuid().as_raw());
        if is_ours
            && let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
        {
            let _ = recursive::remove(&entry.path());
        }
    }
}

/// A folder that is removed with all in it when this is dropped.
pub struct RemoveOnDrop(PathBuf);

impl RemoveOnDrop {
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for RemoveOnDrop {
    fn drop(&mut self) {
        let _ = recursive::remove(&self.0);
    }
}
