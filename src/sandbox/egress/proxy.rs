//! The start of a proxied connection: reads the request, and opens the way if its host is listed.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
};

use url::{Position, Url};

use super::hosts;
use crate::{policy::Endpoint, sandbox::audit::Audit};

const LONGEST_HEAD: usize = 64 << 10;

struct Request {
    endpoint: Endpoint,
    is_tunnel: bool,
    /// What the server is to get first.
    opening: Vec<u8>,
}

/// Gives the connection to the server. From then on bytes pass unread, and only to that server.
pub fn negotiate(
    mut client: &TcpStream,
    listed: &[Endpoint],
    audit: &Audit,
) -> io::Result<TcpStream> {
    let request = read_request(client)
        .or_else(|error| refuse(client, "400 Bad Request", &error.to_string()))?;
    let Endpoint { host, port } = &request.endpoint;
    let name = if host.contains(':') {
        format!("[{host}]:{port}")
    } else {
        format!("{host}:{port}")
    };
    let mut server = hosts::dial(listed, &request.endpoint).or_else(|error| {
        if error.kind() != io::ErrorKind::PermissionDenied {
            return refuse(
                client,
                "502 Bad Gateway",
                &format!("cannot reach {name}: {error}"),
            );
        }
        audit.deny_host(name.clone());
        refuse(
            client,
            "403 Forbidden",
            &format!("the runner's `egress` does not allow {name}"),
        )
    })?;
    if request.is_tunnel {
        client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
    }
    server.write_all(&request.opening).map(|()| server)
}

fn refuse<T>(mut client: &TcpStream, status: &str, reason: &str) -> io::Result<T> {
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\nConnection: close",
        reason.len() + 1
    );
    client.write_all(format!("{head}\r\n\r\n{reason}\n").as_bytes())?;
    Err(io::Error::other(reason))
}

fn read_request(mut client: &TcpStream) -> io::Result<Request> {
    let (mut received, mut piece) = (Vec::new(), [0; 4096]);
    loop {
        let length = client.read(&mut piece)?;
        received.extend(&piece[..length]);
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut head = httparse::Request::new(&mut headers);
        match head.parse(&received).map_err(io::Error::other)? {
            httparse::Status::Complete(end) => {
                return understand(&head, &received[end..])
                    .ok_or_else(|| io::Error::other("not a proxy request"));
            }
            httparse::Status::Partial if length == 0 || received.len() > LONGEST_HEAD => {
                return Err(io::Error::other("the request has no end"));
            }
            httparse::Status::Partial => {}
        }
    }
}

fn understand(head: &httparse::Request, rest: &[u8]) -> Option<Request> {
    let (method, target) = (head.method?, head.path?);
    let is_tunnel = method == "CONNECT";
    let url = if is_tunnel {
        Url::parse(&format!("http://{target}"))
    } else {
        Url::parse(target)
    };
    let url = url.ok().filter(|url| url.scheme() == "http")?;
    let endpoint = Endpoint {
        host: url
            .host_str()?
            .trim_matches(['[', ']'])
            .trim_end_matches('.')
            .into(),
        port: url.port_or_known_default()?,
    };
    let mut opening = Vec::new();
    if !is_tunnel {
        let (path, host) = (
            &url[Position::BeforePath..Position::AfterQuery],
            &url[Position::BeforeHost..Position::AfterPort],
        );
        // The client's next request may be for another host, so it must come on a new connection.
        let upgrades = head
            .headers
            .iter()
            .any(|header| header.name.eq_ignore_ascii_case("upgrade"));
        let connection = if upgrades { "upgrade" } else { "close" };
        write!(
            opening,
            "{method} {path} HTTP/1.{}\r\nHost: {host}\r\nConnection: {connection}\r\n",
            head.version?
        )
        .ok()?;
        let replaced = [
            "host",
            "connection",
            "keep-alive",
            "proxy-connection",
            "proxy-authorization",
        ];
        for header in head.headers.iter().filter(|header| {
            !replaced
                .iter()
                .any(|name| header.name.eq_ignore_ascii_case(name))
        }) {
            opening.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
        opening.extend(b"\r\n");
    }
    opening.extend(rest);
    Some(Request {
        endpoint,
        is_tunnel,
        opening,
    })
}
