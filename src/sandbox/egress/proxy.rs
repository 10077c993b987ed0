//! The start of a proxied connection: reads the request, and connects if its host is listed.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
};

use url::{Position, Url};

use super::hosts;
use crate::{
    format::{DenialKind, Endpoint},
    sandbox::audit::TrialAudit,
};

const MAX_HEAD_SIZE: usize = 64 << 10;
const MAX_HEADERS: usize = 128;

/// These headers are for the proxy, or are written anew by it.
const DROPPED_HEADERS: &[&str] = &[
    "host",
    "connection",
    "keep-alive",
    "proxy-connection",
    "proxy-authorization",
];

struct ProxyRequest {
    endpoint: Endpoint,
    /// Whether the method is `CONNECT`.
    is_tunnel: bool,
    /// What the server is to get first.
    first_bytes: Vec<u8>,
}

/// Returns the connection to the server. From then on bytes pass unread, and only to that server.
pub fn negotiate(mut client: &TcpStream, audit: &TrialAudit) -> io::Result<TcpStream> {
    let request = match read_request(client) {
        Ok(request) => request,
        Err(error) => return refuse(client, "400 Bad Request", &error.to_string()),
    };
    let name = authority(&request.endpoint);
    let mut server = match hosts::connect(&audit.egress, &request.endpoint) {
        Ok(server) => server,
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            let reason = format!("the runner's `egress` does not allow {name}");
            audit.log().deny(DenialKind::Host, name);
            return refuse(client, "403 Forbidden", &reason);
        }
        Err(error) => {
            let reason = format!("cannot reach {name}: {error}");
            return refuse(client, "502 Bad Gateway", &reason);
        }
    };
    if request.is_tunnel {
        client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
    }
    server.write_all(&request.first_bytes)?;
    Ok(server)
}

/// Writes a host and port as in a URL.
fn authority(Endpoint { host, port }: &Endpoint) -> String {
    if host.contains(':') {
        format!("[{host}]:{port}")
    } else {
        format!("{host}:{port}")
    }
}

/// Sends an error response, and always fails.
fn refuse(mut client: &TcpStream, status: &str, reason: &str) -> io::Result<TcpStream> {
    let length = reason.len() + 1;
    let response = format!(
        "HTTP/1.1 {status}\r\n\
         Content-Type: text/plain\r\n\
         Content-Length: {length}\r\n\
         Connection: close\r\n\
         \r\n\
         {reason}\n"
    );
    client.write_all(response.as_bytes())?;
    Err(io::Error::other(reason))
}

fn read_request(mut client: &TcpStream) -> io::Result<ProxyRequest> {
    let mut received = Vec::new();
    let mut buffer = [0; 4096];
    loop {
        let length = client.read(&mut buffer)?;
        received.extend(&buffer[..length]);
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        let status = head.parse(&received).map_err(io::Error::other)?;
        if let httparse::Status::Complete(head_size) = status {
            return parse_request(&head, &received[head_size..])
                .ok_or_else(|| io::Error::other("not a proxy request"));
        }
        if length == 0 || received.len() > MAX_HEAD_SIZE {
            return Err(io::Error::other("the request has no end"));
        }
    }
}

/// `rest` is what has arrived after the head.
fn parse_request(head: &httparse::Request, rest: &[u8]) -> Option<ProxyRequest> {
    let is_tunnel = head.method? == "CONNECT";
    let target = head.path?;
    let url = if is_tunnel {
        Url::parse(&format!("http://{target}")).ok()?
    } else {
        Url::parse(target).ok()?
    };
    if url.scheme() != "http" {
        return None;
    }
    let host = url.host_str()?.trim_matches(['[', ']']);
    let endpoint = Endpoint {
        host: host.trim_end_matches('.').to_owned(),
        port: url.port_or_known_default()?,
    };
    let mut first_bytes = if is_tunnel {
        Vec::new()
    } else {
        head_for_server(head, &url)?
    };
    first_bytes.extend(rest);
    Some(ProxyRequest {
        endpoint,
        is_tunnel,
        first_bytes,
    })
}

/// Rewrites the head of a plain HTTP request from the form that a proxy gets to that for a server.
fn head_for_server(head: &httparse::Request, url: &Url) -> Option<Vec<u8>> {
    let method = head.method?;
    let version = head.version?;
    let path = &url[Position::BeforePath..Position::AfterQuery];
    let host = &url[Position::BeforeHost..Position::AfterPort];
    // The client's next request may be for another host, so it must come on a new connection.
    let mut names = head.headers.iter().map(|header| header.name);
    let connection = if names.any(|name| name.eq_ignore_ascii_case("upgrade")) {
        "upgrade"
    } else {
        "close"
    };
    let start =
        format!("{method} {path} HTTP/1.{version}\r\nHost: {host}\r\nConnection: {connection}\r\n");
    let mut bytes = start.into_bytes();
    for header in head.headers.iter() {
        let mut dropped = DROPPED_HEADERS.iter();
        if !dropped.any(|name| header.name.eq_ignore_ascii_case(name)) {
            bytes.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    bytes.extend(b"\r\n");
    Some(bytes)
}
