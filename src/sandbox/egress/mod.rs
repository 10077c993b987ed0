//! A trial's ways out: an HTTP proxy for the listed hosts, and the listed loopback ports.
//!
//! The listening sockets are in the trial's network, but trialrun holds them and makes the onward
//! connections from the host's. One thread accepts, and each connection gets two that copy bytes.

mod forward;
mod hosts;
mod proxy;

use std::{
    io::{self, PipeReader},
    net::{Ipv4Addr, SocketAddr, TcpListener},
    os::fd::{AsFd, AsRawFd},
    sync::Arc,
    thread,
};

use nix::{
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::socket::{Backlog, SockaddrStorage, bind, listen},
};

use self::forward::{EgressRoute, Forwarder};
pub use self::hosts::loopback_addresses;
use super::{audit::TrialAudit, backend::Enclosure, background::BackgroundThread};
use crate::format::Endpoint;

/// Serves one trial's `egress` list. Dropping it closes every connection.
pub struct EgressProxy {
    address: SocketAddr,
    _accept_thread: BackgroundThread,
}

struct EgressListener {
    socket: TcpListener,
    route: EgressRoute,
}

impl EgressProxy {
    pub fn open(enclosure: &dyn Enclosure, audit: &Arc<TrialAudit>) -> io::Result<Self> {
        // On the host's own network, the audit lets the trial through to the listed ports.
        let mut listeners = if enclosure.has_private_network() {
            listen_on_listed_ports(enclosure, &audit.egress)?
        } else {
            Vec::new()
        };
        let socket = listen_inside(enclosure, (Ipv4Addr::LOCALHOST, 0).into())?;
        let address = socket.local_addr()?;
        audit.log().ports.proxy = Some(address.port());
        let route = EgressRoute::Proxy;
        listeners.push(EgressListener { socket, route });

        let forwarder = Arc::new(Forwarder::new(audit.clone()));
        let accept_thread = BackgroundThread::spawn(move |stop| {
            accept_until_stopped(&listeners, &forwarder, stop);
            forwarder.close_all();
        })?;
        Ok(Self {
            address,
            _accept_thread: accept_thread,
        })
    }

    /// Lists the variables that tell a program to use the proxy.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let mut variables = Vec::with_capacity(7);
        for name in ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"] {
            variables.push((name, format!("http://{}", self.address)));
        }
        for name in ["NO_PROXY", "no_proxy"] {
            variables.push((name, "localhost,127.0.0.1,::1".to_owned()));
        }
        // Without this, Node's `fetch` ignores the others.
        variables.push(("NODE_USE_ENV_PROXY", "1".to_owned()));
        variables
    }
}

fn listen_on_listed_ports(
    enclosure: &dyn Enclosure,
    listed: &[Endpoint],
) -> io::Result<Vec<EgressListener>> {
    let mut listeners = Vec::new();
    for endpoint in listed {
        for ip in loopback_addresses(endpoint) {
            match listen_inside(enclosure, (ip, endpoint.port).into()) {
                Ok(socket) => {
                    let route = EgressRoute::HostPort(endpoint.clone());
                    listeners.push(EgressListener { socket, route });
                }
                // It is listed twice, or the host has no IPv6.
                Err(error) if error.kind() == io::ErrorKind::AddrInUse || ip.is_ipv6() => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(listeners)
}

/// Listens at `address` in the trial's network, without blocking.
fn listen_inside(enclosure: &dyn Enclosure, address: SocketAddr) -> io::Result<TcpListener> {
    let socket = enclosure.tcp_socket(address)?;
    bind(socket.as_raw_fd(), &SockaddrStorage::from(address))?;
    listen(&socket, Backlog::MAXCONN)?;
    let listener = TcpListener::from(socket);
    listener.set_nonblocking(true)?;
    Ok(listener)
}

fn accept_until_stopped(
    listeners: &[EgressListener],
    forwarder: &Arc<Forwarder>,
    stop: &PipeReader,
) {
    let mut polled = Vec::with_capacity(1 + listeners.len());
    polled.push(PollFd::new(stop.as_fd(), PollFlags::POLLIN));
    for listener in listeners {
        polled.push(PollFd::new(listener.socket.as_fd(), PollFlags::POLLIN));
    }
    loop {
        let woke_normally = poll(&mut polled, PollTimeout::NONE).is_ok();
        if woke_normally && polled[0].any() != Some(false) {
            return;
        }
        for listener in listeners {
            if let Ok((client, _)) = listener.socket.accept() {
                let forwarder = forwarder.clone();
                let route = listener.route.clone();
                let _ = thread::Builder::new().spawn(move || forwarder.serve(client, &route));
            }
        }
    }
}
