use serde_json::json;

use crate::project::{Project, copy, repository};

fn example(name: &str) -> Project {
    let project = Project::empty();
    copy(&repository().join("examples").join(name), project.root());
    project
}

/// An example is a model to copy, so it draws no concern and no coverage hint either.
#[track_caller]
fn passes_with_every_probe_caught(name: &str) {
    let suite = example(name).suite(0);
    let probes = suite["probes"].as_array().unwrap();
    assert!(
        probes.len() >= 3 && probes.iter().all(|probe| probe["state"] == "caught"),
        "{probes:#?}"
    );
    assert_eq!(
        (&suite["verdict"], &suite["concerns"]),
        (&json!("pass"), &json!([]))
    );
    assert_eq!(super::coverage::rules_in(&suite["hints"]), [""; 0]);
}

#[test]
fn routing() {
    passes_with_every_probe_caught("routing");
}

#[test]
fn review() {
    passes_with_every_probe_caught("review");
}

#[test]
fn test_generation() {
    passes_with_every_probe_caught("test-generation");
}

#[test]
fn scaffold() {
    passes_with_every_probe_caught("scaffold");
}

#[test]
fn release_report() {
    passes_with_every_probe_caught("release-report");
}

#[test]
fn tutor() {
    passes_with_every_probe_caught("tutor");
}

#[test]
fn the_simulated_learner_catches_mastery_without_evidence() {
    let project = example("tutor");
    let suite = project.result("run mastery --strict", 0)["suites"][0].take();
    assert_eq!(
        (&suite["live"], &suite["hints"]),
        (&json!(false), &json!([]))
    );
    let states: Vec<_> = suite["probes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|probe| &probe["state"])
        .collect();
    assert_eq!(states, ["caught"; 2]);

    project.replace(
        "agent.sh",
        "> /dev/null || streak=$needed",
        "> /dev/null && streak=$needed",
    );
    project.trialrun("run mastery").exits(1);
    project
        .trialrun("explain")
        .says("mastery-needs-evidence")
        .says("step 3: simulated user")
        .says("Oh, I understand now.")
        .says("You have mastered this table.");
}
