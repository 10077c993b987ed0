//! An init process with one tier's confinement set up around it.

use std::{
    fs, io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
};

use nix::unistd::{getegid, geteuid};

use super::{
    filter,
    init::{Init, SetupOp, SocketKind},
    landlock_rules, mounts,
    port_map::PortMap,
    procfs,
    socket_table::{SocketAccess, SocketTable},
};
use crate::{
    format::Confinement,
    sandbox::{
        dirs::{SlotDirs, without_root},
        files::Folder,
        locking::lock,
        view::HostView,
    },
};

pub struct Jail {
    pub tier: Confinement,
    pub view: Arc<HostView>,
    pub dirs: Arc<SlotDirs>,
    /// The folder that programs see as `/`.
    pub root: Folder,
    /// Where that folder is among the init process's mounts, in the `namespaces` tier.
    pub mount_root: Option<PathBuf>,
    /// The descriptor on which the filter hands over system calls, unless confinement is off.
    pub listener: Option<Arc<OwnedFd>>,
    /// The rules that stand in for mounts, in the `landlock` tier.
    pub view_rules: Option<OwnedFd>,
    ports: Mutex<PortMap>,
    pub socket_access: SocketAccess,
    pub socket_table: Arc<Mutex<SocketTable>>,
    // This comes last, so that nothing holds its mounts when it ends.
    pub init: Arc<Init>,
}

impl Jail {
    pub fn new(
        tier: Confinement,
        dirs: Arc<SlotDirs>,
        view: Arc<HostView>,
        audits_lookups: bool,
    ) -> io::Result<Self> {
        let view_rules = match tier {
            Confinement::Landlock => Some(landlock_rules::view_rules(&view, &dirs.host)?),
            _ => None,
        };
        let (init, mount_root) = match tier {
            Confinement::Namespaces => (init_in_namespaces()?, Some(dirs.root.join("root"))),
            _ => (Init::on_host()?, None),
        };
        let mut ops = Vec::new();
        let mut root = PathBuf::from("/");
        if let Some(mount_root) = &mount_root {
            fs::create_dir_all(mount_root)?;
            ops = mounts::plan_root(mount_root, &view, &dirs);
            ops.push(SetupOp::OpenSocket(SocketKind::UdpV4));
            ops.push(SetupOp::BringUpLoopback);
            // This is how trialrun reaches mounts that are in another namespace.
            root = PathBuf::from(format!("/proc/{}/root", init.pid()));
            root.push(without_root(mount_root));
        }
        let socket_access = socket_access(tier, &init);
        let mut listener = None;
        if tier != Confinement::Off {
            ops.push(SetupOp::DropBoundingCapabilities);
            ops.push(SetupOp::ForbidNewPrivileges);
            init.apply(&ops)?;
            listener = Some(Arc::new(filter::install(
                &init,
                tier,
                socket_access,
                audits_lookups,
            )?));
        }
        Ok(Self {
            tier,
            view,
            dirs,
            root: Folder::open(&root)?,
            mount_root,
            listener,
            view_rules,
            ports: Mutex::default(),
            socket_access,
            socket_table: Arc::default(),
            init: Arc::new(init),
        })
    }

    /// Whether programs are confined, yet have the host's mounts, processes and network.
    pub fn shares_host(&self) -> bool {
        self.tier == Confinement::Landlock
    }

    /// The path at which programs see the workspace.
    pub fn work_path(&self) -> &Path {
        &self.dirs.seen.work
    }

    /// Opens the workspace as programs see it.
    pub fn open_work(&self) -> io::Result<Folder> {
        Ok(self.root.subfolder(without_root(self.work_path()))?)
    }

    /// Makes a handle for what programs have at an absolute path without links.
    pub fn handle(&self, path: &Path) -> nix::Result<OwnedFd> {
        self.root.handle(without_root(path))
    }

    /// Locks the ports that the current trial holds on the host.
    pub fn ports(&self) -> MutexGuard<'_, PortMap> {
        lock(&self.ports)
    }

    /// Locks the sockets that the audit has made for the current trial.
    pub fn sockets(&self) -> MutexGuard<'_, SocketTable> {
        lock(&self.socket_table)
    }
}

/// A socket that trialrun makes belongs to the host's network, so only the `landlock` tier can be issued any.
fn socket_access(tier: Confinement, init: &Init) -> SocketAccess {
    if tier != Confinement::Landlock {
        return SocketAccess::Duplicate;
    }
    let process = procfs::open_process(init.pid());
    match process.and_then(|process| procfs::duplicate_descriptor(&process, libc::STDIN_FILENO)) {
        Ok(_) => SocketAccess::Duplicate,
        Err(_) => SocketAccess::Issue,
    }
}

fn init_in_namespaces() -> io::Result<Init> {
    let init = Init::in_new_namespaces().map_err(namespaces_unavailable)?;
    map_user_and_group(&init).map_err(namespaces_unavailable)?;
    Ok(init)
}

fn namespaces_unavailable(error: io::Error) -> io::Error {
    io::Error::other(format!("user namespaces are unavailable: {error}"))
}

/// Lets the trial keep the user's own ids in its new user namespace.
fn map_user_and_group(init: &Init) -> io::Result<()> {
    let process = PathBuf::from(format!("/proc/{}", init.pid()));
    fs::write(process.join("setgroups"), "deny")?;
    write_id_map(&process.join("uid_map"), geteuid().as_raw())?;
    write_id_map(&process.join("gid_map"), getegid().as_raw())
}

fn write_id_map(map: &Path, own_id: u32) -> io::Result<()> {
    // Root maps everyone if it may, so that it can mount a project below another user's home.
    if geteuid().is_root() && fs::write(map, format!("0 0 {}", u32::MAX)).is_ok() {
        return Ok(());
    }
    fs::write(map, format!("{own_id} {own_id} 1"))
}
