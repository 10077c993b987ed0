//! Plans the file tree of the `namespaces` tier: an empty root that holds only what the view shows.
//!
//! The tree is built at a folder among the init process's own mounts, and each program makes that
//! its root. The init process stays outside, so that it can mount another workspace for the next trial.

use std::{
    collections::BTreeSet,
    ffi::{CStr, CString},
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use libc::{MS_NOATIME, MS_NODEV, MS_NOEXEC, MS_RDONLY, c_ulong};

use super::init::{MountOp, MountPoint, ReadOnlyScope, SetupOp, c_path};
use crate::sandbox::{
    dirs::{SlotDirs, without_root},
    files::recursive,
    system_paths::DEVICES,
    view::{HostView, PathVisibility},
    workspace_files::WorkspaceFiles,
};

/// The trial has its own of these, so the host's is never mounted there.
const TRIAL_OWNED: &[&str] = &["/proc", "/dev", "/tmp", "/trial"];

/// The usual links in `/dev`, with their targets.
const DEVICE_LINKS: &[(&str, &str)] = &[
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "fd/0"),
    ("/dev/stdout", "fd/1"),
    ("/dev/stderr", "fd/2"),
];

/// The paths are relative to the slot's folder. A volatile overlay never waits for the disk.
const OVERLAY_OPTIONS: &CStr =
    c"lowerdir=scaffold:project,upperdir=work,workdir=state,userxattr,volatile";
const OVERLAY_OPTIONS_WITH_SETUP: &CStr =
    c"lowerdir=setup:scaffold:project,upperdir=work,workdir=state,userxattr,volatile";

/// Plans all of the tree at `root` but the workspace.
pub fn plan_root(root: &Path, view: &HostView, dirs: &SlotDirs) -> Vec<SetupOp> {
    let mut plan = MountPlan::new(root);
    plan.mount_empty(Path::new("/"), c"mode=755");
    plan.make_folder(&dirs.seen.work);
    // It is read-only, since root's files there answer to root's user id alone. It hides the init process.
    let proc_flags = MS_RDONLY | MS_NODEV | MS_NOEXEC;
    plan.mount(
        c"proc",
        Path::new("/proc"),
        proc_flags,
        c"hidepid=ptraceable",
    );
    plan.add_devices();
    for (source, path) in dirs.host.private().zip(dirs.seen.private()) {
        plan.bind(source, path);
    }
    for (path, visibility) in view.rules() {
        plan.apply_host_rule(view, path, visibility);
    }
    for (path, target) in &view.links {
        if !view.shows(path) {
            plan.symlink(path, target);
        }
    }
    plan.finish()
}

/// Plans the mounts of the workspace, and of the provisioned folders in it.
pub fn plan_workspace(
    root: &Path,
    view: &HostView,
    dirs: &SlotDirs,
    files: &WorkspaceFiles,
) -> io::Result<Vec<SetupOp>> {
    let work = &dirs.seen.work;
    let mut plan = MountPlan::new(root);
    plan.push(MountOp::EnterSlotFolder(c_path(&dirs.root)));
    plan.existing.insert(work.clone());
    match files.overlay() {
        Some(overlay) => {
            let project = files.snapshot.content_root();
            prepare_overlay_folders(&dirs.root, &overlay.scaffold, project)?;
            let mut options = OVERLAY_OPTIONS;
            if let Some(saved) = files.saved() {
                let link = dirs.root.join("setup");
                recursive::remove(&link)?;
                symlink(&saved.location, link)?;
                options = OVERLAY_OPTIONS_WITH_SETUP;
            }
            plan.mount(c"overlay", work, MS_NOATIME | MS_NODEV, options);
        }
        None => plan.bind(&dirs.host.work, work),
    }
    let location = &files.snapshot.location;
    for folder in &location.provision {
        let source = location.root.join(folder).canonicalize()?;
        let destination = work.join(folder);
        plan.show_or_hide(&source, &destination, view.visibility(&source));
        for (below, visibility) in view.rules_below(&source) {
            let mut path: PathBuf = destination.iter().collect();
            path.extend(below.iter().skip(source.iter().count()));
            plan.show_or_hide(below, &path, visibility);
        }
    }
    Ok(plan.finish())
}

pub fn plan_unmount(root: &Path, dirs: &SlotDirs) -> SetupOp {
    let work = root.join(without_root(&dirs.seen.work));
    SetupOp::Mount(MountOp::UnmountWorkspace(c_path(&work)))
}

/// Makes what `OVERLAY_OPTIONS` names in the slot's folder.
fn prepare_overlay_folders(slot: &Path, scaffold: &Path, project: &Path) -> io::Result<()> {
    // Links spare quoting the paths, and keep them out of the mount table.
    for (name, target) in [("scaffold", scaffold), ("project", project)] {
        let link = slot.join(name);
        if !link.is_symlink() {
            symlink(target, link)?;
        }
    }
    // A volatile overlay refuses a state folder that has been used.
    let state = slot.join("state");
    recursive::remove(&state)?;
    fs::create_dir(state)
}

/// Collects the steps that build a tree. The paths given to its methods are as programs will see them.
struct MountPlan<'a> {
    root: &'a Path,
    ops: Vec<SetupOp>,
    /// The paths that need no more steps to exist.
    existing: BTreeSet<PathBuf>,
    /// File systems of our own, to be made read-only once all is in them.
    unsealed: Vec<PathBuf>,
}

impl<'a> MountPlan<'a> {
    fn new(root: &'a Path) -> Self {
        Self {
            root,
            ops: Vec::new(),
            existing: BTreeSet::from([PathBuf::from("/")]),
            unsealed: Vec::new(),
        }
    }

    fn push(&mut self, op: MountOp) {
        self.ops.push(SetupOp::Mount(op));
    }

    fn real_path(&self, path: &Path) -> CString {
        c_path(&self.root.join(without_root(path)))
    }

    fn mount_point(&self, path: &Path) -> MountPoint {
        MountPoint {
            path: self.real_path(path),
            seen: path.to_owned(),
        }
    }

    fn make_parents(&mut self, path: &Path) {
        if let Some(parent) = path.parent() {
            self.make_folder(parent);
        }
    }

    fn make_folder(&mut self, path: &Path) {
        if self.existing.insert(path.to_owned()) {
            self.make_parents(path);
            self.push(MountOp::MakeFolder(self.real_path(path)));
        }
    }

    fn make_file(&mut self, path: &Path) {
        if self.existing.insert(path.to_owned()) {
            self.make_parents(path);
            self.push(MountOp::MakeFile(self.real_path(path)));
        }
    }

    fn symlink(&mut self, path: &Path, target: &Path) {
        self.make_parents(path);
        self.push(MountOp::Symlink {
            path: self.real_path(path),
            target: c_path(target),
        });
    }

    fn mount(
        &mut self,
        file_system: &'static CStr,
        path: &Path,
        flags: c_ulong,
        options: &'static CStr,
    ) {
        self.make_folder(path);
        self.push(MountOp::Mount {
            file_system,
            point: self.mount_point(path),
            flags,
            options,
        });
    }

    /// Mounts an empty folder, in which later steps can make mount points until `finish`.
    fn mount_empty(&mut self, path: &Path, options: &'static CStr) {
        self.mount(c"tmpfs", path, 0, options);
        self.unsealed.push(path.to_owned());
    }

    fn bind(&mut self, source: &Path, path: &Path) {
        if source.is_dir() {
            self.make_folder(path);
        } else {
            self.make_file(path);
        }
        self.push(MountOp::Bind {
            source: c_path(source),
            path: self.real_path(path),
        });
    }

    fn bind_read_only(&mut self, source: &Path, path: &Path, scope: ReadOnlyScope) {
        self.bind(source, path);
        self.push(MountOp::MakeReadOnly(self.mount_point(path), scope));
    }

    fn add_devices(&mut self) {
        let options = c"newinstance,ptmxmode=666,mode=600";
        self.mount(c"devpts", Path::new("/dev/pts"), MS_NOEXEC, options);
        for device in DEVICES.iter().map(Path::new) {
            if device.exists() {
                self.bind_read_only(device, device, ReadOnlyScope::OneMount);
            }
        }
        for (path, target) in DEVICE_LINKS {
            self.symlink(Path::new(path), Path::new(target));
        }
    }

    /// Shows or hides, at `path`, what the host has at `source`.
    fn show_or_hide(&mut self, source: &Path, path: &Path, visibility: PathVisibility) {
        let scope = ReadOnlyScope::TreeWithoutDevices;
        match visibility {
            PathVisibility::Shown => self.bind_read_only(source, path, scope),
            // The folder can be passed through, to what is shown below it, but not listed.
            PathVisibility::Hidden if source.is_dir() => self.mount_empty(path, c"mode=111"),
            // A device on a mount that forbids devices cannot be opened, even by its owner.
            PathVisibility::Hidden if source.exists() => {
                self.bind_read_only(Path::new("/dev/null"), path, scope);
            }
            PathVisibility::Hidden => {}
        }
    }

    /// Shows or hides a host path in its own place. A folder that as a whole would cover one of the
    /// trial's own is shown one entry at a time.
    fn apply_host_rule(&mut self, view: &HostView, path: &Path, visibility: PathVisibility) {
        if path.starts_with("/proc") || path.starts_with("/trial") || path == Path::new("/dev") {
            return;
        }
        let mut owned = TRIAL_OWNED.iter().map(Path::new);
        if !owned.any(|owned| owned.starts_with(path)) {
            self.show_or_hide(path, path, visibility);
            return;
        }
        for name in recursive::names(path).unwrap_or_default() {
            let child = path.join(name);
            if !view.shows(&child) {
                continue;
            }
            if let Ok(target) = fs::read_link(&child) {
                self.symlink(&child, &target);
            } else if child.is_dir() || child.is_file() {
                self.apply_host_rule(view, &child, PathVisibility::Shown);
            }
        }
    }

    fn finish(mut self) -> Vec<SetupOp> {
        for path in std::mem::take(&mut self.unsealed) {
            let point = self.mount_point(&path);
            self.push(MountOp::MakeReadOnly(point, ReadOnlyScope::OneMount));
        }
        self.ops
    }
}
