//! The steps that turn a new child of the init process into a program.
//!
//! The descriptors that come with the request are the three standard streams, and then any sets of
//! Landlock rules.

use std::{
    ffi::{CStr, CString},
    os::fd::RawFd,
};

use nix::sys::resource::Resource;

use super::{
    c_strings::CStringArray,
    operation::{BEST_EFFORT, InitOperation},
    protocol::FIRST_REQUEST_FD,
    syscalls::{SIGSET_SIZE, Syscalls, input, output},
};

const STREAM_COUNT: RawFd = 3;
/// Any port will do, since a confined process has them all to itself.
const REHEARSAL_PORT: u16 = 17_999;

pub enum LaunchOp {
    ConnectStreams,
    NewSession,
    ChangeRoot(CString),
    EnterWorkspace(CString),
    /// Sets a resource limit, as far as the hard limit that is in force allows.
    SetLimit {
        resource: Resource,
        soft: u64,
        hard: u64,
    },
    /// With `no_new_privs`, which the init process has, not even root's `execve` brings any back.
    DropCapabilities,
    /// Applies the set of Landlock rules that has this position among those sent.
    ApplyLandlockRules(usize),
    /// Has the kernel kill the program if the init process is killed.
    DieWithParent,
    /// The init process blocks all signals, and a program would inherit that.
    UnblockSignals,
    /// Listens on loopback and connects to that, with calls that go to the audit as a program's do.
    UseLoopback,
    Exit,
    Execute {
        file: CString,
        argv: CStringArray,
        env: CStringArray,
    },
}

impl InitOperation for LaunchOp {
    fn apply(&self, sys: Syscalls) -> isize {
        match self {
            Self::ConnectStreams => connect_streams(sys),
            Self::NewSession => sys.new_session(),
            Self::ChangeRoot(path) => change_root(sys, path),
            Self::EnterWorkspace(path) => sys.change_folder(path),
            Self::SetLimit {
                resource,
                soft,
                hard,
            } => set_limit(sys, *resource, *soft, *hard),
            Self::DropCapabilities => drop_capabilities(sys),
            Self::ApplyLandlockRules(position) => apply_landlock_rules(sys, *position),
            Self::DieWithParent => die_with_parent(sys),
            Self::UnblockSignals => unblock_signals(sys),
            Self::UseLoopback => use_loopback(sys),
            Self::Exit => sys.exit(0),
            Self::Execute { file, argv, env } => execute(sys, file, argv, env),
        }
    }

    fn purpose(&self) -> String {
        let purpose = match self {
            Self::ConnectStreams => "connect the standard streams",
            Self::NewSession => "start a session",
            Self::ChangeRoot(_) => "enter the sandbox",
            Self::EnterWorkspace(_) => "enter the workspace",
            Self::SetLimit { .. } => "set a limit",
            Self::DropCapabilities => "drop capabilities",
            Self::ApplyLandlockRules(_) => "apply Landlock rules",
            Self::DieWithParent => "follow the parent process",
            Self::UnblockSignals => "unblock signals",
            Self::UseLoopback => "listen and connect on loopback",
            Self::Exit => "exit",
            Self::Execute { argv, .. } => {
                return format!("start `{}`", argv.first().to_string_lossy());
            }
        };
        purpose.to_owned()
    }
}

fn connect_streams(sys: Syscalls) -> isize {
    for stream in 0..STREAM_COUNT {
        let result = sys.duplicate_to(FIRST_REQUEST_FD + stream, stream, 0);
        if result < 0 {
            return result;
        }
    }
    0
}

fn change_root(sys: Syscalls, path: &CStr) -> isize {
    // SAFETY: the path is a C string.
    unsafe { sys.call(libc::SYS_chroot, [input(path)]) }
}

fn set_limit(sys: Syscalls, resource: Resource, soft: u64, hard: u64) -> isize {
    const THIS_PROCESS: usize = 0;
    let limit = [soft, hard];
    let args = [THIS_PROCESS, resource as usize, input(&limit)];
    // SAFETY: a limit is two 64-bit numbers, and the old one is not asked for.
    unsafe { sys.call(libc::SYS_prlimit64, args) };
    BEST_EFFORT
}

fn drop_capabilities(sys: Syscalls) -> isize {
    const VERSION_3: u32 = 0x2008_0522;
    const THIS_PROCESS: u32 = 0;
    let mut header = [VERSION_3, THIS_PROCESS];
    let empty_sets = [0u32; 6];
    // SAFETY: version 3 takes this header, which it may write to, and two groups of three sets.
    unsafe { sys.call(libc::SYS_capset, [output(&mut header), input(&empty_sets)]) }
}

fn apply_landlock_rules(sys: Syscalls, position: usize) -> isize {
    let rules = (FIRST_REQUEST_FD + STREAM_COUNT) as usize + position;
    // SAFETY: it takes numbers.
    unsafe { sys.call(libc::SYS_landlock_restrict_self, [rules]) }
}

fn die_with_parent(sys: Syscalls) -> isize {
    let args = [libc::PR_SET_PDEATHSIG as usize, libc::SIGKILL as usize];
    // SAFETY: this option takes a number.
    unsafe { sys.call(libc::SYS_prctl, args) };
    BEST_EFFORT
}

fn unblock_signals(sys: Syscalls) -> isize {
    let no_signals = 0u64;
    let how = libc::SIG_SETMASK as usize;
    let args = [how, input(&no_signals), 0, SIGSET_SIZE];
    // SAFETY: the set is as large as it is said to be, and the old one is not asked for.
    unsafe { sys.call(libc::SYS_rt_sigprocmask, args) }
}

fn use_loopback(sys: Syscalls) -> isize {
    let address = libc::sockaddr_in {
        sin_family: libc::AF_INET as libc::sa_family_t,
        sin_port: REHEARSAL_PORT.to_be(),
        sin_addr: libc::in_addr {
            s_addr: libc::INADDR_LOOPBACK.to_be(),
        },
        sin_zero: [0; 8],
    };
    let length = size_of_val(&address);
    let tcp = [libc::AF_INET as usize, libc::SOCK_STREAM as usize, 0];
    // These are the lowest free descriptors once all that came with the request are closed.
    let server = FIRST_REQUEST_FD as usize;
    let client = server + 1;
    sys.close_from(FIRST_REQUEST_FD);
    for (number, args) in [
        (libc::SYS_socket, tcp),
        (libc::SYS_socket, tcp),
        (libc::SYS_bind, [server, input(&address), length]),
        (libc::SYS_listen, [server, 1, 0]),
        (libc::SYS_connect, [client, input(&address), length]),
        // This resets the connection, so that it does not linger and hold the port.
        (libc::SYS_close, [server, 0, 0]),
    ] {
        // SAFETY: each takes numbers, or this address with its length.
        let result = unsafe { sys.audited().call(number, args) };
        if result < 0 {
            return result;
        }
    }
    0
}

fn execute(sys: Syscalls, file: &CStr, argv: &CStringArray, env: &CStringArray) -> isize {
    let args = [input(file), argv.as_ptr() as usize, env.as_ptr() as usize];
    // SAFETY: it takes a C string, and two lists of them that end in a null pointer.
    unsafe { sys.call(libc::SYS_execve, args) }
}
