//! What `/proc` tells of a trial's processes.

use std::{
    fs::{self, File},
    os::{
        fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd},
        unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt},
    },
    path::Path,
};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, PollTimeout, poll},
    unistd::{Pid, SysconfVar, sysconf},
};

use super::init::PROCESS_NAME;
use crate::{
    format::Limits,
    sandbox::{files::recursive, limits::TreeUsage},
};

/// Measures all descendants of the init process, as far as is needed to hold them to `limits`.
pub fn tree_usage(init: Pid, limits: &Limits) -> TreeUsage {
    let processes = descendants(init, limits.processes);
    let mut usage = TreeUsage {
        processes: processes.len() as u64,
        ..TreeUsage::default()
    };
    if usage.processes > limits.processes {
        return usage;
    }
    usage.resident = processes.iter().copied().filter_map(resident_bytes).sum();
    // That sum counts shared pages many times over. The true shares are dearer to read.
    if usage.resident > limits.memory {
        let shares = processes.iter().copied().filter_map(proportional_bytes);
        usage.exceeds_memory = shares.sum::<u64>() > limits.memory;
    }
    usage
}

/// Lists descendants breadth first, and stops once it has found more than `enough`.
pub fn descendants(ancestor: Pid, enough: u64) -> Vec<Pid> {
    let mut found = vec![ancestor];
    let mut next = 0;
    while next < found.len() && found.len() as u64 <= enough.saturating_add(1) {
        found.extend(children(found[next]));
        next += 1;
    }
    found.split_off(1)
}

pub fn children(parent: Pid) -> Vec<Pid> {
    let mut found = Vec::new();
    // Each thread lists only the children that it has started itself.
    for thread in recursive::readable_entries(format!("/proc/{parent}/task")) {
        let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        let ids = children.split_whitespace().filter_map(|id| id.parse().ok());
        found.extend(ids.map(Pid::from_raw));
    }
    found
}

pub fn parent_of(process: Pid) -> Option<Pid> {
    id_in_status(process, "PPid:")
}

/// Whether a thread of this process is running, ready to run, or waiting for the disk.
pub fn is_busy(pid: Pid) -> bool {
    for thread in recursive::readable_entries(format!("/proc/{pid}/task")) {
        let status = fs::read_to_string(thread.path().join("status")).unwrap_or_default();
        if matches!(first_word_after(&status, "State:"), Some("R" | "D")) {
            return true;
        }
    }
    false
}

/// Whether this process's stdin is a pipe that nobody writes to any more, other than the one with `inherited_inode`.
/// Such a process is a filter at the end of its input, however long it pauses before it writes.
pub fn reads_closed_pipe(pid: Pid, inherited_inode: u64) -> bool {
    let stdin = format!("/proc/{pid}/fd/0");
    let is_own_pipe = fs::metadata(&stdin)
        .is_ok_and(|file| file.file_type().is_fifo() && file.ino() != inherited_inode);
    if !is_own_pipe {
        return false;
    }
    let Ok(pipe) = File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(stdin)
    else {
        return false;
    };
    // With no event asked for, only a hang-up is reported.
    poll(
        &mut [PollFd::new(pipe.as_fd(), PollFlags::empty())],
        PollTimeout::ZERO,
    ) == Ok(1)
}

pub fn socket_inodes(pid: Pid) -> impl Iterator<Item = u64> {
    let descriptors = recursive::readable_entries(format!("/proc/{pid}/fd"));
    descriptors.filter_map(|descriptor| socket_inode(&descriptor.path()))
}

/// Whether descriptors have been sent to a Unix socket of this process, and are not received yet.
pub fn has_descriptors_waiting(pid: Pid) -> bool {
    recursive::readable_entries(format!("/proc/{pid}/fdinfo")).any(|descriptor| {
        let info = fs::read_to_string(descriptor.path()).unwrap_or_default();
        first_word_after(&info, "scm_fds:").is_some_and(|count| count != "0")
    })
}

/// Identifies the socket that an entry of `/proc/PID/fd` stands for. Returns `None` for any other file.
pub fn socket_inode(descriptor: &Path) -> Option<u64> {
    let target = fs::read_link(descriptor).ok()?;
    let number = target
        .to_str()?
        .strip_prefix("socket:[")?
        .strip_suffix(']')?;
    number.parse().ok()
}

/// Duplicates a descriptor of another process into trialrun.
pub fn duplicate_descriptor(process: &OwnedFd, fd: RawFd) -> nix::Result<OwnedFd> {
    // SAFETY: it takes plain numbers.
    let result = unsafe { libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), fd, 0) };
    let duplicate = Errno::result(result)?;
    // SAFETY: the kernel has just made this descriptor for us.
    Ok(unsafe { OwnedFd::from_raw_fd(duplicate as RawFd) })
}

/// Makes a descriptor that stands for a process, whoever gets its id later.
pub fn open_process(pid: Pid) -> nix::Result<OwnedFd> {
    // SAFETY: it takes plain numbers.
    let fd = Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_open, pid.as_raw(), 0) })?;
    // SAFETY: the kernel has just made this descriptor for us.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}

/// Finds the process that a thread belongs to.
pub fn process_of(thread: Pid) -> Option<Pid> {
    id_in_status(thread, "Tgid:")
}

fn id_in_status(thread: Pid, label: &str) -> Option<Pid> {
    let status = fs::read_to_string(format!("/proc/{thread}/status")).ok()?;
    let id = first_word_after(&status, label)?;
    id.parse().ok().map(Pid::from_raw)
}

fn first_word_after<'t>(text: &'t str, label: &str) -> Option<&'t str> {
    let rest = text.lines().find_map(|line| line.strip_prefix(label))?;
    rest.split_whitespace().next()
}

fn resident_bytes(pid: Pid) -> Option<u64> {
    let sizes = fs::read_to_string(format!("/proc/{pid}/statm")).ok()?;
    let pages: u64 = sizes.split(' ').nth(1)?.parse().ok()?;
    let page_size = sysconf(SysconfVar::PAGE_SIZE).ok()??;
    Some(pages * page_size as u64)
}

/// Measures a process's memory with each shared page divided among those that share it.
fn proportional_bytes(pid: Pid) -> Option<u64> {
    // A program that has not reached `execve` yet still shares trialrun's memory, which is not the trial's.
    if is_before_exec(pid) {
        return None;
    }
    let Ok(rollup) = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")) else {
        return resident_bytes(pid);
    };
    let kilobytes: u64 = first_word_after(&rollup, "Pss:")?.parse().ok()?;
    Some(kilobytes * 1024)
}

/// Whether a process still has the name of the init process, and has not executed anything.
fn is_before_exec(pid: Pid) -> bool {
    const FORKED_WITHOUT_EXEC: u64 = 0x40;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let name = format!("({}) ", PROCESS_NAME.to_string_lossy());
    let Some((_, fields)) = stat.split_once(&name) else {
        return false;
    };
    let flags = fields.split(' ').nth(6).unwrap_or_default().parse::<u64>();
    flags.is_ok_and(|flags| flags & FORKED_WITHOUT_EXEC != 0)
}
