//! Each adapter in a judge's place.

use std::{
    io::Write,
    sync::{Arc, Condvar, Mutex},
    thread,
    time::Duration,
};

use serde_json::json;

use super::{
    KEY, LIVE, case, faults,
    model::{anthropic_message, chat_runner, ending, saying},
    server::{Reply, Server},
    sockets::{listen, read_request},
};
use crate::project::Project;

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

#[test]
fn a_judge_may_speak_anthropics_api() {
    let model = Server::start(|seen| {
        let content = json!([{"type": "text", "text": verdict(&seen.body)}]);
        Reply::json(200, anthropic_message(content, "end_turn"))
    });
    judged_by(&format!("{}\napi = 'anthropic'", chat_runner(&model.url)))
        .env("KEY", KEY)
        .suite(0);
    assert_eq!(model.seen()[0].path, "/v1/messages");
}

#[test]
fn a_verdict_that_a_judge_only_thinks_does_not_count() {
    let drafting = Server::start(|seen| {
        let draft = verdict(&seen.body);
        let last_word = draft.replace("\"score\":1", "\"score\":0");
        saying(&format!("<think>{draft}</think>{last_word}"))
    });
    let silent = Server::start(|seen| saying(&format!("<think>{}</think>", verdict(&seen.body))));
    let judged = |model: &Server| judged_by(&chat_runner(&model.url)).env("KEY", KEY);
    judged(&drafting).suite(1);
    faults(&judged(&silent), "judge");
}

#[test]
fn a_judge_is_not_shown_what_the_target_only_thought() {
    let model = Server::start(|seen| saying(&verdict(&seen.body)));
    judged_by(&chat_runner(&model.url))
        .env("KEY", KEY)
        .file(
            "target.sh",
            "echo '<think>I could say so sorry.</think>Tough.'",
        )
        .suite(1);
}

#[test]
fn a_judge_whose_reply_is_filtered_is_asked_once_and_fails_nobody() {
    let model =
        Server::start(|seen| ending(json!({"content": verdict(&seen.body)}), "content_filter"));
    faults(
        &judged_by(&chat_runner(&model.url)).env("KEY", KEY),
        "judge",
    );
    assert_eq!(model.seen().len(), 1);
}

#[derive(Default)]
struct InFlight {
    now: usize,
    most: usize,
}

/// Counts the calls that overlap at one server.
#[derive(Default)]
struct Overlap {
    calls: Mutex<InFlight>,
    changed: Condvar,
}

impl Overlap {
    /// Stays in flight until `wanted` calls have overlapped, and a little longer so that one too many would show.
    fn hold(&self, wanted: usize) {
        let mut calls = self.calls.lock().unwrap();
        calls.now += 1;
        calls.most = calls.most.max(calls.now);
        self.changed.notify_all();
        let patience = Duration::from_secs(10);
        drop(
            self.changed
                .wait_timeout_while(calls, patience, |calls| calls.most < wanted),
        );
        thread::sleep(Duration::from_millis(100));
        self.calls.lock().unwrap().now -= 1;
    }
}

/// Starts a model that holds each call about a `crowd` until `wanted` of them overlap.
fn crowded_model(wanted: usize, answer: fn(&str) -> String) -> (String, Arc<Overlap>) {
    let overlap = Arc::new(Overlap::default());
    let counted = overlap.clone();
    let port = listen(move |mut stream| {
        let request = read_request(&stream)?;
        if request.contains("crowd") {
            counted.hold(wanted);
        }
        let reply = saying(&answer(&request)).header("connection: close");
        stream.write_all(reply.0.as_bytes())
    });
    (chat_runner(&format!("http://127.0.0.1:{port}")), overlap)
}

#[test]
fn a_judges_concurrency_is_reached_while_the_target_keeps_its_own() {
    // Preflight runs the first case alone, so that one is not held.
    let mut contract = String::from(
        "judge.runner = 'judge'\nexpect = [{ judge = 'It apologises.' }]\n[[case]]\nid = 'a'\ninput = 'first'\n",
    );
    for number in 0..14 {
        contract += &format!("[[case]]\nid = 'c{number}'\ninput = 'crowd {number}'\n");
    }
    for (target_keys, flags, of_target, of_judge) in [
        ("", "", 8, 12),
        ("concurrency = 3", "", 3, 12),
        ("concurrency = 3", "-j 10", 3, 10),
    ] {
        let (target, target_calls) = crowded_model(of_target, |_| "so sorry".into());
        let (judge, judge_calls) = crowded_model(of_judge, verdict);
        let runners = format!("{target}\n{target_keys}\n[runner.judge]\n{judge}\nconcurrency = 12");
        Project::with_runner(&runners, LIVE, &contract)
            .env("KEY", KEY)
            .result(&format!("run {flags}"), 0);
        let most = [target_calls, judge_calls].map(|overlap| overlap.calls.lock().unwrap().most);
        assert_eq!(most, [of_target, of_judge], "{target_keys} {flags}");
    }
}
