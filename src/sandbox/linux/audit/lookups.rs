//! Calls that only ask about a file or list a folder. They come to the audit only while a setup runs.

use nix::errno::Errno;

use super::{
    call::{CallAnswer, TrappedCall},
    context::AuditContext,
    paths::{self, FinalLink},
};
use crate::sandbox::linux::traps::PathArgs;

/// A call without a path lists the folder that it has open.
pub fn record(context: &mut AuditContext, call: &TrappedCall, args: PathArgs) -> CallAnswer {
    if try_record(context, call, args) == Err(Errno::EPERM) {
        context.log.is_incomplete = true;
    }
    CallAnswer::Proceed
}

fn try_record(context: &mut AuditContext, call: &TrappedCall, args: PathArgs) -> nix::Result<()> {
    let given = args
        .path
        .map(|position| call.path_arg(position))
        .transpose()?;
    let written = given.as_deref().unwrap_or("".as_ref());
    let path = paths::resolve_argument(
        context.jail,
        call,
        args.descriptor,
        written,
        FinalLink::Follow,
    )?;
    if given.is_some() {
        context.note_named(&path);
    } else if let Some(folder) = context.in_workspace(&path) {
        context.log.lookups.listed.insert(folder.to_owned());
    }
    Ok(())
}
