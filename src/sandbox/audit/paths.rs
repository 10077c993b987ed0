//! Works out where a path leads for the process that named it.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use nix::{Result, errno::Errno, fcntl::readlinkat};

use super::call::Call;
use crate::sandbox::jail::{Jail, inside};

/// The kernel tells of a trial's open files by their place among the keeper's mounts.
pub fn as_seen(jail: &Jail, path: PathBuf) -> PathBuf {
    let below = jail
        .mount_point
        .as_ref()
        .and_then(|point| path.strip_prefix(point).ok());
    below
        .map(|below| Path::new("/").join(below))
        .unwrap_or(path)
}

/// The place of an argument's path, which may be relative to the folder in the argument at `folder`.
pub fn locate(
    jail: &Jail,
    call: &Call,
    folder: Option<usize>,
    path: &Path,
    follow: bool,
) -> Result<PathBuf> {
    let start = match folder.map_or(libc::AT_FDCWD, |position| call.int(position)) {
        _ if path.is_absolute() => return Ok(resolve(jail, Some(call), "/".into(), path, follow)),
        libc::AT_FDCWD => "cwd".into(),
        descriptor => format!("fd/{descriptor}"),
    };
    let start =
        fs::read_link(call.process().join(start)).map_err(|error| match error.raw_os_error() {
            Some(libc::EACCES | libc::EPERM) => Errno::EPERM,
            _ => Errno::EBADF,
        })?;
    Ok(resolve(
        jail,
        Some(call),
        as_seen(jail, start),
        path,
        follow,
    ))
}

/// Follows links as the trial sees them, from a start that has none. What does not exist is taken as it is written.
pub fn resolve(
    jail: &Jail,
    call: Option<&Call>,
    start: PathBuf,
    path: &Path,
    follow: bool,
) -> PathBuf {
    let (mut reached, mut rest) = match path.strip_prefix(&jail.seen.work) {
        Ok(below) => (jail.seen.work.clone(), below.to_owned()),
        Err(_) => (start, path.to_owned()),
    };
    for _ in 0..40 {
        let mut parts = rest.components();
        let target = loop {
            match parts.next() {
                None => return reached,
                Some(Component::CurDir) => {}
                Some(Component::ParentDir) => drop(reached.pop()),
                Some(Component::Normal(name)) => {
                    reached.push(name);
                    if (follow || parts.clone().next().is_some())
                        && let Some(target) = read_link(jail, call, &reached)
                    {
                        break target;
                    }
                }
                Some(_) => reached = "/".into(),
            }
        };
        reached.pop();
        rest = target.join(parts.as_path());
    }
    reached
}

fn read_link(jail: &Jail, call: Option<&Call>, path: &Path) -> Option<PathBuf> {
    let own = ["/proc/self", "/proc/thread-self"]
        .iter()
        .find_map(|own| path.strip_prefix(own).ok());
    let target = match own {
        Some(entry) => fs::read_link(call?.process().join(entry)).ok()?,
        None => readlinkat(&jail.root, inside(path)).ok()?.into(),
    };
    Some(as_seen(jail, target))
}
