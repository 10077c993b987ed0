//! Works out where a path leads for the process that named it.
//!
//! trialrun's own `/`, working folder and `/proc/self` are not the caller's, so the kernel cannot do
//! this for it. The path is walked one part at a time, with links read in the jail's root.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use nix::{Result, errno::Errno, fcntl::readlinkat};

use super::call::TrappedCall;
use crate::sandbox::{dirs::without_root, linux::jail::Jail, system_paths::MAX_SYMLINKS};

/// What to do if the last part of a path is a symbolic link. Links before it are always followed.
#[derive(Clone, Copy, PartialEq)]
pub enum FinalLink {
    Follow,
    Keep,
}

impl FinalLink {
    /// Follows the link unless a call's `flags` have its `no_follow` flag.
    pub fn from_flags(flags: i32, no_follow: i32) -> Self {
        if flags & no_follow == 0 {
            Self::Follow
        } else {
            Self::Keep
        }
    }
}

/// The kernel names a trial's open files by their place among the init process's mounts. This gives
/// the path at which the trial sees one.
pub fn as_seen(jail: &Jail, path: PathBuf) -> PathBuf {
    if let Some(root) = &jail.mount_root
        && let Ok(below) = path.strip_prefix(root)
    {
        return Path::new("/").join(below);
    }
    path
}

/// Resolves a path that a call names. If it is relative, it starts from the folder in the argument
/// at `descriptor`, or else from the caller's working folder.
pub fn resolve_argument(
    jail: &Jail,
    call: &TrappedCall,
    descriptor: Option<usize>,
    path: &Path,
    final_link: FinalLink,
) -> Result<PathBuf> {
    let start = if path.is_absolute() {
        PathBuf::from("/")
    } else {
        as_seen(jail, starting_folder(call, descriptor)?)
    };
    Ok(resolve(jail, Some(call), start, path, final_link))
}

/// Resolves a path as a program that has just started in the workspace would.
pub fn resolve_in_workspace(jail: &Jail, path: &Path) -> PathBuf {
    let start = jail.work_path().to_owned();
    resolve(jail, None, start, path, FinalLink::Follow)
}

/// Fails with `EPERM` if trialrun may not inspect the caller.
fn starting_folder(call: &TrappedCall, descriptor: Option<usize>) -> Result<PathBuf> {
    let link = match descriptor.map(|position| call.int_arg(position)) {
        None | Some(libc::AT_FDCWD) => call.proc_folder().join("cwd"),
        Some(fd) => call.proc_folder().join(format!("fd/{fd}")),
    };
    fs::read_link(link).map_err(|error| match error.raw_os_error() {
        Some(libc::EACCES | libc::EPERM) => Errno::EPERM,
        _ => Errno::EBADF,
    })
}

/// Follows links as the trial sees them, from a start that has none. What does not exist is taken as
/// it is written.
fn resolve(
    jail: &Jail,
    call: Option<&TrappedCall>,
    start: PathBuf,
    path: &Path,
    final_link: FinalLink,
) -> PathBuf {
    // The workspace's own path has no links, so its parts need not be looked at.
    let (mut reached, mut rest) = match path.strip_prefix(jail.work_path()) {
        Ok(below) => (jail.work_path().to_owned(), below.to_owned()),
        Err(_) => (start, path.to_owned()),
    };
    for _ in 0..MAX_SYMLINKS {
        match walk_to_link(jail, call, &mut reached, &rest, final_link) {
            Some(remaining) => rest = remaining,
            None => break,
        }
    }
    reached
}

/// Moves `reached` along `path`. At a link it stops in the link's folder, and returns what is left
/// to walk: the link's target, and then the rest of `path`.
fn walk_to_link(
    jail: &Jail,
    call: Option<&TrappedCall>,
    reached: &mut PathBuf,
    path: &Path,
    final_link: FinalLink,
) -> Option<PathBuf> {
    let mut parts = path.components();
    while let Some(part) = parts.next() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => {
                reached.pop();
            }
            Component::RootDir | Component::Prefix(_) => *reached = PathBuf::from("/"),
            Component::Normal(name) => {
                reached.push(name);
                let follows = final_link == FinalLink::Follow || parts.clone().next().is_some();
                if follows && let Some(target) = read_link(jail, call, reached) {
                    reached.pop();
                    return Some(target.join(parts.as_path()));
                }
            }
        }
    }
    None
}

fn read_link(jail: &Jail, call: Option<&TrappedCall>, path: &Path) -> Option<PathBuf> {
    let in_own_proc = path
        .strip_prefix("/proc/self")
        .or_else(|_| path.strip_prefix("/proc/thread-self"));
    let target = match in_own_proc {
        Ok(entry) => fs::read_link(call?.proc_folder().join(entry)).ok()?,
        Err(_) => readlinkat(&jail.root, without_root(path)).ok()?.into(),
    };
    Some(as_seen(jail, target))
}
