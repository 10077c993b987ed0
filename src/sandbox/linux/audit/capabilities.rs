//! Turns a suite's `capabilities` into paths, for both Landlock and the audit to go by.

use std::{
    io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use super::{context::AuditContext, paths::resolve_in_workspace};
use crate::{
    format::Allow,
    sandbox::{dirs::without_root, linux::landlock_rules::capability_rules, program::Program},
};

/// Notes what `program` may write and execute, and returns the Landlock rules that enforce it.
pub fn restrict(context: &mut AuditContext, program: &Program) -> io::Result<OwnedFd> {
    let jail = context.jail;
    let capabilities = &context.audit.capabilities;
    // The folders are resolved once, before any program of the trial can have made links of them.
    if let Allow::Only(folders) = &capabilities.write
        && context.log.writable.is_none()
    {
        context.log.writable = Some(prepare_writable_folders(context, folders)?);
    }
    if let Allow::Only(names) = &capabilities.exec {
        let files = program.allowed_executables(names);
        let resolved = files.iter().map(|file| resolve_in_workspace(jail, file));
        context.log.executable = Some(resolved.collect());
    }
    let writable = context.log.writable.as_deref();
    let executable = context.log.executable.as_deref();
    capability_rules(&jail.root.path(), writable, executable)
}

/// Lists the folders that may be written, and makes those that are absent, since a rule needs a folder.
fn prepare_writable_folders(
    context: &mut AuditContext,
    listed: &[String],
) -> io::Result<Vec<PathBuf>> {
    let jail = context.jail;
    let mut folders: Vec<_> = listed
        .iter()
        .map(|folder| resolve_in_workspace(jail, Path::new(folder)))
        .filter(|folder| folder.starts_with(jail.work_path()))
        .collect();
    for folder in &folders {
        if !context.exists(folder) {
            context.log.may_have_written = true;
            jail.root.make_folder(without_root(folder))?;
        }
    }
    folders.extend(jail.dirs.seen.private().cloned());
    Ok(folders)
}
