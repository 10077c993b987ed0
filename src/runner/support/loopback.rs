//! A server of trialrun's own on the host's loopback, for trials to call.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use super::faults::launch_fault;
use crate::format::Fault;

/// Keeps the listener from spinning while the host is out of threads or descriptors.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(10);

/// Listens on a free port until it is dropped.
pub struct LoopbackServer {
    pub address: SocketAddr,
    is_closed: Arc<AtomicBool>,
}

impl LoopbackServer {
    /// Calls `serve` for each connection, on a thread of its own.
    pub fn start(
        serve: impl Fn(&TcpStream) -> io::Result<()> + Clone + Send + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let server = Self {
            address: listener.local_addr()?,
            is_closed: Arc::default(),
        };
        let is_closed = server.is_closed.clone();
        thread::Builder::new().spawn(move || {
            for connection in listener.incoming() {
                if is_closed.load(Ordering::SeqCst) {
                    break;
                }
                let serve = serve.clone();
                let spawned = connection
                    .and_then(|client| thread::Builder::new().spawn(move || serve(&client)));
                // A connection that cannot be served is dropped, which its client reports.
                if spawned.is_err() {
                    thread::sleep(PAUSE_AFTER_FAILURE);
                }
            }
        })?;
        Ok(server)
    }
}

impl Drop for LoopbackServer {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::SeqCst);
        // This wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}

/// Makes up the secret by which a server tells one trial from every other process of the host.
pub fn new_token() -> Result<String, Fault> {
    let mut random = [0; 24];
    getrandom::fill(&mut random)
        .map_err(|error| launch_fault(format!("cannot make up a token: {error}")))?;
    Ok(format!("trialrun-{}", hex::encode(random)))
}
