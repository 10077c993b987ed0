//! The little of HTTP/1.1 that the relay speaks to an agent: one request on each connection.

use std::io::{self, BufRead, Read, Write};

use serde_json::{Value, json};
use ureq::http::Request;

/// An interim response, which clients pass over.
pub const STILL_WORKING: &[u8] = b"HTTP/1.1 102 Processing\r\n\r\n";

const LARGEST_HEAD: u64 = 64 << 10;
const MOST_HEADERS: usize = 128;

/// Reads the request line and the headers, and leaves the body in `reader`.
pub fn read_request_head(reader: &mut impl BufRead) -> io::Result<Request<()>> {
    let mut bytes = Vec::new();
    let mut reader = reader.take(LARGEST_HEAD);
    while !bytes.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut bytes)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&bytes).map_err(io::Error::other)?;
    let mut request = Request::builder()
        .method(parsed.method.unwrap_or_default())
        .uri(parsed.path.unwrap_or_default());
    for header in parsed.headers.iter() {
        request = request.header(header.name, header.value);
    }
    request.body(()).map_err(io::Error::other)
}

pub fn content_length(head: &Request<()>) -> Option<u64> {
    let value = head.headers().get("content-length")?;
    value.to_str().ok()?.parse().ok()
}

/// Writes the relay's own refusal, as an error in a shape that all three APIs share.
pub fn decline(agent: impl Write, status: u16, reason: &str) -> io::Result<()> {
    let error = json!({
        "code": status,
        "type": "invalid_request_error",
        "message": format!("trialrun: {reason}"),
    });
    respond(
        agent,
        &format!("{status} Declined"),
        &json!({"type": "error", "error": error}),
    )
}

/// Writes a response of the relay's own. `status` is a code with its phrase.
pub fn respond(mut agent: impl Write, status: &str, body: &Value) -> io::Result<()> {
    let body = body.to_string();
    let length = body.len();
    let response = format!(
        "HTTP/1.1 {status}\r\n\
         connection: close\r\n\
         content-type: application/json\r\n\
         content-length: {length}\r\n\r\n{body}"
    );
    agent.write_all(response.as_bytes())
}
