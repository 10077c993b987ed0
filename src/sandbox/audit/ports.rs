//! A trial's loopback ports.
//!
//! In the `landlock` tier all trials share the host's loopback. So each port that a trial asks for stands for a
//! free one, and the trial can connect only to those that it holds.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::{BufRead, BufReader},
    net::SocketAddr,
    os::fd::{AsRawFd, OwnedFd},
};

use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};

#[derive(Default)]
pub struct Ports {
    /// The port that was asked for, and the address that it got.
    bound: Vec<(u16, SocketAddr)>,
    /// An epoll set forgets a socket once it is closed, and does not keep it open: so it tells which are still held.
    held: Option<Epoll>,
    /// The egress proxy's.
    pub proxy: Option<u16>,
    pub served: BTreeSet<u16>,
    /// Ports that the trial tried, with the address if the host was listening there.
    tried: BTreeMap<u16, Option<SocketAddr>>,
}

impl Ports {
    pub fn add(&mut self, socket: &OwnedFd, asked: u16, real: SocketAddr) -> nix::Result<()> {
        let held = match &mut self.held {
            Some(held) => held,
            vacant => vacant.insert(Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?),
        };
        held.add(
            socket,
            EpollEvent::new(EpollFlags::empty(), real.port().into()),
        )?;
        self.bound
            .retain(|(_, earlier)| earlier.port() != real.port());
        self.bound
            .push((if asked == 0 { real.port() } else { asked }, real));
        Ok(())
    }

    /// The real addresses that stand for `port` now.
    pub fn find(&self, port: u16) -> Vec<SocketAddr> {
        let mut found: Vec<_> = self
            .bound
            .iter()
            .filter(|(asked, real)| *asked == port || real.port() == port)
            .map(|(_, real)| *real)
            .collect();
        if let Some(held) = self.held.as_ref().filter(|_| !found.is_empty()) {
            let details = fs::read_to_string(format!("/proc/self/fdinfo/{}", held.0.as_raw_fd()))
                .unwrap_or_default();
            let data = |line: &str| {
                u16::from_str_radix(line.split_once("data:")?.1.split_whitespace().next()?, 16).ok()
            };
            let open: BTreeSet<_> = details.lines().filter_map(data).collect();
            found.retain(|real| open.contains(&real.port()));
        }
        found
    }

    pub fn is_empty(&self) -> bool {
        self.bound.is_empty()
    }

    pub fn asked_for(&self, real: u16) -> Option<u16> {
        self.bound
            .iter()
            .find(|(_, address)| address.port() == real)
            .map(|(asked, _)| *asked)
    }

    pub fn note_attempt(&mut self, address: SocketAddr) {
        if !self.served.contains(&address.port()) {
            self.tried
                .entry(address.port())
                .or_insert_with(|| host_listens(address.port()).then_some(address));
        }
    }

    /// A trial that waits for its own server to come up has been refused nothing.
    pub fn refused(&self) -> impl Iterator<Item = SocketAddr> {
        self.tried
            .values()
            .flatten()
            .filter(|address| !self.served.contains(&address.port()))
            .copied()
    }
}

fn host_listens(port: u16) -> bool {
    let port = format!(":{port:04X}");
    ["/proc/net/tcp", "/proc/net/tcp6"]
        .iter()
        .filter_map(|table| File::open(table).ok())
        .any(|table| {
            // Listeners, whose state is 0A, come first.
            let rows = BufReader::new(table).lines().map_while(Result::ok).skip(1);
            let mut listeners = rows.take_while(|row| row.split_whitespace().nth(3) == Some("0A"));
            listeners.any(|row| {
                row.split_whitespace()
                    .nth(1)
                    .is_some_and(|local| local.ends_with(&port))
            })
        })
}
