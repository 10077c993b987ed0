//! Every token that is billed is counted, at the prices of the model that used it.

use serde_json::{Value, json};

use super::{
    LIVE, case,
    model::{anthropic_message, chat, saying},
    says_yes,
    server::{Reply, Server},
};

const PRICES: &str = "prices = { input = 2, cached = 1, output = 10 }";

fn using(usage: Value) -> Server {
    let choice = json!({"message": {"content": "yes"}, "finish_reason": "stop"});
    Server::start(move |_| Reply::json(200, json!({"choices": [choice], "usage": usage})))
}

#[test]
fn reasoning_is_counted_once_whether_inside_the_completion_or_beside_it() {
    for completion in [5, 500] {
        let server = using(json!({
            "prompt_tokens": 100,
            "completion_tokens": completion,
            "total_tokens": 600,
            "completion_tokens_details": {"reasoning_tokens": 495},
        }));
        let frugal = case(
            "'ask'",
            "{ equals = 'yes' }, { that = 'usage.cost < 0.001' }",
        );
        let usage = chat(&server, PRICES, LIVE, &frugal).suite(1)["usage"].take();
        assert_eq!(usage["output_tokens"], 500);
        assert_eq!(usage["cost"], 0.0052);
    }
}

#[test]
fn a_write_to_the_cache_costs_more_than_other_input() {
    let mut reply = anthropic_message(json!([{"type": "text", "text": "yes"}]), "end_turn");
    reply["usage"] = json!({
        "input_tokens": 0,
        "output_tokens": 0,
        "cache_read_input_tokens": 1_000_000,
        "cache_creation_input_tokens": 3_000_000,
        "cache_creation": {"ephemeral_1h_input_tokens": 1_000_000},
    });
    let server = Server::start(move |_| Reply::json(200, reply.clone()));
    let declared = PRICES.replace('}', ", cache_write = 7 }");
    for (prices, cost) in [
        (PRICES, 1.0 + 2.0 * 2.5 + 4.0),
        (&declared, 1.0 + 3.0 * 7.0),
    ] {
        let runner = format!("api = 'anthropic'\n{prices}");
        let usage = chat(&server, &runner, LIVE, &says_yes()).suite(0)["usage"].take();
        assert_eq!(usage["cost"], cost);
        assert_eq!(usage["input_tokens"], 4_000_000);
        assert_eq!(usage["cache_write_tokens"], 3_000_000);
    }
}

#[test]
fn another_model_is_not_priced_as_the_runners_own() {
    let server = Server::start(|_| saying("yes"));
    let project = chat(&server, PRICES, LIVE, &says_yes());
    let own = project
        .trialrun("run --model m --json -")
        .exits(0)
        .never_says("not used");
    assert_eq!(own.json()["suites"][0]["usage"]["cost"], 0.0026);

    let other = project.trialrun("run --model dearer --json -").exits(0);
    let usage = other.says("are not those of `dearer`").json()["suites"][0]["usage"].take();
    assert_eq!(usage["output_tokens"], 100);
    assert_eq!(usage.get("cost"), None);
}

#[test]
fn no_limit_on_cost_is_met_by_a_model_without_prices() {
    let server = Server::start(|_| saying("yes"));
    let cheap = case("'ask'", "{ equals = 'yes' }, { that = 'usage.cost < 1.0' }");
    let project = chat(&server, PRICES, LIVE, &cheap);
    project
        .trialrun("run --model dearer")
        .exits(64)
        .says("checks the cost");
    chat(&server, PRICES, LIVE, &says_yes())
        .trialrun("run --model dearer --max-cost 1")
        .exits(64)
        .says("--max-cost cannot be kept");
    assert!(server.seen().is_empty());
    project.trialrun("run --max-cost 1").exits(0);
}
