//! What trialrun has to know of overlayfs: how it marks removals, and how to get a folder renamed in it.

use std::{
    ffi::{CString, OsStr},
    fs, io,
    os::unix::ffi::OsStrExt,
    path::Path,
};

use nix::{
    errno::Errno,
    fcntl::renameat,
    unistd::{UnlinkatFlags, unlinkat},
};

use crate::sandbox::{
    errors::with_path,
    files::{FileStamp, Folder, recursive, set_mode},
    workspace_files::OverlayFormat,
};

/// Checks that the file system of `folder` has extended attributes. An overlay marks replaced folders
/// with one, and without them would fail in the middle of a trial.
pub fn format_in(folder: &Path) -> io::Result<OverlayFormat> {
    let path = CString::new(folder.as_os_str().as_bytes())?;
    let name = c"user.trialrun";
    // SAFETY: both are C strings, and the value is empty.
    let result =
        unsafe { libc::setxattr(path.as_ptr(), name.as_ptr(), name.as_ptr().cast(), 0, 0) };
    if result != 0 {
        return Err(io::Error::other(
            "the temporary folder's file system cannot hold an overlay",
        ));
    }
    Ok(OverlayFormat {
        // A trial cannot make real devices, so any that is there is a whiteout.
        is_whiteout: FileStamp::is_character_device,
        is_opaque,
    })
}

fn is_opaque(folder: &Path) -> bool {
    let Ok(path) = CString::new(folder.as_os_str().as_bytes()) else {
        return false;
    };
    let name = c"user.overlay.opaque";
    let mut value = 0u8;
    // SAFETY: both names are C strings, and there is room for the one byte that is asked for.
    let length =
        unsafe { libc::lgetxattr(path.as_ptr(), name.as_ptr(), (&raw mut value).cast(), 1) };
    length == 1 && value == b'y'
}

/// Replaces the folder at `path` with a like one that lies wholly in the upper layer.
///
/// An overlay without privileges refuses to rename a folder that a lower layer has. It does rename
/// files, so they are moved one by one to a new folder, which then takes the old one's name.
pub fn copy_up_folder(work: &Folder, path: &Path) -> io::Result<()> {
    let Some((parent, name)) = work.parent_and_name(path) else {
        return Ok(());
    };
    if parent.subfolder(name).is_err() {
        return Ok(());
    }
    let temporary = format!(".renaming-{:016x}", fastrand::u64(..));
    let temporary = OsStr::new(&temporary);
    move_tree(&parent, name.as_os_str(), &parent, temporary).map_err(with_path(path))?;
    renameat(&parent, temporary, &parent, name).map_err(with_path(path))
}

fn move_tree(from: &Folder, name: &OsStr, to: &Folder, new_name: &OsStr) -> io::Result<()> {
    match renameat(from, name, to, new_name) {
        Err(Errno::EXDEV) => {}
        result => return Ok(result?),
    }
    let old = from.subfolder(Path::new(name))?;
    let new = to.make_folder(Path::new(new_name))?;
    let permissions = old.path().metadata()?.permissions();
    set_mode(&old.path(), 0o700)?;
    for child in recursive::names(&old.path())? {
        move_tree(&old, &child, &new, &child)?;
    }
    fs::set_permissions(new.path(), permissions)?;
    Ok(unlinkat(from, name, UnlinkatFlags::RemoveDir)?)
}
