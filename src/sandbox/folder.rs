//! File operations in folders that a target has had its hands on. None follows a link out of the folder.

use std::{
    ffi::OsString,
    fs::{self, File, Permissions},
    io::{self, Read},
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
        unix::fs::{PermissionsExt, symlink},
    },
    path::{Component, Path, PathBuf},
    time::SystemTime,
};

use nix::{
    errno::Errno,
    fcntl::{self, OFlag, OpenHow, ResolveFlag},
    sys::stat::{Mode, mkdirat},
};

use super::stamp::Stamp;
use crate::layer::FileChange;

/// Names the path in an error.
pub fn at<E: Into<io::Error>>(path: impl AsRef<Path>) -> impl FnOnce(E) -> io::Error {
    move |error| {
        let error = error.into();
        io::Error::new(
            error.kind(),
            format!("{}: {error}", path.as_ref().display()),
        )
    }
}

/// A path that leads to exactly what `fd` holds.
pub fn held(fd: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd()).into()
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode & 0o7777))
}

pub fn plain_mode(executable: bool) -> u32 {
    if executable { 0o755 } else { 0o644 }
}

pub struct Folder(OwnedFd);

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

const HANDLE: OFlag = OFlag::O_PATH.union(OFlag::O_CLOEXEC);

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        fcntl::open(path, HANDLE | OFlag::O_DIRECTORY, Mode::empty())
            .map(Self)
            .map_err(at(path))
    }

    pub fn path(&self) -> PathBuf {
        held(self)
    }

    fn resolve(&self, path: &Path, flags: OFlag, more: ResolveFlag) -> nix::Result<OwnedFd> {
        let path = if path.as_os_str().is_empty() {
            Path::new(".")
        } else {
            path
        };
        let how = OpenHow::new()
            .flags(HANDLE | flags)
            .resolve(ResolveFlag::RESOLVE_BENEATH | more);
        loop {
            // A rename anywhere on the host makes the kernel ask for another try.
            match fcntl::openat2(self, path, how) {
                Err(Errno::EAGAIN) => {}
                other => return other,
            }
        }
    }

    /// Whatever is at `path`, a link itself included.
    pub fn handle(&self, path: &Path) -> nix::Result<OwnedFd> {
        self.resolve(path, OFlag::O_NOFOLLOW, ResolveFlag::RESOLVE_NO_SYMLINKS)
    }

    pub fn child(&self, path: &Path) -> nix::Result<Self> {
        self.resolve(path, OFlag::O_DIRECTORY, ResolveFlag::RESOLVE_NO_SYMLINKS)
            .map(Self)
    }

    pub fn stamp(&self, path: &Path) -> Option<Stamp> {
        File::from(self.handle(path).ok()?)
            .metadata()
            .ok()
            .map(|metadata| Stamp::of(&metadata))
    }

    /// Makes `path` a folder, replacing whatever else is in the way.
    pub fn make(&self, path: &Path) -> io::Result<Self> {
        match self.child(path) {
            Ok(folder) => return Ok(folder),
            Err(Errno::ENOSYS) => {
                return Err(io::Error::other(
                    "`openat2` is not available here, as inside another trial",
                ));
            }
            Err(_) => {}
        }
        let (parent, name) = self.vacate(path)?;
        mkdirat(&parent, name, Mode::from_bits_truncate(0o755)).map_err(at(path))?;
        parent.child(name).map_err(at(path))
    }

    /// Clears the way for something new at `path`, and gives its folder and name.
    fn vacate<'p>(&self, path: &'p Path) -> io::Result<(Self, &'p Path)> {
        let plain = path
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        let (Some(parent), Some(name), true) = (path.parent(), path.file_name(), plain) else {
            return Err(at(path)(io::Error::other("not a path within the folder")));
        };
        let parent = self.make(parent)?;
        remove(&parent.path().join(name)).map_err(at(path))?;
        Ok((parent, Path::new(name)))
    }

    pub fn write(
        &self,
        path: &Path,
        mut content: impl Read,
        mode: u32,
        modified: SystemTime,
    ) -> io::Result<()> {
        let (parent, name) = self.vacate(path)?;
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let mut file =
            File::from(fcntl::openat(&parent, name, flags, Mode::S_IRUSR).map_err(at(path))?);
        // Between files this shares blocks where the file system can.
        io::copy(&mut content, &mut file).map_err(at(path))?;
        file.set_permissions(Permissions::from_mode(mode & 0o777))?;
        file.set_modified(modified)
    }

    pub fn link(&self, path: &Path, target: &Path) -> io::Result<()> {
        let (parent, name) = self.vacate(path)?;
        symlink(target, parent.path().join(name)).map_err(at(path))
    }

    pub fn remove(&self, path: &Path) -> io::Result<()> {
        match (
            path.parent().map(|parent| self.child(parent)),
            path.file_name(),
        ) {
            (Some(Ok(parent)), Some(name)) => remove(&parent.path().join(name)).map_err(at(path)),
            _ => Ok(()),
        }
    }

    /// Copies the file, link or (without its content) folder at `source`. Anything else is left out.
    pub fn copy_in(&self, path: &Path, source: &Path, stamp: &Stamp, mode: u32) -> io::Result<()> {
        if stamp.is_folder() {
            self.make(path).map(drop)
        } else if stamp.is_link() {
            self.link(path, &fs::read_link(source).map_err(at(source))?)
        } else if stamp.is_file() {
            self.write(
                path,
                File::open(source).map_err(at(source))?,
                mode,
                stamp.modified_time(),
            )
        } else {
            self.remove(path)
        }
    }

    /// Opens a plain file, through links only if `follow` is set and they stay within this folder.
    pub fn file(&self, path: &Path, follow: bool) -> io::Result<Option<(File, Stamp)>> {
        let links = if follow {
            ResolveFlag::RESOLVE_NO_MAGICLINKS
        } else {
            ResolveFlag::RESOLVE_NO_SYMLINKS
        };
        let handle = match self.resolve(path, OFlag::empty(), links) {
            Ok(handle) => File::from(handle),
            Err(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP | Errno::EXDEV | Errno::EACCES) => {
                return Ok(None);
            }
            Err(error) => return Err(at(path)(error)),
        };
        let stamp = Stamp::of(&handle.metadata()?);
        if !stamp.is_file() {
            return Ok(None);
        }
        let locked = stamp.mode & 0o400 == 0;
        if locked {
            set_mode(&held(&handle), stamp.mode | 0o400).map_err(at(path))?;
        }
        let file = File::open(held(&handle));
        if locked {
            set_mode(&held(&handle), stamp.mode).map_err(at(path))?;
        }
        Ok(Some((file.map_err(at(path))?, stamp)))
    }

    pub fn read(&self, path: &Path) -> io::Result<Option<FileChange>> {
        let Some((mut file, stamp)) = self.file(path, true)? else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(at(path))?;
        Ok(Some(FileChange::Write {
            bytes: bytes.into(),
            executable: stamp.is_executable(),
        }))
    }
}

/// Removes whatever is at `path`, even folders that were left without permissions.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::IsADirectory => fs::remove_dir_all(path)
            .or_else(|_| {
                set_mode(path, 0o700)?;
                visit(path, &mut |below, metadata| {
                    if metadata.is_dir() {
                        set_mode(&path.join(below), 0o700)
                    } else {
                        Ok(())
                    }
                })?;
                fs::remove_dir_all(path)
            }),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

/// Shows `each` everything below `root`, a folder before what it holds. Links are not followed.
pub fn visit(
    root: &Path,
    each: &mut dyn FnMut(&Path, &fs::Metadata) -> io::Result<()>,
) -> io::Result<()> {
    let mut pending = vec![PathBuf::new()];
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(root.join(&folder)).map_err(at(&folder))? {
            let entry = entry?;
            let (path, metadata) = (folder.join(entry.file_name()), entry.metadata()?);
            each(&path, &metadata)?;
            if metadata.is_dir() {
                pending.push(path);
            }
        }
    }
    Ok(())
}

pub fn names(folder: &Path) -> io::Result<Vec<OsString>> {
    fs::read_dir(folder)
        .map_err(at(folder))?
        .map(|entry| Ok(entry?.file_name()))
        .collect()
}

/// The bytes in the files below `path`, as far as they can be seen while they change.
pub fn bytes_below(path: &Path) -> u64 {
    let mut pending = vec![path.to_owned()];
    let mut total = 0u64;
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(metadata) if metadata.is_dir() => pending.push(entry.path()),
                Ok(metadata) => total = total.saturating_add(metadata.len()),
                Err(_) => {}
            }
        }
    }
    total
}
