//! `init` finds trigger sets, and gives each a routing suite.

use serde_json::{Value, json};

use super::skill;
use crate::{pipeline::column, project::Project};

const BOTH: &str = r#"[{"query": "Fill it in", "should_trigger": true}, {"query": "Hello", "should_trigger": false}]"#;

fn skills(names: &[&str]) -> Project {
    let project = Project::empty();
    for name in names {
        project.write(&format!("skills/{name}/SKILL.md"), skill(name));
    }
    project
}

/// The ids of the routing suites, once `check` has found them sound.
fn routing_suites(project: &Project) -> Vec<String> {
    let result = project.result("check", 0);
    let mut ids = column(&result["suites"], "id");
    ids.retain(|id| id.contains("triggers"));
    ids.sort();
    ids.into_iter().map(String::from).collect()
}

fn entries(project: &Project) -> Vec<Value> {
    let manifest: toml::Table = project.read("evals.toml").parse().unwrap();
    serde_json::from_value(json!(manifest["suite"])).unwrap()
}

#[test]
fn a_set_belongs_to_the_skill_that_holds_it_or_that_its_path_names() {
    let project = skills(&["pdf", "pdf-forms", "notes", "mail"])
        .file("skills/pdf/evals/evals.json", BOTH)
        .file("skills/pdf/evals/more-triggers.json", BOTH)
        .file("pdf-forms-workspace/trigger-eval.json", BOTH)
        .file(
            "evals/notes.jsonl",
            r#"{"query": "Note it", "should_trigger": true}"#,
        )
        .file("tests/fixtures/mail/SKILL.md", "Broken on purpose.")
        .file("tests/fixtures/other/SKILL.md", "Broken on purpose.")
        .file("tests/fixtures/mail/evals/triggers.json", BOTH);
    project
        .trialrun("init --agent claude")
        .exits(0)
        .says("skills/pdf: no case file")
        .says("pdf-forms-workspace/trigger-eval.json: a trigger set, for `pdf-forms-triggers`");
    assert_eq!(
        routing_suites(&project),
        ["notes-triggers", "pdf-forms-triggers", "pdf-triggers"]
    );
    project.trialrun("check pdf-triggers").says("4 cases");

    // The two with prompts of both kinds share an entry. The other has nothing to measure false triggers on.
    let entries = entries(&project);
    assert_eq!(column(&json!(entries), "workspace"), ["empty"; 3]);
    let has_limit = |entry: &Value| entry["thresholds"].get("false_trigger_rate").is_some();
    let limited: Vec<_> = entries.iter().filter(|entry| has_limit(entry)).collect();
    assert_eq!(
        limited[0]["subject"],
        json!(["skills/pdf", "skills/pdf-forms"])
    );
    assert_eq!(limited.len(), 1);
}

#[test]
fn a_set_for_the_whole_project_must_name_its_skills() {
    let routes = |name| json!([{"prompt": "Go", "expected_skill": name}]).to_string();
    let project = skills(&["pdf", "notes"])
        .file("evals/routing.json", routes("notes"))
        .file("evals/old.json", routes("gone"))
        .file("evals/vague.json", BOTH)
        .file("evals/wrong.json", BOTH.replace("true", "\"maybe\""));
    project
        .trialrun("init --agent claude")
        .exits(0)
        .says("evals/old.json is left out: it is about `gone`")
        .says("evals/vague.json is left out: it does not say which skill")
        .says("evals/wrong.json is left out");
    assert_eq!(routing_suites(&project), ["triggers"]);
}

#[test]
fn the_set_of_a_project_that_is_one_skill_is_found() {
    let project = Project::empty()
        .file("SKILL.md", skill("one"))
        .file("evals/triggers.json", BOTH);
    project.trialrun("init --agent claude").exits(0);
    assert_eq!(routing_suites(&project).len(), 1);
}

#[test]
fn a_later_set_is_added_once() {
    let project = skills(&["pdf"]);
    project.trialrun("init --agent claude").exits(0);
    for name in ["triggers", "more-triggers"] {
        project.write(&format!("skills/pdf/evals/{name}.json"), BOTH);
        for says in ["added to evals.toml", "nothing was added"] {
            project.trialrun("init --agent claude").exits(0).says(says);
        }
    }
    assert_eq!(routing_suites(&project), ["pdf-triggers", "pdf-triggers-2"]);
}

#[test]
fn without_an_agent_the_suite_is_in_comments() {
    let project = skills(&["pdf"]).file("skills/pdf/evals/triggers.json", BOTH);
    project.trialrun("init").exits(0).says("a trigger set");
    project.trialrun("init").exits(0).says("nothing was added");
    assert!(project.read("evals.toml").contains("# type = \"routing\""));
    assert_eq!(routing_suites(&project), [""; 0]);
}
