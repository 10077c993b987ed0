//! Replay, resume, baselines, tiers and shards.

mod baselines;
mod format_1;
mod install_source;
mod manual;
mod pipelines;
mod plan_cost;
mod replay;
mod resume;
mod shards;
mod since;
mod tiers;

use std::{
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};

use crate::project::Project;

/// The newest run's id.
fn newest(project: &Project) -> String {
    project
        .runs()
        .last()
        .unwrap()
        .file_name()
        .unwrap()
        .to_str()
        .unwrap()
        .into()
}

/// A chat endpoint on loopback that keeps the prompts that it was sent.
struct Model {
    url: String,
    prompts: Arc<Mutex<Vec<String>>>,
}

impl Model {
    /// `answer` gives the reply's text, or an HTTP status.
    fn start(answer: impl Fn(&str) -> Result<String, u16> + Send + 'static) -> Self {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let model = Self {
            url: format!("http://{}/v1", server.server_addr()),
            prompts: Arc::default(),
        };
        let prompts = model.prompts.clone();
        thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let Ok(body) = serde_json::from_reader::<_, Value>(request.as_reader()) else {
                    continue;
                };
                let prompt = body["messages"][0]["content"].as_str().unwrap();
                prompts.lock().unwrap().push(prompt.into());
                let (status, content) = answer(prompt)
                    .map_or_else(|status| (status, String::new()), |text| (200, text));
                let reply = json!({ "choices": [{ "message": { "content": content }, "finish_reason": "stop" }] });
                let _ = request.respond(
                    tiny_http::Response::from_string(reply.to_string()).with_status_code(status),
                );
            }
        });
        model
    }

    fn runner(&self) -> String {
        format!(
            "adapter = \"chat\"\nmodel = \"m\"\nretries = 0\nurl = \"{}\"",
            self.url
        )
    }

    /// How many calls came since this was last asked.
    fn calls(&self) -> usize {
        std::mem::take(&mut *self.prompts.lock().unwrap()).len()
    }
}

/// Cases `c0`, `c1` and so on, whose input is their number and whose right answer is `right`.
fn numbered(cases: usize) -> String {
    let case = |number| {
        format!(
            "[[case]]\nid = \"c{number}\"\ninput = \"{number}\"\nexpect = [{{ equals = \"right\" }}]\n"
        )
    };
    (0..cases).map(case).collect()
}
