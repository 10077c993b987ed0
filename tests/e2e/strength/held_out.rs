//! Held-out cases and probes stay unlaunched, and then closed.

use serde_json::json;

use crate::pipeline::{column, greeter, trials};

const HELD_OUT: &str = r#"
[[case]]
id = "hidden"
split = "held-out"
input = "Zelda"
expect = [{ equals = "Howdy Zelda" }]

[[case]]
id = "lax"
split = "held-out"
input = "Yusuf"
expect = [{ matches = ". Yusuf" }]

[[probe]]
id = "veiled"
split = "held-out"
file = "skill.md"
replace = "Hello"
with = "Wotcher"
"#;

#[test]
fn a_development_run_never_launches_them() {
    let project = greeter("", HELD_OUT);
    let suite = project.suite(0);
    assert_eq!(
        (
            column(&suite["cases"], "id"),
            column(&suite["probes"], "id")
        ),
        (vec!["ada", "bo"], vec!["rude"])
    );
    assert!(
        trials(&project.runs()[0])
            .iter()
            .all(|trial| ["ada", "bo"].contains(&trial["name"]["case"].as_str().unwrap()))
    );
    project
        .trialrun("run --case hidden")
        .exits(64)
        .says("--split held-out");
}

#[test]
fn only_id_class_and_outcome_show_until_reveal() {
    let project = greeter("", HELD_OUT);
    for command in ["run --split held-out", "run --split all", "score"] {
        let ran = project
            .trialrun(&format!("{command} --json -"))
            .exits(1)
            .says("hidden")
            .says("veiled");
        let probes = ran.json()["suites"][0]["probes"].take();
        let expected = json!({ "id": "veiled", "class": "defect", "state": "missed", "reason": null, "split": "held-out" });
        assert_eq!(probes.as_array().unwrap().last(), Some(&expected));
        ran.never_says("Zelda")
            .never_says("Yusuf")
            .never_says("Wotcher");
    }
    project
        .trialrun("score --reveal")
        .exits(1)
        .says("Howdy Zelda")
        .says("Wotcher Yusuf");
    project
        .trialrun("run --split held-out --reveal")
        .exits(1)
        .says("Howdy Zelda");
    assert!(
        !std::fs::read_to_string(project.runs().last().unwrap().join("result.json"))
            .unwrap()
            .contains("Zelda")
    );
}

#[test]
fn a_suite_that_is_all_held_out_is_shown_as_skipped_and_not_as_passed() {
    let project = crate::project::Project::shell("echo", HELD_OUT).file("skill.md", "Hello");
    project.trialrun("run").exits(64).says("--split held-out");
    project.write(
        "open.toml",
        "schema = 1\n[[case]]\nid = \"a\"\nexpect = [{ equals = \"hi\" }]",
    );
    project.write("target.sh", "echo hi");
    crate::pipeline::append(
        &project,
        "evals.toml",
        "[[suite]]\nid = \"t\"\ncontract = \"open.toml\"\nrunner = \"local\"",
    );
    let result = project.result("run", 0);
    assert_eq!(
        (
            column(&result["suites"], "id"),
            column(&result["skipped"], "suite")
        ),
        (vec!["t"], vec!["s"])
    );
}
