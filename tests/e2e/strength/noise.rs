//! Witness selection against a seeded stand-in for a model that fails one trial in ten.

use std::{collections::HashMap, thread};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::project::Project;

const CASES: usize = 20;
const PROBES: usize = 20;
const SEEDS: u64 = 10;

fn seed_from(text: &str) -> u64 {
    u64::from_be_bytes(Sha256::digest(text)[..8].try_into().unwrap())
}

/// Its luck depends on the seed, the prompt and how often it has seen that prompt, so not on the order of calls.
fn model(seed: u64) -> String {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", server.server_addr());
    thread::spawn(move || {
        let mut asked = HashMap::<String, u64>::new();
        for mut request in server.incoming_requests() {
            let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
            let prompt = body["messages"][0]["content"].as_str().unwrap().to_owned();
            let (skill, case) = prompt.rsplit_once("case ").unwrap();
            let times = asked
                .entry(prompt.clone())
                .and_modify(|times| *times += 1)
                .or_default();
            let mut luck = fastrand::Rng::with_seed(seed_from(&format!("{seed} {times} {prompt}")));
            let failure = if skill.contains(&format!("break<{}>", case.trim())) {
                0.9
            } else {
                0.1
            };
            let content = if luck.f64() < failure {
                "wrong"
            } else {
                "right"
            };
            let reply = json!({ "choices": [{ "message": { "content": content }, "finish_reason": "stop" }] });
            request
                .respond(tiny_http::Response::from_string(reply.to_string()))
                .unwrap();
        }
    });
    url
}

/// The share of probes caught, and the launches that each took beyond the clean trials.
fn measure(edit: impl Fn(usize) -> String) -> (f64, f64) {
    let cases = (0..CASES).map(|case| format!("[[case]]\nid = \"c{case}\"\ninput = \"{case}\"\n"));
    let probes = (0..PROBES).map(|probe| {
        format!(
            "[[probe]]\nid = \"p{probe}\"\nfile = \"skill.md\"\nreplace = \"Behave.\"\nwith = \"{}\"\n",
            edit(probe)
        )
    });
    let head =
        "prompt = \"{{ read('skill.md') }} case {{ input }}\"\n[[expect]]\nequals = \"right\"\n";
    let contract = head.to_owned() + &cases.chain(probes).collect::<String>();
    let (mut caught, mut launches) = (0, 0);
    for seed in 0..SEEDS {
        let runner = format!(
            "adapter = \"chat\"\nmodel = \"stand-in\"\nurl = \"{}\"",
            model(seed)
        );
        let suite = "thresholds = { pass_rate = \">= 0.5\" }\nfloors = { defect = 0.05 }";
        let project = Project::with_runner(&runner, suite, &contract).file("skill.md", "Behave.");
        let suite = project.trialrun("run -j 1 --json -").json()["suites"][0].take();
        assert_eq!(
            (&suite["faults"], &suite["strength"]["defect"]["total"]),
            (&json!({}), &json!(PROBES))
        );
        let probes = suite["probes"].as_array().unwrap().iter();
        caught += probes
            .filter(|probe| probe["state"] == "caught")
            .inspect(|probe| assert!(probe["p"].is_number()))
            .count();
        launches += suite["launches"].as_u64().unwrap() as usize - CASES * 3;
    }
    let all = (PROBES * SEEDS as usize) as f64;
    println!(
        "caught {caught} of {all}, with {:.1} launches a probe",
        launches as f64 / all
    );
    (caught as f64 / all, launches as f64 / all)
}

#[test]
fn most_real_defects_are_caught() {
    let (rate, launches) = measure(|probe| format!("break<{probe}>"));
    assert!(
        rate >= 0.7 && launches < CASES as f64 * 3.0 / 2.0,
        "{rate} {launches}"
    );
}

#[test]
fn harmless_edits_are_seldom_caught() {
    let (rate, _) = measure(|probe| format!("Behave well {probe} times."));
    assert!(rate <= 0.05, "{rate}");
}
