//! The run's private folder below the temporary folder.

use std::{
    env,
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::folder::{self, at};

const PREFIX: &str = "trialrun-sandbox-";

/// Locked while its run lives, so that a later run can tell what a killed one left.
pub struct Scratch {
    path: PathBuf,
    _lock: File,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let parent = env::temp_dir();
        let parent = parent.canonicalize().map_err(at(&parent))?;
        clear_leftovers(&parent);
        loop {
            let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            let path = tempfile::Builder::new()
                .prefix(PREFIX)
                .permissions(private)
                .tempdir_in(&parent)?
                .keep();
            // Until it is locked, another run may take it for a leftover.
            match File::open(&path).and_then(|lock| lock.lock().map(|()| lock)) {
                Ok(lock) if path.exists() => return Ok(Self { path, _lock: lock }),
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    return Err(at(&path)(error));
                }
                _ => {}
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether `name` is that of some run's scratch folder.
    pub fn is_name(name: &std::ffi::OsStr) -> bool {
        name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = folder::remove(&self.path);
    }
}

fn clear_leftovers(parent: &Path) {
    for entry in fs::read_dir(parent)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| Scratch::is_name(&entry.file_name()))
    {
        let ours = entry
            .metadata()
            .is_ok_and(|found| found.is_dir() && found.uid() == nix::unistd::geteuid().as_raw());
        if ours
            && let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
        {
            let _ = folder::remove(&entry.path());
        }
    }
}
