//! File operations within a folder that a target has had access to. None follows a link out of it.

use std::{
    fs::{self, File, Permissions},
    io::{self, Read},
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::fs::{PermissionsExt, symlink},
    },
    path::{Component, Path, PathBuf},
    time::SystemTime,
};

use nix::{
    errno::Errno,
    fcntl::{self, OFlag},
    sys::stat::{Mode, mkdirat},
};

use super::{
    platform::{Symlinks, descriptor_path, open_beneath, open_folder},
    recursive::{self, set_mode},
    stamp::FileStamp,
};
use crate::{layer::FileChange, sandbox::errors::with_path};

/// An open folder. The paths given to its methods are relative to it.
pub struct Folder(OwnedFd);

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        open_folder(path).map(Self).map_err(with_path(path))
    }

    /// Returns a path that leads to this very folder for as long as it is open.
    pub fn path(&self) -> PathBuf {
        descriptor_path(self)
    }

    /// Makes a handle for whatever is at `path`. For a link, that is the link itself.
    pub fn handle(&self, path: &Path) -> nix::Result<OwnedFd> {
        open_beneath(&self.0, path, OFlag::O_NOFOLLOW, Symlinks::Refuse)
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.handle(path).is_ok()
    }

    pub fn subfolder(&self, path: &Path) -> nix::Result<Self> {
        open_beneath(&self.0, path, OFlag::O_DIRECTORY, Symlinks::Refuse).map(Self)
    }

    /// Opens the folder that holds `path`, and returns it with the last part of `path`.
    pub fn parent_and_name<'p>(&self, path: &'p Path) -> Option<(Self, &'p Path)> {
        let parent = self.subfolder(path.parent()?).ok()?;
        Some((parent, Path::new(path.file_name()?)))
    }

    pub fn stamp(&self, path: &Path) -> Option<FileStamp> {
        let handle = File::from(self.handle(path).ok()?);
        Some(FileStamp::of(&handle.metadata().ok()?))
    }

    /// Makes `path` a folder, replacing whatever else is in the way.
    pub fn make_folder(&self, path: &Path) -> io::Result<Self> {
        match self.subfolder(path) {
            Ok(folder) => return Ok(folder),
            Err(Errno::ENOSYS) => {
                return Err(io::Error::other(
                    "`openat2` is not available here, as inside another trial",
                ));
            }
            Err(_) => {}
        }
        let (parent, name) = self.clear_path(path)?;
        mkdirat(&parent, name, Mode::from_bits_truncate(0o755)).map_err(with_path(path))?;
        parent.subfolder(name).map_err(with_path(path))
    }

    /// As `make_folder`, with the permissions of another.
    pub fn make_folder_like(&self, path: &Path, model: &FileStamp) -> io::Result<()> {
        let folder = self.make_folder(path)?;
        set_mode(&folder.path(), model.folder_permissions()).map_err(with_path(path))
    }

    /// Clears the way for something new at `path`, and returns its folder and name.
    fn clear_path<'p>(&self, path: &'p Path) -> io::Result<(Self, &'p Path)> {
        let Some((parent, name)) = split_plain_path(path) else {
            let error = io::Error::other("not a path within the folder");
            return Err(with_path(path)(error));
        };
        let parent = self.make_folder(parent)?;
        recursive::remove(&parent.path().join(name)).map_err(with_path(path))?;
        Ok((parent, name))
    }

    /// Makes a new file at `path`, replacing whatever is in the way.
    pub fn write(
        &self,
        path: &Path,
        mut content: impl Read,
        mode: u32,
        modified: SystemTime,
    ) -> io::Result<()> {
        let (parent, name) = self.clear_path(path)?;
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let created = fcntl::openat(&parent, name, flags, Mode::S_IRUSR);
        let mut file = File::from(created.map_err(with_path(path))?);
        // Between files this shares blocks where the file system can.
        io::copy(&mut content, &mut file).map_err(with_path(path))?;
        file.set_permissions(Permissions::from_mode(mode & 0o777))?;
        file.set_modified(modified)
    }

    /// Makes a symbolic link at `path`, replacing whatever is in the way.
    pub fn symlink(&self, path: &Path, target: &Path) -> io::Result<()> {
        let (parent, name) = self.clear_path(path)?;
        symlink(target, parent.path().join(name)).map_err(with_path(path))
    }

    pub fn remove(&self, path: &Path) -> io::Result<()> {
        let Some((parent, name)) = self.parent_and_name(path) else {
            return Ok(());
        };
        recursive::remove(&parent.path().join(name)).map_err(with_path(path))
    }

    /// Copies the file, link or (without its content) folder at `source`. Anything else is left out.
    pub fn copy_in(
        &self,
        path: &Path,
        source: &Path,
        stamp: &FileStamp,
        mode: u32,
    ) -> io::Result<()> {
        if stamp.is_folder() {
            self.make_folder(path)?;
            Ok(())
        } else if stamp.is_link() {
            let target = fs::read_link(source).map_err(with_path(source))?;
            self.symlink(path, &target)
        } else if stamp.is_file() {
            let content = File::open(source).map_err(with_path(source))?;
            self.write(path, content, mode, stamp.modified_time())
        } else {
            self.remove(path)
        }
    }

    /// Opens a plain file for reading, whatever its mode. Returns `None` if there is none at `path`.
    pub fn open_file(
        &self,
        path: &Path,
        symlinks: Symlinks,
    ) -> io::Result<Option<(File, FileStamp)>> {
        let handle = match open_beneath(&self.0, path, OFlag::empty(), symlinks) {
            Ok(handle) => File::from(handle),
            Err(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP | Errno::EXDEV | Errno::EACCES) => {
                return Ok(None);
            }
            Err(error) => return Err(with_path(path)(error)),
        };
        let stamp = FileStamp::of(&handle.metadata()?);
        if !stamp.is_file() {
            return Ok(None);
        }
        let file = reopen_for_reading(&handle, stamp.mode).map_err(with_path(path))?;
        Ok(Some((file, stamp)))
    }

    /// Reads a plain file, following links that stay within this folder.
    pub fn read(&self, path: &Path) -> io::Result<Option<FileChange>> {
        let Some((mut file, stamp)) = self.open_file(path, Symlinks::FollowInside)? else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(with_path(path))?;
        Ok(Some(FileChange::Write {
            bytes: bytes.into(),
            mode: stamp.file_mode(),
        }))
    }
}

/// Splits a path into its parent and name, if it is relative and has no `.` or `..`.
fn split_plain_path(path: &Path) -> Option<(&Path, &Path)> {
    let mut parts = path.components();
    if !parts.all(|part| matches!(part, Component::Normal(_))) {
        return None;
    }
    Some((path.parent()?, Path::new(path.file_name()?)))
}

/// A file that its owner may not read is made readable just while it is opened.
fn reopen_for_reading(handle: &File, mode: u32) -> io::Result<File> {
    const OWNER_READS: u32 = 0o400;
    let path = descriptor_path(handle);
    if mode & OWNER_READS != 0 {
        return File::open(&path);
    }
    set_mode(&path, mode | OWNER_READS)?;
    let file = File::open(&path);
    set_mode(&path, mode)?;
    file
}
