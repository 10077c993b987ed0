//! A `chat` runner, and the replies of a scripted model.

use serde_json::{Value, json};

use super::{
    KEY, LIVE, says_yes,
    server::{Reply, Server},
};
use crate::project::Project;

/// The keys of a runner that calls the model at `url`.
pub fn chat_runner(url: &str) -> String {
    format!("adapter = \"chat\"\nurl = \"{url}/v1\"\nmodel = \"m\"\nsecrets = [\"KEY\"]")
}

pub fn chat(server: &Server, runner: &str, suite: &str, contract: &str) -> Project {
    let runner = format!("{}\n{runner}", chat_runner(&server.url));
    Project::with_runner(&runner, suite, contract).env("KEY", KEY)
}

pub fn ending(message: Value, reason: &str) -> Reply {
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}});
    Reply::json(
        200,
        json!({"model": "served", "choices": [{"message": message, "finish_reason": reason}], "usage": usage}),
    )
}

pub fn saying(text: &str) -> Reply {
    ending(json!({"role": "assistant", "content": text}), "stop")
}

/// A whole reply of Anthropic's Messages API.
pub fn anthropic_message(content: Value, stop_reason: &str) -> Value {
    let usage = json!({"input_tokens": 10, "output_tokens": 2});
    json!({"type": "message", "model": "served", "content": content, "stop_reason": stop_reason, "usage": usage})
}

/// A contract of `count` cases that each want a yes.
pub fn many(count: usize) -> String {
    (0..count)
        .map(|number| {
            says_yes()
                .replace("\"a\"", &format!("\"c{number}\""))
                .replace("\"ask\"", &format!("\"ask {number}\""))
        })
        .collect()
}

/// A project of one case whose model gives `first`, and a yes from then on.
pub fn recovering(first: Reply, runner: &str) -> (Server, Project) {
    let server = Server::start(move |seen| match seen.number {
        0 => Reply(first.0.clone()),
        _ => saying("yes"),
    });
    let project = chat(&server, runner, LIVE, &says_yes());
    (server, project)
}
