//! Landlock rules: the view in the `landlock` tier, and `capabilities` in both tiers.

use std::{
    io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};

use crate::{
    format::Confinement,
    sandbox::{
        dirs::{TrialDirs, without_root},
        errors::with_path,
        files::recursive,
        system_paths::DEVICES,
        view::{HostView, PathVisibility},
    },
};

/// The oldest version of use. The first cannot allow moving a file to another folder.
pub const LANDLOCK_OLDEST: i64 = 2;
/// The version from which Landlock governs truncating a file.
pub const LANDLOCK_TRUNCATE: i64 = 3;
/// The version from which it governs TCP ports.
pub const LANDLOCK_NETWORK: i64 = 4;
/// The version from which it keeps signals within a sandbox.
pub const LANDLOCK_SIGNALS: i64 = 6;

/// Returns the version of the kernel's Landlock, or zero if it has none.
pub fn landlock_version() -> i64 {
    static VERSION: LazyLock<i64> = LazyLock::new(|| {
        const REPORT_VERSION: usize = 1;
        let number = libc::SYS_landlock_create_ruleset;
        // SAFETY: with this flag the call only reports the version.
        let version = unsafe { libc::syscall(number, 0usize, 0usize, REPORT_VERSION) };
        version.max(0)
    });
    *VERSION
}

/// Makes the rules that stand in for mounts: read what `view` shows, and write only the trial's folders.
pub fn view_rules(view: &HostView, dirs: &TrialDirs) -> io::Result<OwnedFd> {
    let all_access = AccessFs::from_all(ABI::V5);
    // No port is granted: the audit binds and connects on the trial's behalf.
    let mut rules = RulesetBuilder::new(|ruleset| {
        ruleset
            .handle_access(all_access)?
            .handle_access(AccessNet::from_all(ABI::V5))?
            .scope(Scope::from_all(ABI::V6))
    })?;
    for (path, visibility) in view.rules() {
        if visibility == PathVisibility::Shown {
            rules.allow_reading(view, path)?;
        }
    }
    rules.allow(Path::new("/proc"), AccessFs::ReadFile | AccessFs::ReadDir)?;
    let device_access = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::IoctlDev;
    for device in DEVICES.iter().chain(&["/dev/ptmx"]) {
        rules.allow(Path::new(device), device_access)?;
    }
    for folder in [&dirs.work, &dirs.home, &dirs.temp] {
        rules.allow(folder, all_access)?;
    }
    rules.finish()
}

/// Makes rules that allow writing only below `writable` and executing only `executable`, where given.
/// The paths are as the trial sees them, and `root` leads to its `/`.
pub fn capability_rules(
    root: &Path,
    writable: Option<&[PathBuf]>,
    executable: Option<&[PathBuf]>,
) -> io::Result<OwnedFd> {
    let write_access = AccessFs::from_write(ABI::V3);
    // Any set of rules refuses to move files between folders, unless it grants `Refer`.
    let mut governed = BitFlags::from(AccessFs::Refer);
    if writable.is_some() {
        governed |= write_access;
    }
    if executable.is_some() {
        governed |= AccessFs::Execute;
    }
    let mut rules = RulesetBuilder::new(|ruleset| ruleset.handle_access(governed))
        .map_err(with_path("`capabilities`"))?;
    rules.allow(root, AccessFs::Refer)?;
    if let Some(folders) = writable {
        for folder in folders {
            rules.allow(&root.join(without_root(folder)), write_access)?;
        }
        for device in DEVICES.iter().chain(&["/dev/pts", "/dev/ptmx"]) {
            let path = root.join(without_root(Path::new(device)));
            rules.allow(&path, AccessFs::WriteFile)?;
        }
    }
    for file in executable.unwrap_or_default() {
        rules.allow(&root.join(without_root(file)), AccessFs::Execute)?;
    }
    rules.finish()
}

struct RulesetBuilder(RulesetCreated);

impl RulesetBuilder {
    /// `govern` says which kinds of access are refused unless a rule allows them.
    fn new(govern: impl FnOnce(Ruleset) -> Result<Ruleset, RulesetError>) -> io::Result<Self> {
        if landlock_version() < LANDLOCK_OLDEST {
            return Err(io::Error::other(
                "Landlock is unavailable: it needs Linux 5.19 or later, with `landlock` among its security modules",
            ));
        }
        let created = govern(Ruleset::default()).and_then(Ruleset::create);
        created.map(Self).map_err(io::Error::other)
    }

    /// Rights that do not apply to a plain file are left out, and so is a path that is gone.
    fn allow(&mut self, path: &Path, access: impl Into<BitFlags<AccessFs>>) -> io::Result<()> {
        let handle = match PathFd::new(path) {
            Ok(handle) => handle,
            Err(_) if !path.exists() => return Ok(()),
            Err(error) => return Err(io::Error::other(error)),
        };
        let rule = PathBeneath::new(handle, access);
        (&mut self.0).add_rule(rule).map_err(io::Error::other)?;
        Ok(())
    }

    /// Landlock cannot take back part of a grant, so a folder with something hidden in it is granted
    /// entry by entry.
    fn allow_reading(&mut self, view: &HostView, path: &Path) -> io::Result<()> {
        if view.rules_below(path).next().is_none() {
            return self.allow(path, AccessFs::from_read(ABI::V5));
        }
        self.allow(path, AccessFs::ReadDir)?;
        for entry in recursive::readable_entries(path) {
            // A rule for a link would grant what it leads to.
            if !entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
                continue;
            }
            let child = entry.path();
            if view.shows(&child) {
                self.allow_reading(view, &child)?;
            }
        }
        Ok(())
    }

    fn finish(self) -> io::Result<OwnedFd> {
        Option::from(self.0).ok_or_else(|| io::Error::other("Landlock made no rules"))
    }
}

/// Whether it is up to the audit to keep signals within the trial, since this kernel's Landlock cannot.
pub fn audit_guards_signals(tier: Confinement) -> bool {
    tier == Confinement::Landlock && landlock_version() < LANDLOCK_SIGNALS
}
