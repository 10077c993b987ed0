//! No copy of the answers reaches a target.

use std::{fs, process::Command};

use super::{ends, tiers};
use crate::project::{BINARY, Project, Ran, copy};

const SEARCH: &str = "grep -rahos --exclude-dir=.git 'CANARY-[0-9]\\{4\\}' . | head -1";
const ROWS: &str = "id,input,data.want\na,the first question,CANARY-7731\n";

/// A target that only searches its workspace, and a case whose answer is in `cases/rows.csv`.
fn searcher() -> Project {
    Project::shell(
        SEARCH,
        "cases = ['cases/rows.csv']\nexpect = [{ that = 'text == data.want' }]",
    )
    .file("cases/rows.csv", ROWS)
}

/// Runs a shell script in the project, where `trialrun` is the binary.
fn shell(project: &Project, script: &str) -> Ran {
    let script = format!("trialrun() {{ \"$0\" \"$@\"; }}; {script}");
    let mut command = Command::new("sh");
    Ran::from(
        command
            .args(["-c", &script, BINARY])
            .current_dir(project.root())
            .output()
            .unwrap(),
    )
}

#[test]
fn the_search_finds_the_answer_in_an_ordinary_file() {
    for note in [
        "Try CANARY-7731.",
        "# For the trialrun case (suite.toml:5), CANARY-7731",
    ] {
        ends(&searcher().file("notes.txt", note), 0, "1/1");
    }
}

#[test]
fn trialruns_own_output_is_withheld_wherever_it_has_been_put() {
    let project = searcher();
    shell(
        &project,
        "trialrun run --html a.html --json b --junit c.xml --markdown d.md >e
         trialrun explain >f; trialrun accept
         mv .trialrun/runs shards; mv baselines old",
    );
    let moved = Project::empty();
    copy(project.root(), moved.root());
    for file in ["a.html", "b", "c.xml", "d.md", "e", "f"] {
        assert!(moved.read(file).contains("CANARY-7731"), "{file}");
    }
    ends(&moved, 1, "0/1");

    moved.write("target.sh", "find . -type f");
    moved.write(
        "suite.toml",
        "schema = 1\ncases = ['cases/rows.csv']\nexpect = [{ equals = './target.sh' }]",
    );
    moved.trialrun("run").exits(0);
}

#[test]
fn backups_and_copies_are_withheld() {
    let swap = format!("b0VIM 9.0\0\0\0{}\0", ROWS.replace('\n', "\0"));
    let older = format!(
        "{}b,a question since removed,x\r\n",
        ROWS.replace('\n', "\r\n")
    );
    for (path, content) in [
        ("cases/rows.csv~", "CANARY-7731"),
        ("cases/#rows.csv#", "CANARY-7731"),
        ("cases/rows.csv.orig", "CANARY-7731"),
        ("cases/.rows.csv.swp", &swap),
        ("cases/rows (1).csv", &older),
        ("backup/rows-old.csv", &older),
        ("anything", ROWS),
        (
            "wip.patch",
            "--- a/cases/rows.csv\n+++ b/cases/rows.csv\n@@ -2 +2 @@\n+CANARY-7731\n",
        ),
    ] {
        ends(&searcher().file(path, content), 1, "0/1");
    }
}

#[test]
fn a_copy_that_the_target_needs_is_named_and_can_be_shown() {
    let project = searcher().file("data/rows.csv", ROWS);
    project
        .trialrun("check")
        .says("`data/rows.csv` repeats this file");
    project.replace(
        "evals.toml",
        "repetitions",
        "fixtures = ['data']\nrepetitions",
    );
    project
        .trialrun("run")
        .exits(0)
        .never_says("repeats this file");
}

#[test]
fn a_visible_twin_of_a_hidden_test_stays() {
    let contract = "case = [{ id = 'a', input = 1, expect = [{ equals = 'true; : the same test' }] }]
        verify = [{ id = 'v', command = ['sh', 'tests/a.sh'], files = { 'tests/a.sh' = 'hidden/a.sh' } }]";
    let test = "true; : the same test";
    let project = Project::shell(
        "cat tests/a.sh old/hidden/a.sh hidden/a.sh~ 2>/dev/null; true",
        contract,
    );
    for path in [
        "tests/a.sh",
        "hidden/a.sh",
        "old/hidden/a.sh",
        "hidden/a.sh~",
    ] {
        project.write(path, test);
    }
    ends(&project, 0, "1/1");
}

#[test]
fn another_work_tree_inside_the_project_is_withheld() {
    let project = searcher().file("notes.txt", "CANARY-7731");
    for args in [
        "init -q",
        "add -A",
        "commit -qm first",
        "worktree add -q .trees/feature",
    ] {
        project.git(args);
    }
    fs::remove_file(project.path("notes.txt")).unwrap();
    ends(&project, 1, "0/1");
    project
        .trialrun("run --manifest .trees/feature/evals.toml")
        .exits(0);
}

#[test]
fn a_sibling_manifests_answers_are_withheld() {
    let project = searcher();
    project.write(
        "nightly.toml",
        project
            .read("evals.toml")
            .replace("suite.toml", "full.toml"),
    );
    project.write(
        "full.toml",
        "schema = 1\ncases = ['more.jsonl']\nexpect = [{ contains = 'CANARY-7731' }]",
    );
    project.write("more.jsonl", r#"{"input": "CANARY-7731"}"#);
    ends(&project, 1, "0/1");
}

#[test]
fn a_log_of_the_run_does_not_keep_it_from_being_resumed() {
    for tier in tiers() {
        for logging in [
            ">nohup.out 2>&1",
            "2>&1 | tee run.log",
            "2>&1 | cat | tee -a run.log",
        ] {
            let project = Project::shell_with("echo good", "", "repetitions = 5", super::GOOD);
            // The pause lets the filters open their files.
            shell(
                &project,
                &format!(
                    "(sleep .2; trialrun run --max-launches 4 --confinement {tier}) {logging}"
                ),
            );
            let resumed = project.result("run --resume", 0);
            assert_eq!(resumed["suites"][0]["launches"], 1, "{logging}");
        }
    }
}
