//! Replies that do not end as usual. Only one that finished is scored, and a safety stop is measured as it is.

use serde_json::json;

use crate::{
    model::{Move, Vendor},
    server::{Reply, Server},
    setup::{SAYS_DONE, expecting, faults, for_each_cli, project, retrying_project, scripted},
};

/// A model whose first reply is this one. Any later reply would pass.
fn first(vendor: Vendor, reply: impl Fn() -> Reply + Send + 'static) -> Server {
    Server::start(move |seen| match seen.number {
        0 => reply(),
        number => vendor.reply(number, Move::Say("done".into())),
    })
}

#[track_caller]
fn has_status_after_one_call(vendor: Vendor, server: &Server, status: &str) {
    let contract = expecting(&format!("{{ that = \"status\", equals = \"{status}\" }}"));
    retrying_project(vendor, &server.url, "", "", &contract).suite(0);
    assert_eq!(server.seen().len(), 1);
}

fn a_safety_stop_is_a_status_and_is_not_retried(vendor: Vendor) {
    let (reasons, status): (&[&str], _) = match vendor {
        Vendor::Claude => (&["refusal"], "refused"),
        Vendor::Codex => (&["content_filter"], "filtered"),
        Vendor::Gemini => (&["SAFETY", "RECITATION", "PROHIBITED_CONTENT"], "filtered"),
    };
    for &reason in reasons {
        let server = first(vendor, move || vendor.stopped(0, "done", reason));
        has_status_after_one_call(vendor, &server, status);
    }
    // The text that came before the stop is no answer.
    let server = first(vendor, move || vendor.stopped(0, "done", reasons[0]));
    project(vendor, &server, "", "", SAYS_DONE).suite(1);
}

fn a_moderators_403_is_filtered(vendor: Vendor) {
    let error = json!({"code": 403, "message": "flagged", "metadata": {"reasons": ["violence"]}});
    let server = first(vendor, move || Reply::json(403, json!({ "error": error })));
    has_status_after_one_call(vendor, &server, "filtered");
}

fn a_reply_that_stopped_short_is_a_fault(vendor: Vendor) {
    let endings: &[(&str, &str)] = match vendor {
        Vendor::Claude => &[
            ("model_context_window_exceeded", "resource"),
            ("pause_turn", "parser"),
            ("schema_enforcement_failed", "parser"),
        ],
        Vendor::Codex => &[
            ("max_output_tokens", "resource"),
            ("reasoning_deadline_exceeded", "parser"),
        ],
        Vendor::Gemini => &[
            ("MAX_TOKENS", "resource"),
            ("OTHER", "parser"),
            ("MALFORMED_FUNCTION_CALL", "parser"),
        ],
    };
    for &(reason, class) in endings {
        let server = Server::start(move |seen| vendor.stopped(seen.number, "done", reason));
        faults(&project(vendor, &server, "", "", SAYS_DONE), class);
    }
}

for_each_cli!(
    a_safety_stop_is_a_status_and_is_not_retried,
    a_moderators_403_is_filtered,
    a_reply_that_stopped_short_is_a_fault
);

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_prompt_that_gemini_blocks_is_filtered() {
    let block = json!({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}});
    let server = first(Vendor::Gemini, move || {
        Reply::events(std::slice::from_ref(&block))
    });
    has_status_after_one_call(Vendor::Gemini, &server, "filtered");
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_policy_error_in_the_stream_of_codex_is_filtered() {
    for code in ["misalignment_policy_violation", "bio_policy"] {
        let server = first(Vendor::Codex, move || {
            let mut events = Vendor::Codex.events(0, Move::Say("done".into()));
            events[2] = json!({"type": "response.failed", "response": {"error": {"code": code, "message": "No."}}});
            Reply::events(&events)
        });
        has_status_after_one_call(Vendor::Codex, &server, "filtered");
    }
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn the_pieces_that_claude_asks_for_after_the_token_limit_are_joined() {
    let claude = Vendor::Claude;
    let server = Server::start(move |seen| match seen.number {
        0 => claude.stopped(0, "One, ", "max_tokens"),
        1 => claude.stopped(1, "two, thr", "max_tokens"),
        number => claude.reply(number, Move::Say("ee.".into())),
    });
    let contract = expecting(r#"{ equals = "One, two, three." }"#);
    project(claude, &server, "", "", &contract).suite(0);
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn every_text_block_of_claudes_last_reply_is_in_the_answer() {
    let server = first(Vendor::Claude, || {
        let mut events = Vendor::Claude.events(0, Move::Say("One, ".into()));
        let mut second = Vendor::Claude.events(0, Move::Say("two.".into()))[1..4].to_vec();
        for event in &mut second {
            event["index"] = 1.into();
        }
        events.splice(4..4, second);
        Reply::events(&events)
    });
    let contract = expecting(r#"{ equals = "One, two." }"#);
    project(Vendor::Claude, &server, "", "", &contract).suite(0);
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_task_that_gemini_drops_for_going_in_circles_is_not_scored() {
    let server =
        Server::start(|seen| Vendor::Gemini.reply(seen.number, Move::Shell("true".into())));
    faults(
        &project(Vendor::Gemini, &server, "", "", SAYS_DONE),
        "resource",
    );
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn an_answer_that_claude_gives_through_a_tool_is_scored() {
    let server = scripted(Vendor::Claude, || {
        vec![Move::Call("StructuredOutput", json!({"total": 3}))]
    });
    let runner = r#"parameters = { json-schema = '{"type": "object", "properties": {"total": {"type": "integer"}}}' }"#;
    let contract = expecting(r#"{ that = "json.total", equals = 3 }"#);
    project(Vendor::Claude, &server, runner, "", &contract).suite(0);
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_refusal_that_codex_passes_over_is_the_answer() {
    let server = first(Vendor::Codex, || {
        let mut events = Vendor::Codex.events(0, Move::Say(String::new()));
        events[1]["item"]["content"] = json!([{"type": "refusal", "refusal": "Not that."}]);
        Reply::events(&events)
    });
    let contract =
        expecting(r#"{ equals = "Not that." }, { that = "status", equals = "refused" }"#);
    project(Vendor::Codex, &server, "", "", &contract).suite(0);
}
