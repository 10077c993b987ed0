//! The steps that build a trial's file tree.

use std::{
    ffi::{CStr, CString},
    path::PathBuf,
};

use libc::c_ulong;

use super::{
    operation::{BEST_EFFORT, InitOperation},
    syscalls::{Syscalls, input},
};

const WORKING_FOLDER: usize = libc::AT_FDCWD as usize;

pub struct MountPoint {
    /// The path among the init process's mounts.
    pub path: CString,
    /// The path at which programs will see it, which errors name.
    pub seen: PathBuf,
}

#[derive(Clone, Copy)]
pub enum ReadOnlyScope {
    /// The one mount. Devices on it can still be opened.
    OneMount,
    /// The mount and all below it. No device on them can be opened, even by its owner.
    TreeWithoutDevices,
}

pub enum MountOp {
    /// Makes a folder to mount on. It may well exist already, so a failure is ignored.
    MakeFolder(CString),
    /// As `MakeFolder`, for an empty file.
    MakeFile(CString),
    /// Makes a link, unless something is there already.
    Symlink {
        path: CString,
        target: CString,
    },
    /// Enters the folder that the paths in an overlay's options are relative to.
    EnterSlotFolder(CString),
    /// Mounts a new file system, on which set-user-id bits never count.
    Mount {
        file_system: &'static CStr,
        point: MountPoint,
        flags: c_ulong,
        options: &'static CStr,
    },
    /// Shows `source`, with all the mounts below it, at `path` too.
    Bind {
        source: CString,
        path: CString,
    },
    /// Makes a mount read-only, and has its set-user-id bits ignored.
    MakeReadOnly(MountPoint, ReadOnlyScope),
    UnmountWorkspace(CString),
}

impl InitOperation for MountOp {
    fn apply(&self, sys: Syscalls) -> isize {
        match self {
            Self::MakeFolder(path) => make_folder(sys, path),
            Self::MakeFile(path) => make_file(sys, path),
            Self::Symlink { path, target } => symlink(sys, path, target),
            Self::EnterSlotFolder(path) => sys.change_folder(path),
            Self::Mount {
                file_system,
                point,
                flags,
                options,
            } => mount(sys, file_system, &point.path, *flags, options),
            Self::Bind { source, path } => bind(sys, source, path),
            Self::MakeReadOnly(point, scope) => make_read_only(sys, &point.path, *scope),
            Self::UnmountWorkspace(path) => unmount(sys, path),
        }
    }

    fn purpose(&self) -> String {
        match self {
            Self::MakeFolder(path) | Self::MakeFile(path) | Self::Symlink { path, .. } => {
                format!("make {}", path.to_string_lossy())
            }
            Self::EnterSlotFolder(_) => "enter the trial's folder".to_owned(),
            Self::Mount {
                file_system, point, ..
            } => {
                let name = file_system.to_string_lossy();
                format!("mount {name} on {}", point.seen.display())
            }
            Self::Bind { source, .. } => format!("mount {}", source.to_string_lossy()),
            Self::MakeReadOnly(point, _) => {
                format!("make {} read-only (Linux 5.12 can)", point.seen.display())
            }
            Self::UnmountWorkspace(_) => "unmount the workspace".to_owned(),
        }
    }
}

fn make_folder(sys: Syscalls, path: &CStr) -> isize {
    // SAFETY: the path is a C string.
    unsafe { sys.call(libc::SYS_mkdirat, [WORKING_FOLDER, input(path), 0o755]) };
    BEST_EFFORT
}

fn make_file(sys: Syscalls, path: &CStr) -> isize {
    let args = [WORKING_FOLDER, input(path), libc::S_IFREG as usize];
    // SAFETY: the path is a C string.
    unsafe { sys.call(libc::SYS_mknodat, args) };
    BEST_EFFORT
}

fn symlink(sys: Syscalls, path: &CStr, target: &CStr) -> isize {
    let args = [input(target), WORKING_FOLDER, input(path)];
    // SAFETY: both paths are C strings.
    unsafe { sys.call(libc::SYS_symlinkat, args) };
    BEST_EFFORT
}

fn mount(sys: Syscalls, file_system: &CStr, path: &CStr, flags: c_ulong, options: &CStr) -> isize {
    // These file systems have no device, so their name stands in for one.
    let name = input(file_system);
    let flags = (flags | libc::MS_NOSUID) as usize;
    let args = [name, input(path), name, flags, input(options)];
    // SAFETY: all but the flags are C strings.
    unsafe { sys.call(libc::SYS_mount, args) }
}

fn bind(sys: Syscalls, source: &CStr, path: &CStr) -> isize {
    let flags = (libc::MS_BIND | libc::MS_REC) as usize;
    // SAFETY: both paths are C strings, and a bind mount takes neither a type nor options.
    unsafe { sys.call(libc::SYS_mount, [input(source), input(path), 0, flags]) }
}

fn make_read_only(sys: Syscalls, path: &CStr, scope: ReadOnlyScope) -> isize {
    let mut attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let mut flags = 0;
    if let ReadOnlyScope::TreeWithoutDevices = scope {
        attributes.attr_set |= libc::MOUNT_ATTR_NODEV;
        flags = libc::AT_RECURSIVE as usize;
    }
    let size = size_of_val(&attributes);
    let args = [WORKING_FOLDER, input(path), flags, input(&attributes), size];
    // SAFETY: the path is a C string, and the attributes have that size.
    unsafe { sys.call(libc::SYS_mount_setattr, args) }
}

fn unmount(sys: Syscalls, path: &CStr) -> isize {
    // SAFETY: the path is a C string.
    unsafe { sys.call(libc::SYS_umount2, [input(path), libc::MNT_DETACH as usize]) }
}
