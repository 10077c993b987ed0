//! What trialrun and its init process agree on: descriptor numbers and messages.
//!
//! Requests and their replies travel on a socket. The report of a program's end comes on a pipe of
//! its own, so that trialrun can make other requests while a program runs.

use std::{ffi::CStr, os::fd::RawFd, ptr};

/// The name under which an init process is listed, as is a program until its `execve`.
pub const PROCESS_NAME: &CStr = c"keeper";

// The init process fills its lowest descriptors, so that any new ones get known numbers.
pub const CONTROL_FD: RawFd = 3;
pub const REPORT_FD: RawFd = 4;
/// This one is readable when a child has ended.
pub const CHILD_SIGNAL_FD: RawFd = 5;
/// Descriptors that come with a request, or that it opens, count up from here. They are closed after it.
pub const FIRST_REQUEST_FD: RawFd = 6;
pub const MAX_REQUEST_FDS: usize = 6;

#[derive(Clone, Copy, PartialEq)]
#[repr(usize)]
pub enum RequestKind {
    /// Apply a list of `SetupOp`, and reply.
    Apply,
    /// As `Apply`, and send along the descriptor that the last one opened.
    Fetch,
    /// Apply a list of `LaunchOp` in a new process, and report when it and all that it started are gone. If it ends
    /// before they do, [`InitReply::LEFTOVERS`] comes first.
    Launch,
    /// Kill the running program, or else what it has left running.
    Kill,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct InitRequest {
    pub kind: RequestKind,
    /// The list of operations in the memory that both share. `kind` tells their type.
    pub ops: *const (),
    pub op_count: usize,
}

impl InitRequest {
    pub const KILL: Self = Self {
        kind: RequestKind::Kill,
        ops: ptr::null(),
        op_count: 0,
    };
}

#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C)]
pub struct InitReply {
    /// A negated error number, or else the last operation's result or a program's wait status.
    pub result: isize,
    /// The index of the operation that failed. It is out of range if the process could not be made.
    pub failed_op: usize,
    pub peak_kilobytes: usize,
}

impl InitReply {
    /// The program has ended, and processes that it started have not. No wait status is this large.
    pub const LEFTOVERS: Self = Self::of(isize::MAX);

    pub const fn of(result: isize) -> Self {
        Self {
            result,
            failed_op: usize::MAX,
            peak_kilobytes: 0,
        }
    }

    pub fn is_failure(&self) -> bool {
        self.result < 0
    }
}
