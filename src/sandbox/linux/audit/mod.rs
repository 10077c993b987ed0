//! Answers the system calls that the filter hands over, and records what a trial opens and is refused.
//!
//! For files the audit only observes, while mounts and Landlock enforce. Where they cannot, as with
//! connections, it makes the call itself from its own copy of the arguments, so that the caller
//! cannot swap them after the check.

mod address;
mod attributes;
mod call;
mod capabilities;
mod context;
mod devices;
mod files;
mod git_refresh;
mod lookups;
mod net;
mod own_modules;
mod packages;
mod paths;
mod signals;
mod sockets;

use std::{io, os::fd::OwnedFd, time::Duration};

use nix::errno::Errno;

use self::{
    call::{CallAnswer, TrappedCall},
    context::AuditContext,
};
use super::{jail::Jail, traps::Trap};
use crate::{
    format::{Capabilities, Confinement, Fault, KernelFeature},
    sandbox::{audit::TrialAudit, errors::sandbox_fault, program::Program},
};

/// Gets ready for a program, and returns any Landlock rules that its `capabilities` call for.
pub fn begin_program(
    jail: &Jail,
    audit: &TrialAudit,
    program: &Program,
) -> io::Result<Option<OwnedFd>> {
    let log = &mut *audit.log();
    let mut context = AuditContext { jail, audit, log };
    // Its own `execve` does not pass the filter, and the kernel opens interpreters by itself.
    for file in &program.exec_chain {
        context.note_executed(&paths::resolve_in_workspace(jail, file));
    }
    // Without a filter, nothing would tell of the first look into `.git`.
    if jail.tier == Confinement::Off {
        context.install_git();
    }
    // A container's own filter refuses namespaces before the audit can see the call.
    if jail.shares_host() && has_outer_filter() {
        context.refuse(KernelFeature::Namespaces);
    }
    if let Some(error) = context.log.error.take() {
        return Err(error);
    }
    // The program's clock is stopped.
    context.log.excused_time = Duration::ZERO;
    if jail.tier == Confinement::Off || audit.capabilities == Capabilities::default() {
        return Ok(None);
    }
    capabilities::restrict(&mut context, program).map(Some)
}

fn has_outer_filter() -> bool {
    // SAFETY: this option takes no argument.
    unsafe { libc::prctl(libc::PR_GET_SECCOMP) > 0 }
}

/// Answers the call that is waiting, and returns any time that should not count against the target.
pub fn answer_call(jail: &Jail, audit: &TrialAudit) -> Result<Duration, Fault> {
    let Some(call) = jail.listener.as_ref().and_then(TrappedCall::receive) else {
        return Ok(Duration::ZERO);
    };
    let log = &mut *audit.log();
    let answer = decide(&mut AuditContext { jail, audit, log }, &call);
    call.answer(answer);
    match log.error.take() {
        Some(error) => Err(sandbox_fault(error)),
        None => Ok(std::mem::take(&mut log.excused_time)),
    }
}

/// An error is what the call fails with.
fn decide(context: &mut AuditContext, call: &TrappedCall) -> nix::Result<CallAnswer> {
    match Trap::of(call.number).ok_or(Errno::ENOSYS)? {
        Trap::File(access) => files::access(context, call, access),
        Trap::LookUp(args) => Ok(lookups::record(context, call, args)),
        Trap::Attribute(change) => attributes::change(context, call, change),
        Trap::MakeSocket => sockets::make(context, call),
        Trap::MakeSocketPair => sockets::make_pair(call),
        Trap::SendTo => net::send_to(context, call),
        Trap::Bind => net::bind(context, call).inspect_err(|errno| note_if_blind(context, *errno)),
        Trap::Listen => {
            net::listen(context, call).inspect_err(|errno| note_if_blind(context, *errno))
        }
        Trap::Connect => {
            net::connect(context, call).inspect_err(|errno| note_if_blind(context, *errno))
        }
        Trap::GetOwnAddress => net::own_address(context.jail, call),
        Trap::SendSignal(position) => signals::send(context, call, call.int_arg(position)),
        Trap::MakeNamespace => Err(context.refuse(KernelFeature::Namespaces)),
        Trap::ChangeExtendedAttribute => Err(context.refuse(KernelFeature::ExtendedAttributes)),
        Trap::MakeIpcObject if context.jail.shares_host() => {
            Err(context.refuse(KernelFeature::SystemVIpc))
        }
        Trap::MakeIpcObject => {
            context.log.dirtied_enclosure = true;
            Ok(CallAnswer::Proceed)
        }
        Trap::LeaveProcessGroup => Ok(CallAnswer::Proceed),
        Trap::SetChildHandler => {
            let _ = signals::make_child_handler_restart(call);
            Ok(CallAnswer::Proceed)
        }
    }
}

/// A socket call that the audit may not inspect cannot be made at all, and that is not the target's doing.
fn note_if_blind(context: &mut AuditContext, errno: Errno) {
    if errno == Errno::EPERM {
        context.log.error = Some(io::Error::other(
            "trialrun may not inspect its own children here, and so cannot bind or connect for them: allow \
             `process_vm_readv` and `pidfd_getfd` (in Docker, `--cap-add SYS_PTRACE`), and set `kernel.yama.ptrace_scope` to 1 or less",
        ));
    }
}
