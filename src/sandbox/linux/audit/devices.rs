//! Gives a trial in the `landlock` tier shared memory, terminals and nameless files of its own, since the host's are everyone's.

use std::{
    fs,
    os::fd::OwnedFd,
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

/// Opens shared memory, a terminal or a nameless file for the caller. Returns `None` for any other path.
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
        None if path == Path::new("/tmp") && flags & libc::O_TMPFILE == libc::O_TMPFILE => {
            open_nameless(jail, flags)
        }
        None => {
            let index = path.strip_prefix("/dev/pts").ok()?.to_str()?;
            open_terminal(call, index, flags)
        }
    };
    Some(opened.map(|file| CallAnswer::Opened { file, flags }))
}

/// C's `tmpfile` ignores `TMPDIR`. Since its file has no name, nothing can tell that it is not in `/tmp`.
fn open_nameless(jail: &Jail, flags: i32) -> Result<OwnedFd> {
    let flags = OFlag::from_bits_truncate(flags) | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    fcntl::open(&jail.dirs.host.temp, flags, Mode::S_IRUSR | Mode::S_IWUSR)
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
    check_holds_master(call, index)?;
    let flags = (flags & (libc::O_ACCMODE | libc::O_NONBLOCK)) | libc::O_NOCTTY | libc::O_CLOEXEC;
    let path = Path::new("/dev/pts").join(index);
    let terminal = fcntl::open(&path, OFlag::from_bits_truncate(flags), Mode::empty())?;
    // The index may have passed to someone else meanwhile. Now that the terminal is open, it cannot.
    check_holds_master(call, index)?;
    call.check_still_waiting()?;
    Ok(terminal)
}

fn check_holds_master(call: &TrappedCall, index: &str) -> Result<()> {
    let line = format!("tty-index:\t{index}\n");
    for descriptor in recursive::readable_entries(call.proc_folder().join("fdinfo")) {
        if fs::read_to_string(descriptor.path()).is_ok_and(|details| details.contains(&line)) {
            return Ok(());
        }
    }
    Err(Errno::EACCES)
}
