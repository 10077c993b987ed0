//! What lies outside the snapshot is never served an old result. `same_verdict` has `--resume` and `--reuse`.

use super::{
    GOOD, LIVE,
    host::{start, wait_for_process},
};
use crate::{
    pipeline::append,
    project::{Project, Ran},
};

const SAYS_YES: &str =
    "echo \"$(grep -o 'VERDICT-[0-9a-f]*' | head -1)\" '{\"score\": 1, \"quotes\": [\"good\"]}'";

fn judged(target: &str) -> Project {
    let project = Project::shell_with(
        target,
        "",
        "repetitions = 1\ntier = 'full'",
        &format!("judge.runner = 'j'\nexpect = [{{ judge = 'Good?' }}]\n{GOOD}"),
    );
    append(
        &project,
        "evals.toml",
        "[runner.j]\ncommand = ['sh', 'judge.sh']",
    );
    project.file("judge.sh", SAYS_YES)
}

fn stale_parts(project: &Project) -> String {
    project.result("run --tier deterministic", 0)["skipped"][0]["replay"]["stale"].to_string()
}

fn accepted(project: Project) -> Project {
    project.trialrun("run").exits(0);
    project.trialrun("accept").exits(0);
    assert_eq!(stale_parts(&project), "[]");
    project
}

#[test]
fn a_judges_script_is_frozen_when_the_run_starts() {
    let project = judged("sleep .5; echo good");
    let mut run = start(&project, "run");
    wait_for_process(&mut run, "sleep");
    project.write("judge.sh", "exit 1");
    Ran::from(run.wait_with_output().unwrap()).exits(0);
}

#[test]
fn old_replies_do_not_stand_for_a_judge_whose_script_has_changed() {
    let project = accepted(judged("echo good"));
    project.replace("judge.sh", "\"score\": 1", "\"score\": 0");
    project
        .trialrun(&format!("score --current {:?}", project.runs()[0]))
        .exits(2);
    assert!(stale_parts(&project).contains("judge"));
}

#[test]
fn old_results_do_not_stand_for_a_program_outside_the_project_that_has_changed() {
    for (table, exit, part) in [
        ("[[verify]]\nid = 'v'", 3, "verify"),
        ("[[expect]]", 2, "oracle programs"),
    ] {
        let host = Project::empty().executable("check", "#!/bin/sh\necho true");
        let contract = format!("{GOOD}{table}\ncommand = [{:?}]", host.path("check"));
        let project = accepted(Project::shell_with(
            "echo good",
            "",
            "tier = 'full'",
            &contract,
        ));
        host.write("check", "#!/bin/sh\necho false; exit 1");
        project
            .trialrun(&format!("score --current {:?}", project.runs()[0]))
            .exits(exit);
        assert!(stale_parts(&project).contains(part));
    }
}

#[test]
fn a_baseline_is_stale_once_the_manifest_names_other_host_paths() {
    for (old, new) in [
        ("v1/data\"]", "v2/data\"]"),
        ("v1/data\" }", "v2/data\" }"),
        ("'deps'", "'other'"),
    ] {
        let host = Project::empty().file("v1/data", "").file("v2/data", "");
        let runner = format!(
            "read = [{0:?}]\nhome = {{ cfg = {0:?} }}",
            host.path("v1/data")
        );
        let project = Project::shell_with(
            "echo good",
            &runner,
            "tier = 'full'\n[workspace]\nprovision = ['deps']",
            GOOD,
        );
        let project = accepted(project.file("deps/a", "").file("other/a", ""));
        project.replace("evals.toml", old, new);
        assert!(stale_parts(&project).contains("runner"), "{old}");
    }
}

#[test]
fn shards_merge_only_if_they_had_the_same_dependencies() {
    let shard = |number: u32, version: &str| {
        let project =
            Project::shell_with("echo good", "", "[workspace]\nprovision = ['deps']", GOOD)
                .file("deps/lib", version)
                .file("deps/__pycache__/lib.pyc", number.to_string());
        project
            .trialrun(&format!("run --shard {number}/2"))
            .exits(0);
        project
    };
    let first = shard(1, "v1");
    for (version, exit) in [("v1", 0), ("v2", 3)] {
        let second = shard(2, version);
        first
            .trialrun(&format!(
                "merge {:?} {:?}",
                first.runs()[0],
                second.runs()[0]
            ))
            .exits(exit);
    }
}

#[test]
fn a_renewed_login_costs_no_trial() {
    let host = Project::empty().file("netrc", "password first-one");
    let runner = format!("home = {{ '.netrc' = {:?} }}", host.path("netrc"));
    let project = Project::shell_with("echo good", &runner, LIVE, GOOD);
    project.trialrun("run").exits(0);
    host.write("netrc", "password second-one");
    assert_eq!(project.result("run --reuse", 0)["suites"][0]["launches"], 0);
}
