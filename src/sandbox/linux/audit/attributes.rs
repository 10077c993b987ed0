//! Changes to a file's mode, owner and times, which Landlock does not govern.
//!
//! The audit takes hold of the file, checks where that file is, and makes the change itself.

use std::{
    fs,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use nix::{
    Result,
    errno::Errno,
    fcntl::{AT_FDCWD, OFlag, open},
    sys::{
        stat::{FchmodatFlags, Mode, UtimensatFlags, fchmodat, utimensat},
        time::TimeSpec,
    },
    unistd::{getegid, geteuid},
};

use super::{
    call::{CallAnswer, CallerPointer, TrappedCall},
    context::{AuditContext, is_routine},
    paths::{self, FinalLink},
};
use crate::{
    format::Confinement,
    sandbox::{
        files::descriptor_path,
        linux::traps::{AttributeChange, FileAttribute, PathArgs},
    },
};

pub fn change(
    context: &mut AuditContext,
    call: &TrappedCall,
    change: AttributeChange,
) -> Result<CallAnswer> {
    context.log.may_have_written = true;
    let flags = change.flags.map_or(0, |position| call.int_arg(position));
    let final_link = FinalLink::from_flags(flags, libc::AT_SYMLINK_NOFOLLOW);
    if context.jail.tier == Confinement::Namespaces && context.log.writable.is_none() {
        // Read-only mounts see to it, so a refusal only has to be recorded.
        if let Ok(path) = context.resolve_args(call, change.file, final_link) {
            context.check_write(&path);
        }
        return Ok(CallAnswer::Proceed);
    }

    let file = take_hold(context, call, change.file, final_link)?;
    call.check_still_waiting()?;
    // What counts is the file that is held, wherever the path may lead by now.
    let held = descriptor_path(&file);
    let real_path = fs::read_link(&held).map_err(|_| Errno::EBADF)?;
    let path = paths::as_seen(context.jail, real_path);
    if !is_nameless(&path) && !context.is_writable(&path) {
        context.check_write(&path);
        // A change to a device that programs set up as a matter of course only seems to work.
        if is_routine(&path) && path.starts_with("/dev") {
            return Ok(CallAnswer::Done);
        }
        return Err(Errno::EPERM);
    }
    match change.attribute {
        FileAttribute::Mode => set_mode(&held, call.int_arg(change.value))?,
        FileAttribute::Owner => check_owner_stays(call, change.value)?,
        FileAttribute::Times => set_times(&held, call, call.pointer_arg(change.value))?,
    }
    Ok(CallAnswer::Done)
}

/// Makes a handle for the file that the call names, by a path or else by a descriptor.
fn take_hold(
    context: &mut AuditContext,
    call: &TrappedCall,
    args: PathArgs,
    final_link: FinalLink,
) -> Result<OwnedFd> {
    let given = match args.path {
        Some(position) => call.path_arg(position)?,
        None => PathBuf::new(),
    };
    if !given.as_os_str().is_empty() {
        let path = context.resolve(call, args.descriptor, &given, final_link)?;
        return context.jail.handle(&path);
    }
    let fd = call.int_arg(args.descriptor.ok_or(Errno::ENOENT)?);
    let link = call.proc_folder().join(format!("fd/{fd}"));
    open(&link, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty()).map_err(|_| Errno::EBADF)
}

/// Whether this is how the kernel names a pipe, a socket or a file in memory.
fn is_nameless(path: &Path) -> bool {
    path.is_relative()
        || path
            .to_str()
            .is_some_and(|path| path.starts_with("/memfd:"))
}

fn set_mode(file: &Path, mode: i32) -> Result<()> {
    let mode = Mode::from_bits_truncate(mode as u32);
    fchmodat(AT_FDCWD, file, mode, FchmodatFlags::FollowSymlink)
}

/// A trial's files are its own already, and it may give none away. So there is never anything to do.
fn check_owner_stays(call: &TrappedCall, user_position: usize) -> Result<()> {
    const UNCHANGED: u32 = u32::MAX;
    let user = call.int_arg(user_position) as u32;
    let group = call.int_arg(user_position + 1) as u32;
    let keeps_user = user == UNCHANGED || user == geteuid().as_raw();
    let keeps_group = group == UNCHANGED || group == getegid().as_raw();
    if keeps_user && keeps_group {
        Ok(())
    } else {
        Err(Errno::EPERM)
    }
}

fn set_times(file: &Path, call: &TrappedCall, times: CallerPointer) -> Result<()> {
    let [accessed, modified] = read_times(call, times)?;
    let flags = UtimensatFlags::FollowSymlink;
    utimensat(AT_FDCWD, file, &accessed, &modified, flags)
}

/// Reads the access and modification times, each as seconds and nanoseconds. A null pointer means now.
fn read_times(call: &TrappedCall, times: CallerPointer) -> Result<[TimeSpec; 2]> {
    if times.is_null() {
        return Ok([TimeSpec::UTIME_NOW; 2]);
    }
    let bytes: [u8; 32] = call.read_array(times)?;
    let (words, _) = bytes.as_chunks();
    Ok([0, 2].map(|first| {
        let seconds = i64::from_ne_bytes(words[first]);
        let nanoseconds = i64::from_ne_bytes(words[first + 1]);
        TimeSpec::new(seconds, nanoseconds)
    }))
}
