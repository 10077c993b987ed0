//! The init process: a small process that starts programs for trialrun, and that none of them outlives.
//!
//! Each enclosure has one. It holds the namespaces and the system call filter that its programs
//! inherit, so those are set up once and not for every trial. It adopts the programs' orphans, and
//! kills them all when the program ends or trialrun dies.
//!
//! # Why its code is restricted
//!
//! The init process is made by `clone` with `CLONE_VM`. Sharing trialrun's memory means that making
//! one copies no page tables and needs no helper binary. But it is not one of trialrun's threads:
//! the C library does not know of it, and its thread pointer is that of the thread that made it,
//! which goes on running or has ended. It can also be killed at any moment. So all that runs in it,
//! and in a program before `execve`, must be async-signal-safe, and more:
//!
//! - It must not allocate, free or lock. The allocator keeps state for each thread, and a lock that
//!   it held when it was killed would stay locked in trialrun.
//! - It must not touch thread-local storage. That includes `errno`, so it makes system calls
//!   directly (`raw`) and never through the C library.
//! - It must not panic, since that does all of the above.
//!
//! So trialrun describes each step beforehand as a value that owns its paths and arguments
//! ([`SetupOp`], [`LaunchOp`]), and sends only the address of the list. The init process reads the
//! list in place, and replies with an error number and the index of the step that failed. trialrun
//! keeps the list alive until then, and words the error.
//!
//! The restricted code is `process`, `syscalls`, `raw` and the `apply` methods of the operations.

mod c_strings;
mod handle;
mod launch_op;
mod mount_op;
mod operation;
mod process;
mod protocol;
mod raw;
mod setup_op;
mod syscalls;

pub use self::{
    c_strings::{CStringArray, c_path},
    handle::{Init, InitChild, wait_for_new_inits},
    launch_op::LaunchOp,
    mount_op::{MountOp, MountPoint, ReadOnlyScope},
    protocol::PROCESS_NAME,
    setup_op::{SetupOp, SocketKind},
};
