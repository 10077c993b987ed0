//! The seccomp filter: which system calls go to the audit, and which are refused outright.
//!
//! The filter first refuses other architectures and calls that are newer than it knows. Then come
//! the calls that it decides by itself, each with a verdict of its own. Then come those for the
//! audit, which jump to one shared ending. All other calls are allowed.

use std::{
    io,
    os::fd::{AsRawFd, OwnedFd},
};

use libc::{
    EACCES, EAFNOSUPPORT, ENOSYS, ENOTTY, EOPNOTSUPP, EPERM, EPROTONOSUPPORT, c_long, c_ulong,
};

use super::{
    bpf::{
        BpfCode, allow, audit, fail, if_any_bit, if_argument_is, if_at_least, if_equal, if_one_of,
        load_architecture, load_argument, load_call_number, mask, pretend_success, skip_if_equal,
    },
    init::{Init, SetupOp},
    landlock_rules::audit_guards_signals,
    socket_table::{SOCKET_TYPE_BITS, SocketAccess},
    traps::{self, Trap},
};
use crate::{format::Confinement, sandbox::audit::STOP_SIGNALS};

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;

/// This is `setxattrat`. Calls from here on are answered as an older kernel would, since a new one
/// may be a way around the audit.
const FIRST_UNKNOWN_CALL: u32 = 463;

/// These take their arguments where the filter cannot see them, or reach state that all the user's
/// processes share.
const UNAVAILABLE_CALLS: &[c_long] = &[
    libc::SYS_openat2,
    libc::SYS_clone3,
    libc::SYS_io_uring_setup,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_syslog,
];

/// Without an IPC namespace, these would reach the host's objects. The audit refuses the calls that make them.
const IPC_CALLS: &[c_long] = &[
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_mq_unlink,
];

const UNIX_STREAM_TYPES: &[i32] = &[libc::SOCK_STREAM, libc::SOCK_SEQPACKET];

/// In a user namespace a program would have capabilities again, and paths that the audit does not know. The other
/// kinds take a capability.
const NAMESPACE_FLAGS: i32 = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP;

/// These are `FS_IOC_SETFLAGS` and `FS_IOC_FSSETXATTR`, which change a file that is only open for reading.
const SET_FILE_FLAGS_REQUESTS: &[u32] = &[0x4008_6602, 0x401c_5820];

/// Puts the init process, and so all its programs, under the filter. Returns the descriptor on which
/// the audit receives calls.
pub fn install(
    init: &Init,
    tier: Confinement,
    access: SocketAccess,
    audits_lookups: bool,
) -> io::Result<OwnedFd> {
    let filter = SeccompFilter {
        shares_host: tier == Confinement::Landlock,
        guards_signals: audit_guards_signals(tier),
        socket_access: access,
        audits_lookups,
        init_token: init.filter_token(),
    };
    // Since Linux 5.19 a signal need not interrupt a call that the audit is working on.
    let listener = init
        .fetch(&filter.install_op(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV))
        .or_else(|_| init.fetch(&filter.install_op(0)))
        .map_err(name_other_listener)?;
    // Since 6.6 the two sides can take turns on one core, which is several times quicker.
    const NOTIF_SET_FLAGS: libc::Ioctl = 0x4008_2104;
    const SYNC_WAKE_UP: usize = 1;
    // SAFETY: this request takes its flags by value.
    unsafe { libc::ioctl(listener.as_raw_fd(), NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
    Ok(listener)
}

/// The kernel lets only one filter of a process hand over calls.
fn name_other_listener(error: io::Error) -> io::Error {
    if error.kind() != io::ErrorKind::ResourceBusy {
        return error;
    }
    io::Error::other(
        "another supervisor already intercepts system calls here, and the kernel allows only one. WSL2 does so with \
         mirrored networking: set `networkingMode=nat` in `.wslconfig`, and run `wsl --shutdown`",
    )
}

struct SeccompFilter {
    /// Whether the trial has the host's processes, network and IPC objects.
    shares_host: bool,
    /// Whether it is up to the audit to keep signals within the trial.
    guards_signals: bool,
    socket_access: SocketAccess,
    audits_lookups: bool,
    init_token: u64,
}

impl SeccompFilter {
    fn install_op(&self, extra_flags: c_ulong) -> SetupOp {
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        SetupOp::InstallFilter {
            program: self.program(),
            flags: flags | extra_flags,
        }
    }

    fn program(&self) -> BpfCode {
        [
            load_architecture(),
            skip_if_equal(ARCHITECTURE, 1),
            fail(ENOSYS),
            load_call_number(),
            if_at_least(FIRST_UNKNOWN_CALL, fail(ENOSYS)),
            self.decided_calls(),
            self.jumps_to_audit(),
            allow(),
            self.audit_unless_init(),
        ]
        .concat()
    }

    /// The init process is under the filter too, and nobody would answer its calls.
    fn audit_unless_init(&self) -> BpfCode {
        [if_argument_is(5, self.init_token, allow()), audit()].concat()
    }

    fn decided_calls(&self) -> BpfCode {
        let host_ipc = if self.shares_host { IPC_CALLS } else { &[] };
        let unavailable = [UNAVAILABLE_CALLS, traps::SUPERSEDED, host_ipc].concat();
        let mut rules = vec![
            if_one_of(&unavailable, fail(ENOSYS)),
            if_one_of(&[libc::SYS_clone, libc::SYS_unshare], audit_namespaces()),
            if_one_of(&[libc::SYS_socket], self.sockets()),
            if_one_of(&[libc::SYS_socketpair], socket_pairs()),
            if_one_of(&[libc::SYS_sendto], self.send_to()),
            if_one_of(&[libc::SYS_sendmmsg], no_fast_open(3)),
            if_one_of(&[libc::SYS_sendmsg], no_fast_open(2)),
            if_one_of(&[libc::SYS_prlimit64], only_own_limits()),
            if_one_of(&[libc::SYS_ioctl], no_file_flags()),
            if_one_of(&[libc::SYS_prctl], stay_dumpable()),
            if_one_of(&[libc::SYS_rt_sigaction], audit_child_handlers()),
        ];
        if self.guards_signals {
            rules.push(if_one_of(&[libc::SYS_pidfd_send_signal], fail(ENOSYS)));
        } else {
            rules.push(self.audit_stop_signals());
        }
        rules.concat()
    }

    /// Runtimes send themselves other signals all the time, and those need not wait for the audit.
    fn audit_stop_signals(&self) -> BpfCode {
        let mut code = BpfCode::new();
        for (number, trap) in traps::all() {
            if let Trap::SendSignal(position) = trap {
                let verdict = [
                    if_argument_is(5, self.init_token, allow()),
                    load_argument(*position as u32),
                    if_one_of(&STOP_SIGNALS, audit()),
                    allow(),
                ];
                code.extend(if_one_of(&[*number], verdict.concat()));
            }
        }
        code
    }

    /// Datagrams carry their own address, which the kernel reads after any check. So a trial gets sockets for them only
    /// within a private network, and the audit answers for the rest.
    fn sockets(&self) -> BpfCode {
        let stream = match self.socket_access {
            SocketAccess::Duplicate => allow(),
            SocketAccess::Issue => self.audit_unless_init(),
        };
        let unix = by_socket_type(UNIX_STREAM_TYPES, stream.clone());
        let internet = if self.shares_host {
            let protocols = [0, libc::IPPROTO_TCP, libc::IPPROTO_UDP];
            only_protocols(&protocols, by_socket_type(&[libc::SOCK_STREAM], stream))
        } else {
            allow()
        };
        [
            load_argument(0),
            if_one_of(&[libc::AF_UNIX], unix),
            if_one_of(&[libc::AF_INET, libc::AF_INET6], internet),
            if_one_of(
                &[libc::AF_NETLINK],
                only_protocols(&[libc::NETLINK_ROUTE], allow()),
            ),
            fail(EAFNOSUPPORT),
        ]
        .concat()
    }

    fn send_to(&self) -> BpfCode {
        if !self.shares_host {
            return no_fast_open(3);
        }
        [
            if_argument_is(4, 0, no_fast_open(3)),
            load_argument(3),
            refuse_fast_open(),
            audit(),
        ]
        .concat()
    }

    /// Each of these jumps over the rest, and over the verdict for all other calls that follows them.
    fn jumps_to_audit(&self) -> BpfCode {
        let audited: Vec<_> = traps::all().filter(|(_, trap)| self.audits(trap)).collect();
        let mut code = BpfCode::new();
        for (index, (number, _)) in audited.iter().enumerate() {
            code.extend(skip_if_equal(*number as u32, audited.len() - index));
        }
        code
    }

    fn audits(&self, trap: &Trap) -> bool {
        match trap {
            Trap::SendSignal(_) => self.guards_signals,
            Trap::LookUp(_) => self.audits_lookups,
            // These have rules of their own, since it depends on the arguments.
            Trap::SetChildHandler
            | Trap::MakeNamespace
            | Trap::MakeSocket
            | Trap::MakeSocketPair
            | Trap::SendTo => false,
            Trap::GetOwnAddress | Trap::LeaveProcessGroup => self.shares_host,
            _ => true,
        }
    }
}

fn audit_namespaces() -> BpfCode {
    [
        load_argument(0),
        if_any_bit(NAMESPACE_FLAGS as u32, audit()),
        allow(),
    ]
    .concat()
}

/// TCP Fast Open connects without calling `connect`.
fn refuse_fast_open() -> BpfCode {
    if_any_bit(libc::MSG_FASTOPEN as u32, fail(EOPNOTSUPP))
}

fn no_fast_open(flags_position: u32) -> BpfCode {
    [load_argument(flags_position), refuse_fast_open(), allow()].concat()
}

fn socket_pairs() -> BpfCode {
    let unix = if_one_of(&[libc::AF_UNIX], by_socket_type(UNIX_STREAM_TYPES, allow()));
    [load_argument(0), unix, fail(EOPNOTSUPP)].concat()
}

/// `stream` is the verdict for `stream_types`.
fn by_socket_type(stream_types: &[i32], stream: BpfCode) -> BpfCode {
    [
        load_argument(1),
        mask(SOCKET_TYPE_BITS as u32),
        if_one_of(&[libc::SOCK_DGRAM], audit()),
        if_one_of(stream_types, stream),
        fail(EACCES),
    ]
    .concat()
}

fn only_protocols(protocols: &[i32], then: BpfCode) -> BpfCode {
    [
        load_argument(2),
        if_one_of(protocols, then),
        fail(EPROTONOSUPPORT),
    ]
    .concat()
}

/// Setting another process's limits could break trialrun or the init process. Reading them is allowed.
fn only_own_limits() -> BpfCode {
    [
        load_argument(0),
        if_equal(0, allow()),
        if_argument_is(2, 0, allow()),
        fail(EPERM),
    ]
    .concat()
}

fn no_file_flags() -> BpfCode {
    [
        load_argument(1),
        if_one_of(SET_FILE_FLAGS_REQUESTS, fail(ENOTTY)),
        allow(),
    ]
    .concat()
}

/// The audit could not read the calls of a process that made itself undumpable, so that only seems to work.
fn stay_dumpable() -> BpfCode {
    [
        load_argument(0),
        if_equal(libc::PR_SET_DUMPABLE as u32, pretend_success()),
        allow(),
    ]
    .concat()
}

/// Hands over the calls that set the action for `SIGCHLD`, but not those that only ask for it.
fn audit_child_handlers() -> BpfCode {
    let unless_query = [load_argument(1), if_equal(0, allow()), audit()].concat();
    [
        load_argument(0),
        if_equal(libc::SIGCHLD as u32, unless_query),
        allow(),
    ]
    .concat()
}
