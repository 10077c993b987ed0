//! How the audit gets hold of a trial's sockets, on which it makes the trial's calls.
//!
//! Where it may, it duplicates a socket when it needs one. Docker's default seccomp profile forbids that. There the
//! audit makes every socket itself, and keeps a descriptor until the socket is connected or listens: holding it longer
//! would keep it open after the trial has closed it.

use std::{
    collections::{HashMap, HashSet},
    net::SocketAddr,
    os::fd::OwnedFd,
};

use nix::unistd::Pid;

use super::procfs;

/// The bits of a socket's type. Those above them are flags, such as `SOCK_CLOEXEC`.
pub const SOCKET_TYPE_BITS: i32 = 0xf;

/// The table grows by this many before it is searched for sockets that the trial has closed.
const SWEEP_INTERVAL: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum SocketAccess {
    Duplicate,
    Issue,
}

pub enum IssuedSocket {
    /// It may still be bound or connected.
    Held(OwnedFd),
    /// It listens, at this real address if it is an internet socket.
    Listening(Option<SocketAddr>),
    /// A TCP socket that was given in the place of a UDP one.
    UdpStandIn,
}

/// The sockets that the audit has made for the current trial, by inode. A connected one is forgotten.
#[derive(Default)]
pub struct SocketTable {
    sockets: HashMap<u64, IssuedSocket>,
    size_after_sweep: usize,
}

impl SocketTable {
    pub fn is_empty(&self) -> bool {
        self.sockets.is_empty()
    }

    pub fn get(&self, inode: u64) -> Option<&IssuedSocket> {
        self.sockets.get(&inode)
    }

    pub fn insert(&mut self, inode: u64, socket: IssuedSocket) {
        self.sockets.insert(inode, socket);
    }

    pub fn forget(&mut self, inode: u64) {
        self.sockets.remove(&inode);
    }

    pub fn is_due_for_sweep(&self) -> bool {
        self.sockets.len() >= self.size_after_sweep + SWEEP_INTERVAL
    }

    /// Lets go of the sockets that the descendants of `init` have closed.
    pub fn sweep(&mut self, init: Pid) {
        if self.is_empty() {
            return;
        }
        let mut open = open_sockets(init);
        if self.sockets.keys().any(|inode| !open.contains(inode)) {
            // No process has a socket while it is on its way to another, and the kernel does not say which are.
            let processes = procfs::descendants(init, u64::MAX);
            if processes.into_iter().any(procfs::has_descriptors_waiting) {
                return;
            }
            // One may have arrived since the first look.
            open.extend(open_sockets(init));
            self.sockets.retain(|inode, _| open.contains(inode));
        }
        self.size_after_sweep = self.sockets.len();
    }
}

fn open_sockets(init: Pid) -> HashSet<u64> {
    let processes = procfs::descendants(init, u64::MAX);
    processes
        .into_iter()
        .flat_map(procfs::socket_inodes)
        .collect()
}
