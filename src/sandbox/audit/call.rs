//! One system call that the filter has paused, and the process that made it.

use std::{
    ffi::OsString,
    fs,
    io::{IoSlice, IoSliceMut},
    mem::zeroed,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd},
        unix::ffi::OsStringExt,
    },
    path::PathBuf,
    sync::Arc,
};

use nix::{
    Result,
    errno::Errno,
    sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev},
    unistd::Pid,
};

pub enum Answer {
    /// Let the kernel carry on. The caller may change its memory meanwhile, so no promise may rest on this alone.
    Proceed,
    /// The audit has made the call itself.
    Done,
    /// As `Done`, with the descriptor that it opened and the flags that were asked for.
    Opened(OwnedFd, i32),
    /// Another thread will answer.
    Later,
}

#[derive(Clone)]
pub struct Call {
    listener: Arc<OwnedFd>,
    id: u64,
    pub thread: i32,
    pub number: libc::c_long,
    pub args: [u64; 6],
}

impl Call {
    /// `None` if the caller has been killed or interrupted meanwhile.
    pub fn receive(listener: &Arc<OwnedFd>) -> Option<Self> {
        // SAFETY: the kernel wants it zeroed, and fills it in.
        let mut notice: libc::seccomp_notif = unsafe { zeroed() };
        let received = unsafe {
            libc::ioctl(
                listener.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_RECV,
                &raw mut notice,
            )
        };
        let (id, thread, number, args) = (
            notice.id,
            notice.pid as i32,
            notice.data.nr.into(),
            notice.data.args,
        );
        (received == 0).then(|| Self {
            listener: listener.clone(),
            id,
            thread,
            number,
            args,
        })
    }

    fn control<T>(&self, request: libc::Ioctl, mut argument: T) -> Result<i32> {
        // SAFETY: each request here comes with the structure that it is defined for.
        Errno::result(unsafe { libc::ioctl(self.listener.as_raw_fd(), request, &raw mut argument) })
    }

    pub fn answer(&self, answer: Result<Answer>) {
        let (flags, result) = match answer {
            Ok(Answer::Later) => return,
            Ok(Answer::Proceed) => (libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32, Ok(0)),
            Ok(Answer::Done) => (0, Ok(0)),
            Ok(Answer::Opened(file, flags)) => {
                let (srcfd, newfd_flags) =
                    (file.as_raw_fd() as u32, (flags & libc::O_CLOEXEC) as u32);
                let gift = libc::seccomp_notif_addfd {
                    id: self.id,
                    flags: 0,
                    srcfd,
                    newfd: 0,
                    newfd_flags,
                };
                (0, self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, gift))
            }
            Err(error) => (0, Err(error)),
        };
        let (val, error) =
            result.map_or_else(|error| (0, -(error as i32)), |value| (value.into(), 0));
        // It fails only if the caller is gone.
        let _ = self.control(
            libc::SECCOMP_IOCTL_NOTIF_SEND,
            libc::seccomp_notif_resp {
                id: self.id,
                val,
                error,
                flags,
            },
        );
    }

    /// Until this says so, the caller's id may have passed to another process.
    pub fn still_waits(&self) -> Result<()> {
        self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, self.id)
            .map(drop)
    }

    pub fn int(&self, position: usize) -> i32 {
        self.args[position] as i32
    }

    pub fn read(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let from = [RemoteIoVec {
            base: address as usize,
            len: length,
        }];
        let read = process_vm_readv(
            Pid::from_raw(self.thread),
            &mut [IoSliceMut::new(&mut bytes)],
            &from,
        )?;
        if read == length {
            Ok(bytes)
        } else {
            Err(Errno::EFAULT)
        }
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.still_waits()?;
        let to = [RemoteIoVec {
            base: address as usize,
            len: bytes.len(),
        }];
        process_vm_writev(Pid::from_raw(self.thread), &[IoSlice::new(bytes)], &to).map(drop)
    }

    /// The path that an argument points at. A null pointer gives the empty path.
    pub fn path(&self, position: usize) -> Result<PathBuf> {
        // Pieces never straddle a page, since the next may not be mapped.
        const PIECE: u64 = 512;
        let (mut address, mut path) = (self.args[position], Vec::new());
        while address != 0 {
            let piece = self.read(address, (PIECE - address % PIECE) as usize)?;
            let end = piece.iter().position(|&byte| byte == 0);
            path.extend(&piece[..end.unwrap_or(piece.len())]);
            if path.len() >= libc::PATH_MAX as usize {
                return Err(Errno::ENAMETOOLONG);
            }
            address = end.map_or(address.wrapping_add(piece.len() as u64), |_| 0);
        }
        Ok(OsString::from_vec(path).into())
    }

    /// The caller's entry in `/proc`.
    pub fn process(&self) -> PathBuf {
        format!("/proc/{}", self.thread).into()
    }

    /// A duplicate of one of the caller's descriptors.
    pub fn borrow(&self, descriptor: i32) -> Result<OwnedFd> {
        // SAFETY: both calls take plain numbers and give a new descriptor.
        let own = |result| {
            Errno::result(result).map(|fd: libc::c_long| unsafe { OwnedFd::from_raw_fd(fd as i32) })
        };
        let open = |id: i32| own(unsafe { libc::syscall(libc::SYS_pidfd_open, id, 0) });
        let process =
            open(self.thread).or_else(|_| open(process_of(self.thread).ok_or(Errno::ESRCH)?))?;
        self.still_waits()?;
        own(unsafe { libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), descriptor, 0) })
    }
}

pub fn process_of(thread: i32) -> Option<i32> {
    let status = fs::read_to_string(format!("/proc/{thread}/status")).ok()?;
    status
        .lines()
        .find_map(|line| line.strip_prefix("Tgid:"))?
        .trim()
        .parse()
        .ok()
}
