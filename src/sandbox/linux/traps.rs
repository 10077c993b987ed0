//! The table of system calls that go to the audit: what each does, and where its arguments are.

use libc::c_long;

pub use self::per_architecture::SUPERSEDED;
use self::{
    FileAccess::{Execute, Link, Make, Open, Remove, Rename, Truncate},
    FileAttribute::{Mode, Owner, Times},
};

/// The positions of the arguments by which a call names a file.
#[derive(Clone, Copy)]
pub struct PathArgs {
    /// A descriptor: the folder that the path is relative to, or else the file itself.
    pub descriptor: Option<usize>,
    pub path: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum FileAccess {
    /// This has the position of the flags too. A call without flags opens for writing.
    Open(PathArgs, Option<usize>),
    Execute(PathArgs),
    /// Makes a folder, a node or a symbolic link.
    Make(PathArgs),
    Remove(PathArgs),
    Truncate(PathArgs),
    /// The old name comes first, here and in `Link`.
    Rename(PathArgs, PathArgs),
    Link(PathArgs, PathArgs),
}

#[derive(Clone, Copy)]
pub enum FileAttribute {
    Mode,
    Owner,
    Times,
}

#[derive(Clone, Copy)]
pub struct AttributeChange {
    pub attribute: FileAttribute,
    pub file: PathArgs,
    /// The position of the new value, or of the first if there are two.
    pub value: usize,
    /// The position of the flags, if the call has any.
    pub flags: Option<usize>,
}

/// What an audited call does.
#[derive(Clone, Copy)]
pub enum Trap {
    File(FileAccess),
    /// Asks about a file, or lists a folder.
    LookUp(PathArgs),
    Attribute(AttributeChange),
    MakeSocket,
    MakeSocketPair,
    /// Sends to an address that is given with the data.
    SendTo,
    Bind,
    Listen,
    Connect,
    GetOwnAddress,
    /// This has the position of the signal's number.
    SendSignal(usize),
    /// Makes an IPC object, which outlives its process.
    MakeIpcObject,
    MakeNamespace,
    /// Neither Landlock nor the audit governs changes to extended attributes, so they are refused.
    ChangeExtendedAttribute,
    /// Such a call waits while the trial is being killed, so that no process can outrun that.
    LeaveProcessGroup,
    /// Sets what happens when a child ends.
    SetChildHandler,
}

impl Trap {
    pub fn of(number: c_long) -> Option<Self> {
        let (_, trap) = all().find(|(known, _)| *known == number)?;
        Some(*trap)
    }
}

/// Lists every audited call by its number.
pub fn all() -> impl Iterator<Item = &'static (c_long, Trap)> {
    COMMON_TRAPS.iter().chain(per_architecture::TRAPS)
}

/// A path that is relative to the working folder.
const fn path(position: usize) -> PathArgs {
    PathArgs {
        descriptor: None,
        path: Some(position),
    }
}

/// A folder's descriptor, followed by a path that is relative to it.
const fn at(position: usize) -> PathArgs {
    PathArgs {
        descriptor: Some(position),
        path: Some(position + 1),
    }
}

/// An open file in the first argument.
const FD: PathArgs = PathArgs {
    descriptor: Some(0),
    path: None,
};

const fn set(attribute: FileAttribute, file: PathArgs, value: usize, flags: Option<usize>) -> Trap {
    Trap::Attribute(AttributeChange {
        attribute,
        file,
        value,
        flags,
    })
}

const SYS_FCHMODAT2: c_long = 452;
const SYS_RENAMEAT: c_long = per_architecture::SYS_RENAMEAT;

const COMMON_TRAPS: &[(c_long, Trap)] = &[
    (libc::SYS_openat, Trap::File(Open(at(0), Some(2)))),
    (libc::SYS_execve, Trap::File(Execute(path(0)))),
    (libc::SYS_execveat, Trap::File(Execute(at(0)))),
    (libc::SYS_mkdirat, Trap::File(Make(at(0)))),
    (libc::SYS_mknodat, Trap::File(Make(at(0)))),
    (libc::SYS_unlinkat, Trap::File(Remove(at(0)))),
    (libc::SYS_symlinkat, Trap::File(Make(at(1)))),
    (SYS_RENAMEAT, Trap::File(Rename(at(0), at(2)))),
    (libc::SYS_renameat2, Trap::File(Rename(at(0), at(2)))),
    (libc::SYS_linkat, Trap::File(Link(at(0), at(2)))),
    (libc::SYS_truncate, Trap::File(Truncate(path(0)))),
    (libc::SYS_newfstatat, Trap::LookUp(at(0))),
    (libc::SYS_statx, Trap::LookUp(at(0))),
    (libc::SYS_faccessat, Trap::LookUp(at(0))),
    (libc::SYS_faccessat2, Trap::LookUp(at(0))),
    (libc::SYS_readlinkat, Trap::LookUp(at(0))),
    (libc::SYS_chdir, Trap::LookUp(path(0))),
    (libc::SYS_getdents64, Trap::LookUp(FD)),
    (libc::SYS_fchmod, set(Mode, FD, 1, None)),
    (libc::SYS_fchmodat, set(Mode, at(0), 2, None)),
    (SYS_FCHMODAT2, set(Mode, at(0), 2, Some(3))),
    (libc::SYS_fchown, set(Owner, FD, 1, None)),
    (libc::SYS_fchownat, set(Owner, at(0), 2, Some(4))),
    (libc::SYS_utimensat, set(Times, at(0), 2, Some(3))),
    (libc::SYS_setxattr, Trap::ChangeExtendedAttribute),
    (libc::SYS_lsetxattr, Trap::ChangeExtendedAttribute),
    (libc::SYS_fsetxattr, Trap::ChangeExtendedAttribute),
    (libc::SYS_removexattr, Trap::ChangeExtendedAttribute),
    (libc::SYS_lremovexattr, Trap::ChangeExtendedAttribute),
    (libc::SYS_fremovexattr, Trap::ChangeExtendedAttribute),
    (libc::SYS_socket, Trap::MakeSocket),
    (libc::SYS_socketpair, Trap::MakeSocketPair),
    (libc::SYS_sendto, Trap::SendTo),
    (libc::SYS_bind, Trap::Bind),
    (libc::SYS_listen, Trap::Listen),
    (libc::SYS_connect, Trap::Connect),
    (libc::SYS_getsockname, Trap::GetOwnAddress),
    (libc::SYS_kill, Trap::SendSignal(1)),
    (libc::SYS_tkill, Trap::SendSignal(1)),
    (libc::SYS_tgkill, Trap::SendSignal(2)),
    (libc::SYS_rt_sigqueueinfo, Trap::SendSignal(1)),
    (libc::SYS_rt_tgsigqueueinfo, Trap::SendSignal(2)),
    (libc::SYS_pidfd_send_signal, Trap::SendSignal(1)),
    (libc::SYS_shmget, Trap::MakeIpcObject),
    (libc::SYS_semget, Trap::MakeIpcObject),
    (libc::SYS_msgget, Trap::MakeIpcObject),
    (libc::SYS_mq_open, Trap::MakeIpcObject),
    (libc::SYS_clone, Trap::MakeNamespace),
    (libc::SYS_unshare, Trap::MakeNamespace),
    (libc::SYS_setsid, Trap::LeaveProcessGroup),
    (libc::SYS_setpgid, Trap::LeaveProcessGroup),
    (libc::SYS_rt_sigaction, Trap::SetChildHandler),
];

/// x86_64 still has the calls from before the `*at` family.
#[cfg(target_arch = "x86_64")]
mod per_architecture {
    use super::*;

    pub const SYS_RENAMEAT: c_long = libc::SYS_renameat;

    pub const TRAPS: &[(c_long, Trap)] = &[
        (libc::SYS_open, Trap::File(Open(path(0), Some(1)))),
        (libc::SYS_creat, Trap::File(Open(path(0), None))),
        (libc::SYS_mkdir, Trap::File(Make(path(0)))),
        (libc::SYS_mknod, Trap::File(Make(path(0)))),
        (libc::SYS_rmdir, Trap::File(Remove(path(0)))),
        (libc::SYS_unlink, Trap::File(Remove(path(0)))),
        (libc::SYS_symlink, Trap::File(Make(path(1)))),
        (libc::SYS_rename, Trap::File(Rename(path(0), path(1)))),
        (libc::SYS_link, Trap::File(Link(path(0), path(1)))),
        (libc::SYS_stat, Trap::LookUp(path(0))),
        (libc::SYS_lstat, Trap::LookUp(path(0))),
        (libc::SYS_access, Trap::LookUp(path(0))),
        (libc::SYS_readlink, Trap::LookUp(path(0))),
        (libc::SYS_getdents, Trap::LookUp(FD)),
        (libc::SYS_chmod, set(Mode, path(0), 1, None)),
        (libc::SYS_chown, set(Owner, path(0), 1, None)),
        (libc::SYS_lchown, set(Owner, path(0), 1, None)),
    ];

    /// These are refused and not audited, since C libraries use `utimensat` for all of them.
    pub const SUPERSEDED: &[c_long] = &[libc::SYS_utime, libc::SYS_utimes, libc::SYS_futimesat];
}

#[cfg(target_arch = "aarch64")]
mod per_architecture {
    use super::{Trap, c_long};

    pub const SYS_RENAMEAT: c_long = 38;
    pub const TRAPS: &[(c_long, Trap)] = &[];
    pub const SUPERSEDED: &[c_long] = &[];
}
