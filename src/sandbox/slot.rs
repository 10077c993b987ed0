//! The folders and the enclosure that one trial after another uses, cleaned in between.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    backend::Enclosure,
    context::SandboxContext,
    dirs::{SlotDirs, TrialDirs},
    errors::with_path,
    files::{FileStamp, Folder, recursive, set_mode},
    snapshot::Snapshot,
    view::HostView,
    workspace_files::{TouchedPaths, WorkspaceFiles},
};
use crate::layer::Layer;

/// What a trial may have left in its slot. Only these parts are cleaned after it.
#[derive(Clone, Copy, Default)]
pub struct Dirty {
    /// Files in any of the trial's folders.
    pub files: bool,
    /// Files that trialrun itself put in `HOME`.
    pub home: bool,
    /// Kernel objects, such as closing connections, that only a new enclosure is sure to be rid of.
    pub enclosure: bool,
}

/// A folder that is removed with all in it when this is dropped.
struct RemoveOnDrop(PathBuf);

impl Drop for RemoveOnDrop {
    fn drop(&mut self) {
        let _ = recursive::remove(&self.0);
    }
}

/// The relative paths and modes of all that is below a folder, in order.
type ModeListing = Vec<(PathBuf, u32)>;

struct ActiveEnclosure {
    enclosure: Arc<dyn Enclosure>,
    view: Arc<HostView>,
    /// What the enclosure made in the trial's temporary folder in order to show paths below `/tmp`.
    temp_mount_points: ModeListing,
}

pub struct Slot {
    // Fields are dropped in this order, and mounts must go before the folders below them.
    work: Option<Folder>,
    active: Option<ActiveEnclosure>,
    pub files: WorkspaceFiles,
    pub dirs: Arc<SlotDirs>,
    _root: RemoveOnDrop,
}

impl Slot {
    /// Makes the folders for workspaces of `snapshot`. There is no enclosure around them yet.
    pub fn new(context: &SandboxContext, snapshot: &Arc<Snapshot>) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("")
            .tempdir_in(context.scratch.path())?;
        let root = RemoveOnDrop(folder.keep());
        let host = TrialDirs::below(&root.0);
        for folder in host.private() {
            fs::create_dir(folder).map_err(with_path(folder))?;
        }
        let seen = if context.can_mount() {
            TrialDirs::mounted()
        } else {
            host.clone()
        };
        let dirs = SlotDirs {
            root: root.0.clone(),
            host,
            seen,
        };
        let files = WorkspaceFiles::new(snapshot.clone(), &dirs, context.storage_for(snapshot))?;
        Ok(Self {
            work: None,
            active: None,
            files,
            dirs: Arc::new(dirs),
            _root: root,
        })
    }

    fn active(&self) -> io::Result<&ActiveEnclosure> {
        self.active.as_ref().ok_or_else(lost_workspace)
    }

    pub fn enclosure(&self) -> io::Result<&Arc<dyn Enclosure>> {
        Ok(&self.active()?.enclosure)
    }

    /// The view that the current enclosure shows.
    pub fn view(&self) -> io::Result<&Arc<HostView>> {
        Ok(&self.active()?.view)
    }

    /// The workspace as the target sees it.
    pub fn work(&self) -> io::Result<&Folder> {
        self.work.as_ref().ok_or_else(lost_workspace)
    }

    /// Makes sure of an enclosure that shows `view`, with the workspace in it. The files stay as they are.
    pub fn enclose(&mut self, context: &SandboxContext, view: &Arc<HostView>) -> io::Result<()> {
        if self
            .active
            .as_ref()
            .is_none_or(|active| active.view != *view)
        {
            self.drop_enclosure();
            let enclosure = context.backend.enclose(context.tier, &self.dirs, view)?;
            let temp_mount_points = if context.can_mount() {
                list_modes(&self.dirs.host.temp)?
            } else {
                Vec::new()
            };
            self.active = Some(ActiveEnclosure {
                enclosure,
                view: view.clone(),
                temp_mount_points,
            });
        }
        if self.work.is_none() {
            self.work = Some(self.enclosure()?.attach_workspace(&self.files)?);
        }
        Ok(())
    }

    fn drop_enclosure(&mut self) {
        self.work = None;
        self.active = None;
    }

    /// Gets a clean slot ready for a trial that sees `view` and has `layer` on its snapshot.
    pub fn prepare(
        &mut self,
        context: &SandboxContext,
        view: &Arc<HostView>,
        layer: Layer,
    ) -> io::Result<()> {
        if *self.files.layer != layer && !self.files.layer.is_empty() {
            self.restore_files(&TouchedPaths::default())?;
        }
        self.enclose(context, view)?;
        let work = self.work.as_ref().ok_or_else(lost_workspace)?;
        self.files.lay_out(layer, work)?;
        context.backend.wait_until_executable();
        Ok(())
    }

    fn restore_files(&mut self, touched: &TouchedPaths) -> io::Result<()> {
        let was_attached = self.work.take().is_some();
        if was_attached && let Some(active) = &self.active {
            active.enclosure.detach_workspace()?;
        }
        self.files.restore(touched)
    }

    /// Removes every trace of a trial. `touched` saves looking again if it is known.
    pub fn clean(&mut self, dirty: Dirty, touched: Option<TouchedPaths>) -> io::Result<()> {
        let touched = match touched {
            Some(known) => known,
            None if dirty.files => self.files.touched_paths(self.work()?)?,
            None => TouchedPaths::default(),
        };
        // Emptying the temporary folder would take the mounts in it away, so they are made anew.
        let must_remount = dirty.files && self.has_files_among_temp_mounts()?;
        if dirty.enclosure || must_remount {
            self.drop_enclosure();
        }
        if let Some(active) = &self.active {
            active.enclosure.end_trial();
        }
        if !touched.is_empty() {
            self.restore_files(&touched)?;
        }
        if dirty.files || dirty.enclosure {
            self.empty_private_folders()
        } else if dirty.home {
            empty_folder(&self.dirs.host.home)
        } else {
            Ok(())
        }
    }

    fn has_files_among_temp_mounts(&self) -> io::Result<bool> {
        let mount_points = &self.active()?.temp_mount_points;
        if mount_points.is_empty() {
            return Ok(false);
        }
        let now = list_modes(&self.dirs.host.temp);
        Ok(!now.is_ok_and(|now| now == *mount_points))
    }

    fn empty_private_folders(&self) -> io::Result<()> {
        let host = &self.dirs.host;
        empty_folder(&host.home)?;
        match &self.active {
            // The enclosure was kept, so the folder holds its mount points and nothing else.
            Some(active) if !active.temp_mount_points.is_empty() => set_mode(&host.temp, 0o755)?,
            _ => empty_folder(&host.temp)?,
        }
        empty_folder(&host.shared_memory)
    }

    /// Lets its enclosure start to close, so that many slots can close at once.
    pub fn begin_shutdown(&self) {
        if let Some(active) = &self.active {
            active.enclosure.begin_shutdown();
        }
    }
}

fn empty_folder(folder: &Path) -> io::Result<()> {
    set_mode(folder, 0o755)?;
    for name in recursive::names(folder)? {
        recursive::remove(&folder.join(name))?;
    }
    Ok(())
}

fn list_modes(folder: &Path) -> io::Result<ModeListing> {
    let mut listing = Vec::new();
    recursive::visit(folder, &mut |path, metadata| {
        listing.push((path.to_owned(), FileStamp::of(metadata).mode));
        Ok(())
    })?;
    listing.sort();
    Ok(listing)
}

fn lost_workspace() -> io::Error {
    io::Error::other("the workspace was lost to an earlier fault")
}
