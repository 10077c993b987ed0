//! One case's refusal stops nothing, and a refused key stops its runner.

use serde_json::json;

use super::LIVE;
use crate::{
    adapters::server::{Reply, Server},
    pipeline::append,
    project::Project,
};

fn cases(inputs: [&str; 3]) -> String {
    let mut contract = String::from("expect = [{ contains = 'right' }]\n");
    for (id, input) in ["a", "b", "c"].into_iter().zip(inputs) {
        contract += &format!("[[case]]\nid = '{id}'\ninput = {{ path = '/{input}' }}\n");
    }
    contract
}

/// Answers with the status that the request names, or else with the word that it names.
fn server() -> Server {
    Server::start(|seen| {
        let request = format!("{} {}", seen.path, seen.body);
        let status = [401, 403]
            .into_iter()
            .find(|status| request.contains(&format!("/{status}")));
        let content = if request.contains("/right") {
            "right"
        } else {
            "wrong"
        };
        Reply::json(
            status.unwrap_or(200),
            json!({"choices": [{"message": {"content": content}, "finish_reason": "stop"}]}),
        )
    })
}

fn runner(adapter: &str, server: &Server) -> String {
    format!("adapter = '{adapter}'\nmodel = 'm'\nurl = '{}'", server.url)
}

#[test]
fn a_refusal_of_one_case_leaves_the_others_measured_at_any_width() {
    let server = server();
    for (adapter, refusal) in [("http", "403"), ("http", "401"), ("chat", "403")] {
        for inputs in [["right", refusal, "other"], [refusal, "right", "other"]] {
            let project = Project::with_runner(&runner(adapter, &server), LIVE, &cases(inputs));
            for jobs in [1, 4] {
                let suite = project.result(&format!("run -j {jobs}"), 1)["suites"][0].take();
                assert_eq!(suite["trials"]["completed"], 2);
                assert_eq!(suite["faults"], json!({"auth": 1}));
            }
        }
    }
}

#[test]
fn a_refused_key_costs_one_call_however_many_suites_use_it() {
    let server = server();
    let project = Project::with_runner(&runner("chat", &server), LIVE, &cases(["401"; 3]));
    append(
        &project,
        "evals.toml",
        &format!("[[suite]]\nid = 't'\ncontract = 'suite.toml'\nrunner = 'local'\n{LIVE}"),
    );
    let result = project.result("run -j 1", 2);
    assert_eq!(server.seen().len(), 1);
    for suite in result["suites"].as_array().unwrap() {
        assert_eq!(suite["faults"], json!({"auth": 1}));
    }
}

#[test]
fn a_stored_status_is_scored_by_todays_oracles_in_either_direction() {
    let server = server();
    let contract = "[[case]]\nid = 'a'\ninput = { path = '/403' }\nexpect = [{ that = 'http.status == 200' }, { contains = 'wrong' }]";
    let project = Project::with_runner(&runner("http", &server), LIVE, contract);
    project.trialrun("run").exits(2);
    project.replace("suite.toml", "== 200", "== 403");
    project.trialrun("score --current").exits(0);
    project.trialrun("run").exits(0);
    project.replace("suite.toml", "== 403", "== 200");
    project.trialrun("score --current").exits(2);
}
