//! `ci`. The linters and the real Slurm are in `.ci/pipelines`.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;

use crate::{
    pipeline::{append, greeter, scores},
    project::{BINARY, Project, Ran, repository},
};

const WORKFLOW: &str = ".github/workflows/trialrun.yml";
const GATE: &str = r#"thresholds = { pass_rate = ">= 1" }
floors = { defect = 1 }
gate = { owner = "support team", flake_policy = "Rerun once.", rollback = "Revert the skill." }"#;

/// A project whose runner is an agent CLI with these further keys. No real CLI is ever started.
fn agent(adapter: &str, keys: &str) -> Project {
    let project = greeter(GATE, "");
    let runner = format!(
        "adapter = \"{adapter}\"\nmodel = \"m\"\nurl = \"http://127.0.0.1:9\"\nretries = 0\ncommand = [\"false\"]\n{keys}"
    );
    project.replace("evals.toml", r#"command = ["sh", "target.sh"]"#, &runner);
    project.file("login.json", "{}")
}

/// What follows `start`, up to `end`.
#[track_caller]
fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = text.split_once(start).expect(start);
    rest.split_once(end).expect(end).0
}

/// The names of the secrets that the workflow asks for. The Kubernetes job must ask for the same, and wait on none.
#[track_caller]
fn secrets_of(project: &Project) -> Vec<String> {
    let workflow = project
        .trialrun("ci --install true --out -")
        .exits(0)
        .stdout;
    let names: Vec<_> = between(&workflow, "\n  smoke:", "\n  full:")
        .lines()
        .filter(|line| line.contains("secrets."))
        .map(|line| between(line, "secrets.", " }}").to_owned())
        .collect();
    let job = project.trialrun("ci kubernetes --image x --out -").exits(0);
    let optional: Vec<_> = job
        .stdout
        .lines()
        .filter(|line| line.contains("secretKeyRef"))
        .map(|line| between(line, "key: \"", "\", optional: true"))
        .collect();
    assert_eq!(optional, names);
    names
}

/// The script of one of the job's two pods, with `results` for the claim and `trialrun` for the program.
fn pod(project: &Project, results: &Project, trialrun: &Path, index: &str) -> Command {
    let job = project
        .trialrun("ci kubernetes --shards 2 --image mine --out -")
        .exits(0)
        .says("completionMode: Indexed")
        .stdout;
    let script = between(&job, "- |\n", "          env:");
    // Kubernetes would rewrite these before the shell saw them.
    assert!(!script.contains("$(") && !script.contains("$$"));
    let script = script
        .replace("/results", results.root().to_str().unwrap())
        .replace(" trialrun ", &format!(" {} ", trialrun.display()));
    let mut pod = Command::new("sh");
    pod.args(["-c", &script]).current_dir(project.root()).envs([
        ("JOB_COMPLETION_INDEX", index),
        ("TRIALRUN_SHARD_COUNT", "2"),
    ]);
    pod
}

#[track_caller]
fn wait_for_file(path: &Path) {
    let deadline = Instant::now() + Duration::from_secs(20);
    while !path.exists() {
        assert!(Instant::now() < deadline, "no {}", path.display());
        thread::sleep(Duration::from_millis(10));
    }
}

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
        let workflow = project
            .trialrun("ci --install true --out -")
            .exits(0)
            .stdout;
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
    project
        .trialrun("ci --install true")
        .exits(0)
        .says(WORKFLOW);
    project.trialrun("ci --install true").exits(0);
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
    project
        .trialrun("ci --install true --shards 3")
        .exits(64)
        .says("--force");
    assert!(project.read(WORKFLOW).contains("# mine"));
    project
        .trialrun("ci --install true --shards 3 --force")
        .exits(0);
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
    for folder in ["it's here", "${{ x }}", "a$$b"] {
        crate::project::copy(greeter("", "").root(), &project.path(folder));
    }
    project.git("init -q");
    project
        .trialrun("ci --install true --out - --manifest \"it's here/evals.toml\"")
        .exits(0)
        .says("--manifest \"./it's here/evals.toml\" run");
    project
        .trialrun("ci --install true --out - --manifest '${{ x }}/evals.toml'")
        .exits(64)
        .says("rename it");
    project
        .trialrun("ci kubernetes --image x --out - --manifest 'a$$b/evals.toml'")
        .exits(64)
        .says("rename it");
}

#[test]
fn the_kubernetes_jobs_script_gives_shards_that_merge() {
    let (project, results) = (greeter("", ""), Project::empty());
    let whole = scores(project.result("run --tier full", 0));
    project.trialrun("ci kubernetes").exits(64).says("--image");
    for index in ["0", "1"] {
        let mut pod = pod(&project, &results, Path::new(BINARY), index);
        Ran::from(pod.output().unwrap()).exits(0);
    }
    assert_eq!(
        scores(project.result(&format!("merge {}", results.root().display()), 0)),
        whole
    );
}

#[test]
fn a_pod_passes_sigterm_on_once_and_keeps_the_interrupted_run() {
    // It stores its run only when the test lets it, and gives up after 30 s so as not to outlive a failed test.
    let stand_in = "#!/bin/sh
trap 'echo TERM >>signals' TERM
touch started
for _ in $(seq 600); do [ -e finish ] || sleep 0.05; done
mkdir -p .trialrun/runs/interrupted
exit 130
";
    let project = greeter("", "").executable("stand-in", stand_in);
    let results = Project::empty();
    let shell = pod(&project, &results, &project.path("stand-in"), "1")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let pid = Pid::from_raw(shell.id().try_into().unwrap());
    wait_for_file(&project.path("started"));
    kill(pid, Signal::SIGTERM).unwrap();
    wait_for_file(&project.path("signals"));
    kill(pid, Signal::SIGTERM).unwrap();
    thread::sleep(Duration::from_millis(200));
    project.write("finish", "");
    Ran::from(shell.wait_with_output().unwrap()).exits(130);
    assert_eq!(project.read("signals"), "TERM\n");
    assert!(results.path("1/interrupted").is_dir());
}

#[test]
fn a_pod_ends_with_its_shards_exit_code() {
    let stand_in = "#!/bin/sh\nmkdir -p .trialrun/runs/faulty\nexit 2\n";
    let project = greeter("", "").executable("stand-in", stand_in);
    let results = Project::empty();
    let mut pod = pod(&project, &results, &project.path("stand-in"), "0");
    Ran::from(pod.output().unwrap()).exits(2);
    assert!(results.path("0/faulty").is_dir());
}

#[test]
fn the_workflow_builds_trialrun_from_git_once_unless_told_how() {
    let project = greeter("", "");
    project
        .trialrun("ci --out - --git https://example.com/t.git --rev abc")
        .exits(0)
        .says("TRIALRUN_GIT: \"https://example.com/t.git\"")
        .says("TRIALRUN_REV: \"abc\"")
        .says("actions/cache/restore")
        .never_says("vars.");
    project
        .trialrun("ci --out - --git https://example.com/t.git")
        .exits(64);
    project
        .trialrun("ci --out - --install 'sh install.sh'")
        .exits(0)
        .says("sh install.sh\n")
        .never_says("cargo install")
        .never_says("actions/cache");
}

#[test]
fn agents_are_installed_at_their_tested_versions_whatever_the_package_manager() {
    let tested = fs::read_to_string(repository().join("tests/agents/package.json")).unwrap();
    let tested: Value = serde_json::from_str(&tested).unwrap();
    for adapter in ["claude", "codex", "gemini"] {
        let workflow = agent(adapter, "")
            .trialrun("ci --install true --out -")
            .exits(0)
            .says("package-manager-cache: false")
            .stdout;
        let pinned = between(&workflow, "npm install --global ", "\n");
        let (package, version) = pinned.rsplit_once('@').unwrap();
        assert_eq!(tested["dependencies"][package], version);
    }
}

#[test]
fn the_gated_job_is_skipped_where_github_gives_no_secrets() {
    let project = greeter(GATE, "");
    project.replace("evals.toml", "command =", "model = \"m\"\ncommand =");
    project.trialrun("run").exits(0);
    project.trialrun("accept").exits(0);
    let workflow = project
        .trialrun("ci --install true --out -")
        .exits(0)
        .stdout;
    let condition = between(&workflow, "  gated:\n    if: ", "\n");
    assert_eq!(
        condition.split(" && ").collect::<Vec<_>>(),
        [
            "github.event_name == 'pull_request'",
            "github.event.pull_request.head.repo.full_name == github.repository",
            "github.actor != 'dependabot[bot]'",
        ]
    );
    let job = between(&workflow, "\n  gated:", "\n  smoke:");
    assert!(
        job.contains("--against baseline --since") && !job.contains("compare"),
        "{job}"
    );
}

#[test]
fn a_pull_request_with_a_defect_is_annotated() {
    let project = greeter("", "");
    let workflow = project
        .trialrun("ci --install true --out -")
        .exits(0)
        .stdout;
    let job = between(&workflow, "\n  deterministic:", "\n  smoke:");
    let step = between(job, "name: Annotate", "- name:");
    assert!(step.contains("if: ${{ !cancelled() }}"));
    append(&project, "evals.toml", "no_such_key = 1");
    let mut check = project.command(between(step, " trialrun ", "\n"));
    Ran::from(check.env("GITHUB_ACTIONS", "true").output().unwrap())
        .says("::error file=evals.toml,");
}

#[test]
fn an_agent_with_no_other_way_to_sign_in_is_given_its_key() {
    for keys in [
        "",
        r#"secrets = ["ANTHROPIC_API_KEY"]"#,
        r#"env = { ANTHROPIC_API_KEY = "" }"#,
        r#"pass_env = ["CLAUDE_CODE_OAUTH_TOKEN"]"#,
        r#"home = { ".claude/settings.json" = "login.json" }"#,
    ] {
        let secrets = secrets_of(&agent("claude", keys));
        assert_eq!(secrets, ["ANTHROPIC_API_KEY"], "{keys}");
    }
    let project = agent("codex", r#"secrets = ["TRACKER_TOKEN"]"#);
    assert_eq!(secrets_of(&project), ["CODEX_API_KEY", "TRACKER_TOKEN"]);
}

#[test]
fn an_agent_that_signs_in_another_way_is_not_given_its_key_and_does_not_miss_it() {
    let mapped = "secrets = [\"TEAM_KEY\"]\nenv = { ANTHROPIC_API_KEY = \"${TEAM_KEY}\" }";
    let token = "CLAUDE_CODE_OAUTH_TOKEN";
    let home = |login: &str| format!("home = {{ {login:?} = \"login.json\" }}");
    let switch = |name: &str| format!("env = {{ {name} = \"1\" }}");
    let secret = |name: &str| format!("secrets = [{name:?}]");
    for (adapter, keys, needed) in [
        ("claude", mapped.into(), Some("TEAM_KEY")),
        ("claude", secret(token), Some(token)),
        ("claude", switch("ANTHROPIC_AUTH_TOKEN"), None),
        ("claude", switch("CLAUDE_CODE_USE_BEDROCK"), None),
        ("claude", switch("CLAUDE_CODE_USE_FOUNDRY"), None),
        ("claude", switch("CLAUDE_CODE_USE_VERTEX"), None),
        ("claude", home(".claude/.credentials.json"), None),
        ("codex", secret("OPENAI_API_KEY"), Some("OPENAI_API_KEY")),
        ("codex", home(".codex/auth.json"), None),
        ("gemini", switch("GOOGLE_GENAI_USE_VERTEXAI"), None),
        ("gemini", home(".gemini/oauth_creds.json"), None),
    ] {
        let project = agent(adapter, &keys);
        assert_eq!(secrets_of(&project), needed.as_slice(), "{keys}");
        run_with_only(&project, needed).never_says("is not set");
    }
    run_with_only(&agent("claude", ""), None).says("ANTHROPIC_API_KEY is not set");
}

/// Runs the project on a host that has this one secret.
fn run_with_only(project: &Project, secret: Option<&str>) -> Ran {
    let mut run = project.command("run --tier smoke");
    run.env_clear().env("PATH", "/usr/bin:/bin");
    if let Some(name) = secret {
        run.env(name, "made-up-secret");
    }
    Ran::from(run.output().unwrap())
}
