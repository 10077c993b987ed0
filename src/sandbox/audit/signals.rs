//! Signals: whom a trial may send them to, and what they do to an audited call.

use nix::{
    Result,
    errno::Errno,
    unistd::{Pid, getpgid},
};

use super::call::{Answer, Call, process_of};
use crate::sandbox::{jail::Jail, limits};

/// These handle `SIGCHLD` without `SA_RESTART`, yet never rely on its interrupting a call.
const SHELLS: &[&str] = &["dash", "busybox", "mksh", "zsh"];

/// For kernels whose Landlock cannot keep signals within the trial.
pub fn keep_within_trial(jail: &Jail, call: &Call) -> Result<Answer> {
    let (target, trial) = (
        call.int(0),
        limits::descendants(jail.keeper.pid(), u64::MAX),
    );
    let within = match target {
        0 => true,
        -1 => false,
        ..0 => trial.iter().any(|&pid| {
            getpgid(Some(Pid::from_raw(pid))).is_ok_and(|group| -group.as_raw() == target)
        }),
        _ => process_of(target).is_some_and(|process| trial.contains(&process)),
    };
    if within {
        Ok(Answer::Proceed)
    } else {
        Err(Errno::ESRCH)
    }
}

/// A signal interrupts a call that waits for the audit, where it would not have interrupted the call itself. A shell
/// whose background job ended at that moment would take the failed `open` for a glob without matches.
pub fn restart_after_children(call: &Call) -> Result<()> {
    let program = std::fs::read_link(call.process().join("exe")).unwrap_or_default();
    if !SHELLS.iter().any(|shell| program.ends_with(shell)) {
        return Ok(());
    }
    // The flags follow the handler's address.
    let place = call.args[1].wrapping_add(8);
    let flags = u64::from_ne_bytes(call.read(place, 8)?.as_chunks().0[0]);
    call.write(place, &(flags | libc::SA_RESTART as u64).to_ne_bytes())
}
