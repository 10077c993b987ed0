//! The folders and the enclosure that one trial after another uses, cleaned in between.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    audit::TrialAudit,
    backend::Enclosure,
    context::SandboxContext,
    dirs::{SlotDirs, TrialDirs},
    errors::with_path,
    files::{FileStamp, Folder, RemoveOnDrop, recursive, set_mode},
    setup_output::{self, SavedFolder, SetupOutput},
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

/// The relative paths and modes of all that is below a folder, in order.
type ModeListing = Vec<(PathBuf, u32)>;

struct ActiveEnclosure {
    enclosure: Arc<dyn Enclosure>,
    view: Arc<HostView>,
    audits_lookups: bool,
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
        let root = context.scratch.new_folder()?;
        let host = TrialDirs::below(root.path());
        for folder in host.private() {
            fs::create_dir(folder).map_err(with_path(folder))?;
        }
        let seen = if context.can_mount() {
            TrialDirs::mounted()
        } else {
            host.clone()
        };
        let dirs = SlotDirs {
            root: root.path().to_owned(),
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

    pub fn has_enclosure(&self, view: &Arc<HostView>, audits_lookups: bool) -> bool {
        let active = self.active.as_ref();
        active.is_some_and(|active| active.view == *view && active.audits_lookups == audits_lookups)
    }

    /// Makes sure of an enclosure that shows `view`, with the workspace in it. The files stay as they are.
    pub fn enclose(
        &mut self,
        context: &SandboxContext,
        view: &Arc<HostView>,
        audits_lookups: bool,
    ) -> io::Result<()> {
        if !self.has_enclosure(view, audits_lookups) {
            self.drop_enclosure();
            let enclosure =
                context
                    .backend
                    .enclose(context.tier, &self.dirs, view, audits_lookups)?;
            let temp_mount_points = if context.can_mount() {
                list_modes(&self.dirs.host.temp)?
            } else {
                Vec::new()
            };
            self.active = Some(ActiveEnclosure {
                enclosure,
                view: view.clone(),
                audits_lookups,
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

    /// Gets a clean slot ready for a trial that sees `view` and has `setup` and `layer` on its snapshot.
    pub fn prepare(
        &mut self,
        context: &SandboxContext,
        view: &Arc<HostView>,
        setup: Option<&Arc<SetupOutput>>,
        layer: Layer,
    ) -> io::Result<()> {
        if !setup_output::is_same(self.files.setup.as_ref(), setup) {
            self.restore_files(&TouchedPaths::default())?;
            self.files.replace_setup(setup.cloned())?;
        } else if *self.files.layer != layer && !self.files.layer.is_empty() {
            self.restore_files(&TouchedPaths::default())?;
        }
        self.enclose(context, view, false)?;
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

    /// Moves what a setup has left out of the slot, and cleans that.
    pub fn save_output(
        &mut self,
        context: &SandboxContext,
        touched: &TouchedPaths,
        audit: &TrialAudit,
    ) -> io::Result<SetupOutput> {
        self.drop_enclosure();
        let root = context.scratch.new_folder()?;
        let saved = TrialDirs::below(root.path());
        let origin = (!context.can_mount()).then_some(self.dirs.root.as_path());
        fs::rename(&self.dirs.host.home, &saved.home)?;
        fs::create_dir(&self.dirs.host.home)?;
        let output = SetupOutput {
            opened: audit.opened(),
            lookups: audit.take_lookups(),
            input: self.files.layer.clone(),
            work: self.files.save_changes(touched, saved.work, origin)?,
            home: SavedFolder::whole(saved.home, origin)?,
            _root: root,
        };
        self.restore_files(touched)?;
        self.empty_private_folders()?;
        Ok(output)
    }

    /// Removes every trace of a trial. `touched` saves looking again if it is known.
    pub fn clean(&mut self, dirty: Dirty, touched: Option<TouchedPaths>) -> io::Result<()> {
        let touched = match touched {
            Some(known) => known,
            None if dirty.files => self.files.touched_paths(self.work()?)?,
            None => TouchedPaths::default(),
        };
        // Emptying the temporary folder would take the mounts in it away, so they are made anew.
        let must_remount = dirty.files && self.has_files_among_temp_mounts();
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

    fn has_files_among_temp_mounts(&self) -> bool {
        let Some(active) = &self.active else {
            return false;
        };
        let mount_points = &active.temp_mount_points;
        !mount_points.is_empty()
            && !list_modes(&self.dirs.host.temp).is_ok_and(|now| now == *mount_points)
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
