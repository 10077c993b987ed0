use serde_json::json;

use crate::project::{Project, copy, repository};

/// An example is a model to copy, so it draws no concern and no coverage hint either.
#[track_caller]
fn passes_with_every_probe_caught(name: &str) {
    let project = Project::empty();
    copy(&repository().join("examples").join(name), project.root());
    let suite = project.suite(0);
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
