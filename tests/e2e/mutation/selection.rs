//! Which edits `mutate` tries, and how its work is cut up and taken up again.

use serde_json::Value;

use super::{AGENT, CASE, RULES, SKILL, items, listed, skill, skill_with, statuses, texts};
use crate::project::Project;

fn lines(edits: &Value) -> Vec<String> {
    let mut lines: Vec<_> = items(edits)
        .iter()
        .map(|edit| format!("{}:{}", edit["file"].as_str().unwrap(), edit["line"]))
        .collect();
    lines.dedup();
    lines
}

#[test]
fn list_launches_and_writes_nothing() {
    let project = skill();
    let ran = project
        .trialrun("mutate s --list")
        .exits(0)
        .says("skill/SKILL.md:2  Always → Never")
        .says("at most 22 launches");
    assert_eq!(ran.stdout.lines().count(), 7);
    assert!(!project.path(".trialrun").exists());
    project.trialrun("mutate s --list --min-score 1").exits(64);
}

#[test]
fn file_narrows_the_subject_or_names_another_file() {
    let project = skill()
        .file("skill/b.md", "Wait.\n")
        .file("other.md", "Wait.\n");
    assert_eq!(
        lines(&listed(&project, "--file '**/b.md'")),
        ["skill/b.md:1"]
    );
    assert_eq!(
        lines(&listed(&project, "--file '**/*.md'")),
        lines(&listed(&project, ""))
    );
    assert_eq!(
        lines(&listed(&project, "--file other.md --file skill/b.md")),
        ["other.md:1", "skill/b.md:1"]
    );
    project
        .trialrun("mutate s --file nowhere.md")
        .exits(64)
        .says("matches no file");
    project
        .trialrun("mutate s --file suite.toml")
        .exits(64)
        .says("matches no file");
    project
        .trialrun("mutate s --file '['")
        .exits(64)
        .says("not a glob");
}

#[test]
fn fixtures_links_and_what_is_not_text_are_left_alone() {
    let project = skill_with(AGENT, "", "fixtures = [\"skill/input.md\"]", CASE)
        .file("skill/input.md", "Wait.\n");
    project.write("skill/old.md", b"Caf\xe9 must open.\n");
    std::os::unix::fs::symlink("SKILL.md", project.path("skill/link.md")).unwrap();
    assert!(
        texts(&listed(&project, ""), "file")
            .iter()
            .all(|file| *file == SKILL)
    );
    project
        .trialrun("mutate s --list")
        .says("not UTF-8 text, and so not edited: skill/old.md");
    project
        .trialrun("mutate s --file skill/old.md")
        .exits(64)
        .says("skill/old.md is not UTF-8 text");
}

#[test]
fn what_cannot_be_mutated_is_refused() {
    skill().trialrun("mutate t").exits(64).says("no suite");
    Project::shell("echo yes", CASE)
        .trialrun("mutate s")
        .exits(64)
        .says("has no `subject`");
    skill()
        .file(SKILL, "# Title\n")
        .trialrun("mutate s")
        .exits(64)
        .says("no sentence, number or comparison");
    let records = Project::with_runner(
        "adapter = \"records\"\npath = \"r.jsonl\"",
        "subject = \"skill\"",
        CASE,
    );
    let records = records
        .file("r.jsonl", "{\"case\": \"a\", \"text\": \"yes\"}\n")
        .file(SKILL, RULES);
    records
        .trialrun("mutate s")
        .exits(64)
        .says("only reads records");
    skill()
        .file("suite.toml", "schema = 1\nnonsense = 1\n")
        .trialrun("mutate s")
        .exits(10);
}

#[test]
fn a_sample_is_fixed_by_its_seed() {
    let project = skill();
    let first = listed(&project, "--sample 3");
    assert_eq!(items(&first).len(), 3);
    assert!((1..5).any(|seed| listed(&project, &format!("--sample 3 --seed {seed}")) != first));
    assert_eq!(listed(&project, "--sample 99"), listed(&project, ""));
    let ran = project
        .trialrun("mutate s --sample 3 --json -")
        .exits(0)
        .says("a sample of 3 out of 7 edits");
    assert_eq!(
        texts(&ran.json()["suites"][0]["probes"], "id"),
        texts(&first, "id")
    );
    assert_eq!(ran.json()["partial"], true);
    project.trialrun("mutate s --sample 0").exits(64);
}

#[test]
fn probe_judges_one_edit_again() {
    let project = skill();
    let id = texts(&listed(&project, ""), "id")[3].to_owned();
    assert_eq!(
        statuses(&project.result(&format!("mutate s --probe {id}"), 0)),
        ["-", "unprotected", "-"]
    );
    project.replace("suite.toml", "contains = \"yes\"", "equals = \"yes\\nbot\"");
    assert_eq!(
        statuses(&project.result(&format!("mutate s --probe {id} --min-score 1"), 0)),
        ["-", "protected", "-"]
    );
}

#[test]
fn runner_and_model_choose_the_target() {
    let project = skill_with(
        AGENT,
        "",
        "repetitions = 1\nthresholds = { pass_rate = \">= 1\" }",
        CASE,
    );
    project.replace(
        "evals.toml",
        "runner = \"local\"",
        "runner = [\"local\", \"deaf\"]",
    );
    project.write(
        "evals.toml",
        project.read("evals.toml") + "[runner.deaf]\ncommand = [\"echo\", \"yes\"]\n",
    );
    let caught = |result: Value| {
        items(&result["suites"])
            .iter()
            .map(|s| s["mutation"][0]["caught"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(caught(project.result("mutate s", 0)), [3, 0]);
    let result = project.result("mutate s --runner local --model other", 0);
    assert_eq!(result["suites"][0]["runner"]["model"], "other");
    assert_eq!(caught(result), [3]);
}

#[test]
fn since_takes_only_new_and_changed_lines() {
    if crate::skip::without("git") {
        return;
    }
    let project = skill();
    for command in ["init -q", "add .", "commit -qm first"] {
        project.git(command);
    }
    let unchanged = project.result("mutate s --since HEAD --min-score 1", 0);
    assert_eq!(
        (&unchanged["verdict"], &unchanged["run"]),
        (&"unscored".into(), &Value::Null)
    );
    project.write(
        SKILL,
        format!("- Be new.\n{}", RULES.replace("bot", "robot")).replace('\n', "\r\n"),
    );
    project.write("skill/new.md", "Wait.\n");
    assert_eq!(
        lines(&listed(&project, "--since HEAD")),
        ["skill/SKILL.md:1", "skill/SKILL.md:3", "skill/new.md:1"]
    );
    assert_eq!(
        statuses(&project.result("mutate s --since HEAD", 0)),
        ["no-effect", "-", "unprotected", "-"]
    );
    project
        .trialrun("mutate s --since nowhere")
        .exits(64)
        .says("cannot find commit `nowhere`");
}

#[test]
fn a_run_cut_short_by_its_budget_resumes_without_repeating_a_launch() {
    let launches = |result: &Value| result["suites"][0]["launches"].as_u64().unwrap();
    let (project, whole) = (skill(), skill().result("mutate s", 0));
    let first = project.result("mutate s --max-launches 5 --min-score 0.4", 2);
    assert_eq!(launches(&first), 5);
    assert!(statuses(&first).contains(&"unmeasured"));
    let second = project.result("mutate s --resume --max-launches 4 --min-score 0.4", 2);
    let last = project.result(
        &format!("run --resume {}", first["run"].as_str().unwrap()),
        0,
    );
    assert_eq!([&second["run"], &last["run"]], [&first["run"]; 2]);
    assert_eq!(
        launches(&first) + launches(&second) + launches(&last),
        launches(&whole)
    );
    assert_eq!(
        last["suites"][0]["mutation"],
        whole["suites"][0]["mutation"]
    );
    assert_eq!(
        launches(&project.result("mutate s --resume --min-score 0.9", 11)),
        0
    );
}

#[test]
fn merged_shards_equal_the_whole_run() {
    let second = CASE.replace("\"a\"", "\"b\"");
    let project = skill_with(AGENT, "", "repetitions = 2", &format!("{CASE}{second}"));
    let mut listed_ids = 0;
    for shard in 1..=3 {
        assert_eq!(
            project.result(&format!("mutate s --min-score 0.9 --shard {shard}/3"), 0)["verdict"],
            "unscored"
        );
        listed_ids += items(&listed(&project, &format!("--shard {shard}/3"))).len();
    }
    let (merged, whole) = (
        project.result("merge .trialrun/runs", 11),
        project.result("mutate s --min-score 0.9", 11),
    );
    for key in ["mutation", "probes", "strength", "cases", "reasons"] {
        assert_eq!(merged["suites"][0][key], whole["suites"][0][key], "{key}");
    }
    assert_eq!(listed_ids, 7);
}
