//! Calls that open, run, make, remove or move files. The audit observes them, and the kernel enforces.

use std::path::{Component, Path};

use nix::{Result, errno::Errno};

use super::{
    call::{CallAnswer, TrappedCall},
    context::AuditContext,
    devices::{self, SharedMemoryFile},
    git_refresh, own_modules, packages,
    paths::FinalLink,
};
use crate::{
    format::DenialKind,
    sandbox::linux::{
        landlock_rules::{LANDLOCK_OLDEST, landlock_version},
        overlay,
        traps::{FileAccess, PathArgs},
    },
};

const WRITE_FLAGS: i32 = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;

/// A build starts programs without end, and with long lists of arguments.
const MAX_COMMANDS: usize = 4096;
const MAX_ARGUMENTS: usize = 32;

/// What the audit makes of a call whose arguments it could read.
enum FileVerdict {
    Allowed,
    /// The kernel is expected to refuse the call.
    Refused,
    /// The audit has made or failed the call itself.
    Answered(Result<CallAnswer>),
}

impl FileVerdict {
    fn from_check(allowed: bool) -> Self {
        if allowed {
            Self::Allowed
        } else {
            Self::Refused
        }
    }
}

pub fn access(
    context: &mut AuditContext,
    call: &TrappedCall,
    access: FileAccess,
) -> Result<CallAnswer> {
    // Every call is described by the flags of an `open` that could do as much.
    let flags = match access {
        FileAccess::Open(_, Some(position)) => call.int_arg(position),
        FileAccess::Execute(_) => libc::O_RDONLY,
        _ => libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC,
    };
    if flags & WRITE_FLAGS != 0 {
        context.log.may_have_written = true;
    }
    let verdict = match access {
        FileAccess::Open(args, _) => open(context, call, args, flags),
        FileAccess::Execute(args) => execute(context, call, args),
        FileAccess::Make(args) => make(context, call, args),
        FileAccess::Remove(args) => remove(context, call, args),
        FileAccess::Truncate(args) => truncate(context, call, args),
        FileAccess::Link(from, to) => link(context, call, from, to),
        FileAccess::Rename(from, to) => rename(context, call, from, to),
    };
    match verdict {
        Ok(FileVerdict::Answered(answer)) => answer,
        Ok(FileVerdict::Refused) if is_unguarded_truncation(flags) => Err(Errno::EACCES),
        Ok(FileVerdict::Allowed | FileVerdict::Refused) => Ok(CallAnswer::Proceed),
        // The kernel will find fault with the same arguments, unless it was only the audit that
        // could not read them.
        Err(errno) => {
            if errno == Errno::EPERM {
                context.log.is_incomplete = true;
            }
            Ok(CallAnswer::Proceed)
        }
    }
}

/// Before its third version Landlock does not stop a file from being emptied.
fn is_unguarded_truncation(flags: i32) -> bool {
    flags & libc::O_TRUNC != 0 && landlock_version() == LANDLOCK_OLDEST
}

fn open(
    context: &mut AuditContext,
    call: &TrappedCall,
    args: PathArgs,
    flags: i32,
) -> Result<FileVerdict> {
    let only_reads = flags & WRITE_FLAGS == 0;
    let given = call.path_arg(args.path.unwrap_or_default())?;
    context
        .log
        .note_if_python_packages(call.thread.as_raw(), &given);
    if only_reads && is_plainly_shown(context, &given) {
        own_modules::check_read(context, &given);
        return Ok(FileVerdict::Allowed);
    }
    let final_link = FinalLink::from_flags(flags, libc::O_NOFOLLOW);
    let mut path = context.resolve(call, args.descriptor, &given, final_link)?;
    if let Some(answer) = devices::open(context.jail, call, &path, flags) {
        return Ok(FileVerdict::Answered(answer));
    }
    // Such a descriptor gives no access to the content.
    if flags & libc::O_PATH != 0 {
        return Ok(FileVerdict::Allowed);
    }
    if let Some(file) = context.unopened_file(&path)
        && !(only_reads && git_refresh::only_compares(call, &path))
    {
        context.log.opened.insert(file);
    }
    if flags & libc::O_CREAT == 0 {
        context.note_if_left_out(&path);
    }
    if !only_reads && context.audit.caches.maven_modules.may_rewrite(&path) {
        let link = context.resolve(call, args.descriptor, &given, FinalLink::Keep)?;
        path = own_modules::copy_for_writing(context, link, path, flags);
    }
    let allowed = if only_reads {
        own_modules::check_read(context, &path);
        context.check_read(&path)
    } else {
        context.check_write(&path)
    };
    Ok(FileVerdict::from_check(allowed))
}

/// Most opens are of libraries, and need no closer look.
fn is_plainly_shown(context: &AuditContext, path: &Path) -> bool {
    if !path.is_absolute() || path.components().any(|part| part == Component::ParentDir) {
        return false;
    }
    if path.starts_with("/lib") {
        return true;
    }
    !context.is_in_trial_dirs(path) && !path.starts_with("/proc") && context.jail.view.shows(path)
}

fn execute(context: &mut AuditContext, call: &TrappedCall, args: PathArgs) -> Result<FileVerdict> {
    let path = context.resolve_args(call, args, FinalLink::Follow)?;
    context.note_executed(&path);
    context.note_if_left_out(&path);
    if context.audit.records_commands
        && context.log.commands.len() < MAX_COMMANDS
        && context.exists(&path)
        && !path.starts_with(context.jail.dirs.seen.provided_commands())
    {
        // The list of arguments follows the path.
        let arguments = call.string_list_arg(args.path.unwrap_or_default() + 1, MAX_ARGUMENTS);
        context.log.commands.insert(arguments);
    }
    let executable = context.log.executable.as_ref();
    let is_listed = executable.is_none_or(|files| files.contains(&path));
    if context.check_read(&path) && !is_listed && context.exists(&path) {
        context.deny(DenialKind::Exec, &path);
        return Ok(FileVerdict::Answered(Err(Errno::EACCES)));
    }
    Ok(FileVerdict::Allowed)
}

fn make(context: &mut AuditContext, call: &TrappedCall, args: PathArgs) -> Result<FileVerdict> {
    let path = context.resolve_args(call, args, FinalLink::Keep)?;
    // Making what exists would fail anyway, so confinement is not to blame.
    if context.is_writable(&path) || context.exists(&path) && context.is_visible(&path) {
        return Ok(FileVerdict::Allowed);
    }
    Ok(FileVerdict::from_check(context.check_write(&path)))
}

fn remove(context: &mut AuditContext, call: &TrappedCall, args: PathArgs) -> Result<FileVerdict> {
    let mut path = context.resolve_args(call, args, FinalLink::Keep)?;
    if packages::unshare_around(context, &path) {
        path = context.resolve_args(call, args, FinalLink::Keep)?;
    }
    if let Some(file) = SharedMemoryFile::at(context.jail, &path) {
        return Ok(FileVerdict::Answered(file.remove()));
    }
    Ok(check_change_to_existing(context, &path))
}

fn truncate(context: &mut AuditContext, call: &TrappedCall, args: PathArgs) -> Result<FileVerdict> {
    let path = context.resolve_args(call, args, FinalLink::Follow)?;
    Ok(check_change_to_existing(context, &path))
}

fn check_change_to_existing(context: &mut AuditContext, path: &Path) -> FileVerdict {
    // Changing what does not exist would fail anyway, so confinement is not to blame.
    if context.is_writable(path) || !context.exists(path) && context.is_visible(path) {
        return FileVerdict::Allowed;
    }
    FileVerdict::from_check(context.check_write(path))
}

fn link(
    context: &mut AuditContext,
    call: &TrappedCall,
    from: PathArgs,
    to: PathArgs,
) -> Result<FileVerdict> {
    let from = context.resolve_args(call, from, FinalLink::Keep)?;
    let to = context.resolve_args(call, to, FinalLink::Keep)?;
    if let Some(old) = SharedMemoryFile::at(context.jail, &from)
        && let Some(new) = SharedMemoryFile::at(context.jail, &to)
    {
        return Ok(FileVerdict::Answered(old.link(&new)));
    }
    note_given_new_name(context, &from);
    let may_write = context.check_write(&to);
    let may_read = context.check_read(&from);
    Ok(FileVerdict::from_check(may_write && may_read))
}

fn rename(
    context: &mut AuditContext,
    call: &TrappedCall,
    from: PathArgs,
    to: PathArgs,
) -> Result<FileVerdict> {
    let from = context.resolve_args(call, from, FinalLink::Keep)?;
    let to = context.resolve_args(call, to, FinalLink::Keep)?;
    note_given_new_name(context, &from);
    let may_write_new = context.check_write(&to);
    let may_remove_old = context.check_write(&from);
    if may_write_new && may_remove_old {
        make_movable(context, &from);
        let exchanges = call.number == libc::SYS_renameat2
            && call.int_arg(4) & libc::RENAME_EXCHANGE as i32 != 0;
        if exchanges {
            make_movable(context, &to);
        }
    }
    Ok(FileVerdict::from_check(may_write_new))
}

/// Under its new name a file could be read unnoticed, so it counts as opened, as does all in a folder.
fn note_given_new_name(context: &mut AuditContext, path: &Path) {
    context.note_opened(path);
    if let Some(folder) = context.in_workspace(path).and_then(Path::to_str) {
        if context.audit.records_lookups {
            context.log.lookups.renamed.insert(folder.into());
        }
        for entry in context.audit.snapshot.entries_below(folder) {
            context.log.opened.insert(entry.path.clone());
        }
    }
}

/// Copies up a folder from an overlay's lower layers, so that the kernel will rename it.
fn make_movable(context: &mut AuditContext, path: &Path) {
    if !context.audit.is_overlay {
        return;
    }
    let Some(folder) = context.in_workspace(path) else {
        return;
    };
    let snapshot = &context.audit.snapshot;
    let setup = context.audit.setup.as_ref();
    let is_in_lower_layer = folder.starts_with(".git")
        || setup.is_some_and(|setup| setup.work.has_folder(folder))
        || folder
            .to_str()
            .is_some_and(|name| snapshot.has_folder(name));
    if !is_in_lower_layer {
        return;
    }
    let work = context.jail.open_work();
    if let Err(error) = work.and_then(|work| overlay::copy_up_folder(&work, folder)) {
        context.log.error = Some(error);
    }
}
