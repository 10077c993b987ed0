//! A jail as the enclosure of a slot.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream},
    os::fd::{AsRawFd, OwnedFd},
    sync::Arc,
};

use nix::{
    errno::Errno,
    sys::socket::{self, SockaddrStorage},
};

use super::{
    init::{SetupOp, SocketKind},
    jail::Jail,
    mounts,
    port_map::PortMap,
    process_tree::JailedProgram,
    rehearsal,
    socket_table::SocketTable,
};
use crate::{
    format::{Confinement, Limits},
    sandbox::{
        audit::TrialAudit,
        backend::{Enclosure, ProcessTree},
        files::Folder,
        program::Program,
        workspace_files::WorkspaceFiles,
    },
};

impl Enclosure for Jail {
    fn attach_workspace(&self, files: &WorkspaceFiles) -> io::Result<Folder> {
        if let Some(root) = &self.mount_root {
            let ops = mounts::plan_workspace(root, &self.view, &self.dirs, files)?;
            self.init.apply(&ops)?;
        }
        self.open_work()
    }

    fn detach_workspace(&self) -> io::Result<()> {
        match &self.mount_root {
            Some(root) => self.init.apply(&[mounts::plan_unmount(root, &self.dirs)]),
            None => Ok(()),
        }
    }

    fn prepare(
        self: Arc<Self>,
        program: &Program,
        limits: Limits,
        audit: &Arc<TrialAudit>,
    ) -> io::Result<Box<dyn ProcessTree>> {
        let prepared = JailedProgram::new(self, program, limits, audit.clone())?;
        Ok(Box::new(prepared))
    }

    fn rehearse(&self, audit: &TrialAudit) -> io::Result<()> {
        let outcome = rehearsal::run(self, audit);
        self.end_trial();
        outcome
    }

    fn has_private_network(&self) -> bool {
        self.tier == Confinement::Namespaces
    }

    /// A socket belongs to the network of the process that opened it, wherever it is used later.
    fn tcp_socket(&self, address: SocketAddr) -> io::Result<OwnedFd> {
        let kind = match address {
            SocketAddr::V4(_) => SocketKind::TcpV4,
            SocketAddr::V6(_) => SocketKind::TcpV6,
        };
        self.init.fetch(&SetupOp::OpenSocket(kind))
    }

    fn connect(&self, port: u16) -> io::Result<TcpStream> {
        let addresses = if self.shares_host() {
            self.ports().real_addresses(port)
        } else {
            vec![
                (Ipv4Addr::LOCALHOST, port).into(),
                (Ipv6Addr::LOCALHOST, port).into(),
            ]
        };
        for address in addresses {
            if let Ok(socket) = self.tcp_socket(address)
                && socket::connect(socket.as_raw_fd(), &SockaddrStorage::from(address)).is_ok()
            {
                return Ok(socket.into());
            }
        }
        Err(Errno::ECONNREFUSED.into())
    }

    fn end_trial(&self) {
        if self.shares_host() {
            *self.ports() = PortMap::default();
            *self.sockets() = SocketTable::default();
        }
    }

    fn begin_shutdown(&self) {
        self.init.begin_shutdown();
    }
}
