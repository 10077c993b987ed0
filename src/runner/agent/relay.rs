//! A server on the host's loopback that stands in for the vendor's API, so that no agent holds the real key.

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use ureq::http::Request;

use super::upstream::{Account, Ledger, Upstream, decline};
use crate::{format::Fault, runner::launch_fault};

const LARGEST_HEAD: u64 = 64 << 10;
const LARGEST_BODY: u64 = 128 << 20;
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Relay {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    upstream: Upstream,
    /// By made-up key, for the trials that are running.
    accounts: Mutex<HashMap<String, Arc<Account>>>,
    is_closed: AtomicBool,
}

impl Relay {
    pub fn start(upstream: Upstream) -> Result<Self, Fault> {
        let shared = Arc::new(Shared {
            upstream,
            accounts: Mutex::default(),
            is_closed: AtomicBool::new(false),
        });
        let address = listen(shared.clone())
            .map_err(|error| launch_fault(format!("cannot start the relay: {error}")))?;
        Ok(Self { address, shared })
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// Makes up a key that works until the ticket is dropped.
    pub fn admit(&self, deadline: Instant) -> Result<Ticket<'_>, Fault> {
        let mut random = [0; 24];
        getrandom::fill(&mut random)
            .map_err(|error| launch_fault(format!("cannot make up a key: {error}")))?;
        let (key, account) = (
            format!("trialrun-{}", hex::encode(random)),
            Arc::new(Account::new(deadline)),
        );
        self.shared.accounts().insert(key.clone(), account.clone());
        Ok(Ticket {
            relay: self,
            key,
            account,
        })
    }

    pub fn interrupt(&self) {
        self.shared.upstream.interrupt();
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, Ordering::SeqCst);
        self.interrupt();
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}

pub struct Ticket<'a> {
    relay: &'a Relay,
    key: String,
    account: Arc<Account>,
}

impl Ticket<'_> {
    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.relay.address)
    }

    /// What passed since the last call.
    pub fn settle(&self) -> Ledger {
        std::mem::take(&mut self.account.ledger())
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.relay.shared.accounts().remove(&self.key);
    }
}

fn listen(shared: Arc<Shared>) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    thread::Builder::new().name("relay".into()).spawn(move || {
        for connection in listener
            .incoming()
            .take_while(|_| !shared.is_closed.load(Ordering::SeqCst))
        {
            let shared = shared.clone();
            // A connection that cannot be served is dropped, and the CLI reports that as a fault.
            if connection
                .and_then(|stream| thread::Builder::new().spawn(move || shared.serve(&stream)))
                .is_err()
            {
                thread::sleep(Duration::from_millis(10));
            }
        }
    })?;
    Ok(address)
}

impl Shared {
    fn accounts(&self) -> MutexGuard<'_, HashMap<String, Arc<Account>>> {
        self.accounts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// One request a connection: on loopback a new one costs nothing beside a model's reply.
    fn serve(&self, stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let mut reader = BufReader::new(stream);
        let head = read_head(&mut reader)?;
        let account = self
            .upstream
            .presented_key(head.headers())
            .and_then(|key| self.accounts().get(key).cloned());
        let length = head
            .headers()
            .get("content-length")
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let mut body = reader.take(length.unwrap_or(0).min(LARGEST_BODY));
        let Some(account) = account else {
            // Closing with input unread would reset the connection before the refusal arrives.
            io::copy(&mut body, &mut io::sink())?;
            return decline(stream, 401, "this is not the key of a running trial");
        };
        let mut bytes = Vec::new();
        body.read_to_end(&mut bytes)?;
        if head.headers().contains_key("transfer-encoding")
            || length.is_some_and(|all| all != bytes.len() as u64)
        {
            return decline(
                stream,
                413,
                "the request is too large, or has no Content-Length",
            );
        }
        self.upstream
            .forward(head.map(|()| bytes), &account, stream)
    }
}

fn read_head(reader: &mut impl BufRead) -> io::Result<Request<()>> {
    let mut bytes = Vec::new();
    let mut reader = reader.take(LARGEST_HEAD);
    while !bytes.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut bytes)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 128];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&bytes).map_err(io::Error::other)?;
    let start = Request::builder()
        .method(parsed.method.unwrap_or_default())
        .uri(parsed.path.unwrap_or_default());
    let request = parsed.headers.iter().fold(start, |request, header| {
        request.header(header.name, header.value)
    });
    request.body(()).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::runner::{agent::claude::Claude, client::parse_url, environment::Environment};

    fn relay_to(api: &TcpListener) -> Relay {
        let url = parse_url(&format!("http://{}", api.local_addr().unwrap())).unwrap();
        let host = Environment {
            variables: Default::default(),
            secrets: Vec::new(),
        };
        Relay::start(Upstream::new(&Claude, url, "real".into(), &host).unwrap()).unwrap()
    }

    fn call(relay: &Relay, key: &str) -> impl Iterator<Item = String> + use<> {
        let mut stream = TcpStream::connect(relay.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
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
        let [ticket, other] = [(); 2].map(|()| relay.admit(Instant::now() + PATIENCE).unwrap());
        let mut lines = call(&relay, ticket.key());
        let (mut reply, _) = api.accept().unwrap();
        read_head(&mut BufReader::new(&reply)).unwrap();
        reply
            .write_all(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n9\r\ndata: {}\n\r\n")
            .unwrap();
        assert!(lines.any(|line| line == "data: {}"));
        assert!(ticket.settle().fault.is_none());

        drop(reply);
        lines.for_each(drop);
        assert_eq!(
            ticket.settle().fault.unwrap().class,
            crate::format::FaultClass::Transport
        );
        assert!(other.settle().fault.is_none());
    }

    #[test]
    fn a_key_ends_with_its_trial() {
        let api = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = relay_to(&api);
        let key = relay.admit(Instant::now()).unwrap().key().to_owned();
        assert!(call(&relay, &key).next().unwrap().contains("401"));
    }
}
