//! The system calls that go to the audit.

use libc::c_long;

const FCHMODAT2: c_long = 452;

/// The positions of a folder descriptor and of a path among a call's arguments.
pub type Named = (Option<usize>, Option<usize>);

#[derive(Clone, Copy)]
pub enum Access {
    /// With the position of the flags; without, it writes.
    Open(Named, Option<usize>),
    Execute(Named),
    Make(Named),
    Remove(Named),
    Truncate(Named),
    Rename(Named, Named),
    Link(Named, Named),
}

#[derive(Clone, Copy)]
pub enum Attribute {
    Mode,
    Owner,
    Times,
}

/// What an audited call does, and where its arguments are.
#[derive(Clone, Copy)]
pub enum Trap {
    File(Access),
    /// With the position of the first value, and of the flags.
    Attribute(Attribute, Named, usize, Option<usize>),
    Bind,
    Listen,
    Connect,
    OwnAddress,
    Signal,
    /// Makes an object that outlives its process.
    Lasting,
    /// Leaves a process group. It waits while the trial is being killed, so that none can outrun that.
    Regroup,
    /// Sets what happens when a child ends.
    ChildHandler,
}

const PATH: Named = (None, Some(0));
const AT: Named = (Some(0), Some(1));
const FD: Named = (Some(0), None);

const TRAPS: &[(c_long, Trap)] = &[
    (libc::SYS_openat, Trap::File(Access::Open(AT, Some(2)))),
    (libc::SYS_execve, Trap::File(Access::Execute(PATH))),
    (libc::SYS_execveat, Trap::File(Access::Execute(AT))),
    (libc::SYS_mkdirat, Trap::File(Access::Make(AT))),
    (libc::SYS_mknodat, Trap::File(Access::Make(AT))),
    (libc::SYS_unlinkat, Trap::File(Access::Remove(AT))),
    (
        libc::SYS_symlinkat,
        Trap::File(Access::Make((Some(1), Some(2)))),
    ),
    (RENAMEAT, Trap::File(Access::Rename(AT, (Some(2), Some(3))))),
    (
        libc::SYS_renameat2,
        Trap::File(Access::Rename(AT, (Some(2), Some(3)))),
    ),
    (
        libc::SYS_linkat,
        Trap::File(Access::Link(AT, (Some(2), Some(3)))),
    ),
    (libc::SYS_truncate, Trap::File(Access::Truncate(PATH))),
    (
        libc::SYS_fchmod,
        Trap::Attribute(Attribute::Mode, FD, 1, None),
    ),
    (
        libc::SYS_fchmodat,
        Trap::Attribute(Attribute::Mode, AT, 2, None),
    ),
    (FCHMODAT2, Trap::Attribute(Attribute::Mode, AT, 2, Some(3))),
    (
        libc::SYS_fchown,
        Trap::Attribute(Attribute::Owner, FD, 1, None),
    ),
    (
        libc::SYS_fchownat,
        Trap::Attribute(Attribute::Owner, AT, 2, Some(4)),
    ),
    (
        libc::SYS_utimensat,
        Trap::Attribute(Attribute::Times, AT, 2, Some(3)),
    ),
    (libc::SYS_bind, Trap::Bind),
    (libc::SYS_listen, Trap::Listen),
    (libc::SYS_connect, Trap::Connect),
    (libc::SYS_getsockname, Trap::OwnAddress),
    (libc::SYS_kill, Trap::Signal),
    (libc::SYS_tkill, Trap::Signal),
    (libc::SYS_tgkill, Trap::Signal),
    (libc::SYS_rt_sigqueueinfo, Trap::Signal),
    (libc::SYS_rt_tgsigqueueinfo, Trap::Signal),
    (libc::SYS_shmget, Trap::Lasting),
    (libc::SYS_semget, Trap::Lasting),
    (libc::SYS_msgget, Trap::Lasting),
    (libc::SYS_mq_open, Trap::Lasting),
    (libc::SYS_setsid, Trap::Regroup),
    (libc::SYS_setpgid, Trap::Regroup),
    (libc::SYS_rt_sigaction, Trap::ChildHandler),
];

#[cfg(target_arch = "x86_64")]
mod older {
    use super::{Access, Attribute, Named, PATH, Trap, c_long};

    const SECOND: Named = (None, Some(1));
    pub const RENAMEAT: c_long = libc::SYS_renameat;
    pub const TRAPS: &[(c_long, Trap)] = &[
        (libc::SYS_open, Trap::File(Access::Open(PATH, Some(1)))),
        (libc::SYS_creat, Trap::File(Access::Open(PATH, None))),
        (libc::SYS_mkdir, Trap::File(Access::Make(PATH))),
        (libc::SYS_mknod, Trap::File(Access::Make(PATH))),
        (libc::SYS_rmdir, Trap::File(Access::Remove(PATH))),
        (libc::SYS_unlink, Trap::File(Access::Remove(PATH))),
        (libc::SYS_symlink, Trap::File(Access::Make(SECOND))),
        (libc::SYS_rename, Trap::File(Access::Rename(PATH, SECOND))),
        (libc::SYS_link, Trap::File(Access::Link(PATH, SECOND))),
        (
            libc::SYS_chmod,
            Trap::Attribute(Attribute::Mode, PATH, 1, None),
        ),
        (
            libc::SYS_chown,
            Trap::Attribute(Attribute::Owner, PATH, 1, None),
        ),
        (
            libc::SYS_lchown,
            Trap::Attribute(Attribute::Owner, PATH, 1, None),
        ),
    ];
    /// C libraries use `utimensat` for all of these.
    pub const SUPERSEDED: &[c_long] = &[libc::SYS_utime, libc::SYS_utimes, libc::SYS_futimesat];
}

#[cfg(target_arch = "aarch64")]
mod older {
    use super::{Trap, c_long};

    pub const RENAMEAT: c_long = 38;
    pub const TRAPS: &[(c_long, Trap)] = &[];
    pub const SUPERSEDED: &[c_long] = &[];
}
use older::RENAMEAT;
pub use older::SUPERSEDED;

pub fn all() -> impl Iterator<Item = &'static (c_long, Trap)> {
    TRAPS.iter().chain(older::TRAPS)
}

impl Trap {
    pub fn of(number: c_long) -> Option<Self> {
        all()
            .find(|(known, _)| *known == number)
            .map(|(_, trap)| *trap)
    }
}
