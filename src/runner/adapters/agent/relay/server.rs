//! The relay's listening side. It issues a token to each trial, and serves only the requests whose path begins with one.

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

use serde_json::Value;

use super::{
    calls::{RelayedCalls, RelayedTrial, RequestWatch},
    questions::QUESTION_PATH,
    upstream::RelayUpstream,
    wire::{content_length, decline, read_request_head, respond},
};
use crate::{
    format::{Endpoint, Fault},
    runner::support::{faults::launch_fault, http_client::PROXY_VARIABLES, program::RunnerProgram},
    sandbox::TargetClock,
};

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
    /// The trials that are running, by their tokens.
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

    /// Lets the agent's program reach the relay.
    pub fn grant_to(&self, program: &mut RunnerProgram) {
        program.grants.egress.push(Endpoint {
            host: self.address.ip().to_string(),
            port: self.address.port(),
        });
        // The proxy is for the relay. The agent could not reach it, and its address may hold a password.
        program
            .env
            .retain(|name, _| !PROXY_VARIABLES.contains(&name.as_str()));
    }

    /// Makes up a token that works until the ticket is dropped. Calls with it must end by the clock's deadline.
    pub fn issue_ticket(
        &self,
        clock: TargetClock,
        watch: Option<Arc<dyn RequestWatch>>,
    ) -> Result<RelayTicket<'_>, Fault> {
        let mut random = [0; 24];
        getrandom::fill(&mut random)
            .map_err(|error| launch_fault(format!("cannot make up a token: {error}")))?;
        let token = format!("trialrun-{}", hex::encode(random));
        let trial = Arc::new(RelayedTrial::new(clock, watch));
        self.state.trials().insert(token.clone(), trial.clone());
        Ok(RelayTicket {
            relay: self,
            token,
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
    token: String,
    trial: Arc<RelayedTrial>,
}

impl RelayTicket<'_> {
    /// The made-up key that the agent gets in place of the real one, unless it signs in with a login.
    pub fn key(&self) -> Option<&str> {
        self.relay.state.upstream.has_key().then_some(&self.token)
    }

    /// The URL that the agent gets in place of its vendor's.
    pub fn url(&self) -> String {
        format!("http://{}/{}", self.relay.address, self.token)
    }

    /// Where the CLI may post questions for the user.
    pub fn question_url(&self) -> String {
        format!("{}/{QUESTION_PATH}", self.url())
    }

    /// Runs `turn`, and has `answer` reply to what is posted meanwhile, with the target's clock stopped. A fault of
    /// its own spoils the trial, as that of a model's call does.
    pub fn answering_questions<T>(
        &self,
        answer: impl Fn(&Value) -> Result<Value, Fault> + Send,
        turn: impl FnOnce() -> T,
    ) -> T {
        let trial = &*self.trial;
        let reply_to = move |posted: &Value| {
            if trial.calls().fault.is_some() {
                return None;
            }
            trial.calls().posted_questions += 1;
            match trial.clock.paused(|| answer(posted)) {
                Ok(reply) => Some(reply),
                Err(fault) => {
                    trial.calls().fault.get_or_insert(fault);
                    None
                }
            }
        };
        trial.questions.serve_during(reply_to, turn)
    }

    /// Takes the record of the calls that have passed since it was last taken.
    pub fn take_calls(&self) -> RelayedCalls {
        mem::take(&mut self.trial.calls())
    }
}

impl Drop for RelayTicket<'_> {
    fn drop(&mut self) {
        self.relay.state.trials().remove(&self.token);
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
        let uri = head.uri().to_string();
        let (token, target) = uri
            .trim_start_matches('/')
            .split_once('/')
            .unwrap_or_default();
        let trial = self.trials().get(token).cloned();
        let declared_length = content_length(&head);
        let mut body_reader = reader.take(declared_length.unwrap_or(0).min(LARGEST_BODY));
        let Some(trial) = trial else {
            // Closing with input unread would reset the connection before the refusal arrives.
            io::copy(&mut body_reader, &mut io::sink())?;
            return decline(agent, 401, "this is not the address of a running trial");
        };
        let mut body = Vec::new();
        body_reader.read_to_end(&mut body)?;
        let is_incomplete = declared_length.is_some_and(|length| length != body.len() as u64);
        if is_incomplete || head.headers().contains_key("transfer-encoding") {
            let reason = "the request is too large, or has no Content-Length";
            return decline(agent, 413, reason);
        }
        if target == QUESTION_PATH {
            let posted = serde_json::from_slice(&body).ok();
            return match posted.and_then(|posted| trial.questions.ask(posted)) {
                Some(reply) => respond(agent, "200 OK", &reply),
                None => decline(agent, 400, "no user answers this"),
            };
        }
        self.upstream
            .forward(head.map(|()| body), &format!("/{target}"), &trial, agent)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::runner::{
        model_apis::AnthropicMessages,
        support::{environment::RunnerEnvironment, http_request::parse_url},
    };

    #[test]
    fn a_token_ends_with_its_trial() {
        let environment = RunnerEnvironment {
            own_files: Default::default(),
            variables: Default::default(),
            secrets: Vec::new(),
        };
        let api = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = parse_url(&format!("http://{}", api.local_addr().unwrap())).unwrap();
        let upstream = RelayUpstream::new(
            &AnthropicMessages,
            url,
            Some("real".into()),
            Some(0),
            &environment,
        );
        let relay = Relay::start(upstream.unwrap()).unwrap();
        let ticket = relay
            .issue_ticket(TargetClock::start(SOCKET_TIMEOUT), None)
            .unwrap();
        let request = format!("GET /{}/v1/files HTTP/1.1\r\n\r\n", ticket.token);
        let status = || {
            let mut stream = TcpStream::connect(relay.address).unwrap();
            stream.write_all(request.as_bytes()).unwrap();
            io::read_to_string(stream).unwrap()[9..12].to_owned()
        };
        assert_eq!(status(), "404");
        drop(ticket);
        assert_eq!(status(), "401");
    }
}
