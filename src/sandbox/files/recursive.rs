//! Listing, measuring and removing whole folders by path.

use std::{
    ffi::OsString,
    fs::{self, DirEntry, Metadata, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::sandbox::errors::with_path;

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode & 0o7777))
}

/// Removes whatever is at `path`, even folders that were left without permissions.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::IsADirectory => remove_folder(path),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

fn remove_folder(root: &Path) -> io::Result<()> {
    if fs::remove_dir_all(root).is_ok() {
        return Ok(());
    }
    set_mode(root, 0o700)?;
    visit(root, &mut |path, metadata| {
        if metadata.is_dir() {
            set_mode(&root.join(path), 0o700)?;
        }
        Ok(())
    })?;
    fs::remove_dir_all(root)
}

/// Calls `visitor` with the relative path of everything below `root`, a folder before what it holds.
/// Links are not followed.
pub fn visit(
    root: &Path,
    visitor: &mut dyn FnMut(&Path, &Metadata) -> io::Result<()>,
) -> io::Result<()> {
    let mut pending = vec![PathBuf::new()];
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(root.join(&folder)).map_err(with_path(&folder))? {
            let entry = entry?;
            let path = folder.join(entry.file_name());
            let metadata = entry.metadata()?;
            visitor(&path, &metadata)?;
            if metadata.is_dir() {
                pending.push(path);
            }
        }
    }
    Ok(())
}

pub fn names(folder: &Path) -> io::Result<Vec<OsString>> {
    let entries = fs::read_dir(folder).map_err(with_path(folder))?;
    entries.map(|entry| Ok(entry?.file_name())).collect()
}

/// Lists a folder, leaving out whatever cannot be read.
pub fn readable_entries<P: AsRef<Path>>(folder: P) -> impl Iterator<Item = DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Adds up the sizes of the files below `path`, as far as they can be seen while they change.
pub fn bytes_below(path: &Path) -> u64 {
    let mut pending = vec![path.to_owned()];
    let mut total = 0u64;
    while let Some(folder) = pending.pop() {
        for entry in readable_entries(folder) {
            match entry.metadata() {
                Ok(metadata) if metadata.is_dir() => pending.push(entry.path()),
                Ok(metadata) => total = total.saturating_add(metadata.len()),
                Err(_) => {}
            }
        }
    }
    total
}
