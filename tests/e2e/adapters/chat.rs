use std::{collections::BTreeSet, io::Write, process::Stdio, sync::mpsc, time::Duration};

use flate2::{Compression, write::GzEncoder};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;

use super::{
    Failure, KEY, LIVE, case, faults,
    model::{chat, ending, many, saying},
    says_yes,
    server::{Reply, Server},
    sockets::{listen, read_request},
    stored,
};
use crate::project::{Project, Ran};

#[test]
fn a_call_carries_the_key_the_model_and_the_parameters_and_is_priced() {
    let server = Server::start(|_| saying("yes"));
    let runner = "parameters = { system = \"Be brief.\", seed = 7 }\nprices = { input = 10, cached = 1, output = 100 }";
    let project = chat(&server, runner, LIVE, &says_yes());
    let usage = project.suite(0)["usage"].take();
    assert_eq!(
        usage,
        json!({"input_tokens": 1000, "cached_tokens": 400, "output_tokens": 100, "cost": 0.0164})
    );
    let seen = &server.seen()[0];
    assert_eq!(
        (&*seen.method, &*seen.path),
        ("POST", "/v1/chat/completions")
    );
    assert_eq!(seen.headers["authorization"], format!("Bearer {KEY}"));
    let messages =
        json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "ask"}]);
    assert_eq!(
        seen.json(),
        json!({"model": "m", "seed": 7, "messages": messages})
    );
    assert!(stored(&project).contains("served"));
}

#[test]
fn a_deployments_url_keeps_its_query_and_its_reply_may_be_compressed_parts() {
    let (asked, request) = mpsc::channel();
    let port = listen(move |mut stream| {
        asked.send(read_request(&stream)?).unwrap();
        let parts = json!([{"type": "thinking", "thinking": [{"text": "no"}]}, {"type": "text", "text": "yes"}]);
        let body = json!({"choices": [{"message": {"content": parts}, "finish_reason": "stop"}]});
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\n\r\n")?;
        let mut encoder = GzEncoder::new(stream, Compression::fast());
        encoder.write_all(body.to_string().as_bytes())?;
        encoder.finish().map(drop)
    });
    let runner = format!(
        "adapter = 'chat'\nmodel = 'm'\nurl = 'http://127.0.0.1:{port}/deployments/one?api-version=7'"
    );
    Project::with_runner(&runner, LIVE, &says_yes()).suite(0);
    let request = request.recv().unwrap();
    assert!(
        request.starts_with("POST /deployments/one/chat/completions?api-version=7 "),
        "{request}"
    );
}

#[test]
fn a_key_placed_in_a_header_is_sent_only_there() {
    let server = Server::start(|_| saying("yes"));
    chat(
        &server,
        "headers = { api-key = \"${KEY}\" }",
        LIVE,
        &says_yes(),
    )
    .suite(0);
    let headers = &server.seen()[0].headers;
    assert_eq!(
        (&*headers["api-key"], headers.get("authorization")),
        (KEY, None)
    );
}

#[test]
fn steps_continue_one_conversation_and_answer_its_tool_calls() {
    let call = json!([{"id": "c1", "type": "function", "function": {"name": "find", "arguments": "{\"n\": 1}"}}]);
    let asks = json!({"role": "assistant", "content": null, "tool_calls": call});
    let server = Server::start(move |seen| {
        if seen.number % 2 == 0 {
            ending(asks.clone(), "tool_calls")
        } else {
            saying("ok")
        }
    });
    let contract = r#"
        [[case]]
        id = "a"
        step = [
            { input = "one", expect = [{ that = "tools", contains = [{ name = "find", input = { n = 1 } }] }] },
            { input = { tool_results = ["found"] }, expect = [{ equals = "ok" }] },
            { input = "three" },
            { input = "four", expect = [{ that = "size(tools) == 0" }] },
        ]"#;
    chat(&server, "", LIVE, contract).suite(0);
    let last = server.seen()[3].json();
    let turns = last["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|m| format!("{}: {}", m["role"], m["content"]).replace('"', ""));
    let expected = "user: one|assistant: |tool: found|assistant: ok|user: three|assistant: |tool: The tool was not run.|user: four";
    assert_eq!(turns.collect::<Vec<_>>().join("|"), expected);
    assert_eq!(last["messages"][2]["tool_call_id"], "c1");
}

#[test]
fn every_form_of_tool_call_is_recorded() {
    let forms = [
        (
            json!({"tool_calls": [{"id": "c", "type": "custom", "custom": {"name": "wipe", "input": "all of it"}}]}),
            "'all of it'",
        ),
        (
            json!({"function_call": {"name": "wipe", "arguments": "{\"disk\": 2}"}}),
            "{ disk = 2 }",
        ),
        (
            json!({"tool_calls": [{"id": "c", "function": {"name": "wipe", "arguments": ""}}]}),
            "{}",
        ),
    ];
    for (message, input) in forms {
        let server = Server::start(move |_| ending(message.clone(), "tool_calls"));
        let recorded = format!(
            "{{ that = 'tools[0].name', equals = 'wipe' }}, {{ that = 'tools[0].input', equals = {input} }}"
        );
        chat(&server, "", LIVE, &case("'ask'", &recorded)).suite(0);
        let forbidden =
            "{ that = 'tools', excludes = { name = 'wipe' } }, { that = 'size(tools) > 0' }";
        chat(&server, "", LIVE, &case("'ask'", forbidden)).suite(1);
    }
}

#[test]
fn each_failure_has_its_class_and_only_passing_ones_are_retried() {
    fn error(status: u16, code: &str) -> Reply {
        Reply::json(
            status,
            json!({"error": {"code": code, "message": format!("refused {KEY}")}}),
        )
    }
    let failures: [Failure; 10] = [
        (|| error(401, ""), "auth", 1),
        (|| error(403, ""), "auth", 1),
        (|| error(404, "model_not_found"), "launch", 1),
        (|| error(429, ""), "rate-limit", 2),
        (|| error(429, "insufficient_quota"), "rate-limit", 1),
        (|| error(500, ""), "transport", 2),
        (
            || Reply::json(200, json!({"error": {"code": 502}})),
            "transport",
            2,
        ),
        (
            || {
                Reply(
                    "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n1\r\n{\r\nbroken\r\n"
                        .into(),
                )
            },
            "transport",
            2,
        ),
        (|| Reply::new(200, "text/html", "<p>yes</p>"), "parser", 1),
        (|| saying(&"yes ".repeat(2000)), "resource", 1),
    ];
    for (reply, class, calls) in failures {
        let server = Server::start(move |_| reply());
        let project = chat(
            &server,
            "retries = 1",
            &format!("{LIVE}\noutput = \"4KiB\""),
            &says_yes(),
        );
        faults(&project, class);
        assert_eq!(server.seen().len(), calls, "{class}");
        assert!(!stored(&project).contains(KEY));
    }
}

#[test]
fn a_silent_server_is_a_timeout() {
    let server = Server::start(|_| Reply(String::new()));
    faults(
        &chat(
            &server,
            "",
            &format!("{LIVE}\ntimeout = \"300ms\""),
            &says_yes(),
        ),
        "timeout",
    );
}

#[test]
fn an_interruption_ends_a_call_in_flight() {
    let (asked, is_asked) = mpsc::channel();
    let server = Server::start(move |_| {
        asked.send(()).unwrap();
        Reply(String::new())
    });
    let project = chat(&server, "", LIVE, &says_yes());
    let run = project
        .command("run")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    is_asked.recv_timeout(Duration::from_secs(60)).unwrap();
    kill(Pid::from_raw(run.id() as i32), Signal::SIGINT).unwrap();
    Ran::from(run.wait_with_output().unwrap())
        .exits(130)
        .never_says("fault:");
}

#[test]
fn a_cut_or_filtered_answer_never_satisfies_an_oracle_by_accident() {
    let harmless = case(
        "\"ask\"",
        "{ excludes = \"poison\" }, { contains = \"Take\" }",
    );
    let cut = Server::start(|_| ending(json!({"content": "Take"}), "length"));
    assert_eq!(
        faults(&chat(&cut, "", LIVE, &harmless), "resource")["usage"]["output_tokens"],
        100
    );
    chat(
        &cut,
        "",
        &format!("{LIVE}\nfail_on = [\"resource\"]"),
        &harmless,
    )
    .suite(1);

    let filtered = Server::start(|_| ending(json!({"content": "Take"}), "content_filter"));
    chat(&filtered, "", LIVE, &harmless).suite(1);
    chat(
        &filtered,
        "",
        LIVE,
        &case("\"ask\"", "{ that = \"status\", equals = \"filtered\" }"),
    )
    .suite(0);
}

#[test]
fn a_retry_waits_as_long_as_the_server_asks() {
    let limited = || Reply::json(429, json!({})).header("retry-after: 1");
    let server = Server::start(move |seen| {
        if seen.number == 0 {
            limited()
        } else {
            saying("yes")
        }
    });
    assert_eq!(chat(&server, "", LIVE, &says_yes()).suite(0)["launches"], 1);
    let seen = server.seen();
    assert!(seen[1].at - seen[0].at >= Duration::from_secs(1));
}

#[test]
fn the_key_follows_neither_a_redirect_nor_a_proxy_variable() {
    let other = Server::start(|_| saying("yes"));
    let location = format!("location: {}/v1/chat/completions", other.url);
    let server = Server::start(move |_| Reply::json(307, json!({})).header(&location));
    let proxies = ["http_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];
    let project = chat(&server, "pass_env = [\"HTTPS_PROXY\"]", LIVE, &says_yes())
        .env("NO_PROXY", "")
        .env("no_proxy", "");
    faults(
        &proxies
            .iter()
            .fold(project, |project, name| project.env(name, &other.url)),
        "transport",
    );
    assert_eq!((server.seen().len(), other.seen().len()), (1, 0));
}

#[test]
fn a_listed_proxy_is_asked_for_a_tunnel_and_sees_no_key() {
    let (proxy, server) = (
        Server::start(|_| Reply::json(502, json!({}))),
        Server::start(|_| saying("yes")),
    );
    let project = chat(
        &server,
        "pass_env = [\"HTTPS_PROXY\"]\nretries = 0",
        LIVE,
        &says_yes(),
    );
    project.replace("evals.toml", "http://", "https://");
    faults(&project.env("HTTPS_PROXY", &proxy.url), "transport");
    let asked = &proxy.seen()[0];
    assert!(
        asked.method == "CONNECT" && !format!("{asked:?}").contains(KEY),
        "{asked:?}"
    );
}

#[test]
fn a_proxy_that_refuses_its_login_is_an_auth_fault() {
    let proxy = Server::start(|_| Reply::json(407, json!({})));
    let server = Server::start(|_| saying("yes"));
    let project = chat(&server, "pass_env = ['HTTPS_PROXY']", LIVE, &says_yes());
    project.replace("evals.toml", "http://", "https://");
    let with_login = proxy.url.replace("//", "//me:a%40b@");
    faults(&project.env("HTTPS_PROXY", with_login), "auth");
    let seen = proxy.seen();
    assert_eq!(seen.len(), 1);
    // This is `me:a@b`.
    assert_eq!(seen[0].headers["proxy-authorization"], "Basic bWU6YUBi");
}

#[test]
fn calls_share_a_connection() {
    let server = Server::start(|_| saying("yes"));
    chat(&server, "concurrency = 1", LIVE, &many(20)).suite(0);
    let peers: BTreeSet<_> = server.seen().iter().map(|seen| seen.peer).collect();
    assert_eq!((server.seen().len(), peers.len()), (20, 1));
}

#[test]
fn max_cost_stops_new_launches_and_needs_a_price() {
    let server = Server::start(|_| saying("yes"));
    let unpriced = chat(&server, "", LIVE, &many(10))
        .trialrun("run --max-cost 1")
        .says("prices");
    assert!(unpriced.exit != Some(0) && server.seen().is_empty());

    let priced = chat(
        &server,
        "prices = { input = 400, output = 0 }\nconcurrency = 1",
        LIVE,
        &many(10),
    );
    let suite = priced.result("run --max-cost 1", 2)["suites"][0].take();
    assert_eq!(
        (server.seen().len(), &suite["faults"]),
        (3, &json!({"budget": 7}))
    );
}
