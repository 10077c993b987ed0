//! The host's ports that stand for a trial's.
//!
//! In the `landlock` tier all trials share the host's loopback. So each port that a trial asks for
//! stands for a free one, and the trial can connect only to those that it holds.

use std::{
    collections::BTreeSet,
    fs,
    net::SocketAddr,
    os::fd::{AsRawFd, OwnedFd},
};

use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};

struct PortBinding {
    /// The port by which the trial knows it.
    requested: u16,
    real: SocketAddr,
}

#[derive(Default)]
pub struct PortMap {
    bindings: Vec<PortBinding>,
    /// An epoll set forgets a socket once it is closed, and does not keep it open. So it tells which
    /// ports the trial still holds, and which may have passed to someone else.
    open_sockets: Option<Epoll>,
}

impl PortMap {
    pub fn is_empty(&self) -> bool {
        self.bindings.is_empty()
    }

    /// Notes that `socket` is bound to `real`. A `requested` port of zero means any.
    pub fn add(&mut self, socket: &OwnedFd, requested: u16, real: SocketAddr) -> nix::Result<()> {
        let open_sockets = match &mut self.open_sockets {
            Some(set) => set,
            vacant => vacant.insert(Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?),
        };
        let port = real.port();
        open_sockets.add(socket, EpollEvent::new(EpollFlags::empty(), port.into()))?;
        self.bindings.retain(|earlier| earlier.real.port() != port);
        let requested = if requested == 0 { port } else { requested };
        self.bindings.push(PortBinding { requested, real });
        Ok(())
    }

    /// Lists the real addresses that stand for `port` now.
    pub fn real_addresses(&self, port: u16) -> Vec<SocketAddr> {
        let mut found = Vec::new();
        for binding in &self.bindings {
            if binding.requested == port || binding.real.port() == port {
                found.push(binding.real);
            }
        }
        if !found.is_empty()
            && let Some(open_sockets) = &self.open_sockets
        {
            let open = ports_in(open_sockets);
            found.retain(|real| open.contains(&real.port()));
        }
        found
    }

    /// Finds the port that the trial asked for when it got `real_port`.
    pub fn requested_port(&self, real_port: u16) -> Option<u16> {
        let mut bindings = self.bindings.iter();
        let binding = bindings.find(|binding| binding.real.port() == real_port)?;
        Some(binding.requested)
    }
}

/// The kernel lists each member of an epoll set with its user data, which here is the real port.
fn ports_in(set: &Epoll) -> BTreeSet<u16> {
    let path = format!("/proc/self/fdinfo/{}", set.0.as_raw_fd());
    let members = fs::read_to_string(path).unwrap_or_default();
    members.lines().filter_map(user_data).collect()
}

fn user_data(line: &str) -> Option<u16> {
    let (_, rest) = line.split_once("data:")?;
    u16::from_str_radix(rest.split_whitespace().next()?, 16).ok()
}
