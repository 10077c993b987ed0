//! What a runner does about an outage, when it declares no `retries`.

use std::{
    net::TcpListener,
    sync::OnceLock,
    time::{Duration, Instant},
};

use serde_json::json;

use super::{
    KEY, LIVE, faults,
    model::{chat, chat_runner, many, recovering, saying},
    says_yes,
    server::{Reply, Server},
    sockets::{listen, read_request},
};
use crate::project::Project;

#[test]
fn an_outage_that_outlasts_two_retries_is_ridden_out() {
    let runs = [("chat", 429), ("chat", 529), ("chat", 409), ("http", 503)];
    std::thread::scope(|scope| {
        for (adapter, status) in runs {
            scope.spawn(move || {
                let first_call = OnceLock::new();
                let server = Server::start(move |seen| {
                    if seen.at - *first_call.get_or_init(|| seen.at) < Duration::from_secs(3) {
                        return Reply::json(status, json!({"error": {"message": "busy"}}));
                    }
                    match adapter {
                        "chat" => saying("yes"),
                        _ => Reply::new(200, "text/plain", "yes"),
                    }
                });
                // The waits are not the target's time.
                let project = chat(&server, "", &format!("{LIVE}\ntimeout = '3s'"), &many(3));
                project.replace("evals.toml", "\"chat\"", &format!("'{adapter}'"));
                project.suite(0);
            });
        }
    });
}

#[test]
fn a_server_that_has_never_answered_is_given_up_at_once() {
    let hanging_up = listen(|stream| read_request(stream).map(drop));
    // The port stays the test's own, and refuses connections, for as long as one of its connections is open.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    for port in [hanging_up, holder.local_addr().unwrap().port()] {
        let runner = chat_runner(&format!("http://127.0.0.1:{port}"));
        let project = Project::with_runner(&runner, LIVE, &many(3)).env("KEY", KEY);
        let started = Instant::now();
        faults(&project, "transport");
        assert!(started.elapsed() < Duration::from_secs(40));
    }
}

#[test]
fn only_the_request_that_failed_is_sent_again() {
    let server = Server::start(|seen| match seen.number {
        1 => Reply::json(529, json!({})),
        _ => saying("yes"),
    });
    let contract = "[[case]]\nid = 'a'\nstep = [{ input = 'one' }, { input = 'two', expect = [{ equals = 'yes' }] }]";
    assert_eq!(chat(&server, "", LIVE, contract).suite(0)["launches"], 1);
    let seen = server.seen();
    assert_eq!(seen.len(), 3);
    assert_eq!(seen[1].body, seen[2].body);
}

#[test]
fn a_wait_that_a_vendor_asks_for_in_its_own_way_is_kept() {
    let in_a_list = json!([{"error": {"code": 429, "details": [{"retryDelay": "0.8s"}]}}]);
    for first in [
        Reply::json(429, json!({})).header("retry-after-ms: 800"),
        Reply::json(429, in_a_list),
    ] {
        let (server, project) = recovering(first, "");
        project.suite(0);
        let seen = server.seen();
        assert!(seen[1].at - seen[0].at >= Duration::from_millis(800));
    }
}

#[test]
fn what_no_wait_can_mend_is_not_retried() {
    for (status, class) in [(402, "auth"), (413, "launch"), (422, "launch")] {
        let (server, project) = recovering(Reply::json(status, json!({})), "");
        faults(&project, class);
        assert_eq!(server.seen().len(), 1, "{status}");
    }
    let server = Server::start(|_| Reply::json(429, json!({})).header("retry-after: 3600"));
    faults(&chat(&server, "", LIVE, &says_yes()), "rate-limit");
    assert_eq!(server.seen().len(), 1);
}

#[test]
fn spent_credit_stops_the_runner() {
    let error = json!({"error": {"type": "invalid_request_error", "message": "Your credit balance is too low."}});
    let server = Server::start(move |seen| match seen.number {
        0 => saying("yes"),
        _ => Reply::json(400, error.clone()),
    });
    let suite = chat(&server, "", LIVE, &many(6)).result("run -j 1", 2)["suites"][0].take();
    assert_eq!(suite["faults"], json!({"auth": 5}));
    assert_eq!(server.seen().len(), 2);
}
