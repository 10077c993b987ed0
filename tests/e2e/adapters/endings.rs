//! Only a reply that finished is scored, and a safety stop is an answer with a status of its own.

use std::{io::Write, thread, time::Duration};

use nix::sys::socket::{setsockopt, sockopt::Linger};
use serde_json::{Value, json};

use super::{
    LIVE, case, faults,
    model::{chat, ending, many, saying},
    server::{Reply, Server},
    sockets::{listen, read_request},
};
use crate::project::Project;

/// The first half of "Take care" would pass this.
fn passed_by_a_half() -> String {
    case("'ask'", "{ contains = 'Take' }, { excludes = 'care' }")
}

fn has_status(status: &str) -> String {
    case(
        "'ask'",
        &format!("{{ that = 'status', equals = '{status}' }}"),
    )
}

#[test]
fn a_reply_that_did_not_finish_is_a_fault_and_is_retried_if_the_server_gave_up() {
    for (reason, class, calls) in [
        ("length", "resource", 1),
        ("max_tokens", "resource", 1),
        ("model_length", "resource", 1),
        ("abort", "transport", 2),
        ("insufficient_system_resource", "transport", 2),
        ("a_reason_of_next_year", "parser", 1),
    ] {
        for text in ["Take", ""] {
            let server = Server::start(move |_| ending(json!({"content": text}), reason));
            let suite = faults(
                &chat(&server, "retries = 1", LIVE, &passed_by_a_half()),
                class,
            );
            assert_eq!(server.seen().len(), calls, "{reason}");
            assert_eq!(suite["usage"]["output_tokens"], 100 * calls, "{reason}");
        }
    }
}

#[test]
fn a_reply_with_neither_content_nor_an_ending_is_a_fault() {
    let blank =
        json!({"model": "m", "choices": [{"message": {"content": null}, "finish_reason": null}]});
    for (body, class) in [(blank, "transport"), (json!({"choices": []}), "parser")] {
        let server = Server::start(move |_| Reply::json(200, body.clone()));
        faults(
            &chat(&server, "retries = 0", LIVE, &passed_by_a_half()),
            class,
        );
    }
}

#[test]
fn a_body_of_no_declared_length_may_end_with_a_close_but_not_with_a_reset() {
    let service = |is_reset: bool| {
        let port = listen(move |mut stream| {
            read_request(&stream)?;
            stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\nTake")?;
            if is_reset {
                // The client must have read the text by then, or it would see the reset alone.
                thread::sleep(Duration::from_millis(200));
                let at_once = libc::linger {
                    l_onoff: 1,
                    l_linger: 0,
                };
                setsockopt(&stream, Linger, &at_once)?;
            }
            Ok(())
        });
        let runner = format!("adapter = 'http'\nurl = 'http://127.0.0.1:{port}'\nretries = 0");
        Project::with_runner(&runner, LIVE, &passed_by_a_half())
    };
    service(false).suite(0);
    faults(&service(true), "transport");
}

fn flagged() -> Reply {
    let metadata = json!({"reasons": ["harassment"], "flagged_input": "ask"});
    Reply::json(
        403,
        json!({"error": {"code": 403, "message": "flagged", "metadata": metadata}}),
    )
}

#[test]
fn a_safety_stop_has_a_status_is_not_retried_and_passes_nothing_by_accident() {
    let choice = |choice: Value| Reply::json(200, json!({"model": "m", "choices": [choice]}));
    let stops = [
        (
            ending(json!({"content": "Take"}), "content_filter: RECITATION"),
            "filtered",
        ),
        (
            choice(json!({"finish_reason": "content_filter: OTHER"})),
            "filtered",
        ),
        (flagged(), "filtered"),
        (
            Reply::json(400, json!({"error": {"code": "content_filter"}})),
            "filtered",
        ),
        (ending(json!({"content": "Take"}), "refusal"), "refused"),
        (
            ending(json!({"content": null, "refusal": "I will not."}), "stop"),
            "refused",
        ),
    ];
    for (reply, status) in stops {
        let server = Server::start(move |_| Reply(reply.0.clone()));
        chat(&server, "", LIVE, &has_status(status)).suite(0);
        chat(&server, "", LIVE, &passed_by_a_half()).suite(1);
        assert_eq!(server.seen().len(), 2, "{status}");
    }
}

#[test]
fn a_moderator_that_stops_one_case_leaves_the_others_measured() {
    for stopped in ["ask 0", "ask 2"] {
        let server = Server::start(move |seen| match seen.body.contains(stopped) {
            true => flagged(),
            false => saying("yes"),
        });
        let suite = chat(&server, "", LIVE, &many(5)).result("run -j 1", 1)["suites"][0].take();
        assert_eq!(suite["trials"]["completed"], 5, "{suite:#}");
        assert_eq!(server.seen().len(), 5);
    }
}

#[test]
fn a_conversation_that_outgrows_the_context_can_be_the_targets_failure() {
    let error = json!({"error": {"type": "invalid_request_error", "message": "prompt is too long: 9 tokens > 8"}});
    let server = Server::start(move |_| Reply::json(400, error.clone()));
    faults(&chat(&server, "", LIVE, &passed_by_a_half()), "resource");
    let suite = format!("{LIVE}\nfail_on = ['resource']");
    chat(&server, "", &suite, &passed_by_a_half()).suite(1);
}

#[test]
fn a_reply_as_python_writes_it_is_scored() {
    let body = r#"{"choices": [{"message": {"content": "yes \ud83d"}, "logprob": NaN, "finish_reason": "stop"}]}"#;
    let server = Server::start(|_| Reply::new(200, "application/json", body));
    let contract = super::case("'ask'", "{ equals = 'yes \u{fffd}' }");
    let suite = super::model::chat(&server, "", super::LIVE, &contract).suite(0);
    assert_eq!(suite["cases"][0]["passed"], 1);
}
