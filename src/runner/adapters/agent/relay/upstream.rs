//! Passes one request of an agent on to the real API, and records how it really went.
//!
//! The agent gets a reply only once it is whole. So a call that fails or breaks off is retried without the agent
//! knowing, and every outcome is recorded before the CLI hears of it, and so before the CLI can exit.

use std::{
    io::{self, Write},
    net::TcpStream,
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc::{RecvTimeoutError, channel},
    },
    thread,
    time::Duration,
};

use ureq::http::HeaderMap;
use url::Url;

use super::{
    calls::{RelayedTrial, is_rejection},
    wire::{STILL_WORKING, decline},
};
use crate::{
    format::Fault,
    runner::{
        model_apis::{ApiRoute, ModelClient, RelayedApi},
        support::{
            environment::RunnerEnvironment,
            http_client::{HttpRequest, HttpResponse},
            http_request::{build_request, parse_header, url_below},
        },
    },
};

const SHORTEST_REAL_KEY: usize = 16;
const LARGEST_REPLY: u64 = 256 << 20;
/// Gemini CLI gives up on a response that has not begun after a minute.
const HEARTBEAT: Duration = Duration::from_secs(15);
/// The status of the relay's answer in a turn that is over. No CLI retries a 400, so it ends and spends no more.
const GIVE_UP: u16 = 400;
/// Headers that belong to one hop. They are passed on in neither direction.
const HOP_HEADERS: &[&str] = &[
    "host",
    "connection",
    "keep-alive",
    "proxy-connection",
    "proxy-authorization",
    "te",
    "upgrade",
    "expect",
    "transfer-encoding",
    "content-length",
    "accept-encoding",
    "set-cookie",
];
const KEY_HEADERS: &[&str] = &["authorization", "x-api-key", "x-goog-api-key"];

/// The vendor's API, with the real key.
pub struct RelayUpstream {
    api: &'static dyn RelayedApi,
    client: ModelClient,
    base_url: Url,
    /// Without one, the CLI's own login is passed on.
    real_key: Option<String>,
    /// The header with the real key, which is added to every request.
    auth_header: HeaderMap,
}

impl RelayUpstream {
    pub fn new(
        api: &'static dyn RelayedApi,
        url: Url,
        real_key: Option<String>,
        retries: Option<u32>,
        environment: &RunnerEnvironment,
    ) -> Result<Self, Fault> {
        let mut auth_header = HeaderMap::new();
        if let Some(key) = &real_key {
            let header = api.key_header();
            let (name, value) = parse_header(header.name, &format!("{}{key}", header.prefix))?;
            auth_header.insert(name, value);
        }
        Ok(Self {
            api,
            client: ModelClient::new(api, &url, retries, environment)?,
            base_url: api.base_url(url),
            real_key,
            auth_header,
        })
    }

    pub(super) fn has_key(&self) -> bool {
        self.real_key.is_some()
    }

    pub(super) fn interrupt(&self) {
        self.client.interrupt();
    }

    /// Sends `request` to `target` below the API's URL, and writes the response to `agent`. `Err` means that the agent
    /// stopped listening.
    pub(super) fn forward(
        &self,
        request: HttpRequest,
        target: &str,
        trial: &RelayedTrial,
        agent: &TcpStream,
    ) -> io::Result<()> {
        let path = target.split('?').next().unwrap_or_default();
        let Some(route) = self.api.route(request.method().as_str(), path) else {
            return decline(agent, 404, "the relay passes on model calls only");
        };
        if trial.calls().fault.is_some() || trial.calls().block().is_some() {
            return decline(agent, GIVE_UP, "an earlier call has ended this turn");
        }
        let Ok(request) = self.address_to_api(request, target) else {
            return decline(agent, GIVE_UP, "the request is malformed");
        };
        let response = match route {
            ApiRoute::Generate => self.generate(&request, trial, agent),
            ApiRoute::Auxiliary => self
                .client
                .http
                .fetch(request, trial.clock.deadline(), LARGEST_REPLY)
                .ok(),
        };
        match response {
            Some(response) => self.write_response(&response, agent),
            None => decline(agent, GIVE_UP, "the call to the API failed"),
        }
    }

    fn address_to_api(&self, request: HttpRequest, target: &str) -> Result<HttpRequest, Fault> {
        let (head, body) = request.into_parts();
        let mut headers = head.headers;
        let replaced = if self.has_key() { KEY_HEADERS } else { &[] };
        for name in HOP_HEADERS.iter().chain(replaced) {
            headers.remove(*name);
        }
        headers.extend(self.auth_header.clone());
        build_request(
            head.method.as_str(),
            &url_below(&self.base_url, target),
            headers,
            body,
        )
    }

    /// Makes and records the call. The agent gets to see a reply, or a rejection that it may mend, and no other failure.
    fn generate(
        &self,
        request: &HttpRequest,
        trial: &RelayedTrial,
        agent: &TcpStream,
    ) -> Option<HttpResponse> {
        let body = crate::runner::support::json::read_bytes(request.body()).unwrap_or_default();
        let mut asked = self.api.read_request(&body);
        if !trial.admit(&body, std::mem::take(&mut asked.results)) {
            return None;
        }
        let call = with_heartbeat(agent, |agent_left| {
            let is_wanted = || !agent_left.load(Ordering::Relaxed);
            self.client
                .call(request, &trial.clock, LARGEST_REPLY, is_wanted)
        });
        trial.calls().record_call(asked, &call);
        match &call.outcome {
            Err(fault) if !is_rejection(fault) => None,
            _ => call.response,
        }
    }

    fn write_response(&self, response: &HttpResponse, mut agent: &TcpStream) -> io::Result<()> {
        let body = self.redact(response.body());
        let mut head = format!(
            "HTTP/1.1 {}\r\nconnection: close\r\ncontent-length: {}\r\n",
            response.status(),
            body.len()
        );
        for (name, value) in response.headers() {
            let name = name.as_str();
            // The client has decoded the body.
            if !HOP_HEADERS.contains(&name)
                && !KEY_HEADERS.contains(&name)
                && name != "content-encoding"
            {
                head += &format!("{name}: {}\r\n", self.redact(value.as_bytes()));
            }
        }
        agent.write_all([head.as_str(), "\r\n", &body].concat().as_bytes())
    }

    /// Removes the real key, since some servers quote the key that they were sent.
    fn redact(&self, bytes: &[u8]) -> String {
        let text = String::from_utf8_lossy(bytes);
        match &self.real_key {
            // A placeholder, as local servers take, may well be an ordinary word of the reply.
            Some(key) if key.len() >= SHORTEST_REAL_KEY => text.replace(key, "[redacted]"),
            _ => text.into_owned(),
        }
    }
}

/// Tells the agent now and then that `work` goes on. `work` is told when the agent no longer listens.
fn with_heartbeat<T>(mut agent: &TcpStream, work: impl FnOnce(&AtomicBool) -> T) -> T {
    let agent_left = &AtomicBool::new(false);
    let (working, done) = channel::<()>();
    thread::scope(|scope| {
        // Without the thread, only a slow reply is at risk.
        let _ = thread::Builder::new().spawn_scoped(scope, move || {
            while done.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                agent_left.store(agent.write_all(STILL_WORKING).is_err(), Ordering::Relaxed);
            }
        });
        let outcome = work(agent_left);
        drop(working);
        outcome
    })
}
