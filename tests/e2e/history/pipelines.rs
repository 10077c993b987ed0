//! `ci`. The linters and the real Slurm are in `.ci/pipelines`.

use std::process::Command;

use crate::{
    pipeline::{append, greeter, scores},
    project::{BINARY, Project, Ran},
};

const WORKFLOW: &str = ".github/workflows/trialrun.yml";

#[test]
fn a_live_suite_is_on_pull_requests_only_with_its_gate_and_a_baseline() {
    let project = greeter(
        "thresholds = { pass_rate = \">= 1\" }\nfloors = { defect = 1 }",
        "",
    )
    .env("TOKEN", "made-up-token");
    project.replace(
        "evals.toml",
        "[runner.local]",
        "[runner.local]\nsecrets = [\"TOKEN\"]",
    );
    let on_pull_requests = || {
        let workflow = project.trialrun("ci --out -").exits(0).stdout;
        workflow
            .split("\n  smoke:")
            .next()
            .unwrap()
            .contains("secrets.TOKEN")
    };
    project.trialrun("run").exits(0);
    assert!(!on_pull_requests());
    append(
        &project,
        "evals.toml",
        "gate = { owner = \"support team\", flake_policy = \"Rerun once.\", rollback = \"Revert the skill.\" }",
    );
    assert!(!on_pull_requests());
    project.trialrun("accept").exits(0);
    assert!(on_pull_requests());
    project.replace("evals.toml", "gate = ", "# gate = ");
    assert!(!on_pull_requests());
}

#[test]
fn a_workflow_that_was_edited_is_not_overwritten() {
    let project = greeter("", "");
    project.trialrun("ci").exits(0).says(WORKFLOW);
    project.trialrun("ci").exits(0);
    for part in [
        "--tier deterministic",
        "--tier smoke",
        "--tier full",
        "schedule:",
        "release:",
        "upload-artifact",
    ] {
        assert!(project.read(WORKFLOW).contains(part), "{part}");
    }
    append(&project, WORKFLOW, "# mine");
    project.trialrun("ci --shards 3").exits(64).says("--force");
    assert!(project.read(WORKFLOW).contains("# mine"));
    project.trialrun("ci --shards 3 --force").exits(0);
    assert!(project.read(WORKFLOW).contains("shard: [1, 2, 3]"));
}

#[test]
fn a_path_stays_a_path_or_is_refused() {
    if crate::skip::without("git") {
        return;
    }
    let project = Project::empty()
        .file("it's here/evals.toml", "schema = 1")
        .file("${{ x }}/evals.toml", "schema = 1");
    for folder in ["it's here", "${{ x }}"] {
        crate::project::copy(greeter("", "").root(), &project.path(folder));
    }
    project.git("init -q");
    project
        .trialrun("ci --out - --manifest \"it's here/evals.toml\"")
        .exits(0)
        .says("--manifest \"./it's here/evals.toml\" run");
    project
        .trialrun("ci --out - --manifest '${{ x }}/evals.toml'")
        .exits(64)
        .says("rename it");
}

#[test]
fn the_kubernetes_jobs_script_gives_shards_that_merge() {
    let (project, results) = (greeter("", ""), Project::empty());
    let whole = scores(project.result("run --tier full", 0));
    project.trialrun("ci kubernetes").exits(64).says("--image");
    let job = project
        .trialrun("ci kubernetes --shards 2 --image mine --out -")
        .exits(0)
        .says("completionMode: Indexed")
        .stdout;
    let script = job
        .split_once("- |\n")
        .unwrap()
        .1
        .split_once("          env:")
        .unwrap()
        .0;
    let script = script
        .replace("/results", results.root().to_str().unwrap())
        .replace(" trialrun ", &format!(" {BINARY} "));
    for index in ["0", "1"] {
        let mut pod = Command::new("sh");
        pod.args(["-c", &script]).current_dir(project.root()).envs([
            ("JOB_COMPLETION_INDEX", index),
            ("TRIALRUN_SHARD_COUNT", "2"),
        ]);
        Ran::from(pod.output().unwrap()).exits(0);
    }
    assert_eq!(
        scores(project.result(&format!("merge {}", results.root().display()), 0)),
        whole
    );
}
