//! The folders that belong to one trial.

use std::path::{Path, PathBuf};

/// The folder of `HOME` for the scripts that trialrun provides. Its `bin` comes first on `PATH`.
pub const PROVIDED_FOLDER: &str = ".trialrun-programs";

#[derive(Clone)]
pub struct TrialDirs {
    pub work: PathBuf,
    pub home: PathBuf,
    pub temp: PathBuf,
    pub shared_memory: PathBuf,
}

impl TrialDirs {
    pub fn below(folder: &Path) -> Self {
        Self {
            work: folder.join("work"),
            home: folder.join("home"),
            temp: folder.join("tmp"),
            shared_memory: folder.join("shm"),
        }
    }

    /// The paths at which a trial that has mounts of its own sees the folders.
    pub fn mounted() -> Self {
        Self {
            temp: "/tmp".into(),
            shared_memory: "/dev/shm".into(),
            ..Self::below(Path::new("/trial"))
        }
    }

    pub fn provided_commands(&self) -> PathBuf {
        self.home.join(PROVIDED_FOLDER).join("bin")
    }

    /// Lists the folders that start out empty, which are all but the workspace.
    pub fn private(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.home, &self.temp, &self.shared_memory].into_iter()
    }

    /// Lists the workspace, and then the private folders.
    pub fn all(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.work).chain(self.private())
    }
}

/// Where a slot's folders are.
pub struct SlotDirs {
    /// The folder on the host that holds all of the slot.
    pub root: PathBuf,
    /// The trial's folders at their paths on the host.
    pub host: TrialDirs,
    /// The same folders as the target sees them.
    pub seen: TrialDirs,
}

/// Makes an absolute path relative to `/`, so that it can be looked up below another root.
pub fn without_root(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}
