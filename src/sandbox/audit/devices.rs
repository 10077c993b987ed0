//! Gives a trial in the `landlock` tier shared memory and terminals of its own, since the host's are everyone's.

use std::{
    fs,
    os::fd::{AsRawFd, FromRawFd, OwnedFd},
    path::{Path, PathBuf},
};

use nix::{
    Result,
    errno::Errno,
    fcntl::{AT_FDCWD, AtFlags, OFlag, open},
    sys::stat::Mode,
    unistd::{linkat, unlink},
};

use super::{
    Hearing,
    call::{Answer, Call},
};
use crate::{format::Confinement, sandbox::folder};

/// The trial's own file for a name in `/dev/shm`.
pub struct SharedMemory(PathBuf);

impl SharedMemory {
    pub fn remove(&self) -> Result<Answer> {
        unlink(&self.0).map(|()| Answer::Done)
    }

    pub fn link(&self, to: &Self) -> Result<Answer> {
        linkat(AT_FDCWD, &self.0, AT_FDCWD, &to.0, AtFlags::empty()).map(|()| Answer::Done)
    }
}

impl Hearing<'_> {
    pub(super) fn shared_memory(&self, path: &Path) -> Option<SharedMemory> {
        let name = path.file_name().filter(|_| {
            self.jail.tier == Confinement::Landlock && path.parent() == Some("/dev/shm".as_ref())
        })?;
        Some(SharedMemory(self.jail.seen.shared_memory.join(name)))
    }

    /// `None` for any other path.
    pub(super) fn open_device(
        &self,
        call: &Call,
        path: &Path,
        flags: i32,
    ) -> Option<Result<Answer>> {
        let opened = if let Some(SharedMemory(path)) = self.shared_memory(path) {
            // Whatever the trial has put there, opening it must neither lead elsewhere nor wait.
            let safe = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
            open(
                &path,
                OFlag::from_bits_truncate(flags) | safe,
                Mode::S_IRUSR | Mode::S_IWUSR,
            )
        } else {
            let index = path
                .strip_prefix("/dev/pts")
                .ok()
                .filter(|_| self.jail.tier == Confinement::Landlock)?;
            terminal(call, index.to_str()?, flags)
        };
        Some(opened.map(|file| Answer::Opened(file, flags)))
    }
}

/// The far end of a pseudo-terminal, if the caller holds its near end.
fn terminal(call: &Call, index: &str, flags: i32) -> Result<OwnedFd> {
    let (details, line) = (
        call.process().join("fdinfo"),
        format!("tty-index:\t{index}\n"),
    );
    let is_near_end = |name: &std::ffi::OsString| {
        fs::read_to_string(details.join(name)).is_ok_and(|text| text.contains(&line))
    };
    let name = folder::names(&details)
        .unwrap_or_default()
        .into_iter()
        .find(is_near_end);
    let near = call.borrow(
        name.and_then(|name| name.to_str()?.parse().ok())
            .ok_or(Errno::EACCES)?,
    )?;
    let flags = flags & (libc::O_ACCMODE | libc::O_NONBLOCK) | libc::O_NOCTTY | libc::O_CLOEXEC;
    // SAFETY: this request takes flags by value and gives a new descriptor.
    Errno::result(unsafe { libc::ioctl(near.as_raw_fd(), libc::TIOCGPTPEER, flags) })
        .map(|far| unsafe { OwnedFd::from_raw_fd(far) })
}
