//! A model's thinking is kept apart from its answer.

use serde_json::json;

use super::{
    LIVE, ONCE, case,
    model::{chat, ending, saying},
    server::{Reply, Server},
};
use crate::project::Project;

#[test]
fn only_what_follows_a_leading_think_block_is_scored_on_any_adapter() {
    let approves = "{ that = 'json.approve', equals = true }";
    let names_mars = "{ contains = 'Mars' }";
    let answers = [
        (
            "<think>Mars, perhaps? Too cold.</think>\nVenus",
            names_mars,
            1,
        ),
        ("<think>It is Mars, and", names_mars, 1),
        ("Write <think>Mars</think> there.", names_mars, 0),
        (
            "<think>\n```json\n{\"approve\": true}\n```\n</think>\n{\"approve\": false}",
            approves,
            1,
        ),
        (
            "\n<think>Looks safe.</think>\n\n{\"approve\": true}",
            approves,
            0,
        ),
        (
            "<think>```json\n{\"approve\": false}\n```</think>\n```json\n{\"approve\": true}\n```",
            approves,
            0,
        ),
    ];
    for (answer, expect, exit) in answers {
        let contract = case("'ask'", expect);
        Project::shell_with("cat answer", "", ONCE, &contract)
            .file("answer", answer)
            .suite(exit);
        chat(&Server::start(move |_| saying(answer)), "", LIVE, &contract).suite(exit);
        let service = Server::start(move |_| Reply::new(200, "text/plain", answer));
        let runner = format!("adapter = 'http'\nurl = '{}'", service.url);
        Project::with_runner(&runner, LIVE, &contract).suite(exit);
    }
}

#[test]
fn an_oracle_can_read_the_reasoning_however_it_came() {
    let expect = "{ equals = 'Venus' }, { that = 'reasoning', equals = 'Not Mars.' }";
    for message in [
        json!({"content": "<think> Not Mars. </think>Venus"}),
        json!({"content": "Venus", "reasoning_content": "Not Mars."}),
        json!({"content": "Venus", "reasoning": "Not Mars."}),
    ] {
        let server = Server::start(move |_| ending(message.clone(), "stop"));
        chat(&server, "", LIVE, &case("'ask'", expect)).suite(0);
    }
}

#[test]
fn reasoning_goes_back_to_the_model_once_a_tool_has_been_called() {
    let server = Server::start(|seen| {
        let mut message =
            json!({"content": "ok", "reasoning_content": format!("thought {}", seen.number)});
        if seen.number == 1 {
            message["tool_calls"] =
                json!([{"id": "c", "function": {"name": "look", "arguments": "{}"}}]);
        }
        ending(message, "stop")
    });
    let contract = "[[case]]\nid = 'a'\nexpect = [{ equals = 'ok' }]
        step = [{ input = 'one' }, { input = 'two' }, { input = { tool_results = ['seen'] } }]";
    chat(&server, "", LIVE, contract).suite(0);
    let seen = server.seen();
    assert!(!seen[1].body.contains("reasoning_content"));
    let messages = seen[2].json()["messages"].take();
    assert_eq!(messages[1]["reasoning_content"], "thought 0");
    assert_eq!(messages[3]["reasoning_content"], "thought 1");
}
