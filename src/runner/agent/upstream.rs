//! Passes one request of an agent on to the real API, and notes how it really went.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use ureq::{
    Body,
    http::{HeaderMap, Request, Response, response::Parts},
};
use url::Url;

use super::cli::{Cli, Generation, Route};
use crate::{
    format::{Fault, FaultClass, Usage},
    runner::{
        client::{self, Client},
        environment::Environment,
    },
};

const LARGEST_EVENT: u64 = 64 << 20;
const LARGEST_ERROR: u64 = 1 << 20;
/// Headers that belong to one hop, or that carry a credential.
const NOT_PASSED: [&str; 15] = [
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

pub struct Upstream {
    cli: &'static dyn Cli,
    client: Client,
    base: Url,
    key: String,
    /// The header with the real key.
    added: HeaderMap,
}

/// One trial's use of the relay.
pub struct Account {
    deadline: Instant,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
pub struct Ledger {
    /// The first failure of the environment. It spoils the trial, whatever the CLI does next.
    pub fault: Option<Fault>,
    /// The last request's own rejection, as for a prompt that is too long. A CLI may mend that and go on.
    pub rejection: Option<Fault>,
    /// Whether the last reply ended at the token limit.
    pub is_truncated: bool,
    pub usage: Option<Usage>,
    pub model: Option<String>,
}

impl Account {
    pub fn new(deadline: Instant) -> Self {
        Self {
            deadline,
            ledger: Mutex::default(),
        }
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Ledger {
    fn fail(&mut self, fault: Fault) {
        match fault.class {
            FaultClass::Launch => self.rejection = Some(fault),
            _ => _ = self.fault.get_or_insert(fault),
        }
    }

    fn credit(&mut self, reply: &mut Generation) {
        self.usage = Usage::total([self.usage, reply.usage.take()]);
        self.is_truncated = reply.is_truncated;
        self.model = reply.model.take().or(self.model.take());
    }
}

impl Upstream {
    pub fn new(
        cli: &'static dyn Cli,
        url: Url,
        key: String,
        host: &Environment,
    ) -> Result<Self, Fault> {
        let (name, prefix) = cli.facts().header;
        let added = HeaderMap::from_iter([client::header(name, &format!("{prefix}{key}"))?]);
        Ok(Self {
            cli,
            client: Client::new(&url, host)?,
            base: cli.base(url),
            key,
            added,
        })
    }

    pub fn presented_key<'h>(&self, headers: &'h HeaderMap) -> Option<&'h str> {
        let (name, prefix) = self.cli.facts().header;
        headers.get(name)?.to_str().ok()?.strip_prefix(prefix)
    }

    pub fn interrupt(&self) {
        self.client.interrupt();
    }

    /// Every outcome reaches the ledger before the CLI hears of it, and so before the CLI can exit.
    pub fn forward(
        &self,
        request: Request<Vec<u8>>,
        account: &Account,
        mut agent: impl Write,
    ) -> io::Result<()> {
        let (head, body) = request.into_parts();
        let Some(route) = self.cli.route(head.method.as_str(), head.uri.path()) else {
            return decline(agent, 404, "the relay passes on model calls only");
        };
        // No CLI retries a 400, so a spoiled trial ends now and spends no more.
        if account.ledger().fault.is_some() {
            return decline(agent, 400, "an earlier call of this trial failed");
        }
        let unheeded = Account::new(account.deadline);
        let account = if route == Route::Generate {
            account
        } else {
            &unheeded
        };
        let url = client::below(
            &self.base,
            head.uri
                .path_and_query()
                .map_or("", |target| target.as_str()),
        );
        let mut headers = head.headers;
        NOT_PASSED.iter().for_each(|name| _ = headers.remove(*name));
        headers.extend(self.added.clone());
        let sent = client::request(head.method.as_str(), &url, headers, body).and_then(|request| {
            self.client
                .send(request, account.deadline)
                .map_err(|e| client::broken(&url, &e))
        });
        let (head, body) = match sent {
            Ok(response) => response.into_parts(),
            Err(fault) => {
                account.ledger().fail(fault);
                return decline(agent, 400, "the API could not be reached");
            }
        };
        if head.status.is_success() {
            return self.stream(&head, body, account, agent);
        }
        let mut bytes = Vec::new();
        // The status is what counts, even if its explanation breaks off.
        let _ = body
            .into_reader()
            .take(LARGEST_ERROR)
            .read_to_end(&mut bytes);
        let response = Response::from_parts(head, self.without_key(&bytes));
        let fault = client::refused(&url, &response);
        let is_spoiling = fault.class != FaultClass::Launch;
        account.ledger().fail(fault);
        if is_spoiling {
            return decline(
                agent,
                400,
                &format!("the API answered HTTP {}", response.status().as_u16()),
            );
        }
        let (head, bytes) = response.into_parts();
        self.write_head(&head, &mut agent)?;
        write_chunk(&mut agent, &bytes)?;
        agent.write_all(b"0\r\n\r\n")
    }

    fn stream(
        &self,
        head: &Parts,
        body: Body,
        account: &Account,
        mut agent: impl Write,
    ) -> io::Result<()> {
        let is_whole = body.mime_type() == Some("application/json");
        let mut reader = BufReader::new(body.into_reader());
        let mut reply = Generation::default();
        let mut piece = Vec::new();
        let mut is_credited = false;
        self.write_head(head, &mut agent)?;
        let broke = loop {
            piece.clear();
            let mut bounded = reader.by_ref().take(LARGEST_EVENT);
            match if is_whole {
                bounded.read_to_end(&mut piece)
            } else {
                bounded.read_until(b'\n', &mut piece)
            } {
                Ok(0) => break None,
                Ok(_) => {}
                Err(error) => break Some(client::broken(&self.base, &error.into())),
            }
            let json = if is_whole {
                Some(&piece[..])
            } else {
                piece.strip_prefix(b"data:")
            };
            if let Some(event) = json.and_then(|json| serde_json::from_slice::<Value>(json).ok()) {
                self.cli.observe(&event, &mut reply);
            }
            if !is_credited && (reply.is_complete || reply.error.is_some()) {
                is_credited = true;
                let mut ledger = account.ledger();
                ledger.credit(&mut reply);
                ledger.rejection = None;
                if let Some((status, detail)) = &reply.error {
                    let detail = self.without_key(detail.as_bytes());
                    let what = "the API reported an error in mid-reply";
                    ledger.fail(client::status_fault(
                        *status,
                        what,
                        &String::from_utf8_lossy(&detail),
                    ));
                }
            }
            if reply.error.is_some() {
                piece = self.without_key(&piece);
            }
            if let Err(error) = write_chunk(&mut agent, &piece) {
                if !is_credited {
                    account.ledger().credit(&mut reply);
                }
                return Err(error);
            }
        };
        if !is_credited {
            let cut = || {
                Fault::new(FaultClass::Transport, "the model's reply was cut off")
                    .retry_after(Duration::ZERO)
            };
            let mut ledger = account.ledger();
            ledger.credit(&mut reply);
            ledger.fail(broke.unwrap_or_else(cut));
        }
        agent.write_all(b"0\r\n\r\n")
    }

    fn write_head(&self, head: &Parts, agent: &mut impl Write) -> io::Result<()> {
        let mut bytes = format!(
            "HTTP/1.1 {}\r\nconnection: close\r\ntransfer-encoding: chunked\r\n",
            head.status
        )
        .into_bytes();
        // The body is passed on decoded.
        let is_passed = |name: &str| !NOT_PASSED.contains(&name) && name != "content-encoding";
        for (name, value) in head
            .headers
            .iter()
            .filter(|(name, _)| is_passed(name.as_str()))
        {
            bytes.extend(
                [
                    name.as_str().as_bytes(),
                    b": ",
                    &self.without_key(value.as_bytes()),
                    b"\r\n",
                ]
                .concat(),
            );
        }
        bytes.extend(b"\r\n");
        agent.write_all(&bytes)
    }

    /// Some servers quote the key that they were sent.
    fn without_key(&self, bytes: &[u8]) -> Vec<u8> {
        String::from_utf8_lossy(bytes)
            .replace(&self.key, "[redacted]")
            .into_bytes()
    }
}

fn write_chunk(agent: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    if bytes.is_empty() {
        return Ok(());
    }
    agent.write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat())
}

/// The relay's own refusal, in a shape that all three APIs share.
pub fn decline(mut agent: impl Write, status: u16, reason: &str) -> io::Result<()> {
    let error = json!({"code": status, "type": "invalid_request_error", "message": format!("trialrun: {reason}")});
    let body = json!({"type": "error", "error": error}).to_string();
    let head = format!(
        "HTTP/1.1 {status} Declined\r\nconnection: close\r\ncontent-type: application/json"
    );
    agent.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())
}
