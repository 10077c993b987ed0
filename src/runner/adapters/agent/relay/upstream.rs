//! Passes one request of an agent on to the real API, and records how it really went.
//!
//! Every outcome is recorded before the CLI hears of it, and so before the CLI can exit. A session can therefore read
//! the record as soon as its process has ended.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    time::{Duration, Instant},
};

use serde_json::Value;
use ureq::{
    Body,
    http::{HeaderMap, Response, response::Parts},
};
use url::Url;

use super::{
    calls::{RelayedTrial, is_rejection},
    wire::{decline, write_chunk, write_last_chunk},
};
use crate::{
    format::{Fault, FaultClass},
    runner::{
        adapters::agent::model_api::{ApiRoute, ModelApi, ModelReply},
        support::{
            environment::RunnerEnvironment,
            http_client::{HttpClient, HttpRequest},
            http_faults::{call_fault, response_fault, status_fault},
            http_request::{build_request, parse_header, url_below},
        },
    },
};

const LARGEST_EVENT: u64 = 64 << 20;
const LARGEST_ERROR: u64 = 1 << 20;
/// The status of the relay's answer in a spoiled trial. No CLI retries a 400, so the trial ends and spends no more.
const GIVE_UP: u16 = 400;
/// Headers that belong to one hop, or that carry a credential. They are passed on in neither direction.
const DROPPED_HEADERS: [&str; 15] = [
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
    "authorization",
    "x-api-key",
    "x-goog-api-key",
    "set-cookie",
];

/// The vendor's API, with the real key.
pub struct RelayUpstream {
    api: &'static dyn ModelApi,
    client: HttpClient,
    base_url: Url,
    real_key: String,
    /// The header with the real key, which is added to every request.
    auth_header: HeaderMap,
}

impl RelayUpstream {
    pub fn new(
        api: &'static dyn ModelApi,
        url: Url,
        real_key: String,
        environment: &RunnerEnvironment,
    ) -> Result<Self, Fault> {
        let header = api.key_header();
        let value = format!("{}{real_key}", header.prefix);
        let auth_header = HeaderMap::from_iter([parse_header(header.name, &value)?]);
        Ok(Self {
            api,
            client: HttpClient::new(&url, environment)?,
            base_url: api.base_url(url),
            real_key,
            auth_header,
        })
    }

    /// The key that an agent's request carries.
    pub(super) fn presented_key<'h>(&self, headers: &'h HeaderMap) -> Option<&'h str> {
        let header = self.api.key_header();
        let value = headers.get(header.name)?.to_str().ok()?;
        value.strip_prefix(header.prefix)
    }

    pub(super) fn interrupt(&self) {
        self.client.interrupt();
    }

    /// Sends `request` to the API, and writes the response to `agent`. `Err` means that the agent stopped listening.
    pub(super) fn forward(
        &self,
        request: HttpRequest,
        trial: &RelayedTrial,
        agent: impl Write,
    ) -> io::Result<()> {
        let uri = request.uri();
        let Some(route) = self.api.route(request.method().as_str(), uri.path()) else {
            return decline(agent, 404, "the relay passes on model calls only");
        };
        if trial.calls().fault.is_some() {
            return decline(agent, GIVE_UP, "an earlier call of this trial failed");
        }
        // How an auxiliary call went is recorded where nobody reads it.
        let discarded = RelayedTrial::new(trial.clock.clone());
        let trial = match route {
            ApiRoute::Generate => trial,
            ApiRoute::Auxiliary => &discarded,
        };
        let target = uri.path_and_query().map_or("", |target| target.as_str());
        let url = url_below(&self.base_url, target);
        match self.send_with_real_key(request, &url, trial.clock.deadline()) {
            Ok(response) if response.status().is_success() => {
                self.pass_reply(response, trial, agent)
            }
            Ok(response) => self.pass_error(response, &url, trial, agent),
            Err(fault) => {
                trial.calls().record_fault(fault);
                decline(agent, GIVE_UP, "the API could not be reached")
            }
        }
    }

    fn send_with_real_key(
        &self,
        request: HttpRequest,
        url: &Url,
        deadline: Instant,
    ) -> Result<Response<Body>, Fault> {
        let (head, body) = request.into_parts();
        let mut headers = head.headers;
        for name in DROPPED_HEADERS {
            headers.remove(name);
        }
        headers.extend(self.auth_header.clone());
        let request = build_request(head.method.as_str(), url, headers, body)?;
        self.client
            .send(request, deadline)
            .map_err(|error| call_fault(url, &error))
    }

    /// Records a response that is not 2xx. The agent gets to see it only if it is a rejection, which it may mend.
    fn pass_error(
        &self,
        response: Response<Body>,
        url: &Url,
        trial: &RelayedTrial,
        mut agent: impl Write,
    ) -> io::Result<()> {
        let (head, body) = response.into_parts();
        let mut bytes = Vec::new();
        let mut reader = body.into_reader().take(LARGEST_ERROR);
        // The status is what counts, even if its explanation breaks off.
        let _ = reader.read_to_end(&mut bytes);
        let response = Response::from_parts(head, self.redact(&bytes));
        let fault = response_fault(url, &response);
        let spoils_trial = !is_rejection(&fault);
        trial.calls().record_fault(fault);
        if spoils_trial {
            let reason = format!("the API answered HTTP {}", response.status().as_u16());
            return decline(agent, GIVE_UP, &reason);
        }
        let (head, body) = response.into_parts();
        self.write_head(&head, &mut agent)?;
        write_chunk(&mut agent, &body)?;
        write_last_chunk(&mut agent)
    }

    /// Passes a 2xx response on piece by piece, as it arrives, and reads each piece on the way.
    ///
    /// The reply is recorded exactly once. Usually that is before the piece that ends it is written, since the CLI may
    /// exit on seeing that piece. If the agent hangs up first, only the usage so far is recorded. If the API stops
    /// first, that is a fault.
    fn pass_reply(
        &self,
        response: Response<Body>,
        trial: &RelayedTrial,
        mut agent: impl Write,
    ) -> io::Result<()> {
        let (head, body) = response.into_parts();
        let framing = ReplyFraming::of(&body);
        let mut reader = BufReader::new(body.into_reader());
        let mut reply = ModelReply::default();
        let mut piece = Vec::new();
        let mut is_recorded = false;
        self.write_head(&head, &mut agent)?;
        let read_error = loop {
            match framing.read_piece(&mut reader, &mut piece) {
                Ok(0) => break None,
                Ok(_) => {}
                Err(error) => break Some(error),
            }
            if let Some(event) = framing.parse_event(&piece) {
                self.api.observe(&event, &mut reply);
            }
            if !is_recorded && (reply.is_complete || reply.error.is_some()) {
                self.record_ended_reply(&mut reply, trial);
                is_recorded = true;
            }
            if reply.error.is_some() {
                piece = self.redact(&piece);
            }
            if let Err(error) = write_chunk(&mut agent, &piece) {
                if !is_recorded {
                    trial.calls().record_reply(&mut reply);
                }
                return Err(error);
            }
        };
        if !is_recorded {
            self.record_cut_reply(&mut reply, read_error, trial);
        }
        write_last_chunk(&mut agent)
    }

    /// Records a reply that the API ended, normally or with an error.
    fn record_ended_reply(&self, reply: &mut ModelReply, trial: &RelayedTrial) {
        let mut calls = trial.calls();
        calls.record_reply(reply);
        // The API took this request, so the CLI has mended whatever was rejected before.
        calls.rejection = None;
        if let Some(error) = &reply.error {
            let summary = "the API reported an error in mid-reply";
            let detail = self.redact(error.detail.as_bytes());
            let detail = String::from_utf8_lossy(&detail);
            calls.record_fault(status_fault(error.status, summary, &detail));
        }
    }

    /// Records a reply whose body stopped before the API had ended it.
    fn record_cut_reply(
        &self,
        reply: &mut ModelReply,
        read_error: Option<io::Error>,
        trial: &RelayedTrial,
    ) {
        let fault = match read_error {
            Some(error) => call_fault(&self.base_url, &error.into()),
            None => Fault::new(FaultClass::Transport, "the model's reply was cut off")
                .retry_after(Duration::ZERO),
        };
        let mut calls = trial.calls();
        calls.record_reply(reply);
        calls.record_fault(fault);
    }

    /// Writes the API's status and headers, for a body that follows in chunks.
    fn write_head(&self, head: &Parts, agent: &mut impl Write) -> io::Result<()> {
        let mut bytes = format!(
            "HTTP/1.1 {}\r\nconnection: close\r\ntransfer-encoding: chunked\r\n",
            head.status
        )
        .into_bytes();
        for (name, value) in &head.headers {
            let name = name.as_str();
            // The body is passed on decoded.
            if DROPPED_HEADERS.contains(&name) || name == "content-encoding" {
                continue;
            }
            bytes.extend(name.as_bytes());
            bytes.extend(b": ");
            bytes.extend(self.redact(value.as_bytes()));
            bytes.extend(b"\r\n");
        }
        bytes.extend(b"\r\n");
        agent.write_all(&bytes)
    }

    /// Removes the real key, since some servers quote the key that they were sent.
    fn redact(&self, bytes: &[u8]) -> Vec<u8> {
        String::from_utf8_lossy(bytes)
            .replace(&self.real_key, "[redacted]")
            .into_bytes()
    }
}

/// How the body of a reply divides into pieces.
#[derive(Clone, Copy)]
enum ReplyFraming {
    /// The body is one JSON document, and so one piece.
    WholeJson,
    /// Each line is a piece, and those that begin with `data:` hold an event.
    ServerSentEvents,
}

impl ReplyFraming {
    fn of(body: &Body) -> Self {
        match body.mime_type() {
            Some("application/json") => Self::WholeJson,
            _ => Self::ServerSentEvents,
        }
    }

    /// Replaces `piece` with the next one, and returns its length, which is 0 at the end.
    fn read_piece(self, reader: &mut impl BufRead, piece: &mut Vec<u8>) -> io::Result<usize> {
        piece.clear();
        let mut bounded = reader.take(LARGEST_EVENT);
        match self {
            Self::WholeJson => bounded.read_to_end(piece),
            Self::ServerSentEvents => bounded.read_until(b'\n', piece),
        }
    }

    fn parse_event(self, piece: &[u8]) -> Option<Value> {
        let json = match self {
            Self::WholeJson => piece,
            Self::ServerSentEvents => piece.strip_prefix(b"data:")?,
        };
        serde_json::from_slice(json).ok()
    }
}
