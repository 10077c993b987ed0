//! `run --since`: which changes reach which suites.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;

use super::{Model, numbered};
use crate::{
    pipeline::{append, column},
    project::Project,
    skip,
};

const NONE: [&str; 0] = [];

/// The scripted suite `s`, which sees the whole project, and `live`, whose model sees only its prompt.
fn committed(model: &Model) -> Project {
    let contract = format!(
        "schema = 1\nprompt = \"{{{{ read('style.txt') }}}} {{{{ input }}}}\"\ncases = \"rows/*.jsonl\"\n{}",
        numbered(1)
    );
    let row = |id| json!({ "id": id, "input": "x", "expect": [{ "equals": "right" }] }).to_string();
    let project = Project::shell_with("cat lib/answer", "", "subject = \"app\"", &numbered(1))
        .file("live.toml", contract)
        .file("rows/a.jsonl", row("a"))
        .file("rows/b.jsonl", row("b"))
        .file("lib/answer", "right")
        .file(".gitignore", "*.log\n");
    for path in [
        "app/main",
        "guide/rules",
        "shared/terms",
        "style.txt",
        "lib/other",
        "README.md",
        "docs/page",
    ] {
        project.write(path, "text");
    }
    symlink("../shared/terms", project.path("guide/terms")).unwrap();
    let live = format!(
        "[[suite]]\nid = \"live\"\nsubject = \"guide\"\ncontract = \"live.toml\"\nrunner = \"model\"\n\
         thresholds = {{ pass_rate = \">= 1\" }}\n[runner.model]\n{}\n[workspace]\nexclude = \"docs\"",
        model.runner()
    );
    append(&project, "evals.toml", &live);
    project.git("init -q");
    commit(&project);
    project
}

fn commit(project: &Project) {
    project.git("add -A");
    project.git("commit -qm change");
}

fn model() -> Model {
    Model::start(|_| Ok("right".into()))
}

/// The suites that are planned after `change`, which is then undone.
fn reached(project: &Project, change: impl FnOnce()) -> Vec<String> {
    change();
    let plan = project.result("plan --since HEAD", 0);
    project.git("reset -q --hard");
    project.git("clean -qfd");
    column(&plan["suites"], "id")
        .into_iter()
        .map(String::from)
        .collect()
}

fn reached_by_edit(project: &Project, path: &str) -> Vec<String> {
    reached(project, || {
        let old = fs::read_to_string(project.path(path)).unwrap_or_default();
        project.write(path, old + "\n");
    })
}

#[test]
fn a_change_reaches_the_suites_that_could_see_it() {
    if skip::without("git") {
        return;
    }
    let project = committed(&model());
    let edits: [(&str, &[&str]); 14] = [
        ("README.md", &[]),
        ("docs/page", &[]),
        ("debug.log", &[]),
        ("app/README.md", &["s"]),
        ("lib/answer", &["s"]),
        ("lib/new", &["s"]),
        ("suite.toml", &["s"]),
        ("live.toml", &["live"]),
        ("rows/a.jsonl", &["live"]),
        ("guide/rules", &["s", "live"]),
        ("shared/terms", &["s", "live"]),
        ("style.txt", &["s", "live"]),
        ("evals.toml", &["s", "live"]),
        (".gitignore", &["s", "live"]),
    ];
    for (path, suites) in edits {
        assert_eq!(reached_by_edit(&project, path), suites, "{path}");
    }
    for command in ["rm -q rows/b.jsonl", "mv guide/rules lib/rules"] {
        assert_eq!(
            reached(&project, || drop(project.git(command))),
            ["s", "live"]
        );
    }

    project.write("lib/other", "cat README.md");
    commit(&project);
    assert_eq!(reached_by_edit(&project, "README.md"), ["s"]);
}

#[test]
fn a_skill_in_a_workspace_of_its_own_is_reached_only_by_what_it_gets() {
    if skip::without("git") {
        return;
    }
    let project = Project::empty()
        .file("CLAUDE.md", "Notes.")
        .file("shop/stock.csv", "1")
        .file("kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#)
        .file("kit/hooks/hooks.json", "{}")
        .file(
            "evals/a.json",
            r#"[{"query": "Go.", "should_trigger": true}]"#,
        );
    for folder in ["skills/a", "skills/b", "kit/skills/c"] {
        let text = "---\nname: any\ndescription: Does it.\n---\nGo.\n";
        project.write(&format!("{folder}/SKILL.md"), text);
    }
    project.write("skills/extra/SKILL.md", project.read("skills/a/SKILL.md"));
    project.trialrun("init --agent claude").exits(0);
    project.replace("evals.toml", "\"empty\"", "\"shop\"");
    project.git("init -q");
    commit(&project);
    let edits: [(&str, &[&str]); 5] = [
        ("CLAUDE.md", &[]),
        ("skills/a/SKILL.md", &["a", "a-triggers"]),
        ("skills/b/notes.md", &["b", "a-triggers"]),
        ("kit/hooks/hooks.json", &["c"]),
        ("evals/a.json", &["a-triggers"]),
    ];
    for (path, suites) in edits {
        assert_eq!(reached_by_edit(&project, path), suites, "{path}");
    }
    assert!(reached_by_edit(&project, "shop/stock.csv").contains(&"b".into()));
    let removals = [("skills/extra", "a-triggers"), ("kit/.claude-plugin", "c")];
    for (path, suite) in removals {
        let remove = || drop(project.git(&format!("rm -qr {path}")));
        assert_eq!(reached(&project, remove), [suite]);
    }
}

#[test]
fn a_run_of_the_commit_shows_what_a_deterministic_suite_does_not_open() {
    if skip::without("git") {
        return;
    }
    let project = committed(&model());
    project.write("target.sh", "cat R*E.md > /dev/null; cat lib/answer");
    commit(&project);
    project.trialrun("run s").exits(0);
    assert_eq!(reached_by_edit(&project, "lib/other"), NONE);
    for path in ["lib/answer", "lib/new", "README.md"] {
        assert_eq!(reached_by_edit(&project, path), ["s"], "{path}");
    }
    project.write("lib/answer", "right\n");
    commit(&project);
    assert_eq!(reached_by_edit(&project, "lib/other"), ["s"]);
}

#[test]
fn a_run_that_launches_nothing_is_no_pass() {
    if skip::without("git") {
        return;
    }
    let model = model();
    let project = committed(&model);
    project.write("README.md", "Better.");
    commit(&project);
    let result = project.result("run --since HEAD~1 --against baseline", 0);
    assert_eq!((&result["verdict"], model.calls()), (&json!("unscored"), 0));
    assert_eq!(
        column(&result["skipped"], "reason"),
        ["no change since HEAD~1 reaches it"; 2]
    );
    project.trialrun("compare --if-baseline").exits(0);
    project
        .trialrun("run --since absent")
        .exits(64)
        .says("`absent`");

    project.write("lib/answer", "wrong");
    commit(&project);
    assert_eq!(
        column(&project.result("run --since HEAD~2", 1)["suites"], "id"),
        ["s"]
    );
    project
        .trialrun("ci --install true --out -")
        .says("--since \"origin/$GITHUB_BASE_REF\"");
}

#[test]
fn a_project_in_a_subfolder_sees_changes_above_it() {
    if skip::without("git") {
        return;
    }
    let inner = Project::shell("echo right", &numbered(1));
    let project = Project::empty()
        .file("package.json", "{}")
        .file("README.md", "Hello.");
    crate::project::copy(inner.root(), &project.path("app"));
    project.git("init -q");
    commit(&project);
    let planned =
        || project.result("--manifest app/evals.toml plan --since HEAD", 0)["suites"].take();
    project.write("README.md", "Better.");
    assert_eq!(planned(), json!([]));
    project.write("package.json", "{ }");
    assert_eq!(column(&planned(), "id"), ["s"]);
}

#[test]
fn under_strict_a_stale_baseline_blocks() {
    let model = model();
    let suite = "subject = \"guide\"\nthresholds = { pass_rate = \">= 1\" }";
    let project =
        Project::with_runner(&model.runner(), suite, &numbered(2)).file("guide", "Be right.");
    project.trialrun("run").exits(0);
    project.trialrun("accept").exits(0);
    project.write("README.md", "Hello.");
    project
        .trialrun("run --tier deterministic --strict")
        .exits(0);
    project.write("guide", "Be wrong.");
    project.trialrun("run --tier deterministic").exits(0);
    let blocked = project.trialrun("run --tier deterministic --strict");
    blocked
        .exits(11)
        .says("stale baseline blocks")
        .says("trialrun accept");
}
