//! A scripted HTTP server on loopback.

use std::{
    collections::BTreeMap,
    io::Write,
    net::SocketAddr,
    sync::{Arc, Mutex},
    thread,
    time::Instant,
};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Seen {
    /// How many requests came before it.
    pub number: usize,
    pub method: String,
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
    pub peer: SocketAddr,
    pub at: Instant,
}

impl Seen {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

/// The bytes of a response. With none, the request is left waiting.
pub struct Reply(pub String);

impl Reply {
    pub fn new(status: u16, kind: &str, body: &str) -> Self {
        Self(format!(
            "HTTP/1.1 {status} X\r\ncontent-type: {kind}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        ))
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, "application/json", &body.to_string())
    }

    pub fn events(events: &[Value]) -> Self {
        let frame = |event: &Value| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        Self::new(
            200,
            "text/event-stream",
            &events.iter().map(frame).collect::<String>(),
        )
    }

    pub fn header(self, line: &str) -> Self {
        Self(self.0.replacen("\r\n", &format!("\r\n{line}\r\n"), 1))
    }
}

pub struct Server {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    inner: Arc<tiny_http::Server>,
}

impl Server {
    pub fn start(script: impl Fn(&Seen) -> Reply + Send + 'static) -> Self {
        let inner = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let server = Self {
            url: format!("http://{}", inner.server_addr()),
            seen: Arc::default(),
            inner: inner.clone(),
        };
        let log = server.seen.clone();
        thread::spawn(move || {
            for (number, mut request) in inner.incoming_requests().enumerate() {
                let headers = request.headers().iter();
                let seen = Seen {
                    number,
                    method: request.method().to_string(),
                    path: request.url().into(),
                    headers: headers
                        .map(|h| (h.field.to_string().to_lowercase(), h.value.to_string()))
                        .collect(),
                    body: std::io::read_to_string(request.as_reader()).unwrap(),
                    peer: *request.remote_addr().unwrap(),
                    at: Instant::now(),
                };
                log.lock().unwrap().push(seen.clone());
                let mut writer = request.into_writer();
                // The caller may have hung up, as it should on a flood.
                let _ = writer
                    .write_all(script(&seen).0.as_bytes())
                    .and_then(|()| writer.flush());
            }
        });
        server
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.inner.unblock();
    }
}
