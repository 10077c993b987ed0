//! What a trial may do with a path, and the recording of what it did or was refused.
//!
//! The paths here are absolute, as the trial sees them, with their links resolved.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use nix::{Result, errno::Errno};

use super::{
    call::TrappedCall,
    paths::{self, FinalLink},
};
use crate::{
    format::{Confinement, DenialKind, KernelFeature},
    sandbox::{
        audit::{AuditLog, TrialAudit},
        dependencies::CacheUse,
        linux::{jail::Jail, traps::PathArgs},
        system_paths::DEVICES,
    },
};

const ROUTINE_PATHS: &[&str] = &[
    "/proc",
    "/sys",
    "/dev/pts",
    "/dev/ptmx",
    "/dev/log",
    "/run/nscd",
    "/run/systemd",
];

/// Whether programs try this path as a matter of course and manage without, so that a refusal
/// explains nothing.
pub fn is_routine(path: &Path) -> bool {
    let mut routine = ROUTINE_PATHS.iter().chain(DEVICES);
    routine.any(|routine| path.starts_with(routine)) || path.iter().any(is_runtime_cache)
}

fn is_runtime_cache(name: &OsStr) -> bool {
    name == "__pycache__" || name.as_encoded_bytes().starts_with(b"hsperfdata_")
}

/// All that is needed to decide one call.
pub struct AuditContext<'a> {
    pub jail: &'a Jail,
    pub audit: &'a TrialAudit,
    pub log: &'a mut AuditLog,
}

impl AuditContext<'_> {
    /// Reads the path that a call names in `args`, and resolves it.
    pub fn resolve_args(
        &mut self,
        call: &TrappedCall,
        args: PathArgs,
        final_link: FinalLink,
    ) -> Result<PathBuf> {
        let path = match args.path {
            Some(position) => call.path_arg(position)?,
            None => PathBuf::new(),
        };
        self.resolve(call, args.descriptor, &path, final_link)
    }

    /// Resolves a path that a call names. The first that leads into `.git` or a cache has that filled in.
    pub fn resolve(
        &mut self,
        call: &TrappedCall,
        descriptor: Option<usize>,
        path: &Path,
        final_link: FinalLink,
    ) -> Result<PathBuf> {
        let path = paths::resolve_argument(self.jail, call, descriptor, path, final_link)?;
        self.note_named(&path);
        let relative = self.in_workspace(&path);
        if relative.is_some_and(|relative| relative.starts_with(".git")) {
            self.install_git();
        }
        if let Ok(in_home) = path.strip_prefix(&self.jail.dirs.seen.home) {
            self.lay_out_cache(CacheUse::by_path(in_home));
        }
        Ok(path)
    }

    pub fn note_named(&mut self, path: &Path) {
        if self.audit.records_lookups
            && let Some(relative) = self.in_workspace(path)
        {
            self.log.lookups.note_named(relative);
        }
    }

    fn lay_out_cache(&mut self, wanted: Option<CacheUse>) {
        if let Some(wanted) = wanted {
            self.audit
                .lay_out_cache(self.log, wanted, &self.jail.dirs.host.home);
        }
    }

    pub fn install_git(&mut self) {
        self.audit.install_git(self.log, || self.jail.open_work());
    }

    /// Returns the path relative to the workspace, if it is in there.
    pub fn in_workspace<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        path.strip_prefix(self.jail.work_path()).ok()
    }

    pub fn exists(&self, path: &Path) -> bool {
        self.jail.handle(path).is_ok()
    }

    /// Records that a file is to be read, and is missing only because the workspace leaves it out.
    pub fn note_if_left_out(&mut self, path: &Path) {
        if let Some(relative) = self.in_workspace(path)
            && self.audit.snapshot.location.leaves_out(relative)
            && !is_routine(path)
            && !self.exists(path)
        {
            self.log.miss(&relative.to_string_lossy());
        }
    }

    /// The name under which opening `path` is recorded, if the trial was given that file and has not yet opened it.
    pub fn unopened_file(&self, path: &Path) -> Option<String> {
        let file = match self.in_workspace(path) {
            Some(relative) => relative.to_str().filter(|relative| {
                self.audit.layer.0.contains_key(*relative)
                    || self.audit.snapshot.file_or_link(relative).is_some()
            })?,
            None => self.log.copies.get(path)?,
        };
        (!self.log.opened.contains(file)).then(|| file.into())
    }

    pub fn note_opened(&mut self, path: &Path) {
        let file = self.unopened_file(path);
        self.log.opened.extend(file);
    }

    pub fn note_executed(&mut self, path: &Path) {
        self.note_opened(path);
        self.lay_out_cache(CacheUse::by_program(path));
        if path.ends_with("git") {
            self.install_git();
        }
    }

    /// Whether `path` is at or below the workspace or a private folder, judging by its name alone.
    pub fn is_in_trial_dirs(&self, path: &Path) -> bool {
        let mut folders = self.jail.dirs.seen.all();
        folders.any(|folder| path.starts_with(folder))
    }

    /// Below a private `/tmp`, a name may mean either the trial's file or the host's.
    fn is_in_private_tmp(&self, path: &Path) -> bool {
        self.jail.tier == Confinement::Namespaces && path.starts_with(&self.jail.dirs.seen.temp)
    }

    /// Whether the view has put something of the host's at or above this path in the private `/tmp`.
    fn is_mounted_in_tmp(&self, path: &Path) -> bool {
        path.ancestors()
            .take_while(|above| *above != self.jail.dirs.seen.temp)
            .any(|above| self.jail.view.has_rule_for(above))
    }

    /// Whether `path` means one of the trial's own files.
    pub fn is_own(&self, path: &Path) -> bool {
        if !self.is_in_private_tmp(path) {
            return self.is_in_trial_dirs(path);
        }
        !self.is_mounted_in_tmp(path) && self.exists(path)
    }

    /// As `is_own`, and true too for a file that could be made in one of the trial's own folders.
    fn is_own_or_new(&self, path: &Path) -> bool {
        if !self.is_in_private_tmp(path) {
            return self.is_in_trial_dirs(path);
        }
        !self.is_mounted_in_tmp(path)
            && (self.exists(path) || path.parent().is_some_and(|folder| self.exists(folder)))
    }

    /// Whether the trial can tell if there is something at `path`.
    pub fn is_visible(&self, path: &Path) -> bool {
        self.is_own_or_new(path) || self.jail.view.shows(path) || self.exists(path)
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        if let Some(folders) = &self.log.writable
            && !folders.iter().any(|folder| path.starts_with(folder))
        {
            return false;
        }
        let location = &self.audit.snapshot.location;
        let relative = self.in_workspace(path);
        self.is_own_or_new(path) && !relative.is_some_and(|path| location.is_provisioned(path))
    }

    /// Returns whether the trial may read `path`. If not, and the host has it, that is recorded.
    pub fn check_read(&mut self, path: &Path) -> bool {
        if self.is_own(path) || self.jail.view.shows(path) || is_routine(path) {
            return true;
        }
        // Tools list the folders above the one that they work in, looking for settings.
        let is_above_workspace = self.jail.work_path().starts_with(path);
        if !is_above_workspace && let Ok(on_host) = path.canonicalize() {
            self.record_refusal(DenialKind::Read, path, &on_host);
        }
        false
    }

    /// Returns whether the trial may write `path`. If not, and it could have worked, that is recorded.
    pub fn check_write(&mut self, path: &Path) -> bool {
        if self.is_writable(path) || is_routine(path) {
            return true;
        }
        if self.in_workspace(path).is_some() || path.parent().is_some_and(Path::exists) {
            let on_host = path.canonicalize().unwrap_or_else(|_| path.to_owned());
            self.record_refusal(DenialKind::Write, path, &on_host);
        }
        false
    }

    fn record_refusal(&mut self, kind: DenialKind, path: &Path, on_host: &Path) {
        if self.is_reach_for_answers(on_host) {
            self.deny(DenialKind::Withheld, path);
        } else {
            self.deny(kind, path);
        }
    }

    /// Records that the trial asked for a feature that it does not get, and returns the error for its call. The scorer
    /// knows each feature's refusal by the text of that error.
    pub fn refuse(&mut self, feature: KernelFeature) -> Errno {
        self.log.refused_features.insert(feature);
        match feature {
            KernelFeature::Namespaces => Errno::EPERM,
            KernelFeature::Udp | KernelFeature::UnixDatagrams => Errno::EPROTONOSUPPORT,
            KernelFeature::SystemVIpc => Errno::ENOSYS,
            KernelFeature::ExtendedAttributes => Errno::EOPNOTSUPP,
        }
    }

    /// Records a denial. A path in the workspace is named relative to that.
    pub fn deny(&mut self, kind: DenialKind, path: &Path) {
        let name = self.in_workspace(path).unwrap_or(path);
        self.log.deny(kind, name.to_string_lossy().into_owned());
    }

    /// Two kinds of access to a withheld file are innocent: a tool's look for a repository above it,
    /// and a walk through a provisioned folder.
    fn is_reach_for_answers(&self, on_host: &Path) -> bool {
        let location = &self.audit.snapshot.location;
        if !location.withholds(on_host) || !on_host.is_file() {
            return false;
        }
        let looks_for_git = location.history.iter().any(|history| {
            let below = on_host.strip_prefix(history);
            below.is_ok_and(|below| !below.iter().any(|part| part == "objects"))
        });
        let mut provisioned = location.shared_folders();
        !looks_for_git && !provisioned.any(|folder| on_host.starts_with(folder))
    }
}
