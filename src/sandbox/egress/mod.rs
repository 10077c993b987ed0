//! A trial's ways out: an HTTP proxy for the listed hosts, and the listed loopback ports.

mod hosts;
mod proxy;

use std::{
    collections::HashMap,
    io::{self, PipeReader, PipeWriter},
    net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream},
    os::fd::{AsFd, AsRawFd},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
};

pub use hosts::loopback_addresses;
use nix::{
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::socket::{Backlog, SockaddrStorage, bind, listen},
};

use super::{audit::Audit, jail::Jail, lock};
use crate::{format::Confinement, policy::Endpoint};

/// Each takes two threads and two descriptors of trialrun's.
const MOST_CONNECTIONS: usize = 256;

/// Dropping it closes every connection.
pub struct Egress {
    proxy: SocketAddr,
    doorman: Option<(PipeWriter, JoinHandle<()>)>,
}

/// A listener, with the host's port that it leads to unless it is the proxy.
type Door = (TcpListener, Option<Endpoint>);

struct Gate {
    audit: Arc<Audit>,
    listed: Vec<Endpoint>,
    /// Both sides of every connection, to shut when the trial ends. `None` after that.
    open: Mutex<Option<HashMap<i32, Arc<TcpStream>>>>,
}

impl Egress {
    pub fn open(jail: &Jail, audit: &Arc<Audit>, listed: &[Endpoint]) -> io::Result<Self> {
        let door = |address: SocketAddr| {
            let socket = jail.socket(address)?;
            bind(socket.as_raw_fd(), &SockaddrStorage::from(address))?;
            listen(&socket, Backlog::MAXCONN)?;
            let listener = TcpListener::from(socket);
            listener.set_nonblocking(true).map(|()| listener)
        };
        let mut doors = Vec::new();
        // On the host's own network the audit lets the trial through to these ports.
        for endpoint in listed
            .iter()
            .filter(|_| jail.tier == Confinement::Namespaces)
        {
            for ip in loopback_addresses(endpoint) {
                match door((ip, endpoint.port).into()) {
                    Ok(listener) => doors.push((listener, Some(endpoint.clone()))),
                    // It is listed twice, or the host has no IPv6.
                    Err(error) if error.kind() == io::ErrorKind::AddrInUse || ip.is_ipv6() => {}
                    Err(error) => return Err(error),
                }
            }
        }
        let listener = door((Ipv4Addr::LOCALHOST, 0).into())?;
        let proxy = listener.local_addr()?;
        audit.allow_proxy(proxy.port());
        doors.push((listener, None));
        let gate = Arc::new(Gate {
            audit: audit.clone(),
            listed: listed.into(),
            open: Mutex::new(Some(HashMap::new())),
        });
        let (closed, close) = io::pipe()?;
        let thread = thread::Builder::new().spawn(move || gate.admit(&doors, &closed))?;
        Ok(Self {
            proxy,
            doorman: Some((close, thread)),
        })
    }

    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let through = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"]
            .map(|name| (name, format!("http://{}", self.proxy)));
        let direct = ["NO_PROXY", "no_proxy"].map(|name| (name, "localhost,127.0.0.1,::1".into()));
        // Without this, Node's `fetch` ignores the others.
        through
            .into_iter()
            .chain(direct)
            .chain([("NODE_USE_ENV_PROXY", "1".into())])
            .collect()
    }
}

impl Drop for Egress {
    fn drop(&mut self) {
        if let Some((close, thread)) = self.doorman.take() {
            drop(close);
            let _ = thread.join();
        }
    }
}

/// A stream that the gate can shut for as long as this is held.
struct Held<'g>(&'g Gate, Arc<TcpStream>);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        lock(&self.0.open)
            .as_mut()
            .and_then(|open| open.remove(&self.1.as_raw_fd()));
    }
}

impl Gate {
    fn admit(self: Arc<Self>, doors: &[Door], closed: &PipeReader) {
        let sources = [closed.as_fd()]
            .into_iter()
            .chain(doors.iter().map(|(listener, _)| listener.as_fd()));
        let mut watched: Vec<_> = sources
            .map(|fd| PollFd::new(fd, PollFlags::POLLIN))
            .collect();
        while poll(&mut watched, PollTimeout::NONE).is_err() || watched[0].any() == Some(false) {
            for (listener, endpoint) in doors {
                if let Ok((client, _)) = listener.accept() {
                    let (gate, endpoint) = (self.clone(), endpoint.clone());
                    let _ = thread::Builder::new().spawn(move || gate.serve(client, endpoint));
                }
            }
        }
        for stream in lock(&self.open).take().unwrap_or_default().values() {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    fn hold(&self, stream: TcpStream) -> io::Result<Held<'_>> {
        stream.set_nodelay(true)?;
        let (stream, mut open) = (Arc::new(stream), lock(&self.open));
        let open = open
            .as_mut()
            .filter(|open| open.len() < 2 * MOST_CONNECTIONS)
            .ok_or(io::ErrorKind::ConnectionAborted)?;
        open.insert(stream.as_raw_fd(), stream.clone());
        Ok(Held(self, stream))
    }

    fn serve(&self, client: TcpStream, endpoint: Option<Endpoint>) -> io::Result<()> {
        let client = self.hold(client)?;
        let server = match endpoint {
            Some(endpoint) => hosts::dial(&self.listed, &endpoint)?,
            None => proxy::negotiate(&client.1, &self.listed, &self.audit)?,
        };
        let server = self.hold(server)?;
        let pour = |mut from: &TcpStream, mut to: &TcpStream| {
            let ending = io::copy(&mut from, &mut to).map_or(Shutdown::Both, |_| Shutdown::Write);
            let _ = to.shutdown(ending);
        };
        thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, || pour(&client.1, &server.1))?;
            pour(&server.1, &client.1);
            Ok(())
        })
    }
}
