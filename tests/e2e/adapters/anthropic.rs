//! `chat` with `api = "anthropic"`.

use serde_json::{Value, json};

use super::{
    KEY, LIVE, case, faults,
    model::{anthropic_message, chat},
    says_yes,
    server::{Reply, Server},
};

const API: &str = "api = 'anthropic'";

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// Gives these contents and stop reasons in turn, and a yes after them.
fn model(replies: Vec<(Value, &'static str)>) -> Server {
    Server::start(move |seen| {
        let yes = (json!([text("yes")]), "end_turn");
        let (content, reason) = replies.get(seen.number).cloned().unwrap_or(yes);
        Reply::json(200, anthropic_message(content, reason))
    })
}

#[test]
fn a_request_is_in_the_vendors_own_form() {
    let server = model(Vec::new());
    let input = "[{ role = 'system', content = 'Agree.' }, { role = 'user', content = 'A cat?' }]";
    let contract = case(input, "{ equals = 'yes' }") + "files = { 'a.gif' = 'given/a.gif' }";
    chat(
        &server,
        &format!("{API}\nparameters.system = 'Be brief.'"),
        LIVE,
        &contract,
    )
    .file("given/a.gif", "GIF89a")
    .suite(0);
    let seen = &server.seen()[0];
    assert_eq!(seen.path, "/v1/messages");
    assert_eq!(seen.headers["x-api-key"], KEY);
    assert_eq!(seen.headers["anthropic-version"], "2023-06-01");
    assert_eq!(seen.headers.get("authorization"), None);
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/gif", "data": "R0lGODlh"}});
    let expected = json!({
        "model": "m",
        "max_tokens": 4096,
        "system": [text("Be brief."), text("Agree.")],
        "messages": [{"role": "user", "content": [text("The file \"a.gif\":"), image, text("A cat?")]}],
    });
    assert_eq!(seen.json(), expected);
}

#[test]
fn thinking_goes_back_with_its_signature_and_a_turns_results_go_together() {
    let call =
        |id: &str| json!({"type": "tool_use", "id": id, "name": "look", "input": {"at": id}});
    let asks = json!([{"type": "thinking", "thinking": "Look first.", "signature": "s"}, call("a"), call("b")]);
    let server = model(vec![(asks.clone(), "tool_use")]);
    let contract = r#"
        [[case]]
        id = "a"
        step = [
            { input = "one", expect = [{ that = "reasoning == 'Look first.' && text == '' && tools[1].input.at == 'b'" }] },
            { input = { tool_results = ["1", "2"] }, expect = [{ equals = "yes" }] },
        ]"#;
    chat(&server, API, LIVE, contract).suite(0);
    let result =
        |id, content| json!({"type": "tool_result", "tool_use_id": id, "content": content});
    let expected = json!([
        {"role": "user", "content": [text("one")]},
        {"role": "assistant", "content": asks},
        {"role": "user", "content": [result("a", "1"), result("b", "2")]},
    ]);
    assert_eq!(server.seen()[1].json()["messages"], expected);
}

#[test]
fn a_reply_that_stopped_short_is_a_fault() {
    for (reason, class) in [
        ("max_tokens", "resource"),
        ("model_context_window_exceeded", "resource"),
        ("pause_turn", "parser"),
    ] {
        let server = model(vec![(json!([text("yes")]), reason)]);
        faults(&chat(&server, API, LIVE, &says_yes()), class);
    }
}

#[test]
fn a_conversation_goes_on_after_a_refusal_that_said_nothing() {
    let server = model(vec![(json!([]), "refusal")]);
    let contract = r#"
        [[case]]
        id = "a"
        step = [
            { input = "one", expect = [{ that = "status", equals = "refused" }] },
            { input = "two", expect = [{ equals = "yes" }] },
        ]"#;
    chat(&server, API, LIVE, contract).suite(0);
    let expected = json!([{"role": "user", "content": [text("one"), text("two")]}]);
    assert_eq!(server.seen()[1].json()["messages"], expected);
}
