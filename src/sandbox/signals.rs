//! How this process treats signals.

use std::{mem::zeroed, ptr};

/// Whether the process ignores a signal, as it does SIGHUP when `nohup` has started it.
pub fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zero is valid for plain C structures.
    let mut action: libc::sigaction = unsafe { zeroed() };
    // SAFETY: with no new action, the call only fills in the current one.
    let status = unsafe { libc::sigaction(signal, ptr::null(), &raw mut action) };
    status == 0 && action.sa_sigaction == libc::SIG_IGN
}
