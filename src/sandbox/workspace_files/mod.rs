//! A workspace's files: laying them out, finding what a trial did to them, and putting them back.
//!
//! The files are kept in a store on the host, which is either a whole copy of the snapshot or the
//! upper layer of an overlay on it. Before a trial, the stamp of everything in the store is
//! recorded. Afterwards one walk compares stamps, and reads only the files that were too new for
//! their stamp to vouch for them. Restoring a copy then redoes only the paths that differ.

mod original;
mod setup;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ffi::OsString,
    fs::{self, Metadata},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    dependencies::Mirror,
    dirs::SlotDirs,
    errors::with_path,
    files::{FileStamp, Folder, Symlinks, recursive, set_mode, stamp},
    layers::{self, Provisioning},
    setup_output::{SavedFolder, SetupOutput},
    snapshot::{Snapshot, SnapshotEntry},
};
use crate::layer::{FileChange, Layer};

/// How the upper layer of an overlay marks what is gone from the layers below it.
#[derive(Clone, Copy)]
pub struct OverlayFormat {
    /// Whether a file stands for the removal of its path.
    pub is_whiteout: fn(&FileStamp) -> bool,
    /// Whether a folder hides all that the lower layers have in it.
    pub is_opaque: fn(&Path) -> bool,
}

#[derive(Clone)]
pub struct WorkspaceOverlay {
    /// The layer between the snapshot and each workspace, which holds their scaffold.
    pub scaffold: PathBuf,
    /// What the scaffold has of the project's dependencies.
    pub mirror: Arc<Mirror>,
    pub format: OverlayFormat,
}

pub enum WorkspaceStorage {
    Copy(Provisioning),
    Overlay(WorkspaceOverlay),
}

/// How a workspace differs from what was laid out.
#[derive(Default)]
pub struct TouchedPaths {
    /// Nothing that was at or below these paths is left, unless it is in `changed`.
    pub cleared: BTreeSet<PathBuf>,
    /// These are new or differ, though perhaps only in times or permissions.
    pub changed: BTreeMap<PathBuf, FileStamp>,
}

impl TouchedPaths {
    pub fn is_empty(&self) -> bool {
        self.cleared.is_empty() && self.changed.is_empty()
    }

    fn is_cleared(&self, path: &Path) -> bool {
        !self.cleared.is_empty() && path.ancestors().any(|above| self.cleared.contains(above))
    }
}

/// In its methods, `work` is the workspace as the target sees it, with any overlay mounted.
pub struct WorkspaceFiles {
    pub snapshot: Arc<Snapshot>,
    /// The folder on the host that holds the whole copy, or only an overlay's upper layer.
    pub store: PathBuf,
    /// What a setup has made of the snapshot. An overlay has it as a lower layer.
    pub setup: Option<Arc<SetupOutput>>,
    /// What lies on those, with paths resolved through its links.
    pub layer: Arc<Layer>,
    pub mirror: Arc<Mirror>,
    storage: WorkspaceStorage,
    slot_root: PathBuf,
    /// All that the store held when it was last known to be right. It is empty after `restore`.
    stamps: HashMap<OsString, FileStamp>,
    /// When the current trial got these files.
    handed_out_at: i64,
}

impl WorkspaceFiles {
    pub fn new(
        snapshot: Arc<Snapshot>,
        dirs: &SlotDirs,
        storage: WorkspaceStorage,
    ) -> io::Result<Self> {
        let store = dirs.host.work.clone();
        fs::create_dir(&store).map_err(with_path(&store))?;
        let mirror = match &storage {
            WorkspaceStorage::Overlay(overlay) => overlay.mirror.clone(),
            WorkspaceStorage::Copy(_) => Arc::new(Mirror::new(&snapshot, &dirs.seen.work)),
        };
        let files = Self {
            snapshot,
            store,
            setup: None,
            layer: Arc::default(),
            mirror,
            storage,
            slot_root: dirs.root.clone(),
            stamps: HashMap::new(),
            handed_out_at: 0,
        };
        if let WorkspaceStorage::Copy(provisioning) = files.storage {
            let copy = Folder::open(&files.store)?;
            files.copy_entries(&files.snapshot.entries, &copy)?;
            layers::write_scaffold(&files.snapshot, &copy, provisioning)?;
            files.mirror.write(Path::new(""), &copy)?;
        }
        Ok(files)
    }

    pub fn overlay(&self) -> Option<&WorkspaceOverlay> {
        match &self.storage {
            WorkspaceStorage::Overlay(overlay) => Some(overlay),
            WorkspaceStorage::Copy(_) => None,
        }
    }

    pub fn saved(&self) -> Option<&SavedFolder> {
        self.setup.as_ref().map(|setup| &setup.work)
    }

    /// Whether a change at this path stays with the trial that made it. See [`Mirror::keeps_to_itself`].
    pub fn keeps_to_itself(&self, path: &Path) -> bool {
        self.mirror.keeps_to_itself(path)
            || self.saved().is_some_and(|saved| saved.has_installed(path))
    }

    /// The layer's change to a path, unless the setup has had that change already and made its own of it.
    fn change_after_setup(&self, path: &str) -> Option<&FileChange> {
        let before_setup = self
            .setup
            .as_ref()
            .and_then(|setup| setup.input.0.get(path));
        self.layer
            .0
            .get(path)
            .filter(|change| before_setup != Some(change))
    }

    fn copy_entries(&self, entries: &[SnapshotEntry], copy: &Folder) -> io::Result<()> {
        for entry in entries {
            entry.copy(self.snapshot.content_root(), copy)?;
        }
        Ok(())
    }

    /// Applies `layer` to the bare snapshot, unless it is there already, and starts watching for changes.
    pub fn lay_out(&mut self, layer: Layer, work: &Folder) -> io::Result<()> {
        if self.stamps.is_empty() || *self.layer != layer {
            self.layer = Arc::new(layer);
            let mut pending = Layer::clone(&self.layer);
            pending
                .0
                .retain(|path, _| self.change_after_setup(path).is_some());
            layers::apply(&pending, work)?;
            for install in &self.mirror.uv_installs {
                if install.inputs().iter().all(|path| self.is_as_on_host(path)) {
                    install.note_as_current(work)?;
                }
            }
            let mut stamps = HashMap::with_capacity(self.stamps.capacity());
            self.walk_store(work, &mut |path, stamp| {
                stamps.insert(path.into(), stamp);
            })?;
            self.stamps = stamps;
        }
        self.handed_out_at = stamp::now();
        Ok(())
    }

    /// Whether neither the layer nor the setup has changed what is at this path.
    fn is_as_on_host(&self, path: &Path) -> bool {
        let mut above = path.ancestors().filter_map(Path::to_str);
        !above.any(|above| self.layer.0.contains_key(above))
            && self
                .saved()
                .is_none_or(|saved| saved.entry(path).is_none() && !saved.hides(path))
    }

    /// Counts the bytes that were in the store before the trial.
    pub fn initial_size(&self) -> u64 {
        let files = self.stamps.values().filter(|stamp| !stamp.is_folder());
        files.map(|stamp| stamp.size).sum()
    }

    /// Shows `visitor` the store itself, as the empty path, and all that is in it.
    fn walk_store(
        &self,
        work: &Folder,
        visitor: &mut dyn FnMut(&Path, FileStamp),
    ) -> io::Result<()> {
        visit_and_unlock(work, Path::new(""), &self.store.metadata()?, visitor)?;
        recursive::visit(&self.store, &mut |path, metadata| {
            visit_and_unlock(work, path, metadata, visitor)
        })
    }

    /// Finds what the trial has changed. Nothing of the trial may be running meanwhile.
    pub fn touched_paths(&self, work: &Folder) -> io::Result<TouchedPaths> {
        let mut touched = TouchedPaths::default();
        let mut still_there = 0;
        self.walk_store(work, &mut |path, stamp| {
            let before = self.stamps.get(path.as_os_str());
            if before.is_some() {
                still_there += 1;
            }
            let is_untouched = before == Some(&stamp)
                && !touched.is_cleared(path)
                && self.can_trust_stamp(path, &stamp, work);
            if !is_untouched {
                self.note_change(&mut touched, path, before, stamp);
            }
        })?;
        if still_there < self.stamps.len() {
            for path in self.stamps.keys().map(Path::new) {
                if !work.contains(path) {
                    touched.cleared.insert(path.to_owned());
                }
            }
        }
        Ok(touched)
    }

    /// A file that was written just before the trial could be edited without its stamp changing.
    fn can_trust_stamp(&self, path: &Path, stamp: &FileStamp, work: &Folder) -> bool {
        !stamp.is_file()
            || stamp.settled_by(self.handed_out_at)
            || self.has_original_content(path, stamp, work)
    }

    fn note_change(
        &self,
        touched: &mut TouchedPaths,
        path: &Path,
        before: Option<&FileStamp>,
        stamp: FileStamp,
    ) {
        let format = self.overlay().map(|overlay| overlay.format);
        if format.is_some_and(|format| (format.is_whiteout)(&stamp)) {
            touched.cleared.insert(path.to_owned());
            return;
        }
        let replaces_all_below = if stamp.is_folder() {
            before.is_some_and(|before| !before.is_folder())
                || format.is_some_and(|format| (format.is_opaque)(&self.store.join(path)))
        } else {
            let name = path.to_str();
            name.is_some_and(|name| self.snapshot.has_folder(name))
                || self.saved().is_some_and(|saved| saved.has_folder(path))
        };
        if replaces_all_below {
            touched.cleared.insert(path.to_owned());
        }
        touched.changed.insert(path.to_owned(), stamp);
    }

    /// Does to `other` what was done to `work`.
    pub fn replay(&self, touched: &TouchedPaths, work: &Folder, other: &Folder) -> io::Result<()> {
        for path in &touched.cleared {
            if !self.keeps_to_itself(path) {
                other.remove(path)?;
            }
        }
        for (path, stamp) in &touched.changed {
            if self.keeps_to_itself(path) {
                continue;
            }
            match work.open_file(path, Symlinks::Refuse)? {
                Some((file, _)) => other.write(path, file, stamp.mode, stamp.modified_time())?,
                None if stamp.is_folder() => other.make_folder_like(path, stamp)?,
                None => other.copy_in(path, &self.store.join(path), stamp, 0)?,
            }
        }
        Ok(())
    }

    /// Goes back to the snapshot and the setup's output. An overlay must not be mounted meanwhile.
    pub fn restore(&mut self, touched: &TouchedPaths) -> io::Result<()> {
        let layer = std::mem::take(&mut self.layer);
        self.stamps.clear();
        let WorkspaceStorage::Copy(provisioning) = self.storage else {
            recursive::remove(&self.store)?;
            return fs::create_dir(&self.store);
        };
        let copy = Folder::open(&self.store)?;
        set_mode(&self.store, 0o755)?;
        let mut suspects: BTreeSet<&Path> = touched.cleared.iter().map(PathBuf::as_path).collect();
        suspects.extend(touched.changed.keys().map(PathBuf::as_path));
        suspects.extend(layer.0.keys().flat_map(|path| Path::new(path).ancestors()));
        suspects.remove(Path::new(""));
        self.restore_paths(&suspects, &copy)?;
        layers::write_scaffold(&self.snapshot, &copy, provisioning)
    }

    /// The paths are sorted, so those below a folder that was copied anew follow it and can be skipped.
    fn restore_paths(&self, paths: &BTreeSet<&Path>, copy: &Folder) -> io::Result<()> {
        let mut last_copied: Option<&Path> = None;
        for &path in paths {
            if last_copied.is_some_and(|above| path.starts_with(above)) {
                continue;
            }
            // A name that is not UTF-8 is not in the snapshot, and neither is `/`.
            let name = path.to_str().unwrap_or("/");
            let saved = self.saved();
            let is_hidden = saved.is_some_and(|saved| saved.hides(path));
            let saved_entry = saved.and_then(|saved| saved.entry(path));
            let is_own_folder = match saved_entry {
                Some(stamp) => stamp.is_folder(),
                None => {
                    !is_hidden && (self.snapshot.has_folder(name) || self.mirror.has_folder(path))
                }
            };
            if is_own_folder && copy.subfolder(path).is_ok() {
                set_mode(
                    &self.store.join(path),
                    saved_entry.map_or(0o755, FileStamp::folder_permissions),
                )?;
                continue;
            }
            copy.remove(path)?;
            if !is_hidden {
                if let Some(entry) = self.snapshot.entry(name) {
                    entry.copy(self.snapshot.content_root(), copy)?;
                }
                self.copy_entries(self.snapshot.entries_below(name), copy)?;
                self.mirror.write(path, copy)?;
            }
            if let Some(saved) = saved {
                saved.write(path, copy, &self.slot_root)?;
            }
            last_copied = Some(path);
        }
        Ok(())
    }
}

/// After the visit, gives a folder back any of its owner's permissions, so that the walk can enter it.
fn visit_and_unlock(
    work: &Folder,
    path: &Path,
    metadata: &Metadata,
    visitor: &mut dyn FnMut(&Path, FileStamp),
) -> io::Result<()> {
    const OWNER_ALL: u32 = 0o700;
    let stamp = FileStamp::of(metadata);
    visitor(path, stamp);
    if stamp.is_folder() && stamp.mode & OWNER_ALL != OWNER_ALL {
        let mut folder = work.path();
        folder.extend(path);
        set_mode(&folder, stamp.mode | OWNER_ALL).map_err(with_path(path))?;
    }
    Ok(())
}
