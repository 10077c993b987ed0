//! Signals: whom a trial may send them to, and what they do to an audited call.

use std::fs;

use nix::{
    Result,
    errno::Errno,
    unistd::{Pid, getpgid},
};

use super::{
    call::{CallAnswer, TrappedCall},
    context::AuditContext,
};
use crate::sandbox::linux::{jail::Jail, landlock_rules::audit_guards_signals, procfs};

/// These handle `SIGCHLD` without `SA_RESTART`, yet never rely on its interrupting a call.
const SHELLS: &[&str] = &["dash", "busybox", "mksh", "zsh"];

/// Notes the signal, so that a death by it is known to be the trial's own doing.
pub fn send(context: &mut AuditContext, call: &TrappedCall, signal: i32) -> Result<CallAnswer> {
    context.log.sent_signals.insert(signal);
    if audit_guards_signals(context.jail.tier) {
        return keep_within_trial(context.jail, call);
    }
    Ok(CallAnswer::Proceed)
}

/// Refuses a signal to any process outside the trial.
fn keep_within_trial(jail: &Jail, call: &TrappedCall) -> Result<CallAnswer> {
    const OWN_GROUP: i32 = 0;
    const EVERY_PROCESS: i32 = -1;
    let trial = procfs::descendants(jail.init.pid(), u64::MAX);
    let is_within = match call.int_arg(0) {
        OWN_GROUP => true,
        EVERY_PROCESS => false,
        negated_group @ ..0 => trial
            .iter()
            .any(|&pid| getpgid(Some(pid)).is_ok_and(|group| -group.as_raw() == negated_group)),
        thread => {
            let process = procfs::process_of(Pid::from_raw(thread));
            process.is_some_and(|process| trial.contains(&process))
        }
    };
    if is_within {
        Ok(CallAnswer::Proceed)
    } else {
        Err(Errno::ESRCH)
    }
}

/// Adds `SA_RESTART` to the action that a shell is setting for `SIGCHLD`.
///
/// A signal interrupts a call that waits for the audit, where it would not have interrupted the call
/// itself. A shell whose background job ended at that moment would take the failed `open` for a glob
/// without matches.
pub fn make_child_handler_restart(call: &TrappedCall) -> Result<()> {
    let program = fs::read_link(call.proc_folder().join("exe")).unwrap_or_default();
    if !SHELLS.iter().any(|shell| program.ends_with(shell)) {
        return Ok(());
    }
    // The flags follow the handler's address.
    let flags_field = call.pointer_arg(1).offset_by(size_of::<usize>());
    let flags = u64::from_ne_bytes(call.read_array(flags_field)?) | libc::SA_RESTART as u64;
    call.write(flags_field, &flags.to_ne_bytes())
}
