//! Notes the workspace files that a trial opens, and the paths that it is refused.

use std::path::{Component, Path, PathBuf};

use nix::{Result, errno::Errno};

use super::{
    Hearing,
    call::{Answer, Call},
    paths, rename,
};
use crate::{
    format::{Confinement, DenialKind},
    sandbox::{
        jail::{Access, Named, inside, landlock_version},
        view::DEVICES,
    },
};

const WRITING: i32 = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;
/// Programs look here as a matter of course and manage without, so a refusal explains nothing.
const ROUTINE: &[&str] = &[
    "/proc",
    "/sys",
    "/dev/pts",
    "/dev/ptmx",
    "/dev/log",
    "/run/nscd",
    "/run/systemd",
];

pub fn is_routine(path: &Path) -> bool {
    let is_cache = |part: &std::ffi::OsStr| {
        part == "__pycache__" || part.as_encoded_bytes().starts_with(b"hsperfdata_")
    };
    ROUTINE
        .iter()
        .chain(DEVICES)
        .any(|routine| path.starts_with(routine))
        || path.iter().any(is_cache)
}

impl Hearing<'_> {
    pub(super) fn file(&mut self, call: &Call, access: Access) -> Result<Answer> {
        let flags = match access {
            Access::Open(_, Some(position)) => call.int(position),
            Access::Execute(_) => 0,
            _ => libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC,
        };
        self.record.wrote |= flags & WRITING != 0;
        match self.observe(call, access, flags) {
            Ok(answer) => answer,
            // The kernel will find fault with the same arguments, unless it was only the audit that could not read them.
            Err(error) => {
                self.record.incomplete |= error == Errno::EPERM;
                Ok(Answer::Proceed)
            }
        }
    }

    pub(super) fn locate(
        &mut self,
        call: &Call,
        (folder, path): Named,
        follow: bool,
    ) -> Result<PathBuf> {
        let path = path.map_or(Ok(PathBuf::new()), |position| call.path(position))?;
        self.locate_path(call, folder, &path, follow)
    }

    pub(super) fn locate_path(
        &mut self,
        call: &Call,
        folder: Option<usize>,
        path: &Path,
        follow: bool,
    ) -> Result<PathBuf> {
        let path = paths::locate(self.jail, call, folder, path, follow)?;
        if self
            .in_workspace(&path)
            .is_some_and(|path| path.starts_with(".git"))
        {
            self.install_git();
        }
        Ok(path)
    }

    /// The outer error is the audit's own; the inner result is for the caller.
    fn observe(&mut self, call: &Call, access: Access, flags: i32) -> Result<Result<Answer>> {
        let mut allowed = true;
        match access {
            Access::Open((folder, position), _) => {
                let written = call.path(position.unwrap_or_default())?;
                if flags & WRITING == 0 && self.is_plainly_shown(&written) {
                    return Ok(Ok(Answer::Proceed));
                }
                let path =
                    self.locate_path(call, folder, &written, flags & libc::O_NOFOLLOW == 0)?;
                if let Some(answer) = self.open_device(call, &path, flags) {
                    return Ok(answer);
                }
                if flags & libc::O_PATH == 0 {
                    self.note_open(&path);
                    allowed = if flags & WRITING == 0 {
                        self.check_read(&path)
                    } else {
                        self.check_write(&path)
                    };
                }
            }
            Access::Execute(named) => {
                let path = self.locate(call, named, true)?;
                self.note_run(&path);
                let listed = self
                    .record
                    .runnable
                    .as_ref()
                    .is_none_or(|runnable| runnable.contains(&path));
                if self.check_read(&path) && !listed && self.exists(&path) {
                    self.record.deny(DenialKind::Exec, self.name(&path));
                    return Ok(Err(Errno::EACCES));
                }
            }
            Access::Make(named) | Access::Remove(named) | Access::Truncate(named) => {
                let path = self.locate(call, named, matches!(access, Access::Truncate(_)))?;
                if let (Access::Remove(_), Some(answer)) = (access, self.shared_memory(&path)) {
                    return Ok(answer.remove());
                }
                // Making what exists, or removing what does not, would fail anyway.
                let pointless = || {
                    self.exists(&path) == matches!(access, Access::Make(_))
                        && self.is_visible(&path)
                };
                allowed = self.is_writable(&path) || pointless() || self.check_write(&path);
            }
            Access::Link(from, to) | Access::Rename(from, to) => {
                let (from, to) = (
                    self.locate(call, from, false)?,
                    self.locate(call, to, false)?,
                );
                if let (Access::Link(..), Some(from), Some(to)) =
                    (access, self.shared_memory(&from), self.shared_memory(&to))
                {
                    return Ok(from.link(&to));
                }
                // Under its new name it could be read unnoticed.
                self.note_open(&from);
                let moved = self
                    .in_workspace(&from)
                    .and_then(Path::to_str)
                    .map_or(&[][..], |folder| self.audit.snapshot.below(folder));
                self.record
                    .opened
                    .extend(moved.iter().map(|entry| entry.path.clone()));
                allowed = self.check_write(&to);
                match access {
                    Access::Link(..) => allowed &= self.check_read(&from),
                    _ if self.check_write(&from) && allowed => {
                        let exchanges = call.number == libc::SYS_renameat2
                            && call.int(4) & libc::RENAME_EXCHANGE as i32 != 0;
                        [Some(from), exchanges.then_some(to)]
                            .iter()
                            .flatten()
                            .for_each(|path| self.make_movable(path));
                    }
                    _ => {}
                }
            }
        }
        // Before its third version Landlock does not stop a file from being emptied.
        let unguarded = !allowed && flags & libc::O_TRUNC != 0 && landlock_version() == 2;
        Ok(if unguarded {
            Err(Errno::EACCES)
        } else {
            Ok(Answer::Proceed)
        })
    }

    fn make_movable(&mut self, path: &Path) {
        let is_lower = |path: &&Path| {
            path.starts_with(".git")
                || path
                    .to_str()
                    .is_some_and(|path| self.audit.snapshot.has_folder(path))
        };
        if let Some(folder) = self
            .in_workspace(path)
            .filter(|_| self.audit.is_overlay)
            .filter(is_lower)
        {
            self.record.trouble = self
                .jail
                .work()
                .and_then(|work| rename::lift(&work, folder))
                .err()
                .or(self.record.trouble.take());
        }
    }

    /// Most opens are of libraries, and need no closer look.
    fn is_plainly_shown(&self, path: &Path) -> bool {
        let plain =
            path.is_absolute() && !path.components().any(|part| part == Component::ParentDir);
        plain
            && (path.starts_with("/lib")
                || !self.is_private(path)
                    && !path.starts_with("/proc")
                    && self.jail.view.shows(path))
    }

    fn in_workspace<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        path.strip_prefix(&self.jail.seen.work).ok()
    }

    fn name(&self, path: &Path) -> String {
        self.in_workspace(path)
            .unwrap_or(path)
            .to_string_lossy()
            .into()
    }

    fn exists(&self, path: &Path) -> bool {
        self.jail.root.handle(inside(path)).is_ok()
    }

    fn note_open(&mut self, path: &Path) {
        let is_file = |path: &&str| {
            self.audit.layer.0.contains_key(*path)
                || self
                    .audit
                    .snapshot
                    .entry(path)
                    .is_some_and(|entry| !entry.stamp.is_folder())
        };
        self.record.opened.extend(
            self.in_workspace(path)
                .and_then(Path::to_str)
                .filter(is_file)
                .map(String::from),
        );
    }

    pub(super) fn note_run(&mut self, path: &Path) {
        self.note_open(path);
        if path.ends_with("git") {
            self.install_git();
        }
    }

    fn is_private(&self, path: &Path) -> bool {
        self.jail
            .seen
            .private()
            .chain([&self.jail.seen.work])
            .any(|place| path.starts_with(place))
    }

    /// Whether `path` is one of the trial's own. Below a private `/tmp`, it may mean the host's file of that name.
    pub(super) fn is_own(&self, path: &Path, or_its_folder: bool) -> bool {
        if self.jail.tier != Confinement::Namespaces || !path.starts_with(&self.jail.seen.temp) {
            return self.is_private(path);
        }
        let mounted = path
            .ancestors()
            .take_while(|above| *above != self.jail.seen.temp)
            .any(|above| self.jail.view.rules.contains_key(above));
        !mounted
            && (self.exists(path)
                || or_its_folder && path.parent().is_some_and(|folder| self.exists(folder)))
    }

    fn is_visible(&self, path: &Path) -> bool {
        self.is_own(path, true) || self.jail.view.shows(path) || self.exists(path)
    }

    pub(super) fn is_writable(&self, path: &Path) -> bool {
        let provisioned = |path: &Path| {
            self.audit
                .snapshot
                .origin
                .provision
                .iter()
                .any(|folder| path.starts_with(folder))
        };
        let granted = self
            .record
            .writable
            .as_ref()
            .is_none_or(|folders| folders.iter().any(|folder| path.starts_with(folder)));
        granted && self.is_own(path, true) && !self.in_workspace(path).is_some_and(provisioned)
    }

    fn check_read(&mut self, path: &Path) -> bool {
        let allowed = self.is_own(path, false) || self.jail.view.shows(path) || is_routine(path);
        // Tools list the folders above the one that they work in, looking for settings.
        if !allowed
            && !self.jail.seen.work.starts_with(path)
            && let Ok(real) = path.canonicalize()
        {
            self.refuse(DenialKind::Read, path, &real);
        }
        allowed
    }

    pub(super) fn check_write(&mut self, path: &Path) -> bool {
        if self.is_writable(path) || is_routine(path) {
            return true;
        }
        if self.in_workspace(path).is_some() || path.parent().is_some_and(Path::exists) {
            self.refuse(
                DenialKind::Write,
                path,
                &path.canonicalize().unwrap_or_else(|_| path.into()),
            );
        }
        false
    }

    /// `real` is where the host has `path`.
    fn refuse(&mut self, kind: DenialKind, path: &Path, real: &Path) {
        let origin = &self.audit.snapshot.origin;
        // Neither is a reach for answers: a tool's look for a repository above it, and a walk through `provision`.
        let looks_for_git = origin.history.iter().any(|history| {
            real.strip_prefix(history)
                .is_ok_and(|below| !below.iter().any(|part| part == "objects"))
        });
        let provisioned = origin
            .provision
            .iter()
            .any(|folder| real.starts_with(origin.root.join(folder)));
        let is_withheld =
            origin.withholds(real) && real.is_file() && !looks_for_git && !provisioned;
        self.record.deny(
            if is_withheld {
                DenialKind::Withheld
            } else {
                kind
            },
            self.name(path),
        );
    }
}
