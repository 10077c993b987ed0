//! What all the slots and workspaces of one run share.

use std::{fs, io, path::Path, sync::Arc};

use super::{
    audit::TrialAudit,
    backend::Backend,
    background::InterruptFlag,
    dependencies::Mirror,
    dirs::TrialDirs,
    files::{Folder, ScratchDir},
    layers::{self, Provisioning},
    limits::raise_file_limit,
    repository::RepositoryCache,
    snapshot::Snapshot,
    toolchain::Toolchains,
    workspace_files::{WorkspaceFiles, WorkspaceOverlay, WorkspaceStorage},
};
use crate::{format::Confinement, policy::Policy};

pub struct SandboxContext {
    pub backend: &'static dyn Backend,
    /// The tier in use, which is never `Auto`.
    pub tier: Confinement,
    /// This is set if the project's workspaces are overlays.
    pub overlay: Option<WorkspaceOverlay>,
    pub project: Arc<Snapshot>,
    /// The snapshot of workspaces that hold none of the project's files.
    pub empty: Arc<Snapshot>,
    pub toolchains: Toolchains,
    pub repositories: Arc<RepositoryCache>,
    pub interrupt: Arc<InterruptFlag>,
    // This comes last, so that it is removed after all that is kept in it.
    pub scratch: ScratchDir,
}

impl SandboxContext {
    /// Starts out with no confinement, and with copies for workspaces.
    pub fn new(backend: &'static dyn Backend, project: Arc<Snapshot>) -> io::Result<Self> {
        raise_file_limit();
        let scratch = ScratchDir::new()?;
        let repositories = RepositoryCache::new(project.clone(), scratch.path().to_owned());
        Ok(Self {
            backend,
            tier: Confinement::Off,
            overlay: None,
            toolchains: Toolchains::find(&project),
            project,
            empty: Arc::default(),
            repositories: Arc::new(repositories),
            interrupt: Arc::new(InterruptFlag::new()?),
            scratch,
        })
    }

    pub fn can_mount(&self) -> bool {
        self.backend.can_mount(self.tier)
    }

    pub fn is_project(&self, snapshot: &Arc<Snapshot>) -> bool {
        Arc::ptr_eq(snapshot, &self.project)
    }

    /// Starts the record of a trial on these files.
    pub fn new_audit(&self, files: &WorkspaceFiles, policy: &Policy) -> TrialAudit {
        let mut caches = Arc::default();
        if self.is_project(&files.snapshot) && self.tier != Confinement::Off {
            caches = self.toolchains.caches.clone();
        }
        TrialAudit::new(self.tier, files, policy, self.repositories.clone(), caches)
    }

    /// Makes the project's workspaces overlays from now on.
    pub fn enable_overlay(&mut self) -> io::Result<()> {
        if !self.can_mount() || self.project.frozen.is_none() {
            return Err(io::Error::other(
                "overlay workspaces need the `namespaces` tier and a frozen project",
            ));
        }
        let scaffold = self.scratch.path().join("scaffold");
        fs::create_dir_all(&scaffold)?;
        let format = self.backend.overlay_format(&scaffold)?;
        let folder = Folder::open(&scaffold)?;
        layers::write_scaffold(&self.project, &folder, Provisioning::Mounts)?;
        let mirror = Arc::new(Mirror::new(&self.project, &TrialDirs::mounted().work));
        mirror.write(Path::new(""), &folder)?;
        self.overlay = Some(WorkspaceOverlay {
            scaffold,
            mirror,
            format,
        });
        Ok(())
    }

    /// Decides how a new slot stores the files of `snapshot`.
    pub fn storage_for(&self, snapshot: &Arc<Snapshot>) -> WorkspaceStorage {
        match &self.overlay {
            Some(overlay) if self.is_project(snapshot) => {
                WorkspaceStorage::Overlay(overlay.clone())
            }
            _ if self.can_mount() => WorkspaceStorage::Copy(Provisioning::Mounts),
            _ => WorkspaceStorage::Copy(Provisioning::Symlinks),
        }
    }
}
