//! Taking a setup's output out of a workspace, and putting one in.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{TouchedPaths, WorkspaceFiles, WorkspaceStorage};
use crate::{
    layer::FileChange,
    sandbox::{
        errors::with_path,
        files::{FileStamp, Folder},
        layers, repository,
        setup_output::{SavedFolder, SetupOutput},
    },
};

impl WorkspaceFiles {
    /// Moves the layer's files and the `touched` ones to a new folder. An overlay must not be mounted meanwhile.
    pub fn save_changes(
        &self,
        touched: &TouchedPaths,
        location: PathBuf,
        origin: Option<&Path>,
    ) -> io::Result<SavedFolder> {
        let mut cleared = touched.cleared.clone();
        let mut entries = touched.changed.clone();
        entries.remove(Path::new(""));
        let store = Folder::open(&self.store)?;
        for (path, change) in &self.layer.0 {
            if *change == FileChange::Remove {
                cleared.insert(path.into());
            } else if let Some(stamp) = store.stamp(Path::new(path))
                && !touched.is_cleared(Path::new(path))
            {
                entries.insert(path.into(), stamp);
            }
        }
        // Each trial gets a repository that has its own case's files.
        if repository::is_wanted(&self.snapshot) {
            cleared.retain(|path| !repository::is_git_path(path));
            entries.retain(|path, _| !repository::is_git_path(path));
            store.remove(Path::new(".git"))?;
        }
        if self.overlay().is_some() {
            fs::rename(&self.store, &location)?;
            fs::create_dir(&self.store)?;
        } else {
            move_entries(&entries, &self.store, &location)?;
        }
        SavedFolder::new(location, cleared, entries, origin)
    }

    /// Puts another setup's output in the place of the present one. The files must have been restored.
    pub fn replace_setup(&mut self, setup: Option<Arc<SetupOutput>>) -> io::Result<()> {
        let old = self.setup.take();
        if let WorkspaceStorage::Copy(provisioning) = self.storage {
            let copy = Folder::open(&self.store)?;
            if let Some(old) = old {
                self.restore_paths(&old.work.changed_paths(), &copy)?;
                layers::write_scaffold(&self.snapshot, &copy, provisioning)?;
            }
            if let Some(new) = &setup {
                new.work.write(Path::new(""), &copy, &self.slot_root)?;
            }
        }
        self.setup = setup;
        Ok(())
    }
}

/// Moves each file and link to the same path below `to`. Folders stay, since they may hold more than the entries.
fn move_entries(entries: &BTreeMap<PathBuf, FileStamp>, from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for (path, stamp) in entries {
        if !stamp.is_folder() {
            let destination = to.join(path);
            fs::create_dir_all(destination.parent().unwrap_or(to))?;
            fs::rename(from.join(path), destination).map_err(with_path(path))?;
        }
    }
    Ok(())
}
