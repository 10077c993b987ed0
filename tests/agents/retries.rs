//! A passing failure costs one more request, and not another trial.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use crate::{
    model::{Move, Vendor},
    server::{Reply, Server},
    setup::{KEY, SAYS_DONE, done_and, faults, for_each_cli, retrying_project, stored_login},
};

fn overloaded(status: u16) -> Reply {
    let error = json!({"code": status, "type": "overloaded_error", "message": "Busy."});
    Reply::json(status, json!({"type": "error", "error": error}))
}

/// The reply to a call that Gemini CLI makes for its own ends. It uses no tokens.
fn gemini_side_reply(answer: Value) -> Reply {
    let content = json!({"role": "model", "parts": [{"text": answer.to_string()}]});
    Reply::json(
        200,
        json!({"candidates": [{"content": content, "finishReason": "STOP"}]}),
    )
}

fn busy_at_first(vendor: Vendor) -> Server {
    Server::start(move |seen| match seen.number {
        0 => overloaded(503),
        number => vendor.reply(number, Move::Say("done".into())),
    })
}

fn fifty_calls_finish_in_one_trial_with_a_529_on_every_eighth(vendor: Vendor) {
    let server = Server::start(move |seen| {
        if seen.number % 8 == 7 {
            return overloaded(529);
        }
        // In a long task, Gemini CLI asks on the side whether it goes in circles.
        if seen.path.ends_with(":generateContent") {
            return gemini_side_reply(
                json!({"unproductive_state_analysis": "No.", "unproductive_state_confidence": 0}),
            );
        }
        let next = match vendor.results(&seen.body) {
            49 => Move::Say("done".into()),
            step => Move::Shell(format!("echo {step} >> steps")),
        };
        vendor.reply(seen.number, next)
    });
    let steps: String = (0..49).map(|step| format!("{step}\n")).collect();
    let contract = done_and(&format!(
        r#"{{ that = "size(tools)", equals = 49 }}, {{ that = "files['steps']", equals = {steps:?} }}"#
    ));
    let suite = retrying_project(vendor, &server.url, "", "", &contract).suite(0);
    assert_eq!(suite["launches"], 1);
    assert_eq!(suite["usage"]["input_tokens"], 5000);
    let answered = server
        .seen()
        .into_iter()
        .filter(|seen| seen.number % 8 != 7);
    let own_calls = answered.filter(|seen| !seen.path.ends_with(":generateContent"));
    assert_eq!(own_calls.count(), 50);
}

fn a_call_with_a_stored_login_is_retried(vendor: Vendor) {
    let server = busy_at_first(vendor);
    let (_outside, home) = stored_login(vendor);
    let suite = retrying_project(vendor, &server.url, &home, "", SAYS_DONE)
        .env(vendor.key().0, "")
        .env("OPENAI_API_KEY", "")
        .suite(0);
    assert_eq!(suite["launches"], 1);
    assert_eq!(server.seen().len(), 2);
}

/// Reads a request but for the last `unread` bytes. A connection that is closed with input unread is reset.
fn read_request(stream: &TcpStream, unread: usize) {
    let mut reader = BufReader::with_capacity(1, stream);
    let mut length = 0;
    for line in reader.by_ref().lines().map(Result::unwrap) {
        if line.is_empty() {
            break;
        }
        if let Some(value) = line.to_lowercase().strip_prefix("content-length: ") {
            length = value.parse().unwrap();
        }
    }
    reader.read_exact(&mut vec![0; length - unread]).unwrap();
}

/// The URL of a model whose first reply has no declared length, and is reset before its last event.
fn reset_at_first(vendor: Vendor) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (mut broken, _) = listener.accept().unwrap();
        read_request(&broken, 1);
        let mut events = vendor.events(0, Move::Say("done".into()));
        events.pop();
        let reply = Reply::events(&events)
            .0
            .replacen("content-length", "x-length", 1);
        broken.write_all(reply.as_bytes()).unwrap();
        drop(broken);

        let (mut whole, _) = listener.accept().unwrap();
        read_request(&whole, 0);
        let reply = vendor.reply(1, Move::Say("whole".into()));
        whole.write_all(reply.0.as_bytes()).unwrap();
    });
    url
}

fn a_reply_that_is_reset_never_reaches_the_agent(vendor: Vendor) {
    let project = retrying_project(
        vendor,
        &reset_at_first(vendor),
        "retries = 0",
        "",
        SAYS_DONE,
    );
    faults(&project, "transport");

    let contract = SAYS_DONE.replace("done", "whole");
    let suite = retrying_project(vendor, &reset_at_first(vendor), "", "", &contract).suite(0);
    assert_eq!(suite["launches"], 1);
}

for_each_cli!(
    fifty_calls_finish_in_one_trial_with_a_529_on_every_eighth,
    a_call_with_a_stored_login_is_retried,
    a_reply_that_is_reset_never_reaches_the_agent
);

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_call_with_the_token_of_a_claude_subscription_is_retried() {
    let server = busy_at_first(Vendor::Claude);
    let runner = "secrets = [\"CLAUDE_CODE_OAUTH_TOKEN\"]";
    let suite = retrying_project(Vendor::Claude, &server.url, runner, "", SAYS_DONE)
        .env("ANTHROPIC_API_KEY", "")
        .env("CLAUDE_CODE_OAUTH_TOKEN", KEY)
        .suite(0);
    assert_eq!(suite["launches"], 1);
    assert_eq!(
        server.seen()[1].headers["authorization"],
        format!("Bearer {KEY}")
    );
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn the_wait_that_a_rate_limit_names_in_the_stream_of_codex_is_kept() {
    let server = Server::start(|seen| {
        if seen.number > 0 {
            return Vendor::Codex.reply(seen.number, Move::Say("done".into()));
        }
        let error = json!({"code": "rate_limit_exceeded", "message": "Please try again in 1.5s."});
        Reply::events(&[json!({"type": "response.failed", "response": {"error": error}})])
    });
    let suite = retrying_project(Vendor::Codex, &server.url, "", "", SAYS_DONE).suite(0);
    assert_eq!(suite["launches"], 1);
    let seen = server.seen();
    assert!(seen[1].at - seen[0].at >= Duration::from_millis(1500));
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn the_call_by_which_gemini_picks_a_model_is_retried_like_any_other() {
    let routed = |runner| {
        let server = Server::start(|seen| {
            if seen.number == 0 {
                return overloaded(429);
            }
            if seen.path.contains(":streamGenerateContent") {
                return Vendor::Gemini.reply(seen.number, Move::Say("done".into()));
            }
            let choice = json!({"reasoning": "r", "model_choice": "pro", "complexity_reasoning": "r", "complexity_score": 90});
            gemini_side_reply(choice)
        });
        let project = retrying_project(Vendor::Gemini, &server.url, runner, "", SAYS_DONE);
        project.replace("evals.toml", "gemini-2.5-pro", "auto");
        (server, project)
    };
    let (server, project) = routed("");
    assert_eq!(project.suite(0)["launches"], 1);
    let seen = server.seen();
    assert!(seen[0].path.ends_with(":generateContent"));
    assert_eq!(seen[0].body, seen[1].body);

    // The CLI would go on with a model that it had not chosen.
    let (_server, project) = routed("retries = 0");
    faults(&project, "rate-limit");
}
