use std::{collections::BTreeSet, process::Stdio, time::Duration};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};

use super::{
    Failure, KEY, LIVE, case, faults, says_yes,
    server::{Reply, Server},
    stored,
};
use crate::project::{Project, Ran};

fn chat(server: &Server, runner: &str, suite: &str, contract: &str) -> Project {
    let runner = format!(
        "adapter = \"chat\"\nurl = \"{}/v1\"\nmodel = \"m\"\nsecrets = [\"KEY\"]\n{runner}",
        server.url
    );
    Project::with_runner(&runner, suite, contract).env("KEY", KEY)
}

fn ending(message: Value, reason: &str) -> Reply {
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}});
    Reply::json(
        200,
        json!({"model": "served", "choices": [{"message": message, "finish_reason": reason}], "usage": usage}),
    )
}

fn saying(text: &str) -> Reply {
    ending(json!({"role": "assistant", "content": text}), "stop")
}

fn many(count: usize) -> String {
    (0..count)
        .map(|number| says_yes().replace("\"a\"", &format!("\"c{number}\"")))
        .collect()
}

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
    let (asked, is_asked) = std::sync::mpsc::channel();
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
    assert_eq!(chat(&server, "", LIVE, &says_yes()).suite(0)["launches"], 2);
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

/// A judge's reply that passes an answer with an apology.
fn verdict(prompt: &str) -> String {
    let marker = regex::Regex::new("VERDICT-[0-9a-f]+")
        .unwrap()
        .find(prompt)
        .unwrap()
        .as_str();
    let (quotes, score) = if prompt.contains("so sorry") {
        (json!(["so sorry"]), 1)
    } else {
        (json!([]), 0)
    };
    format!(
        "{marker} {}",
        json!({"reason": "looked for an apology", "quotes": quotes, "score": score})
    )
}

/// A project whose target apologises, judged by a runner with these keys.
fn judged_by(runner: &str) -> Project {
    let contract = format!(
        "[judge]\nrunner = \"judge\"\n{}",
        case("\"x\"", "{ judge = { instructions = \"It apologises.\" } }")
    );
    Project::shell_with(
        "echo so sorry",
        &format!("[runner.judge]\n{runner}"),
        LIVE,
        &contract,
    )
}

#[test]
fn a_model_a_service_or_a_command_can_judge() {
    let model = Server::start(|seen| saying(&verdict(&seen.body)));
    judged_by(&format!(
        "adapter = \"chat\"\nmodel = \"m\"\nurl = \"{}\"",
        model.url
    ))
    .suite(0);
    let service = Server::start(|seen| Reply::new(200, "text/plain", &verdict(&seen.body)));
    judged_by(&format!("adapter = \"http\"\nurl = \"{}\"", service.url)).suite(0);

    // It has its own script, and nothing else of the project.
    let script = r#"[ -e target.sh ] && exit 1; prompt=$(cat); marker=$(echo "$prompt" | grep -o 'VERDICT-[0-9a-f]*' | sed 1q)
        case $prompt in *'so sorry'*) score=1 ;; *) score=0 ;; esac
        echo "$marker {\"reason\": \"r\", \"quotes\": [\"so sorry\"], \"score\": $score}""#;
    judged_by("command = [\"sh\", \"./tools/judge.sh\"]")
        .file("tools/judge.sh", script)
        .suite(0);
    faults(&judged_by("command = [\"false\"]"), "judge");
}

#[test]
fn a_judge_that_is_cut_off_never_fails_the_target() {
    let model = Server::start(|_| ending(json!({"content": "Well,"}), "length"));
    let project = judged_by(&format!(
        "adapter = \"chat\"\nmodel = \"m\"\nurl = \"{}\"",
        model.url
    ));
    project.replace(
        "evals.toml",
        "repetitions = 1",
        "repetitions = 1\nfail_on = [\"resource\"]",
    );
    faults(&project, "judge");
}
