//! Gives a trial in the `landlock` tier shared memory and terminals of its own, since the host's are everyone's.

use std::{
    fs,
    os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd},
    path::{Path, PathBuf},
};

use nix::{
    Result,
    errno::Errno,
    fcntl::{self, AT_FDCWD, AtFlags, OFlag},
    sys::stat::Mode,
    unistd::{linkat, unlink},
};

use super::call::{CallAnswer, TrappedCall};
use crate::sandbox::{files::recursive, linux::jail::Jail};

/// Opens shared memory or a terminal for the caller. Returns `None` for any other path.
pub fn open(
    jail: &Jail,
    call: &TrappedCall,
    path: &Path,
    flags: i32,
) -> Option<Result<CallAnswer>> {
    if !jail.shares_host() {
        return None;
    }
    let opened = match SharedMemoryFile::at(jail, path) {
        Some(file) => file.open(flags),
        None => {
            let index = path.strip_prefix("/dev/pts").ok()?.to_str()?;
            open_terminal(call, index, flags)
        }
    };
    Some(opened.map(|file| CallAnswer::Opened { file, flags }))
}

/// The trial's own file that stands for a name in `/dev/shm`.
pub struct SharedMemoryFile(PathBuf);

impl SharedMemoryFile {
    /// Returns `None` for any other path, and in a tier that has a `/dev/shm` of its own.
    pub fn at(jail: &Jail, path: &Path) -> Option<Self> {
        if !jail.shares_host() || path.parent()? != Path::new("/dev/shm") {
            return None;
        }
        Some(Self(jail.dirs.seen.shared_memory.join(path.file_name()?)))
    }

    fn open(&self, flags: i32) -> Result<OwnedFd> {
        // Whatever the trial has put there, opening it must neither lead elsewhere nor wait.
        let safeguards = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
        let flags = OFlag::from_bits_truncate(flags) | safeguards;
        fcntl::open(&self.0, flags, Mode::S_IRUSR | Mode::S_IWUSR)
    }

    pub fn remove(&self) -> Result<CallAnswer> {
        unlink(&self.0)?;
        Ok(CallAnswer::Done)
    }

    pub fn link(&self, new: &Self) -> Result<CallAnswer> {
        linkat(AT_FDCWD, &self.0, AT_FDCWD, &new.0, AtFlags::empty())?;
        Ok(CallAnswer::Done)
    }
}

/// Opens the pseudo-terminal `/dev/pts/INDEX`, if the caller holds its master.
fn open_terminal(call: &TrappedCall, index: &str, flags: i32) -> Result<OwnedFd> {
    let master = find_master(call, index).ok_or(Errno::EACCES)?;
    let master = call.duplicate_descriptor(master)?;
    let flags = (flags & (libc::O_ACCMODE | libc::O_NONBLOCK)) | libc::O_NOCTTY | libc::O_CLOEXEC;
    // SAFETY: this request takes flags by value.
    let peer = Errno::result(unsafe { libc::ioctl(master.as_raw_fd(), libc::TIOCGPTPEER, flags) })?;
    // SAFETY: the kernel has just made this descriptor for us.
    Ok(unsafe { OwnedFd::from_raw_fd(peer) })
}

fn find_master(call: &TrappedCall, index: &str) -> Option<RawFd> {
    let descriptors = call.proc_folder().join("fdinfo");
    let line = format!("tty-index:\t{index}\n");
    for name in recursive::names(&descriptors).ok()? {
        let details = fs::read_to_string(descriptors.join(&name));
        if details.is_ok_and(|details| details.contains(&line)) {
            return name.to_str()?.parse().ok();
        }
    }
    None
}
