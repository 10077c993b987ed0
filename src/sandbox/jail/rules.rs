//! Landlock rules: the view in the `landlock` tier, and `capabilities` in both tiers.

use std::{
    io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, Scope,
};

use super::Places;
use crate::sandbox::{
    folder,
    view::{DEVICES, View},
};

/// The first version cannot allow moving a file to another folder.
const OLDEST: i64 = 2;

/// Zero without Landlock.
pub fn landlock_version() -> i64 {
    // SAFETY: with this flag the call only reports the version.
    static VERSION: LazyLock<i64> = LazyLock::new(|| {
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1usize) }.max(0)
    });
    *VERSION
}

struct Rules(RulesetCreated);

impl Rules {
    fn new(
        handle: impl FnOnce(Ruleset) -> Result<Ruleset, landlock::RulesetError>,
    ) -> io::Result<Self> {
        if landlock_version() < OLDEST {
            return Err(io::Error::other(
                "Landlock is unavailable: it needs Linux 5.19 or later, with `landlock` among its security modules",
            ));
        }
        handle(Ruleset::default())
            .and_then(Ruleset::create)
            .map(Self)
            .map_err(io::Error::other)
    }

    /// Rights that do not apply to a plain file are left out, and so is a path that is gone.
    fn allow(&mut self, path: &Path, access: impl Into<BitFlags<AccessFs>>) -> io::Result<()> {
        match PathFd::new(path) {
            Ok(path) => (&mut self.0)
                .add_rule(PathBeneath::new(path, access))
                .map(drop)
                .map_err(io::Error::other),
            Err(_) if !path.exists() => Ok(()),
            Err(error) => Err(io::Error::other(error)),
        }
    }

    /// Landlock cannot take back part of a grant, so a folder with something hidden in it is granted entry by entry.
    fn show(&mut self, view: &View, path: &Path) -> io::Result<()> {
        if view.below(path).next().is_none() {
            return self.allow(path, AccessFs::from_read(ABI::V5));
        }
        self.allow(path, AccessFs::ReadDir)?;
        let children = std::fs::read_dir(path).into_iter().flatten().flatten();
        let children = children
            .filter(|child| child.file_type().is_ok_and(|kind| !kind.is_symlink()))
            .map(|child| child.path());
        children
            .filter(|child| view.shows(child))
            .try_for_each(|child| self.show(view, &child))
    }

    fn finish(self) -> io::Result<OwnedFd> {
        Option::from(self.0).ok_or_else(|| io::Error::other("Landlock made no rules"))
    }
}

fn device_access() -> BitFlags<AccessFs> {
    AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::IoctlDev
}

pub fn view_rules(view: &View, places: &Places) -> io::Result<OwnedFd> {
    let all = AccessFs::from_all(ABI::V5);
    // No port is granted: the audit binds and connects on the trial's behalf.
    let mut rules = Rules::new(|rules| {
        rules
            .handle_access(all)?
            .handle_access(AccessNet::from_all(ABI::V5))?
            .scope(Scope::from_all(ABI::V6))
    })?;
    view.rules
        .iter()
        .filter(|(_, shown)| **shown)
        .try_for_each(|(path, _)| rules.show(view, path))?;
    rules.allow("/proc".as_ref(), AccessFs::ReadFile | AccessFs::ReadDir)?;
    DEVICES
        .iter()
        .chain(&["/dev/ptmx"])
        .try_for_each(|device| rules.allow(device.as_ref(), device_access()))?;
    [&places.work, &places.home, &places.temp]
        .into_iter()
        .try_for_each(|place| rules.allow(place, all))?;
    rules.finish()
}

/// Allows writing only below `writable` and executing only `runnable`, where given. `root` leads to the trial's `/`.
pub fn capability_rules(
    root: &Path,
    writable: Option<&[PathBuf]>,
    runnable: Option<&[PathBuf]>,
) -> io::Result<OwnedFd> {
    let (write, none) = (AccessFs::from_write(ABI::V3), BitFlags::empty());
    let handled = writable.map_or(none, |_| write)
        | runnable.map_or(none, |_| AccessFs::Execute.into())
        | AccessFs::Refer;
    let mut rules =
        Rules::new(|rules| rules.handle_access(handled)).map_err(folder::at("`capabilities`"))?;
    let reach = |path: &Path| root.join(super::inside(path));
    rules.allow(root, AccessFs::Refer)?;
    if let Some(writable) = writable {
        writable
            .iter()
            .try_for_each(|folder| rules.allow(&reach(folder), write))?;
        DEVICES
            .iter()
            .chain(&["/dev/pts", "/dev/ptmx"])
            .try_for_each(|device| rules.allow(&reach(device.as_ref()), AccessFs::WriteFile))?;
    }
    runnable
        .into_iter()
        .flatten()
        .try_for_each(|file| rules.allow(&reach(file), AccessFs::Execute))?;
    rules.finish()
}
