//! The file operations that POSIX lacks: opening a path without leaving a folder, and naming an open file.
//!
//! The descriptors made here are handles. They identify a file without opening it for reading, so
//! they need no permission on it and never block on a FIFO.

#[cfg(target_os = "linux")]
pub use with_openat2::*;

/// What to do with a symbolic link on the way to a file.
#[derive(Clone, Copy)]
pub enum Symlinks {
    Refuse,
    /// Follow those that stay within the folder.
    FollowInside,
}

#[cfg(target_os = "linux")]
mod with_openat2 {
    use std::{
        os::fd::{AsFd, AsRawFd, OwnedFd},
        path::{Path, PathBuf},
    };

    use nix::{
        Result,
        errno::Errno,
        fcntl::{self, OFlag, OpenHow, ResolveFlag},
        sys::stat::Mode,
    };

    use super::Symlinks;

    const HANDLE: OFlag = OFlag::O_PATH.union(OFlag::O_CLOEXEC);

    pub fn open_folder(path: &Path) -> Result<OwnedFd> {
        fcntl::open(path, HANDLE | OFlag::O_DIRECTORY, Mode::empty())
    }

    /// Makes a handle for `path`, failing if it leads out of `folder`. An empty path is the folder itself.
    pub fn open_beneath(
        folder: &OwnedFd,
        path: &Path,
        flags: OFlag,
        symlinks: Symlinks,
    ) -> Result<OwnedFd> {
        let path = if path.as_os_str().is_empty() {
            Path::new(".")
        } else {
            path
        };
        let link_rule = match symlinks {
            Symlinks::Refuse => ResolveFlag::RESOLVE_NO_SYMLINKS,
            Symlinks::FollowInside => ResolveFlag::RESOLVE_NO_MAGICLINKS,
        };
        let how = OpenHow::new()
            .flags(HANDLE | flags)
            .resolve(ResolveFlag::RESOLVE_BENEATH | link_rule);
        loop {
            match fcntl::openat2(folder, path, how) {
                // A rename anywhere on the host makes the kernel ask for another try.
                Err(Errno::EAGAIN) => {}
                result => return result,
            }
        }
    }

    /// Returns a path that leads to exactly the file that `fd` holds.
    pub fn descriptor_path(fd: impl AsFd) -> PathBuf {
        format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd()).into()
    }
}
