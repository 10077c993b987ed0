//! Tries a new jail with a process that listens on loopback and connects to itself, through the audit as a trial does.
//!
//! An outer sandbox, such as a container's, can let a jail be set up and still refuse the calls that the audit needs.

use std::{
    io,
    os::fd::{AsFd, AsRawFd},
};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, PollTimeout, poll},
};

use super::{
    audit,
    init::{InitChild, LaunchOp},
    jail::Jail,
};
use crate::sandbox::audit::TrialAudit;

pub fn run(jail: &Jail, audit: &TrialAudit) -> io::Result<()> {
    let Some(listener) = &jail.listener else {
        return Ok(());
    };
    let mut ops = vec![LaunchOp::DropCapabilities];
    // The rules come after three standard streams, which this process does not use.
    let mut fds = vec![listener.as_raw_fd(); 3];
    if let Some(rules) = &jail.view_rules {
        ops.push(LaunchOp::ApplyLandlockRules(0));
        fds.push(rules.as_raw_fd());
    }
    ops.extend([LaunchOp::UseLoopback, LaunchOp::Exit]);
    let mut child = InitChild::new(jail.init.clone(), ops);
    child.start(&fds)?;

    let mut audit_fault = None;
    loop {
        let mut events =
            [listener.as_fd(), child.exit_event()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        match poll(&mut events, PollTimeout::NONE) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(errno) => return Err(errno.into()),
        }
        if events[1].any() == Some(true) {
            break;
        }
        if events[0].any() == Some(true) {
            audit_fault = audit_fault.or(audit::answer_call(jail, audit).err());
        }
    }
    let ended = child.wait();
    match audit_fault {
        Some(fault) => Err(io::Error::other(fault.message)),
        None => ended.map(drop),
    }
}
