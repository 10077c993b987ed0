//! Opens of what the host's Maven repository has of the project's own modules.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::context::AuditContext;
use crate::sandbox::{
    errors::with_path,
    files::{FileStamp, Folder},
};

/// Ends the trial as a fault if `file` is a module that was built from other source than the trial started with.
pub fn check_read(context: &mut AuditContext, file: &Path) {
    let audit = context.audit;
    let modules = &audit.caches.maven_modules;
    if let Some(module) = modules.packaged_in(file)
        && let Ok(built) = file.metadata()
        && let Ok(work) = context.jail.open_work()
    {
        // What the trial itself edits later is missing from such a build in a shell too.
        let period = FileStamp::of(&built).modified + 1..audit.started_at;
        if let Some(changed) =
            modules.changed_source(module, &audit.snapshot, &audit.layer, &work, period)
        {
            context.log.error = Some(io::Error::other(module.describe_stale(changed)));
        }
    }
}

/// Puts a copy of the host's `file` in the place of the trial's `link` to it, and returns the path that will be written.
pub fn copy_for_writing(
    context: &mut AuditContext,
    link: PathBuf,
    file: PathBuf,
    flags: i32,
) -> PathBuf {
    let dirs = &context.jail.dirs;
    let Ok(in_home) = link.strip_prefix(&dirs.seen.home) else {
        return file;
    };
    let Ok(metadata) = file.metadata() else {
        return file;
    };
    if !metadata.is_file() || !context.jail.view.shows(&file) || !context.is_writable(&link) {
        return file;
    }
    let stamp = FileStamp::of(&metadata);
    let copied = Folder::open(&dirs.host.home).and_then(|home| {
        if flags & libc::O_TRUNC == 0 {
            home.copy_in(in_home, &file, &stamp, 0o644)
        } else {
            home.write(in_home, io::empty(), 0o644, stamp.modified_time())
        }
    });
    if let Err(error) = copied {
        context.log.error = Some(with_path("an offline cache")(error));
    }
    link
}
