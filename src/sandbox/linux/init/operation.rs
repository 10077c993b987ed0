//! What the steps that an init process takes have in common.

use std::io;

use super::{protocol::InitReply, syscalls::Syscalls};

/// What an operation whose failure does not matter returns, however it went.
pub const BEST_EFFORT: isize = 0;

/// One step, as data that is built where allocating is possible and applied where it is not.
pub trait InitOperation {
    /// Takes the step, and returns its result or a negated error number.
    ///
    /// This runs in the init process, so it must not allocate, lock or panic.
    fn apply(&self, sys: Syscalls) -> isize;

    /// Says what the step is for, in words that can follow "cannot". This runs in trialrun.
    fn purpose(&self) -> String;
}

/// Applies the operations in order, and stops at the first that fails.
pub fn apply_all(ops: &[impl InitOperation], sys: Syscalls) -> InitReply {
    let mut reply = InitReply::of(0);
    for (index, op) in ops.iter().enumerate() {
        reply.result = op.apply(sys);
        if reply.is_failure() {
            reply.failed_op = index;
            break;
        }
    }
    reply
}

/// Turns a reply that tells of a failure among `ops` into an error.
pub fn check_reply(reply: InitReply, ops: &[impl InitOperation]) -> io::Result<InitReply> {
    if !reply.is_failure() {
        return Ok(reply);
    }
    let cause = io::Error::from_raw_os_error(-reply.result as i32);
    let purpose = match ops.get(reply.failed_op) {
        Some(op) => op.purpose(),
        None => "start a process".to_owned(),
    };
    let message = format!("cannot {purpose}: {cause}");
    Err(io::Error::new(cause.kind(), message))
}
