//! The ways out of a trial. Every server here is the test's own, on loopback.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use super::host::{denials, each_confined, listener};

const ASK_PROXY: &str = r#"ask() { printf "$1\r\nProxy-Connection: keep-alive\r\n\r\n$2" | ./probe talk ${HTTPS_PROXY##*:}; }"#;

/// Answers each caller with the lines that it sent, up to a blank one.
fn echo(listener: TcpListener, callers: usize) {
    thread::spawn(move || {
        for mut stream in listener.incoming().take(callers).map(Result::unwrap) {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            writeln!(stream, "{}", head.join("|")).unwrap();
        }
    });
}

#[test]
fn a_listed_port_is_reached_directly_and_through_the_proxy() {
    each_confined(|mut host| {
        let (listener, port) = host.listed_port();
        echo(listener, 3);
        let observed = host.observe(&format!(
            "{ASK_PROXY}\necho direct | ./probe talk {port} > direct
            ask 'CONNECT localhost:{port} HTTP/1.1' 'inner\\n' > tunnel
            ask 'GET http://127.0.0.1:{port}/a?b HTTP/1.1\\r\\nHost: other.test' > plain"
        ));
        let text = |file: &str| observed["files"][file]["text"].as_str().unwrap();
        assert_eq!(text("direct"), "direct\n");
        assert_eq!(
            text("tunnel"),
            "HTTP/1.1 200 Connection established\r\n\r\ninner\n"
        );
        assert_eq!(
            text("plain"),
            format!("GET /a?b HTTP/1.1|Host: 127.0.0.1:{port}|Connection: close\n")
        );
        assert_eq!(denials(&observed), [""; 0]);
    });
}

#[test]
fn the_proxy_refuses_what_is_not_listed() {
    each_confined(|mut host| {
        let ((_listed, _), (unlisted, port)) = (host.listed_port(), listener());
        let observed = host.observe(&format!(
            "{ASK_PROXY}\nask 'CONNECT localhost:{port} HTTP/1.1' | grep -q 403
            ask 'GET http://127.0.0.1:{port}/ HTTP/1.1' | grep -q egress; ask nonsense | grep -q 400"
        ));
        assert_eq!(
            denials(&observed),
            [
                format!("host 127.0.0.1:{port}"),
                format!("host localhost:{port}")
            ]
        );
        unlisted.set_nonblocking(true).unwrap();
        assert!(unlisted.accept().is_err());
    });
}

#[test]
fn a_target_may_serve_itself() {
    each_confined(|host| {
        // The host's use of the same port is no obstacle.
        let (_taken, port) = listener();
        let observed = host.observe(&format!(
            r#"[ $(./probe serve {port}) = {port} ]; if ./probe serve {port}; then exit 1; fi
            ./probe serve $TMPDIR/socket >/dev/null; ./probe serve @name >/dev/null
            for place in {port} $(./probe serve 0) $TMPDIR/socket @name; do [ "$(./probe talk $place </dev/null)" = hello ]; done"#
        ));
        assert_eq!(denials(&observed), [""; 0]);
    });
}
