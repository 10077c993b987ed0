//! One system call that the filter has paused, and access to the process that made it.

use std::{
    ffi::OsString,
    io::{IoSlice, IoSliceMut},
    mem::zeroed,
    os::{
        fd::{AsRawFd, OwnedFd, RawFd},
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

use crate::sandbox::linux::procfs::{duplicate_descriptor, open_process, process_of, socket_inode};

pub enum CallAnswer {
    /// Let the kernel carry on. The caller may change its memory meanwhile, so no promise may rest
    /// on this alone.
    Proceed,
    /// The audit has made the call itself.
    Done,
    /// As `Done`, with the file that it opened and the flags that were asked for.
    Opened { file: OwnedFd, flags: i32 },
    /// Another thread will answer.
    Later,
}

/// An address in the caller's memory, taken from one of its arguments. It means nothing in trialrun's.
#[derive(Clone, Copy)]
pub struct CallerPointer(usize);

impl CallerPointer {
    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    pub fn offset_by(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes))
    }

    fn span(self, len: usize) -> [RemoteIoVec; 1] {
        [RemoteIoVec { base: self.0, len }]
    }
}

#[derive(Clone)]
pub struct TrappedCall {
    listener: Arc<OwnedFd>,
    id: u64,
    pub thread: Pid,
    pub number: libc::c_long,
    args: [u64; 6],
}

impl TrappedCall {
    /// Returns `None` if the caller has been killed or interrupted meanwhile.
    pub fn receive(listener: &Arc<OwnedFd>) -> Option<Self> {
        // SAFETY: zero is valid for plain C structures, and the kernel wants this one zeroed.
        let mut notice: libc::seccomp_notif = unsafe { zeroed() };
        let request = libc::SECCOMP_IOCTL_NOTIF_RECV;
        // SAFETY: this request fills in that structure.
        if unsafe { libc::ioctl(listener.as_raw_fd(), request, &raw mut notice) } != 0 {
            return None;
        }
        Some(Self {
            listener: listener.clone(),
            id: notice.id,
            thread: Pid::from_raw(notice.pid as i32),
            number: notice.data.nr.into(),
            args: notice.data.args,
        })
    }

    /// Lets the caller go on. An error is what its call fails with.
    pub fn answer(&self, answer: Result<CallAnswer>) {
        let mut response = libc::seccomp_notif_resp {
            id: self.id,
            val: 0,
            error: 0,
            flags: 0,
        };
        match answer {
            Ok(CallAnswer::Later) => return,
            Ok(CallAnswer::Proceed) => {
                response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
            }
            Ok(CallAnswer::Done) => {}
            Ok(CallAnswer::Opened { file, flags }) => match self.give_descriptor(&file, flags) {
                Ok(fd) => response.val = fd.into(),
                Err(errno) => response.error = -(errno as i32),
            },
            Err(errno) => response.error = -(errno as i32),
        }
        let request = libc::SECCOMP_IOCTL_NOTIF_SEND;
        // SAFETY: this request takes that structure. It fails only if the caller is gone.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), request, &raw mut response) };
    }

    /// Duplicates `file` into the caller, and returns the number that it has there.
    pub fn give_descriptor(&self, file: &OwnedFd, open_flags: i32) -> Result<RawFd> {
        let addition = libc::seccomp_notif_addfd {
            id: self.id,
            flags: 0,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: (open_flags & libc::O_CLOEXEC) as u32,
        };
        let request = libc::SECCOMP_IOCTL_NOTIF_ADDFD;
        // SAFETY: this request reads that structure.
        let fd = unsafe { libc::ioctl(self.listener.as_raw_fd(), request, &raw const addition) };
        Errno::result(fd)
    }

    /// Fails if the caller no longer waits. Until this has passed, whatever was looked up by the
    /// caller's id may belong to another process that has taken that id.
    pub fn check_still_waiting(&self) -> Result<()> {
        let request = libc::SECCOMP_IOCTL_NOTIF_ID_VALID;
        // SAFETY: this request reads a 64-bit id.
        let result = unsafe { libc::ioctl(self.listener.as_raw_fd(), request, &raw const self.id) };
        Errno::result(result)?;
        Ok(())
    }

    pub fn int_arg(&self, position: usize) -> i32 {
        self.args[position] as i32
    }

    pub fn pointer_arg(&self, position: usize) -> CallerPointer {
        CallerPointer(self.args[position] as usize)
    }

    /// Reads the path that an argument points at. A null pointer gives the empty path.
    pub fn path_arg(&self, position: usize) -> Result<PathBuf> {
        self.read_string(self.pointer_arg(position))
            .map(PathBuf::from)
    }

    /// Reads up to `most` strings of a list such as `argv`. It stops at one that is longer than a path can be.
    pub fn string_list_arg(&self, position: usize, most: usize) -> Vec<String> {
        let list = self.pointer_arg(position);
        let items = (0..most).map_while(|index| {
            let address = self
                .read_array(list.offset_by(index * size_of::<usize>()))
                .ok()?;
            let item = CallerPointer(usize::from_ne_bytes(address));
            if item.is_null() {
                return None;
            }
            Some(self.read_string(item).ok()?.to_string_lossy().into_owned())
        });
        items.collect()
    }

    fn read_string(&self, mut pointer: CallerPointer) -> Result<OsString> {
        // Chunks are aligned, so none straddles a page: the next page may not be mapped.
        const CHUNK: usize = 512;
        let mut path = Vec::new();
        let mut buffer = [0; CHUNK];
        while !pointer.is_null() {
            let chunk = &mut buffer[..CHUNK - pointer.0 % CHUNK];
            self.read(pointer, chunk)?;
            let end = chunk.iter().position(|&byte| byte == 0);
            path.extend_from_slice(&chunk[..end.unwrap_or(chunk.len())]);
            if path.len() >= libc::PATH_MAX as usize {
                return Err(Errno::ENAMETOOLONG);
            }
            if end.is_some() {
                break;
            }
            pointer = pointer.offset_by(chunk.len());
        }
        Ok(OsString::from_vec(path))
    }

    /// Fills all of `buffer` from the caller's memory.
    pub fn read(&self, pointer: CallerPointer, buffer: &mut [u8]) -> Result<()> {
        let wanted = buffer.len();
        let mut local = [IoSliceMut::new(buffer)];
        if process_vm_readv(self.thread, &mut local, &pointer.span(wanted))? != wanted {
            return Err(Errno::EFAULT);
        }
        Ok(())
    }

    pub fn read_array<const N: usize>(&self, pointer: CallerPointer) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read(pointer, &mut bytes)?;
        Ok(bytes)
    }

    pub fn write(&self, pointer: CallerPointer, bytes: &[u8]) -> Result<()> {
        self.check_still_waiting()?;
        let local = [IoSlice::new(bytes)];
        process_vm_writev(self.thread, &local, &pointer.span(bytes.len()))?;
        Ok(())
    }

    /// Returns the caller's folder in `/proc`.
    pub fn proc_folder(&self) -> PathBuf {
        format!("/proc/{}", self.thread).into()
    }

    /// Duplicates one of the caller's descriptors into trialrun.
    pub fn duplicate_descriptor(&self, fd: RawFd) -> Result<OwnedFd> {
        // Only the first thread of a process can be opened by its id.
        let process = match open_process(self.thread) {
            Ok(process) => process,
            Err(_) => open_process(process_of(self.thread).ok_or(Errno::ESRCH)?)?,
        };
        self.check_still_waiting()?;
        duplicate_descriptor(&process, fd)
    }

    /// Identifies the socket that the call is about, which is its first argument.
    pub fn socket_inode(&self) -> Result<u64> {
        let descriptor = self.proc_folder().join(format!("fd/{}", self.int_arg(0)));
        socket_inode(&descriptor).ok_or(Errno::ENOTSOCK)
    }
}
