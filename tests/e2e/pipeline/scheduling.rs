//! How many trials run at once, and that it changes no result.

use std::{
    sync::{Arc, Mutex},
    thread,
};

use serde_json::json;

use super::{GREETER, GREETINGS, RUDE, greeter, scores};
use crate::project::Project;

#[test]
fn results_depend_neither_on_jobs_nor_on_case_order() {
    let project = greeter("", "");
    let serial = scores(project.result("run -j 1", 0));
    assert_eq!(scores(project.result("run -j 64", 0)), serial);
    let (first, second) = GREETINGS.split_once("\n\n").unwrap();
    let swapped = Project::shell_with(GREETER, "", "", &format!("{second}{first}\n{RUDE}"))
        .file("skill.md", "Hello")
        .suite(0);
    for key in ["measures", "strength", "trials"] {
        assert_eq!(swapped[key], serial["suites"][0][key]);
    }
    assert_eq!(
        swapped["probes"][0]["witness"],
        serial["suites"][0]["probes"][0]["witness"]
    );
}

/// Runs 1 + 3 × `wave` chat calls against a server that answers only whole waves, and returns the most in flight.
fn most_in_flight(wave: usize, runner: &str, flags: &str) -> usize {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let runner = format!(
        "adapter = \"chat\"\nmodel = \"m\"\nurl = \"http://{}/v1\"\n{runner}",
        server.server_addr()
    );
    let cases = (0..=3 * wave).map(|n| {
        format!("[[case]]\nid = \"c{n}\"\ninput = \"q{n}\"\nexpect = [{{ equals = \"fine\" }}]\n")
    });
    let suite = "repetitions = 1\ntimeout = \"20s\"\nthresholds = { pass_rate = \">= 1\" }";
    let project = Project::with_runner(&runner, suite, &cases.collect::<String>());
    let most = Arc::new(Mutex::new(0));
    let seen = most.clone();
    thread::spawn(move || {
        for size in [1, wave, wave, wave] {
            let mut held: Vec<_> = server.incoming_requests().take(size).collect();
            held.extend(std::iter::from_fn(|| server.try_recv().unwrap()));
            let mut most = seen.lock().unwrap();
            *most = held.len().max(*most);
            let reply =
                json!({ "choices": [{ "message": { "content": "fine" }, "finish_reason": "stop" }] }).to_string();
            held.into_iter().for_each(|request| {
                request
                    .respond(tiny_http::Response::from_string(&reply))
                    .unwrap()
            });
        }
    });
    project.trialrun(&format!("run {flags}")).exits(0);
    *most.lock().unwrap()
}

#[test]
fn a_live_runner_keeps_eight_calls_in_flight_unless_told_otherwise() {
    assert_eq!(most_in_flight(8, "", ""), 8);
    assert_eq!(most_in_flight(3, "concurrency = 3", "-j 20"), 3);
    assert_eq!(most_in_flight(2, "concurrency = 3", "-j 2"), 2);
}

#[test]
fn a_fault_in_preflight_stops_its_suite_before_more_is_spent() {
    let project = Project::shell_with(
        "exit 75",
        "fault_exit_codes = [75]\nretries = 0",
        "",
        GREETINGS,
    );
    let suite = project.suite(2);
    assert_eq!(
        (&suite["launches"], &suite["faults"]),
        (&json!(2), &json!({ "transport": 2 }))
    );
    assert_eq!(
        (&suite["cases"][0]["skipped"], &suite["cases"][1]["skipped"]),
        (&json!(2), &json!(2))
    );
}

#[test]
fn the_case_that_preflight_tries_does_not_depend_on_the_order_of_cases() {
    let (ada, bo) = GREETINGS.split_once("\n\n").unwrap();
    for contract in [format!("{ada}\n{bo}"), format!("{bo}{ada}")] {
        let script = "read -r name; [ $name = Bo ] && exit 75; echo wrong";
        Project::shell_with(
            script,
            "fault_exit_codes = [75]\nretries = 0",
            "",
            &contract,
        )
        .trialrun("run")
        .exits(1);
    }
}
