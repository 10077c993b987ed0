//! The relay's listening side. It issues a key to each trial, and serves only the requests that carry one.

use std::{
    collections::HashMap,
    io::{self, BufReader, Read},
    mem,
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use super::{
    calls::{RelayedCalls, RelayedTrial},
    upstream::RelayUpstream,
    wire::{content_length, decline, read_request_head},
};
use crate::{format::Fault, runner::support::faults::launch_fault, sandbox::TargetClock};

const LARGEST_BODY: u64 = 128 << 20;
/// How long one read from an agent, or one write to it, may block.
const SOCKET_TIMEOUT: Duration = Duration::from_secs(60);
/// Keeps the listener from spinning while the host is out of threads or descriptors.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(10);

/// A running relay, which all trials of one runner share. It stops when it is dropped.
pub struct Relay {
    address: SocketAddr,
    state: Arc<RelayState>,
}

/// What the relay shares with its threads.
struct RelayState {
    upstream: RelayUpstream,
    /// The trials that are running, by their made-up keys.
    trials: Mutex<HashMap<String, Arc<RelayedTrial>>>,
    is_closed: AtomicBool,
}

impl Relay {
    pub fn start(upstream: RelayUpstream) -> Result<Self, Fault> {
        let state = Arc::new(RelayState {
            upstream,
            trials: Mutex::default(),
            is_closed: AtomicBool::new(false),
        });
        let address = listen(state.clone())
            .map_err(|error| launch_fault(format!("cannot start the relay: {error}")))?;
        Ok(Self { address, state })
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// Makes up a key that works until the ticket is dropped. Calls with it must end by the clock's deadline.
    pub fn issue_ticket(&self, clock: TargetClock) -> Result<RelayTicket<'_>, Fault> {
        let mut random = [0; 24];
        getrandom::fill(&mut random)
            .map_err(|error| launch_fault(format!("cannot make up a key: {error}")))?;
        let key = format!("trialrun-{}", hex::encode(random));
        let trial = Arc::new(RelayedTrial::new(clock));
        self.state.trials().insert(key.clone(), trial.clone());
        Ok(RelayTicket {
            relay: self,
            key,
            trial,
        })
    }

    /// Ends the calls to the vendor that are in flight.
    pub fn interrupt(&self) {
        self.state.upstream.interrupt();
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.state.is_closed.store(true, Ordering::SeqCst);
        self.interrupt();
        // This wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}

/// One trial's right to use the relay.
pub struct RelayTicket<'a> {
    relay: &'a Relay,
    key: String,
    trial: Arc<RelayedTrial>,
}

impl RelayTicket<'_> {
    /// The made-up key, which the agent gets in place of the real one.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The URL that the agent gets in place of its vendor's.
    pub fn url(&self) -> String {
        format!("http://{}", self.relay.address)
    }

    /// Takes the record of the calls that have passed since it was last taken.
    pub fn take_calls(&self) -> RelayedCalls {
        mem::take(&mut self.trial.calls())
    }
}

impl Drop for RelayTicket<'_> {
    fn drop(&mut self) {
        self.relay.state.trials().remove(&self.key);
    }
}

/// Binds a free port on loopback, and serves it on a new thread.
fn listen(state: Arc<RelayState>) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    thread::Builder::new()
        .name("relay".into())
        .spawn(move || accept_connections(&listener, &state))?;
    Ok(address)
}

/// Serves each connection on a thread of its own, until the relay is closed.
fn accept_connections(listener: &TcpListener, state: &Arc<RelayState>) {
    for connection in listener.incoming() {
        if state.is_closed.load(Ordering::SeqCst) {
            break;
        }
        let state = state.clone();
        let spawned =
            connection.and_then(|agent| thread::Builder::new().spawn(move || state.serve(&agent)));
        // A connection that cannot be served is dropped, and the CLI reports that as a fault.
        if spawned.is_err() {
            thread::sleep(PAUSE_AFTER_FAILURE);
        }
    }
}

impl RelayState {
    fn trials(&self) -> MutexGuard<'_, HashMap<String, Arc<RelayedTrial>>> {
        self.trials.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Serves one request and no more: on loopback a new connection costs nothing beside a model's reply.
    fn serve(&self, agent: &TcpStream) -> io::Result<()> {
        agent.set_nodelay(true)?;
        agent.set_read_timeout(Some(SOCKET_TIMEOUT))?;
        agent.set_write_timeout(Some(SOCKET_TIMEOUT))?;
        let mut reader = BufReader::new(agent);
        let head = read_request_head(&mut reader)?;
        let key = self.upstream.presented_key(head.headers());
        let trial = key.and_then(|key| self.trials().get(key).cloned());
        let declared_length = content_length(&head);
        let mut body_reader = reader.take(declared_length.unwrap_or(0).min(LARGEST_BODY));
        let Some(trial) = trial else {
            // Closing with input unread would reset the connection before the refusal arrives.
            io::copy(&mut body_reader, &mut io::sink())?;
            return decline(agent, 401, "this is not the key of a running trial");
        };
        let mut body = Vec::new();
        body_reader.read_to_end(&mut body)?;
        let is_incomplete = declared_length.is_some_and(|length| length != body.len() as u64);
        if is_incomplete || head.headers().contains_key("transfer-encoding") {
            let reason = "the request is too large, or has no Content-Length";
            return decline(agent, 413, reason);
        }
        self.upstream.forward(head.map(|()| body), &trial, agent)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, Write};

    use super::*;
    use crate::{
        format::Adapter,
        runner::{
            adapters::agent::clis::cli_for,
            support::{environment::RunnerEnvironment, http_request::parse_url},
        },
    };

    fn relay_to(api: &TcpListener) -> Relay {
        let url = parse_url(&format!("http://{}", api.local_addr().unwrap())).unwrap();
        let environment = RunnerEnvironment {
            own_files: Default::default(),
            variables: Default::default(),
            secrets: Vec::new(),
        };
        let claude = cli_for(Adapter::Claude).unwrap();
        Relay::start(RelayUpstream::new(claude, url, "real".into(), &environment).unwrap()).unwrap()
    }

    fn call(relay: &Relay, key: &str) -> impl Iterator<Item = String> + use<> {
        let mut stream = TcpStream::connect(relay.address).unwrap();
        stream.set_read_timeout(Some(SOCKET_TIMEOUT)).unwrap();
        write!(
            stream,
            "POST /v1/messages HTTP/1.1\r\nx-api-key: {key}\r\n\r\n"
        )
        .unwrap();
        BufReader::new(stream).lines().map(Result::unwrap)
    }

    #[test]
    fn an_event_arrives_before_the_reply_ends_and_a_cut_counts_against_that_trial_alone() {
        let api = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = relay_to(&api);
        let [ticket, other] = [(); 2].map(|()| {
            relay
                .issue_ticket(TargetClock::start(SOCKET_TIMEOUT))
                .unwrap()
        });
        let mut lines = call(&relay, ticket.key());
        let (mut reply, _) = api.accept().unwrap();
        read_request_head(&mut BufReader::new(&reply)).unwrap();
        reply
            .write_all(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n9\r\ndata: {}\n\r\n")
            .unwrap();
        assert!(lines.any(|line| line == "data: {}"));
        assert!(ticket.take_calls().fault.is_none());

        drop(reply);
        lines.for_each(drop);
        assert_eq!(
            ticket.take_calls().fault.unwrap().class,
            crate::format::FaultClass::Transport
        );
        assert!(other.take_calls().fault.is_none());
    }

    #[test]
    fn a_key_ends_with_its_trial() {
        let api = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = relay_to(&api);
        let key = relay
            .issue_ticket(TargetClock::start(Duration::ZERO))
            .unwrap()
            .key()
            .to_owned();
        assert!(call(&relay, &key).next().unwrap().contains("401"));
    }
}
