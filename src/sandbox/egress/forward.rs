//! Carries bytes between a trial and the servers that it may reach.

use std::{
    collections::HashMap,
    io,
    net::{Shutdown, TcpStream},
    os::fd::{AsRawFd, RawFd},
    sync::{Arc, Mutex},
    thread,
};

use super::{hosts, proxy};
use crate::{
    format::Endpoint,
    sandbox::{audit::TrialAudit, locking::lock},
};

/// Each connection takes two threads and two descriptors of trialrun's.
const MAX_CONNECTIONS: usize = 256;

/// Where the connections to one listening socket go.
#[derive(Clone)]
pub enum EgressRoute {
    /// To the host that each names in an HTTP proxy request.
    Proxy,
    /// Straight to this loopback port of the host.
    HostPort(Endpoint),
}

pub struct Forwarder {
    audit: Arc<TrialAudit>,
    /// Both sides of every connection, to shut when the trial ends. It is `None` after that.
    open_streams: Mutex<Option<HashMap<RawFd, Arc<TcpStream>>>>,
}

/// A stream that `Forwarder::close_all` can shut for as long as this value lives.
struct TrackedStream<'f> {
    forwarder: &'f Forwarder,
    stream: Arc<TcpStream>,
}

impl Drop for TrackedStream<'_> {
    fn drop(&mut self) {
        if let Some(streams) = lock(&self.forwarder.open_streams).as_mut() {
            streams.remove(&self.stream.as_raw_fd());
        }
    }
}

impl Forwarder {
    pub fn new(audit: Arc<TrialAudit>) -> Self {
        Self {
            audit,
            open_streams: Mutex::new(Some(HashMap::new())),
        }
    }

    /// Connects `client` to its server, and copies in both directions until both have ended.
    pub fn serve(&self, client: TcpStream, route: &EgressRoute) -> io::Result<()> {
        let client = self.track(client)?;
        let server = match route {
            EgressRoute::HostPort(endpoint) => hosts::connect(&self.audit.egress, endpoint)?,
            EgressRoute::Proxy => proxy::negotiate(&client.stream, &self.audit)?,
        };
        let server = self.track(server)?;
        thread::scope(|scope| {
            thread::Builder::new()
                .spawn_scoped(scope, || copy_until_end(&client.stream, &server.stream))?;
            copy_until_end(&server.stream, &client.stream);
            Ok(())
        })
    }

    /// Fails if there are too many connections, or the trial has ended.
    fn track(&self, stream: TcpStream) -> io::Result<TrackedStream<'_>> {
        stream.set_nodelay(true)?;
        let stream = Arc::new(stream);
        match lock(&self.open_streams).as_mut() {
            Some(streams) if streams.len() < 2 * MAX_CONNECTIONS => {
                streams.insert(stream.as_raw_fd(), stream.clone());
            }
            _ => return Err(io::ErrorKind::ConnectionAborted.into()),
        }
        Ok(TrackedStream {
            forwarder: self,
            stream,
        })
    }

    /// Shuts every connection, and refuses any that are still being made.
    pub fn close_all(&self) {
        let streams = lock(&self.open_streams).take().unwrap_or_default();
        for stream in streams.values() {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}

/// An orderly end is passed on as one, so that the other direction can go on.
fn copy_until_end(mut from: &TcpStream, mut to: &TcpStream) {
    let direction = match io::copy(&mut from, &mut to) {
        Ok(_) => Shutdown::Write,
        Err(_) => Shutdown::Both,
    };
    let _ = to.shutdown(direction);
}
