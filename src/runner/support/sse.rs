//! Server-sent events, as model APIs and MCP servers send them: each with JSON as its data.

use std::{
    io::{self, BufRead},
    iter,
};

use serde_json::Value;
use ureq::http::HeaderMap;

pub fn is_stream(headers: &HeaderMap) -> bool {
    let kind = headers.get("content-type");
    kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
}

/// Yields each event as soon as its data is whole, and passes over those that hold no JSON.
pub fn json_events(stream: impl BufRead) -> impl Iterator<Item = io::Result<Value>> {
    let mut lines = stream.lines();
    iter::from_fn(move || {
        let mut data = String::new();
        loop {
            let line = match lines.next()? {
                Ok(line) => line,
                Err(error) => return Some(Err(error)),
            };
            if line.is_empty() {
                data.clear();
            } else if let Some(more) = line.strip_prefix("data:") {
                data += more;
                if let Ok(event) = crate::expr::read_json(&data) {
                    return Some(Ok(event));
                }
            }
        }
    })
}
