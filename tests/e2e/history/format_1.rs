//! What 0.1.0 stored still opens, and means what it meant. The samples in `tests/stored` were written by that release.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use crate::{
    pipeline::{greeter, trials},
    project::{Project, copy, repository},
};

fn samples() -> PathBuf {
    repository().join("tests/stored")
}

fn sample_runs() -> Vec<PathBuf> {
    let entries = fs::read_dir(samples().join("runs")).unwrap();
    let runs: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    assert!(runs.len() >= 6);
    runs
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Every digest that a run stores and that a later run is compared by, each under a name that says where it is.
fn stored_digests(run: &Path) -> BTreeMap<String, Value> {
    let mut digests = BTreeMap::new();
    let plan = read_json(&run.join("plan.json"));
    for evaluation in plan["evaluations"].as_array().unwrap() {
        let suite = &evaluation["suite"]["id"];
        for field in ["digests", "settings", "runner", "judge"] {
            digests.insert(format!("{suite} {field}"), evaluation[field].clone());
        }
    }
    // A trial's last record is the one that names its referee.
    for trial in trials(run) {
        let name = &trial["name"];
        let is_verified = trial["evidence"]["observed"]["verify"].is_object();
        let kind = if is_verified { "verified" } else { "identity" };
        digests.insert(format!("{kind} {name}"), trial["identity"].clone());
        digests.insert(format!("referee {name}"), trial["referee"].clone());
    }
    digests
}

#[test]
fn an_unchanged_project_has_the_digests_that_it_had() {
    let project = Project::empty()
        .env("PINNED_REGION", "north")
        .env("PINNED_KEY", "made-up-key");
    copy(&samples().join("projects/format-1"), project.root());
    project.trialrun("run").exits(0);

    let then = stored_digests(&samples().join("runs/format-1-digests"));
    let now = stored_digests(&project.runs()[0]);
    assert_eq!(
        now.keys().collect::<Vec<_>>(),
        then.keys().collect::<Vec<_>>()
    );
    for (name, digest) in &then {
        // A `verify` now needs evidence that its tests ran, so what one passed in 0.1.0 must not be reused.
        assert_eq!(&now[name] != digest, name.starts_with("verified"), "{name}");
    }
    assert_eq!(then.len(), 30);
}

#[test]
fn every_sample_is_reported_with_the_result_that_it_stored() {
    for run in sample_runs() {
        let project = Project::empty();
        let reported = project.result(&format!("report {}", run.display()), 0);
        assert_eq!(
            reported,
            read_json(&run.join("result.json")),
            "{}",
            run.display()
        );
        project
            .trialrun(&format!("explain {}", run.display()))
            .exits(0);
    }
}

#[test]
fn todays_rules_change_only_the_trust_of_a_failing_suite_and_say_so() {
    for run in sample_runs() {
        let mut expected = read_json(&run.join("result.json"));
        let exit = expected["exit"].as_i64().unwrap() as i32;
        let ran = Project::empty()
            .trialrun(&format!("score {} --json -", run.display()))
            .exits(exit);
        let scored = ran.json();
        expected["scorer_version"] = json!(2);
        // 0.1.0 counted the wait for other suites in a suite's time.
        let suites = expected["suites"].as_array_mut().unwrap();
        for (position, suite) in suites.iter_mut().enumerate() {
            suite["duration_ms"] = scored["suites"][position]["duration_ms"].clone();
        }
        if run.ends_with("format-1-red") {
            let warning = "this run was stored under version 1 of the scoring rules, and version 2 gives another \
                           result: in `refund`, trust was does-not-meet and is unmeasured";
            ran.says(&format!("note: {warning}\n"));
            expected["suites"][0]["trust"] = json!("unmeasured");
            let help = "`trialrun report` shows what was stored";
            expected["problems"] =
                json!([{ "blocking": false, "place": null, "message": warning, "help": help }]);
        } else {
            ran.never_says("scoring rules");
        }
        assert_eq!(scored, expected, "{}", run.display());
    }
}

/// A run whose held-out case failed, stored as if by a version of the rules that gave its first case a failure too.
fn run_under_rules(version: u32) -> Project {
    let held_out = "[[case]]\nid = \"hidden\"\nsplit = \"held-out\"\ninput = \"Zed\"\nexpect = [{ equals = \"Howdy Zed\" }]";
    let project = greeter("", held_out);
    project.trialrun("run --split all").exits(1);
    let path = project.runs()[0].join("result.json");
    let mut result = read_json(&path);
    result["scorer_version"] = json!(version);
    result["suites"][0]["cases"][0]["passed"] = json!(0);
    result["suites"][0]["cases"][0]["failed"] = json!(1);
    fs::write(path, result.to_string()).unwrap();
    project
}

#[test]
fn only_score_applies_todays_rules_to_a_run_that_had_others() {
    let project = run_under_rules(99);
    assert_eq!(
        project.result("report", 0)["suites"][0]["cases"][0]["failed"],
        1
    );
    assert_eq!(
        project.result("trend", 0)["series"][0]["points"][0]["passing_cases"],
        1
    );
    project.trialrun("explain").exits(0).says("ada");

    let scored = project
        .trialrun("score --json -")
        .exits(1)
        .says("in `s`, some trials have other outcomes");
    assert_eq!(scored.json()["suites"][0]["cases"][0]["failed"], 0);

    let old_run = project.runs()[0].clone();
    project.trialrun("run --split all").exits(1);
    let comparison = project.result(
        &format!(
            "compare {} {}",
            project.runs()[1].display(),
            old_run.display()
        ),
        0,
    );
    assert_eq!(comparison["suites"][0]["gained"], 1);
}

#[test]
fn held_out_details_of_such_a_run_can_still_be_revealed() {
    let project = run_under_rules(99);
    project
        .trialrun("report --json -")
        .exits(0)
        .never_says("Howdy");
    let revealed = project.result("report --reveal", 0);
    assert_eq!(
        revealed["suites"][0]["cases"][2]["failure"]["expected"],
        "equals \"Howdy Zed\""
    );
}

#[test]
fn an_altered_result_is_invalid_as_far_as_any_rules_can_tell() {
    for version in [0, 1, 2] {
        let project = run_under_rules(version);
        for command in ["report", "explain", "score", "compare", "accept"] {
            project
                .trialrun(command)
                .exits(3)
                .says("does not follow from its evidence");
        }
    }
    let project = run_under_rules(99);
    let path = project.runs()[0].join("result.json");
    let mut result = read_json(&path);
    result["suites"][0]["cases"].as_array_mut().unwrap().pop();
    fs::write(path, result.to_string()).unwrap();
    project.trialrun("report").exits(3);
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let project = Project::empty();
    copy(&samples().join("runs/format-1-green"), &project.path("run"));
    project.replace("run/plan.json", "\"schema\":1", "\"schema\":99");
    project
        .trialrun("report run")
        .exits(3)
        .says("has format 99");
}
