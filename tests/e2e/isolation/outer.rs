//! Runs trialrun under the policies that other hosts put around it. Each only takes rights away.

use std::{fs, io, os::unix::process::CommandExt, process::Command};

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, c_long, sock_filter};
use nix::sched::{CloneFlags, unshare};

/// What Docker's default seccomp profile refuses, of the calls that matter here. It also refuses new user namespaces.
const REFUSED_BY_DOCKER: [c_long; 4] = [
    libc::SYS_pidfd_getfd,
    libc::SYS_kcmp,
    libc::SYS_unshare,
    libc::SYS_mount,
];

fn step(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    }
}

fn refusal() -> sock_filter {
    step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0, 0)
}

pub fn in_docker(command: &mut Command) {
    let no_user_namespace = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0, 0),
        step(BPF_JMP | BPF_JEQ, libc::SYS_clone as u32, 0, 3),
        step(BPF_LD | BPF_W | BPF_ABS, 16, 0, 0),
        step(BPF_JMP | BPF_JSET, libc::CLONE_NEWUSER as u32, 0, 1),
        refusal(),
    ];
    add_filter(command, no_user_namespace.into(), 0);
    without_calls(command, &REFUSED_BY_DOCKER);
}

pub fn without_calls(command: &mut Command, calls: &[c_long]) {
    let mut filter = vec![step(BPF_LD | BPF_W | BPF_ABS, 0, 0, 0)];
    for &call in calls {
        filter.extend([step(BPF_JMP | BPF_JEQ, call as u32, 0, 1), refusal()]);
    }
    add_filter(command, filter, 0);
}

/// With mirrored networking, WSL2's first process holds a seccomp listener.
pub fn in_mirrored_wsl(command: &mut Command) {
    add_filter(command, Vec::new(), libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
}

fn add_filter(command: &mut Command, mut filter: Vec<sock_filter>, flags: libc::c_ulong) {
    filter.push(step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0));
    let install = move || {
        let program = libc::sock_fprog {
            len: filter.len() as u16,
            filter: filter.as_mut_ptr(),
        };
        nix::sys::prctl::set_no_new_privs()?;
        // SAFETY: the program outlives the call.
        let listener = unsafe {
            libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                flags,
                &raw const program,
            )
        };
        if listener < 0 {
            return Err(io::Error::last_os_error());
        }
        if flags != 0 {
            // SAFETY: it takes numbers. The listener must outlive `execve`.
            unsafe { libc::fcntl(listener as i32, libc::F_SETFD, 0) };
        }
        Ok(())
    };
    // SAFETY: it makes only system calls.
    unsafe { command.pre_exec(install) };
}

/// Makes the test's user an ordinary one without capabilities, who still owns the toolchains that it has installed.
pub fn as_ordinary_user(command: &mut Command) {
    let maps = [
        ("/proc/self/setgroups", "deny".to_owned()),
        (
            "/proc/self/uid_map",
            format!("1000 {} 1", nix::unistd::geteuid()),
        ),
        (
            "/proc/self/gid_map",
            format!("1000 {} 1", nix::unistd::getegid()),
        ),
    ];
    let enter = move || {
        unshare(CloneFlags::CLONE_NEWUSER)?;
        maps.iter()
            .try_for_each(|(file, text)| fs::write(file, text))
    };
    // SAFETY: it makes only system calls; short paths are converted on the stack.
    unsafe { command.pre_exec(enter) };
}
