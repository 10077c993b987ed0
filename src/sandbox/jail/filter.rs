//! The seccomp filter: which system calls go to the audit, and which are refused outright.

use std::{
    io,
    os::fd::{AsRawFd, OwnedFd},
};

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, EACCES,
    EAFNOSUPPORT, ENOSYS, EOPNOTSUPP, EPERM, SECCOMP_RET_ALLOW as ALLOW,
    SECCOMP_RET_USER_NOTIF as AUDIT, c_long, sock_filter,
};

use super::{
    landlock_version,
    traps::{self, Trap},
};
use crate::{
    format::Confinement,
    sandbox::keeper::{Keeper, Script},
};

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;
/// `setxattrat`. Calls from here on are answered as an older kernel would, since a new one may be a way around the audit.
const FIRST_UNKNOWN: u32 = 463;

/// These take their arguments where the filter cannot see them, or reach state that all the user's processes share.
const ABSENT: &[c_long] = &[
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
const ATTRIBUTES: &[c_long] = &[
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
];
const HOST_IPC: &[c_long] = &[
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
];

fn step(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    }
}

fn load(offset: u32) -> Vec<sock_filter> {
    vec![step(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0)]
}

/// The lower half of an argument.
fn argument(position: u32) -> Vec<sock_filter> {
    load(16 + 8 * position)
}

fn give(verdict: u32) -> Vec<sock_filter> {
    vec![step(BPF_RET, verdict, 0, 0)]
}

fn fail(error: i32) -> Vec<sock_filter> {
    give(libc::SECCOMP_RET_ERRNO | error as u32)
}

/// Runs `then` if the loaded value passes the test.
fn when(test: u32, value: u32, then: Vec<sock_filter>) -> Vec<sock_filter> {
    [vec![step(BPF_JMP | test, value, 0, then.len() as u8)], then].concat()
}

fn refuse_flags(position: u32, flags: i32, error: i32) -> Vec<sock_filter> {
    [
        argument(position),
        when(BPF_JSET, flags as u32, fail(error)),
        give(ALLOW),
    ]
    .concat()
}

/// Datagrams carry their own address, which the audit never sees. So they are allowed only within a private network.
fn sockets(own_network: bool) -> Vec<sock_filter> {
    let one_of = |values: &[i32], then: Vec<_>| {
        values
            .iter()
            .flat_map(|&value| when(BPF_JEQ, value as u32, then.clone()))
            .collect::<Vec<_>>()
    };
    let of_type = |types, then| {
        [
            argument(1),
            vec![step(BPF_ALU | BPF_AND, 0xf, 0, 0)],
            one_of(types, then),
            fail(EACCES),
        ]
        .concat()
    };
    let protocol = |protocols| {
        [
            argument(2),
            one_of(protocols, give(ALLOW)),
            fail(libc::EPROTONOSUPPORT),
        ]
        .concat()
    };
    let internet = if own_network {
        give(ALLOW)
    } else {
        of_type(&[libc::SOCK_STREAM], protocol(&[0, libc::IPPROTO_TCP]))
    };
    [
        argument(0),
        one_of(
            &[libc::AF_UNIX],
            of_type(&[libc::SOCK_STREAM, libc::SOCK_SEQPACKET], give(ALLOW)),
        ),
        one_of(&[libc::AF_INET, libc::AF_INET6], internet),
        one_of(&[libc::AF_NETLINK], protocol(&[libc::NETLINK_ROUTE])),
        fail(EAFNOSUPPORT),
    ]
    .concat()
}

fn program(tier: Confinement, pass: u64) -> Vec<sock_filter> {
    let shares_host = tier == Confinement::Landlock;
    let guards_signals = shares_host && landlock_version() < 6;
    let unless_keeper = |otherwise| {
        let upper_half = [
            load(16 + 8 * 5 + 4),
            when(BPF_JEQ, (pass >> 32) as u32, give(ALLOW)),
        ]
        .concat();
        [
            argument(5),
            when(BPF_JEQ, pass as u32, upper_half),
            otherwise,
        ]
        .concat()
    };
    let mut calls = Vec::new();
    let mut rule = |numbers: &[c_long], verdict: Vec<sock_filter>| {
        calls.extend(
            numbers
                .iter()
                .flat_map(|&number| when(BPF_JEQ, number as u32, verdict.clone())),
        );
    };
    rule(
        &[
            ABSENT,
            traps::SUPERSEDED,
            if shares_host { HOST_IPC } else { &[] },
        ]
        .concat(),
        fail(ENOSYS),
    );
    rule(ATTRIBUTES, fail(EOPNOTSUPP));
    // In a namespace of its own a program would have capabilities again, and paths that the audit does not know.
    rule(
        &[libc::SYS_clone, libc::SYS_unshare],
        refuse_flags(0, libc::CLONE_NEWUSER, EPERM),
    );
    rule(
        &[libc::SYS_socket, libc::SYS_socketpair],
        sockets(!shares_host),
    );
    // Fast Open connects without calling `connect`.
    rule(
        &[libc::SYS_sendto, libc::SYS_sendmmsg],
        refuse_flags(3, libc::MSG_FASTOPEN, EOPNOTSUPP),
    );
    rule(
        &[libc::SYS_sendmsg],
        refuse_flags(2, libc::MSG_FASTOPEN, EOPNOTSUPP),
    );
    // Setting another process's limits could break trialrun or the keeper.
    let reads_only = [
        argument(2),
        when(
            BPF_JEQ,
            0,
            [load(16 + 8 * 2 + 4), when(BPF_JEQ, 0, give(ALLOW))].concat(),
        ),
    ]
    .concat();
    rule(
        &[libc::SYS_prlimit64],
        [
            argument(0),
            when(BPF_JEQ, 0, give(ALLOW)),
            reads_only,
            fail(EPERM),
        ]
        .concat(),
    );
    const SET_FILE_FLAGS: [u32; 2] = [0x4008_6602, 0x401c_5820];
    let refused = SET_FILE_FLAGS
        .iter()
        .flat_map(|&request| when(BPF_JEQ, request, fail(libc::ENOTTY)))
        .collect();
    rule(
        &[libc::SYS_ioctl],
        [argument(1), refused, give(ALLOW)].concat(),
    );
    // The audit could not read the calls of a process that made itself undumpable, so that only seems to work.
    let pretended = when(BPF_JEQ, libc::PR_SET_DUMPABLE as u32, fail(0));
    rule(
        &[libc::SYS_prctl],
        [argument(0), pretended, give(ALLOW)].concat(),
    );
    let unless_query = [argument(1), when(BPF_JEQ, 0, give(ALLOW)), give(AUDIT)].concat();
    rule(
        &[libc::SYS_rt_sigaction],
        [
            argument(0),
            when(BPF_JEQ, libc::SIGCHLD as u32, unless_query),
            give(ALLOW),
        ]
        .concat(),
    );
    if guards_signals {
        rule(&[libc::SYS_pidfd_send_signal], fail(ENOSYS));
    }
    let audited = traps::all().filter(|(_, trap)| match trap {
        Trap::Signal => guards_signals,
        Trap::ChildHandler => false,
        Trap::OwnAddress | Trap::Regroup => shares_host,
        _ => true,
    });
    // Each of these jumps over the rest, and over the verdict for all other calls.
    let audited: Vec<_> = audited.map(|(number, _)| *number as u32).collect();
    calls.extend(
        audited.iter().enumerate().map(|(index, &number)| {
            step(BPF_JMP | BPF_JEQ, number, (audited.len() - index) as u8, 0)
        }),
    );
    let native = vec![step(BPF_JMP | BPF_JEQ, ARCHITECTURE, 1, 0)];
    [
        load(4),
        native,
        fail(ENOSYS),
        load(0),
        when(BPF_JGE, FIRST_UNKNOWN, fail(ENOSYS)),
        calls,
        give(ALLOW),
        unless_keeper(give(AUDIT)),
    ]
    .concat()
}

/// Runs `script` in the keeper, then puts the keeper and all its programs under the filter. Gives the audit's end.
pub fn install(keeper: &Keeper, mut script: Script, tier: Confinement) -> io::Result<OwnedFd> {
    // Only a keeper that has capabilities can, and only that one needs to.
    for capability in 0..64 {
        script.may(
            libc::SYS_prctl,
            &[libc::PR_CAPBSET_DROP as usize, capability],
        );
    }
    script.must(
        "give up new privileges",
        libc::SYS_prctl,
        &[libc::PR_SET_NO_NEW_PRIVS as usize, 1],
    );
    keeper.run(&script)?;
    let attempt = |flags: libc::c_ulong| {
        let (mut script, program) = (Script::default(), program(tier, keeper.pass()));
        let header = vec![program.len(), script.array(program)];
        let flags =
            flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        let args = [
            libc::SECCOMP_SET_MODE_FILTER as usize,
            flags as usize,
            script.array(header),
        ];
        script.must(
            "install a seccomp filter with notifications",
            libc::SYS_seccomp,
            &args,
        );
        keeper.fetch(&script)
    };
    // Since Linux 5.19 a signal need not interrupt a call that the audit is working on.
    let listener = attempt(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| attempt(0))?;
    // Since 6.6 the two sides can take turns on one core, which is several times quicker.
    const SET_FLAGS: libc::Ioctl = 0x4008_2104;
    // SAFETY: this request takes its flags by value.
    unsafe { libc::ioctl(listener.as_raw_fd(), SET_FLAGS, 1usize) };
    Ok(listener)
}
