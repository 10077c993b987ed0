//! trialrun's side of an init process: making one, and sending it requests.

use std::{
    io::{self, IoSlice, IoSliceMut, PipeReader, Read},
    mem::{MaybeUninit, transmute},
    net::Shutdown,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd},
        unix::net::UnixStream,
    },
    slice,
    sync::{Arc, Mutex, RwLock},
};

use nix::{
    errno::Errno,
    sched::CloneFlags,
    sys::{
        signal::{SigSet, SigmaskHow},
        socket::{
            self, AddressFamily, ControlMessage, ControlMessageOwned, MsgFlags, RecvMsg, SockFlag,
            SockType,
        },
        wait::{WaitPidFlag, waitpid},
    },
    unistd::Pid,
};

use super::{
    launch_op::LaunchOp,
    operation::check_reply,
    process::{self, InitConfig},
    protocol::{InitReply, InitRequest, RequestKind},
    raw,
    setup_op::SetupOp,
};
use crate::sandbox::locking::lock;

const STACK_SIZE: usize = 64 << 10;

const NAMESPACES: CloneFlags = CloneFlags::CLONE_NEWUSER
    .union(CloneFlags::CLONE_NEWNS)
    .union(CloneFlags::CLONE_NEWPID)
    .union(CloneFlags::CLONE_NEWNET)
    .union(CloneFlags::CLONE_NEWIPC);

/// This is held for reading while a new init process still has copies of trialrun's descriptors.
static STARTING: RwLock<()> = RwLock::new(());

/// Waits until no new init process holds a file that was just written, since `execve` would refuse it.
pub fn wait_for_new_inits() {
    drop(STARTING.write());
}

/// A running init process. Dropping it kills all its programs, and waits for it to end.
pub struct Init {
    pid: Pid,
    filter_token: u64,
    control: Mutex<UnixStream>,
    reports: PipeReader,
    /// A stack for its programs, and above that its own. The element type gives them their alignment.
    _stacks: Box<[MaybeUninit<u128>]>,
}

impl Init {
    /// Starts one in trialrun's own namespaces.
    pub fn on_host() -> io::Result<Self> {
        Self::spawn(CloneFlags::empty())
    }

    /// Starts one in new user, mount, PID, network and IPC namespaces.
    pub fn in_new_namespaces() -> io::Result<Self> {
        Self::spawn(NAMESPACES)
    }

    fn spawn(namespaces: CloneFlags) -> io::Result<Self> {
        let (control, their_control) = control_sockets()?;
        let (reports, their_reports) = io::pipe()?;
        let mut stacks = Box::<[u128]>::new_uninit_slice(2 * STACK_SIZE / size_of::<u128>());
        let bottom = stacks.as_mut_ptr().cast::<u8>();
        let filter_token = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        let mut config = InitConfig {
            control: their_control.as_raw_fd(),
            reports: their_reports.as_raw_fd(),
            owns_pid_namespace: namespaces.contains(CloneFlags::CLONE_NEWPID),
            filter_token,
            program_stack: bottom.wrapping_add(STACK_SIZE),
        };
        let stack_top = bottom.wrapping_add(2 * STACK_SIZE);

        let _starting = STARTING.read();
        // The init process never unblocks them, so no handler of trialrun's can run in it.
        let old_mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        // SAFETY: `config` lives until the first reply, and the stacks until `drop` has waited for the process.
        let pid =
            unsafe { raw::clone(namespaces.bits(), stack_top, process::main, &raw mut config) };
        let _ = old_mask.thread_set_mask();
        if pid < 0 {
            return Err(io::Error::from_raw_os_error(-pid as i32));
        }
        drop(their_control);
        drop(their_reports);
        let init = Self {
            pid: Pid::from_raw(pid as i32),
            filter_token,
            control: Mutex::new(control.into()),
            reports,
            _stacks: stacks,
        };
        receive(&lock(&init.control), &[])?;
        Ok(init)
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// The secret that the init process passes as the sixth argument of every call, so that the
    /// filter can tell its calls from those of its programs.
    pub fn filter_token(&self) -> u64 {
        self.filter_token
    }

    /// Has the init process take these steps in order, up to the first that fails.
    pub fn apply(&self, ops: &[SetupOp]) -> io::Result<()> {
        self.round_trip(RequestKind::Apply, ops)?;
        Ok(())
    }

    /// Has the init process take a step that opens a descriptor, and takes that over.
    pub fn fetch(&self, op: &SetupOp) -> io::Result<OwnedFd> {
        let fd = self.round_trip(RequestKind::Fetch, slice::from_ref(op))?;
        // The kernel drops the descriptor from the message if there is no room for it here.
        fd.ok_or_else(|| Errno::EMFILE.into())
    }

    fn round_trip(&self, kind: RequestKind, ops: &[SetupOp]) -> io::Result<Option<OwnedFd>> {
        let request = InitRequest {
            kind,
            ops: ops.as_ptr().cast(),
            op_count: ops.len(),
        };
        let control = lock(&self.control);
        // SAFETY: these are `SetupOp`, and they stay borrowed until the reply has come.
        unsafe { send(&control, request, &[]) }?;
        receive(&control, ops)
    }

    /// Tells it to end, without waiting.
    pub fn begin_shutdown(&self) {
        let _ = lock(&self.control).shutdown(Shutdown::Both);
    }
}

impl Drop for Init {
    fn drop(&mut self) {
        self.begin_shutdown();
        while waitpid(self.pid, Some(WaitPidFlag::__WALL)) == Err(Errno::EINTR) {}
    }
}

/// How a program ended.
pub struct ChildReport {
    pub wait_status: i32,
    /// The most resident bytes of one process that was waited for. It starts from trialrun's own.
    pub peak_memory: u64,
}

/// A program that an init process runs. Dropping it kills the program and all its descendants.
pub struct InitChild {
    init: Arc<Init>,
    /// The init process reads these, so they must stay as they are while `is_running` is set.
    ops: Vec<LaunchOp>,
    is_running: bool,
    /// The last message that was read from the report pipe.
    last_report: Option<InitReply>,
}

impl InitChild {
    pub fn new(init: Arc<Init>, ops: Vec<LaunchOp>) -> Self {
        Self {
            init,
            ops,
            is_running: false,
            last_report: None,
        }
    }

    /// Starts the program, with the descriptors that its steps expect. This does not wait for an answer.
    pub fn start(&mut self, fds: &[RawFd]) -> io::Result<()> {
        // One report must mean that the init process has finished with `ops`.
        assert!(!self.is_running, "the program has been started already");
        let request = InitRequest {
            kind: RequestKind::Launch,
            ops: self.ops.as_ptr().cast(),
            op_count: self.ops.len(),
        };
        // SAFETY: these are `LaunchOp`, and `drop` waits for the report before they are freed.
        unsafe { send(&lock(&self.init.control), request, fds) }?;
        self.is_running = true;
        self.last_report = None;
        Ok(())
    }

    /// A descriptor that is readable when the program has ended, and again when the last of its leftovers has.
    pub fn exit_event(&self) -> BorrowedFd<'_> {
        self.init.reports.as_fd()
    }

    /// Waits for the next report, and returns whether it says that processes are left.
    pub fn read_report(&mut self) -> io::Result<bool> {
        let mut bytes = [0; size_of::<InitReply>()];
        if (&self.init.reports).read_exact(&mut bytes).is_err() {
            self.is_running = false;
            return Err(init_died());
        }
        let report = decode_reply(bytes);
        self.last_report = Some(report);
        self.is_running = report == InitReply::LEFTOVERS;
        Ok(self.is_running)
    }

    /// Waits for the program, and kills its leftovers. Fails if it never started, or the init process was killed.
    pub fn wait(&mut self) -> io::Result<ChildReport> {
        while self.is_running {
            if self.last_report.is_some() {
                self.request_kill();
            }
            self.read_report()?;
        }
        let reply = check_reply(self.last_report.ok_or_else(init_died)?, &self.ops)?;
        Ok(ChildReport {
            wait_status: reply.result as i32,
            peak_memory: reply.peak_kilobytes as u64 * 1024,
        })
    }

    /// Kills the program and all that it started, and waits until they are gone.
    pub fn kill(&mut self) {
        if self.is_running {
            self.request_kill();
            let _ = self.wait();
        }
    }

    /// If the init process is dead, reading its report says so.
    fn request_kill(&self) {
        // SAFETY: this request has no operations.
        let _ = unsafe { send(&lock(&self.init.control), InitRequest::KILL, &[]) };
    }
}

impl Drop for InitChild {
    fn drop(&mut self) {
        self.kill();
    }
}

fn control_sockets() -> nix::Result<(OwnedFd, OwnedFd)> {
    let flags = SockFlag::SOCK_CLOEXEC;
    socket::socketpair(AddressFamily::Unix, SockType::SeqPacket, None, flags)
}

fn init_died() -> io::Error {
    io::Error::other("the process that watches over the trial has died")
}

fn decode_reply(bytes: [u8; size_of::<InitReply>()]) -> InitReply {
    // SAFETY: a reply is three plain integers.
    unsafe { transmute(bytes) }
}

/// # Safety
/// The request must point at operations of the type that its kind calls for, and those must live
/// until the init process has answered or died.
unsafe fn send(control: &UnixStream, request: InitRequest, fds: &[RawFd]) -> io::Result<()> {
    let address = request.ops.expose_provenance();
    let words = [request.kind as usize, address, request.op_count];
    // SAFETY: both are plain integers, and these three words are the layout of a request.
    let bytes: [u8; size_of::<InitRequest>()] = unsafe { transmute(words) };
    let body = [IoSlice::new(&bytes)];
    let rights = [ControlMessage::ScmRights(fds)];
    let rights = if fds.is_empty() { &[][..] } else { &rights };
    let flags = MsgFlags::MSG_NOSIGNAL;
    loop {
        match socket::sendmsg::<()>(control.as_raw_fd(), &body, rights, flags, None) {
            Ok(_) => return Ok(()),
            Err(Errno::EINTR) => {}
            Err(Errno::EPIPE) => return Err(init_died()),
            Err(error) => return Err(error.into()),
        }
    }
}

/// Waits for the reply to `ops`, and returns the descriptor that came with it, if any.
fn receive(control: &UnixStream, ops: &[SetupOp]) -> io::Result<Option<OwnedFd>> {
    let mut bytes = [0; size_of::<InitReply>()];
    let mut rights = nix::cmsg_space!(RawFd);
    let flags = MsgFlags::MSG_CMSG_CLOEXEC;
    let fd = loop {
        let mut body = [IoSliceMut::new(&mut bytes)];
        match socket::recvmsg::<()>(control.as_raw_fd(), &mut body, Some(&mut rights), flags) {
            Ok(message) if message.bytes > 0 => break take_descriptor(message),
            Err(Errno::EINTR) => {}
            Ok(_) | Err(_) => return Err(init_died()),
        }
    };
    check_reply(decode_reply(bytes), ops)?;
    Ok(fd)
}

fn take_descriptor(message: RecvMsg<()>) -> Option<OwnedFd> {
    for part in message.cmsgs().ok()? {
        if let ControlMessageOwned::ScmRights(fds) = part
            && let Some(&fd) = fds.first()
        {
            // SAFETY: the kernel has just made this descriptor for us.
            return Some(unsafe { OwnedFd::from_raw_fd(fd) });
        }
    }
    None
}
