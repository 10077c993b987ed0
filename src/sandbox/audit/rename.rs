//! Lets a folder of the project be renamed in an overlay, which without privileges refuses that.

use std::{io, path::Path};

use nix::{
    errno::Errno,
    fcntl::renameat,
    unistd::{UnlinkatFlags, unlinkat},
};

use crate::sandbox::folder::{self, Folder, at};

/// Replaces the folder at `path` with a like one that lies wholly in the upper layer.
pub fn lift(work: &Folder, path: &Path) -> io::Result<()> {
    let (Some(Ok(parent)), Some(name)) = (
        path.parent().map(|parent| work.child(parent)),
        path.file_name(),
    ) else {
        return Ok(());
    };
    if parent.child(name.as_ref()).is_err() {
        return Ok(());
    }
    let aside = format!(".renaming-{:016x}", fastrand::u64(..));
    shift(&parent, name.as_ref(), &parent, aside.as_ref()).map_err(at(path))?;
    renameat(&parent, &*aside, &parent, name).map_err(at(path))
}

fn shift(from: &Folder, name: &Path, to: &Folder, new_name: &Path) -> io::Result<()> {
    match renameat(from, name, to, new_name) {
        Err(Errno::EXDEV) => {}
        moved => return Ok(moved?),
    }
    let (old, new) = (from.child(name)?, to.make(new_name)?);
    let permissions = old.path().metadata()?.permissions();
    folder::set_mode(&old.path(), 0o700)?;
    folder::names(&old.path())?
        .iter()
        .try_for_each(|name| shift(&old, name.as_ref(), &new, name.as_ref()))?;
    std::fs::set_permissions(new.path(), permissions)?;
    Ok(unlinkat(from, name, UnlinkatFlags::RemoveDir)?)
}
