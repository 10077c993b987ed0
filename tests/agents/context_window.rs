//! Conversations that outgrow the model's context window.

use serde_json::json;

use crate::{
    model::{Move, Vendor},
    server::{Reply, Server},
    setup::{SAYS_DONE, faults, for_each_cli, project},
};

fn an_overflow_is_a_resource_fault(vendor: Vendor) {
    let error = match vendor {
        Vendor::Claude => {
            json!({"type": "invalid_request_error", "message": "prompt is too long: 210000 tokens > 200000 maximum"})
        }
        Vendor::Codex => json!({"code": "context_length_exceeded", "message": "Too long."}),
        Vendor::Gemini => {
            json!({"code": 400, "message": "The input token count exceeds the maximum number of tokens allowed."})
        }
    };
    let server = Server::start(move |_| Reply::json(400, json!({"type": "error", "error": error})));
    faults(&project(vendor, &server, "", "", SAYS_DONE), "resource");
    project(vendor, &server, "", "fail_on = [\"resource\"]", SAYS_DONE).suite(1);
}

for_each_cli!(an_overflow_is_a_resource_fault);

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn codex_compacts_through_the_relay_by_a_summary_or_on_the_server() {
    // Under this name, as with no `url`, it leaves the work to the server.
    let as_openai = "parameters = { model_providers = { trialrun = { name = \"OpenAI\" } } }";
    for (runner, sign) in [
        ("", "CONTEXT CHECKPOINT"),
        (as_openai, "compaction_trigger"),
    ] {
        let server = Server::start(|seen| {
            let next = match seen.number {
                0 => Move::Shell("true".into()),
                1 => Move::Say("A summary.".into()),
                _ => Move::Say("done".into()),
            };
            let mut events = Vendor::Codex.events(seen.number, next);
            if seen.number == 0 {
                events[2]["response"]["usage"] =
                    json!({"input_tokens": 399_000, "output_tokens": 10, "total_tokens": 399_010});
            } else if seen.body.contains("compaction_trigger") {
                events[1]["item"] = json!({"type": "compaction", "encrypted_content": "sealed"});
            }
            Reply::events(&events)
        });
        let suite = project(Vendor::Codex, &server, runner, "", SAYS_DONE).suite(0);
        assert!(server.seen()[1].body.contains(sign), "{sign}");
        assert_eq!(suite["usage"]["input_tokens"], 399_200);
    }
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_task_that_gemini_drops_at_a_full_window_is_not_scored() {
    let server = Server::start(|seen| {
        let mut events = Vendor::Gemini.events(seen.number, Move::Shell("true".into()));
        events[0]["candidates"][0]["content"]["parts"][0]["text"] = "done".into();
        events[1]["usageMetadata"] =
            json!({"promptTokenCount": 1_048_575, "totalTokenCount": 1_048_585});
        Reply::events(&events)
    });
    let never_compacts = "parameters = { model = { compressionThreshold = 2 } }";
    faults(
        &project(Vendor::Gemini, &server, never_compacts, "", SAYS_DONE),
        "resource",
    );
    assert_eq!(server.seen().len(), 1);
}
