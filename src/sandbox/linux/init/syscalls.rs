//! Typed system calls for the init process. None allocates, locks, panics or sets `errno`.
//!
//! Those that return an `isize` return a negated error number on failure.

use std::{ffi::CStr, mem::zeroed, os::fd::RawFd, ptr};

use libc::{c_int, c_long, pid_t};

use super::{
    protocol::{CONTROL_FD, InitReply, InitRequest, MAX_REQUEST_FDS, REPORT_FD},
    raw,
};

/// The size of the kernel's set of signals.
pub const SIGSET_SIZE: usize = 8;

/// Turns something that a call reads into an argument.
pub fn input<T: ?Sized>(value: &T) -> usize {
    ptr::from_ref(value).cast::<u8>() as usize
}

/// Turns something that a call fills in into an argument.
pub fn output<T: ?Sized>(value: &mut T) -> usize {
    ptr::from_mut(value).cast::<u8>() as usize
}

pub enum ChildEvent {
    Ended { pid: pid_t, report: InitReply },
    AllRunning,
    NoChildren,
}

/// Room for one `SCM_RIGHTS` message.
#[repr(C)]
struct RightsMessage {
    header: libc::cmsghdr,
    fds: [RawFd; MAX_REQUEST_FDS],
}

/// The means of making system calls, which only the init process and its unstarted child have.
#[derive(Clone, Copy)]
pub struct Syscalls {
    /// As a sixth argument, this lets a call through the filter that programs inherit.
    filter_token: u64,
}

impl Syscalls {
    /// # Safety
    /// The value must be used only outside trialrun's own process, since it closes and replaces
    /// descriptors whatever owns them.
    pub unsafe fn new(filter_token: u64) -> Self {
        Self { filter_token }
    }

    /// Its calls wait for the audit, as a program's do.
    pub fn audited(self) -> Self {
        Self { filter_token: 0 }
    }

    /// Makes any call of up to five arguments. Those that are not given are zero.
    ///
    /// # Safety
    /// The arguments must be valid for that call.
    pub unsafe fn call<const N: usize>(self, number: c_long, given: [usize; N]) -> isize {
        const { assert!(N <= 5) };
        let mut args = [0, 0, 0, 0, 0, self.filter_token as usize];
        for (arg, value) in args.iter_mut().zip(given) {
            *arg = value;
        }
        // SAFETY: the caller vouches for the arguments, and no such call reads a sixth.
        unsafe { raw::syscall(number, args) }
    }

    pub fn exit(self, code: u8) -> ! {
        loop {
            // SAFETY: it takes a number.
            unsafe { self.call(libc::SYS_exit_group, [code.into()]) };
        }
    }

    pub fn close_from(self, first: RawFd) {
        // SAFETY: it takes numbers.
        unsafe { self.call(libc::SYS_close_range, [first as usize, u32::MAX as usize]) };
    }

    /// Duplicates `fd` to the first free number from `lowest` on.
    pub fn duplicate_above(self, fd: RawFd, lowest: RawFd) -> RawFd {
        let args = [fd as usize, libc::F_DUPFD as usize, lowest as usize];
        // SAFETY: this command takes a number.
        unsafe { self.call(libc::SYS_fcntl, args) as RawFd }
    }

    pub fn duplicate_to(self, fd: RawFd, new: RawFd, flags: c_int) -> isize {
        // SAFETY: it takes numbers.
        unsafe { self.call(libc::SYS_dup3, [fd as usize, new as usize, flags as usize]) }
    }

    /// Opens a descriptor that is readable while `SIGCHLD` is pending.
    pub fn open_child_signals(self) -> RawFd {
        let signals = 1u64 << (libc::SIGCHLD - 1);
        let flags = (libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) as usize;
        let args = [usize::MAX, input(&signals), SIGSET_SIZE, flags];
        // SAFETY: the set is as large as it is said to be.
        unsafe { self.call(libc::SYS_signalfd4, args) as RawFd }
    }

    pub fn reset_signal_handlers(self) {
        let default_action = [0usize; 4];
        for signal in 1..=64 {
            let args = [signal, input(&default_action), 0, SIGSET_SIZE];
            // SAFETY: the kernel's `sigaction` is four words, and all zero is the default action.
            unsafe { self.call(libc::SYS_rt_sigaction, args) };
        }
    }

    pub fn new_session(self) -> isize {
        // SAFETY: it takes nothing.
        unsafe { self.call(libc::SYS_setsid, []) }
    }

    pub fn set_umask(self, mask: libc::mode_t) {
        // SAFETY: it takes a number.
        unsafe { self.call(libc::SYS_umask, [mask as usize]) };
    }

    pub fn set_name(self, name: &CStr) {
        // SAFETY: this option takes a C string.
        unsafe { self.call(libc::SYS_prctl, [libc::PR_SET_NAME as usize, input(name)]) };
    }

    /// Has orphaned descendants become children of this process.
    pub fn adopt_orphans(self) -> isize {
        // SAFETY: this option takes a number.
        unsafe { self.call(libc::SYS_prctl, [libc::PR_SET_CHILD_SUBREAPER as usize, 1]) }
    }

    pub fn change_folder(self, path: &CStr) -> isize {
        // SAFETY: it takes a C string.
        unsafe { self.call(libc::SYS_chdir, [input(path)]) }
    }

    /// Waits until one of `fds` is readable, and returns for each whether it is.
    pub fn wait_readable<const N: usize>(self, fds: [RawFd; N]) -> [bool; N] {
        let mut polled = fds.map(|fd| libc::pollfd {
            fd,
            events: libc::POLLIN,
            revents: 0,
        });
        // SAFETY: the array has that many items, and the timeout and mask are null.
        unsafe { self.call(libc::SYS_ppoll, [output(&mut polled), N]) };
        polled.map(|fd| fd.revents != 0)
    }

    /// Returns the number of bytes read, which is zero on failure.
    pub fn read(self, fd: RawFd, buffer: &mut [u8]) -> usize {
        let args = [fd as usize, output(buffer), buffer.len()];
        // SAFETY: the buffer has that many bytes.
        let length = unsafe { self.call(libc::SYS_read, args) };
        length.max(0) as usize
    }

    /// As `read`, for the start of the file at `path`.
    pub fn read_file(self, path: &CStr, buffer: &mut [u8]) -> usize {
        let args = [
            libc::AT_FDCWD as usize,
            input(path),
            libc::O_RDONLY as usize,
        ];
        // SAFETY: it takes a C string.
        let fd = unsafe { self.call(libc::SYS_openat, args) };
        let length = self.read(fd as RawFd, buffer);
        // SAFETY: it takes a number.
        unsafe { self.call(libc::SYS_close, [fd as usize]) };
        length
    }

    /// Sends `SIGKILL` to what `target` stands for in `kill`, and returns whether that reached anything.
    pub fn kill(self, target: pid_t) -> bool {
        // SAFETY: it takes numbers.
        unsafe { self.call(libc::SYS_kill, [target as usize, libc::SIGKILL as usize]) == 0 }
    }

    /// A `pid` of zero stands for this process.
    pub fn process_group(self, pid: pid_t) -> pid_t {
        // SAFETY: it takes a number.
        unsafe { self.call(libc::SYS_getpgid, [pid as usize]) as pid_t }
    }

    /// Reaps a child that has ended, without waiting for one.
    pub fn try_reap(self) -> ChildEvent {
        self.wait4(libc::WNOHANG)
    }

    /// Waits for any child to end, and reaps it.
    pub fn reap(self) {
        self.wait4(0);
    }

    fn wait4(self, flags: c_int) -> ChildEvent {
        const ANY_CHILD: usize = usize::MAX;
        let mut status: c_int = 0;
        // SAFETY: zero is valid for plain C structures.
        let mut usage: libc::rusage = unsafe { zeroed() };
        let flags = (flags | libc::__WALL) as usize;
        let args = [ANY_CHILD, output(&mut status), flags, output(&mut usage)];
        // SAFETY: both outputs are of the types that it fills in.
        match unsafe { self.call(libc::SYS_wait4, args) } {
            0 => ChildEvent::AllRunning,
            ..0 => ChildEvent::NoChildren,
            pid => ChildEvent::Ended {
                pid: pid as pid_t,
                report: InitReply {
                    peak_kilobytes: usage.ru_maxrss as usize,
                    ..InitReply::of(status as isize)
                },
            },
        }
    }

    /// Waits for a request and takes in its descriptors. Returns `None` once trialrun's end is closed.
    pub fn receive_request(self) -> Option<InitRequest> {
        let mut request = InitRequest::KILL;
        let mut body = io_vector(&mut request);
        let mut message = message_header(&mut body);
        // SAFETY: zero is valid for plain C structures.
        let mut rights: RightsMessage = unsafe { zeroed() };
        message.msg_control = (&raw mut rights).cast();
        message.msg_controllen = size_of::<RightsMessage>() as _;
        let flags = libc::MSG_CMSG_CLOEXEC as usize;
        let args = [CONTROL_FD as usize, output(&mut message), flags];
        // SAFETY: the header describes buffers on this stack, and trialrun sends only valid requests.
        let length = unsafe { self.call(libc::SYS_recvmsg, args) };
        (length == size_of::<InitRequest>() as isize).then_some(request)
    }

    /// Returns whether it could be sent.
    pub fn send_reply(self, mut reply: InitReply, attached: Option<RawFd>) -> bool {
        let mut body = io_vector(&mut reply);
        let mut message = message_header(&mut body);
        // SAFETY: zero is valid for plain C structures.
        let mut rights: RightsMessage = unsafe { zeroed() };
        if let Some(fd) = attached {
            rights.header.cmsg_level = libc::SOL_SOCKET;
            rights.header.cmsg_type = libc::SCM_RIGHTS;
            rights.header.cmsg_len = (size_of::<libc::cmsghdr>() + size_of::<RawFd>()) as _;
            rights.fds[0] = fd;
            message.msg_controllen = rights.header.cmsg_len;
            message.msg_control = (&raw mut rights).cast();
        }
        let flags = libc::MSG_NOSIGNAL as usize;
        let args = [CONTROL_FD as usize, input(&message), flags];
        // SAFETY: the header describes buffers on this stack.
        let length = unsafe { self.call(libc::SYS_sendmsg, args) };
        length == size_of::<InitReply>() as isize
    }

    /// Tells trialrun how a program ended, or why it did not start.
    pub fn send_report(self, report: InitReply) {
        let args = [REPORT_FD as usize, input(&report), size_of::<InitReply>()];
        // SAFETY: the report has that many bytes.
        unsafe { self.call(libc::SYS_write, args) };
    }
}

fn io_vector<T>(body: &mut T) -> libc::iovec {
    libc::iovec {
        iov_base: ptr::from_mut(body).cast(),
        iov_len: size_of::<T>(),
    }
}

fn message_header(body: &mut libc::iovec) -> libc::msghdr {
    // SAFETY: zero is valid for plain C structures.
    let mut message: libc::msghdr = unsafe { zeroed() };
    message.msg_iov = body;
    message.msg_iovlen = 1;
    message
}
