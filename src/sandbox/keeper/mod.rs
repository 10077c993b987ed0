//! A small process that starts programs for trialrun and outlives none of them.
//!
//! A keeper shares trialrun's memory, so making one copies no page tables and needs no helper binary. It holds
//! the namespaces and the system call filter that its programs inherit, adopts their orphans, and kills them all
//! when the program ends or trialrun dies.

mod inside;
mod raw;
mod script;

use std::{
    io::{self, IoSlice, IoSliceMut, PipeReader, Read},
    mem::MaybeUninit,
    net::Shutdown,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd},
        unix::net::UnixStream,
    },
    sync::{Mutex, RwLock},
};

pub use inside::FIRST_GIFT;
use inside::{Order, Reply, Request, Setup};
use nix::{
    errno::Errno,
    sys::{
        signal::{SigSet, SigmaskHow},
        socket::{
            self, AddressFamily, ControlMessage, ControlMessageOwned, MsgFlags, SockFlag, SockType,
        },
        wait::{WaitPidFlag, waitpid},
    },
    unistd::Pid,
};
pub use script::Script;

use super::lock;

const STACK: usize = 64 << 10;

/// Held while a new keeper still has copies of trialrun's descriptors.
static BIRTHS: RwLock<()> = RwLock::new(());

/// Waits until no new keeper holds a file that was just written, since that would make `execve` refuse it.
pub fn await_births() {
    drop(BIRTHS.write());
}

pub struct Keeper {
    pid: Pid,
    pass: u64,
    control: Mutex<UnixStream>,
    reports: PipeReader,
    _stacks: Box<[MaybeUninit<u128>]>,
}

/// How a launched program ended.
pub struct Report {
    pub status: i32,
    /// The most resident bytes of one process that was waited for. It starts from trialrun's own.
    pub peak: u64,
}

impl Keeper {
    /// `namespaces` holds the `CLONE_NEW*` flags of those that it is to live in.
    pub fn new(namespaces: libc::c_int) -> io::Result<Self> {
        let (control, theirs) = socket::socketpair(
            AddressFamily::Unix,
            SockType::SeqPacket,
            None,
            SockFlag::SOCK_CLOEXEC,
        )?;
        let (reports, writer) = io::pipe()?;
        let mut stacks = Box::<[u128]>::new_uninit_slice(2 * STACK / size_of::<u128>());
        let bottom = stacks.as_mut_ptr() as usize;
        let pass = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        let setup = Setup {
            control: theirs.as_raw_fd() as usize,
            reports: writer.as_raw_fd() as usize,
            is_init: namespaces & libc::CLONE_NEWPID != 0,
            pass: pass as usize,
            program_stack: bottom + STACK,
        };
        let _birth = BIRTHS.read();
        // The keeper never unblocks them, so no handler of trialrun's can run in it.
        let before = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        // SAFETY: `setup` lives until the first reply, and the stacks until `drop` has waited for the process.
        let pid = unsafe {
            raw::clone(
                namespaces,
                bottom + 2 * STACK,
                inside::main,
                &raw const setup as usize,
            )
        };
        let _ = before.thread_set_mask();
        if pid < 0 {
            return Err(io::Error::from_raw_os_error(-pid as i32));
        }
        drop((theirs, writer));
        let control = Mutex::new(control.into());
        let keeper = Self {
            pid: Pid::from_raw(pid as i32),
            pass,
            control,
            reports,
            _stacks: stacks,
        };
        receive(&lock(&keeper.control), &Script::default())?;
        Ok(keeper)
    }

    pub fn pid(&self) -> i32 {
        self.pid.as_raw()
    }

    /// The sixth argument of every call that the keeper makes.
    pub fn pass(&self) -> u64 {
        self.pass
    }

    pub fn run(&self, script: &Script) -> io::Result<()> {
        self.ask(Order::Run, script).map(drop)
    }

    /// Runs a script whose last call opens a descriptor, and takes that over.
    pub fn fetch(&self, script: &Script) -> io::Result<OwnedFd> {
        self.ask(Order::Fetch, script)?
            .ok_or_else(|| Errno::EMFILE.into())
    }

    fn ask(&self, order: Order, script: &Script) -> io::Result<Option<OwnedFd>> {
        let control = lock(&self.control);
        send(&control, order, script, &[])?;
        receive(&control, script)
    }

    /// Runs `script` in a new process, which finds `gifts` from descriptor `FIRST_GIFT` on.
    pub fn launch<'k>(&'k self, script: &'k Script, gifts: &[RawFd]) -> io::Result<Launched<'k>> {
        send(&lock(&self.control), Order::Launch, script, gifts)?;
        Ok(Launched {
            keeper: self,
            script,
            reported: false,
        })
    }

    /// Kills the running program, if any, and all that it started.
    pub fn kill(&self) {
        let _ = send(&lock(&self.control), Order::Kill, &Script::default(), &[]);
    }

    /// Tells it to end, without waiting.
    pub fn dismiss(&self) {
        let _ = lock(&self.control).shutdown(Shutdown::Both);
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.dismiss();
        while waitpid(self.pid, Some(WaitPidFlag::__WALL)) == Err(Errno::EINTR) {}
    }
}

/// A program under way. It is readable once the program and all its descendants are gone; dropping it sees to that.
pub struct Launched<'k> {
    keeper: &'k Keeper,
    script: &'k Script,
    reported: bool,
}

impl Launched<'_> {
    /// `Err` if the program never started, or the keeper was killed.
    pub fn report(&mut self) -> io::Result<Report> {
        self.reported = true;
        let mut bytes = [0; size_of::<Reply>()];
        (&self.keeper.reports)
            .read_exact(&mut bytes)
            .map_err(|_| lost())?;
        let reply = decode(bytes, self.script)?;
        Ok(Report {
            status: reply.result as i32,
            peak: reply.peak_kilobytes as u64 * 1024,
        })
    }
}

impl AsFd for Launched<'_> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.keeper.reports.as_fd()
    }
}

impl Drop for Launched<'_> {
    fn drop(&mut self) {
        if !self.reported {
            self.keeper.kill();
            let _ = self.report();
        }
    }
}

fn lost() -> io::Error {
    io::Error::other("the process that watches over the trial has died")
}

fn decode(bytes: [u8; size_of::<Reply>()], script: &Script) -> io::Result<Reply> {
    // SAFETY: a reply is three plain integers.
    let reply: Reply = unsafe { std::mem::transmute(bytes) };
    if reply.result < 0 {
        Err(script.error(reply.call, reply.result))
    } else {
        Ok(reply)
    }
}

fn send(control: &UnixStream, order: Order, script: &Script, gifts: &[RawFd]) -> io::Result<()> {
    let request = Request {
        order,
        calls: script.calls.as_ptr() as usize,
        count: script.calls.len(),
    };
    // SAFETY: a request is three plain integers.
    let bytes: [u8; size_of::<Request>()] = unsafe { std::mem::transmute(request) };
    let rights = [ControlMessage::ScmRights(gifts)];
    let rights = if gifts.is_empty() { &[][..] } else { &rights };
    loop {
        match socket::sendmsg::<()>(
            control.as_raw_fd(),
            &[IoSlice::new(&bytes)],
            rights,
            MsgFlags::MSG_NOSIGNAL,
            None,
        ) {
            Err(Errno::EINTR) => {}
            Err(Errno::EPIPE) => return Err(lost()),
            sent => return Ok(sent.map(drop)?),
        }
    }
}

fn receive(control: &UnixStream, script: &Script) -> io::Result<Option<OwnedFd>> {
    let (mut bytes, mut space) = ([0; size_of::<Reply>()], nix::cmsg_space!(RawFd));
    let descriptor =
        loop {
            let mut parts = [IoSliceMut::new(&mut bytes)];
            match socket::recvmsg::<()>(
                control.as_raw_fd(),
                &mut parts,
                Some(&mut space),
                MsgFlags::MSG_CMSG_CLOEXEC,
            ) {
                Err(Errno::EINTR) => {}
                Ok(message) if message.bytes > 0 => {
                    break message.cmsgs().into_iter().flatten().find_map(
                        |message| match message {
                            // SAFETY: the kernel has just made this descriptor for us.
                            ControlMessageOwned::ScmRights(fds) => {
                                fds.first().map(|&fd| unsafe { OwnedFd::from_raw_fd(fd) })
                            }
                            _ => None,
                        },
                    );
                }
                _ => return Err(lost()),
            }
        };
    decode(bytes, script).map(|_| descriptor)
}
