//! The folders and the jail that one trial after another uses, cleaned in between.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Sandbox, Snapshot,
    folder::{self, Folder, at},
    ground::{Ground, Touched},
    jail::{Jail, Places},
    keeper,
    view::View,
};
use crate::{format::Confinement, layer::Layer};

pub struct Cell {
    // The order matters: mounts go before the folders below them.
    work: Option<Folder>,
    jail: Option<Arc<Jail>>,
    pub ground: Ground,
    /// Its folders on the host, and as the target sees them.
    pub host: Places,
    pub seen: Places,
    can_mount: bool,
    folder: Removed,
}

struct Removed(PathBuf);

impl Drop for Removed {
    fn drop(&mut self) {
        let _ = folder::remove(&self.0);
    }
}

/// What a trial may have left in its cell.
#[derive(Clone, Copy, Default)]
pub struct Wear {
    pub files: bool,
    pub home: bool,
    /// Kernel objects, such as closing connections, that only new namespaces are sure to be rid of.
    pub jail: bool,
}

impl Cell {
    pub fn new(sandbox: &Sandbox, snapshot: &Arc<Snapshot>) -> io::Result<Self> {
        let folder = Removed(
            tempfile::Builder::new()
                .prefix("")
                .tempdir_in(sandbox.scratch.path())?
                .keep(),
        );
        let host = Places::below(&folder.0);
        host.private()
            .try_for_each(|place| fs::create_dir(place).map_err(at(place)))?;
        let can_mount = sandbox.confinement == Confinement::Namespaces;
        let is_overlay = sandbox.overlay.is_some() && Arc::ptr_eq(snapshot, &sandbox.snapshot);
        let ground = Ground::new(snapshot.clone(), host.work.clone(), is_overlay, can_mount)?;
        let seen = if can_mount {
            Places::mounted()
        } else {
            host.clone()
        };
        Ok(Self {
            work: None,
            jail: None,
            ground,
            host,
            seen,
            can_mount,
            folder,
        })
    }

    pub fn jail(&self) -> io::Result<&Arc<Jail>> {
        self.jail.as_ref().ok_or_else(unready)
    }

    /// The workspace as the target sees it.
    pub fn work(&self) -> io::Result<&Folder> {
        self.work.as_ref().ok_or_else(unready)
    }

    pub fn path(&self) -> &Path {
        &self.folder.0
    }

    /// Makes sure of a jail that shows `view`, with the workspace in it. The files stay as they are.
    pub fn enclose(&mut self, sandbox: &Sandbox, view: &Arc<View>) -> io::Result<()> {
        if self.jail.as_ref().is_none_or(|jail| jail.view != *view) {
            (self.work, self.jail) = (None, None);
            self.jail = Some(Arc::new(Jail::new(sandbox, self, view.clone())?));
        }
        if self.work.is_none() {
            self.work = Some(self.jail()?.attach(sandbox, self)?);
        }
        Ok(())
    }

    pub fn ready(&mut self, sandbox: &Sandbox, view: &Arc<View>, layer: Layer) -> io::Result<()> {
        if *self.ground.layer != layer && !self.ground.layer.is_empty() {
            self.restore(&Touched::default())?;
        }
        self.enclose(sandbox, view)?;
        self.ground
            .lay(layer, self.work.as_ref().ok_or_else(unready)?)?;
        keeper::await_births();
        Ok(())
    }

    fn restore(&mut self, touched: &Touched) -> io::Result<()> {
        if let (Some(work), Some(jail)) = (self.work.take(), &self.jail) {
            drop(work);
            jail.detach()?;
        }
        self.ground.restore(touched, self.can_mount)
    }

    /// Removes every trace of a trial. `touched` saves looking again if it is known.
    pub fn clean(&mut self, wear: Wear, touched: Option<Touched>) -> io::Result<()> {
        let touched = match touched {
            None if wear.files => self.ground.touched(self.work()?)?,
            known => known.unwrap_or_default(),
        };
        let mounts_in_temp = wear.files && !self.jail()?.has_bare_temp(&self.host.temp);
        if wear.jail || mounts_in_temp {
            (self.work, self.jail) = (None, None);
        }
        if !touched.is_empty() {
            self.restore(&touched)?;
        }
        let keeps_temp = self.jail.as_ref().is_some_and(|jail| jail.mounts_in_temp());
        for place in self
            .host
            .private()
            .filter(|place| wear.files || wear.jail || wear.home && **place == self.host.home)
        {
            folder::set_mode(place, 0o755)?;
            if !(keeps_temp && *place == self.host.temp) {
                folder::names(place)?
                    .iter()
                    .try_for_each(|name| folder::remove(&place.join(name)))?;
            }
        }
        Ok(())
    }

    /// Lets its keeper start to leave, so that many cells can close at once.
    pub fn dismiss(&self) {
        self.jail.iter().for_each(|jail| jail.keeper.dismiss());
    }
}

fn unready() -> io::Error {
    io::Error::other("the workspace was lost to an earlier fault")
}
