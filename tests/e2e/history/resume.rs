//! Nothing is lost, and nothing is paid for twice.

use std::{
    collections::BTreeSet,
    io::Read,
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;

use super::{Model, newest, numbered};
use crate::{
    pipeline::{RUDE, append, greeter, scores, trials},
    project::{BINARY, Project},
};

fn spawn(project: &Project, args: &str) -> Child {
    project
        .command(args)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

fn log_length(run: Option<&PathBuf>) -> u64 {
    run.and_then(|run| run.join("evidence.jsonl").metadata().ok())
        .map_or(0, |file| file.len())
}

#[test]
fn runs_killed_at_fifty_points_resume_to_the_unbroken_result() {
    let script = "read -r n; [ $n = 7 ] && echo wrong || sed 's/Hello/right/' skill.md";
    let project = Project::shell_with(
        script,
        "",
        "thresholds = { pass_rate = \">= 0.9\" }",
        &(numbered(12) + RUDE),
    );
    let project = project.file("skill.md", "Hello");
    let unbroken = project.result("run", 0);
    let (all, length) = (
        trials(&project.runs()[0]).len(),
        log_length(project.runs().first()),
    );
    let (mut random, mut cut_short) = (fastrand::Rng::with_seed(7), 0);
    while cut_short < 50 {
        std::fs::remove_dir_all(project.path(".trialrun/runs")).unwrap();
        let (point, mut child) = (random.u64(0..length), spawn(&project, "run -j 4"));
        let sealed = || {
            project
                .runs()
                .into_iter()
                .find(|run| !run.file_name().unwrap().to_str().unwrap().starts_with('.'))
        };
        while log_length(sealed().as_ref()) < point && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        child.kill().unwrap();
        cut_short += usize::from(child.wait().unwrap().signal().is_some());
        let finished = sealed().map(|run| trials(&run)).unwrap_or_default();

        let resumed = project.result("run --resume", 0);
        assert_eq!(
            resumed["suites"][0]["launches"],
            all - finished.len(),
            "killed at byte {point}"
        );
        let after = trials(&sealed().unwrap());
        assert_eq!(after[..finished.len()], finished);
        let names: BTreeSet<_> = after
            .iter()
            .map(|trial| trial["name"].to_string())
            .collect();
        assert_eq!((after.len(), names.len()), (all, all));
        assert_eq!(scores(resumed), scores(unbroken.clone()));
    }
    project.trialrun("score").exits(0);
}

#[test]
fn a_torn_last_line_is_dropped_on_resume() {
    let project = greeter("", "");
    project.trialrun("run -j 1").exits(0);
    let log = project.runs()[0].join("evidence.jsonl");
    let text = std::fs::read_to_string(&log).unwrap();
    let whole: usize = text.split_inclusive('\n').take(5).map(str::len).sum();
    std::fs::write(&log, &text[..whole + 100]).unwrap();
    assert_eq!(
        project.result("run --resume", 0)["suites"][0]["launches"],
        11 - 4
    );
    project.trialrun("score").exits(0);
}

const LIVE: &str = "repetitions = 1\nthresholds = { pass_rate = \">= 1\" }";

#[test]
fn ctrl_c_keeps_finished_trials_and_a_run_in_progress_is_left_alone() {
    let ((reached, arrival), (release, held)) = (mpsc::channel(), mpsc::channel::<()>());
    let model = Model::start(move |prompt| {
        if prompt == "3" && reached.send(()).is_ok() {
            let _ = held.recv();
        }
        Ok("right".into())
    });
    let project = Project::with_runner(&model.runner(), LIVE, &numbered(6));
    let mut child = spawn(&project, "run -j 1 --json -");
    arrival.recv().unwrap();
    project
        .trialrun("run --resume")
        .exits(2)
        .says("still going");
    project
        .trialrun("prune --keep 0")
        .exits(0)
        .says("removed 0 runs");
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    let mut printed = String::new();
    child
        .stdout
        .take()
        .unwrap()
        .read_to_string(&mut printed)
        .unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let suite = serde_json::from_str::<serde_json::Value>(&printed).unwrap()["suites"][0].take();
    assert_eq!(
        (&suite["trials"]["completed"], &suite["faults"]),
        (&json!(3), &json!({}))
    );
    project.trialrun("accept").exits(64).says("partial");

    drop((release, arrival));
    model.calls();
    project.trialrun("run --resume").exits(0);
    assert_eq!((model.calls(), project.runs().len()), (3, 1));
}

#[test]
fn after_faults_only_the_unmeasured_is_launched_and_a_failure_is_not_rolled_again() {
    let down = Arc::new(AtomicBool::new(true));
    let is_down = down.clone();
    let model = Model::start(move |prompt| match prompt {
        "2" | "4" if is_down.load(Ordering::SeqCst) => Err(500),
        "1" if is_down.load(Ordering::SeqCst) => Ok("wrong".into()),
        _ => Ok("right".into()),
    });
    let project = Project::with_runner(
        &model.runner(),
        &LIVE.replace(">= 1", ">= 0.8"),
        &numbered(6),
    );
    project.trialrun("run").exits(2);
    down.store(false, Ordering::SeqCst);
    model.calls();
    let suite = project.result("run --resume", 0)["suites"][0].take();
    assert_eq!(
        (
            model.calls(),
            &suite["faults"],
            &suite["cases"][1]["failed"]
        ),
        (2, &json!({}), &json!(1))
    );
    assert_eq!(project.result("score", 0)["suites"][0], suite);
}

#[test]
fn a_judges_fault_costs_only_the_judges_call_again() {
    let down = Arc::new(AtomicBool::new(true));
    let is_down = down.clone();
    let judge = Model::start(move |prompt| {
        let marker = &prompt[prompt.find("VERDICT-").unwrap()..][..24];
        let verdict = json!({ "reason": "it is right", "quotes": ["right"], "score": 1 });
        if is_down.load(Ordering::SeqCst) {
            Err(500)
        } else {
            Ok(format!("{marker} {verdict}"))
        }
    });
    let contract = format!(
        "[judge]\nrunner = \"judge\"\n[[expect]]\njudge = {{ instructions = \"Right?\" }}\n{}",
        numbered(1)
    );
    let project = Project::shell_with("echo right", "", LIVE, &contract);
    append(
        &project,
        "evals.toml",
        &format!("[runner.judge]\n{}", judge.runner()),
    );
    project.trialrun("run").exits(2);
    down.store(false, Ordering::SeqCst);
    judge.calls();
    assert_eq!(
        (
            project.result("run --resume", 0)["suites"][0]["launches"].as_u64(),
            judge.calls()
        ),
        (Some(0), 1)
    );
    assert_eq!(
        (
            project.result("run --reuse", 0)["suites"][0]["launches"].as_u64(),
            judge.calls()
        ),
        (Some(0), 0)
    );
    project.replace("evals.toml", "model = \"m\"", "model = \"other\"");
    assert_eq!(
        (
            project.result("run --reuse", 0)["suites"][0]["launches"].as_u64(),
            judge.calls()
        ),
        (Some(0), 1)
    );
}

#[test]
fn resume_keeps_the_selection_and_never_serves_a_changed_project() {
    let project = greeter("", "");
    project.trialrun("run --case bo --max-launches 2").exits(2);
    let suite = project.result("run --resume", 0)["suites"][0].take();
    assert_eq!(
        (&suite["launches"], &suite["trials"]["expected"]),
        (&json!(1), &json!(3))
    );
    project.write("skill.md", "Hello there");
    assert_eq!(
        project.result("run --resume", 1)["suites"][0]["launches"],
        3
    );
    project.trialrun("run --resume nope").exits(64);
}

#[test]
fn runs_are_fresh_unless_reuse_is_asked_for_and_reused_trials_are_labelled() {
    let project = greeter("", "");
    project.trialrun("run").exits(0);
    assert_eq!(project.suite(0)["launches"], 11);
    let source = newest(&project);
    project.replace(
        "suite.toml",
        "equals = \"Hello Bo\"",
        "contains = \"Hello Bo\"",
    );
    let suite = project.result("run --reuse", 0)["suites"][0].take();
    assert_eq!(
        (&suite["launches"], &suite["trials"]["reused"]),
        (&json!(0), &json!(6))
    );
    assert!(
        trials(project.runs().last().unwrap())
            .iter()
            .all(|trial| trial["reused"] == source)
    );
    project.replace(
        "evals.toml",
        "runner = \"local\"",
        "runner = \"local\"\nrepetitions = 4",
    );
    assert_eq!(project.result("run --reuse", 0)["suites"][0]["launches"], 3);
}

#[test]
fn nothing_that_could_change_an_answer_is_served_an_old_one() {
    let tools = Project::empty().executable("agent", "#!/bin/sh\n. ./target.sh\n");
    let project = greeter("", "").file("fixture.txt", "one");
    project.replace(
        "evals.toml",
        "[\"sh\", \"target.sh\"]",
        &format!("[{:?}]\nenv = {{ MODE = \"a\" }}", tools.path("agent")),
    );
    project.trialrun("run").exits(0);
    let reused = |flags: &str| {
        project
            .trialrun(&format!("run --reuse {flags} --json -"))
            .json()["suites"][0]["trials"]["reused"]
            .take()
    };
    assert_eq!(reused(""), 6);
    for (file, old, new) in [
        ("target.sh", "read -r", "read  -r"),
        ("fixture.txt", "one", "two"),
        (
            "suite.toml",
            "schema = 1",
            "schema = 1\nprompt = \"{{ input }} \"",
        ),
        ("evals.toml", "MODE = \"a\"", "MODE = \"b\""),
        (
            "evals.toml",
            "runner = \"local\"",
            "runner = \"local\"\ncapabilities = { write = false }",
        ),
    ] {
        project.replace(file, old, new);
        assert_eq!(reused(""), 0, "{new}");
    }
    assert_eq!(reused("--model other"), 0);
    tools.replace("agent", "#!/bin/sh\n", "#!/bin/sh\n# version 2\n");
    assert_eq!(reused(""), 0);
}

#[test]
fn two_runs_at_once_do_not_disturb_each_other_and_old_ones_can_be_pruned() {
    let project = greeter("", "");
    let children: Vec<_> = (0..4).map(|_| spawn(&project, "run")).collect();
    children
        .into_iter()
        .for_each(|child| assert!(child.wait_with_output().unwrap().status.success()));
    project.runs().iter().for_each(|run| {
        _ = project
            .trialrun(&format!("score {}", run.display()))
            .exits(0)
    });
    let last = newest(&project);
    project
        .trialrun("prune --keep 1")
        .exits(0)
        .says("removed 3 runs");
    assert_eq!((project.runs().len(), newest(&project)), (1, last));
    project.trialrun("run").exits(0);
}

/// The page goes to a pipe that is too small for it, which holds the run in the middle of its reports.
#[test]
fn prune_spares_a_run_until_its_reports_are_written() {
    let contract = "[[case]]\nid = 'a'\ninput = 1\nexpect = [{ contains = '777' }]";
    let project = Project::shell("seq 20000", contract);
    let mut command = project.command("run --html - --json result.json");
    let mut run = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    run.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    project
        .trialrun("prune --keep 0")
        .exits(0)
        .says("removed 0 runs");
    assert!(run.wait_with_output().unwrap().status.success());
    project
        .trialrun("prune --keep 0")
        .exits(0)
        .says("removed 1 run");
}

#[test]
fn a_run_under_nohup_outlives_its_terminal() {
    let contract = "[[case]]\nid = 'a'\ninput = 1\nexpect = [{ equals = 'yes' }]";
    let project = Project::shell("sleep 1; echo yes", contract);
    let mut command = Command::new("nohup");
    command.args([BINARY, "run"]).current_dir(project.root());
    let mut run = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while project.runs().is_empty() {
        assert_eq!(run.try_wait().unwrap(), None);
    }
    kill(Pid::from_raw(run.id() as i32), Signal::SIGHUP).unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(0));
}

#[test]
fn a_change_in_a_provisioned_folder_or_a_read_path_is_never_served_an_old_result() {
    let host = Project::empty().file("lib.sh", "echo right");
    let reading = Project::shell_with(
        &format!(". {}", host.path("lib.sh").display()),
        &format!("read = [{:?}]", host.root()),
        "",
        &numbered(1),
    );
    let provisioned = Project::shell(". deps/lib.sh", &numbered(1))
        .file(".gitignore", "deps")
        .file("deps/lib.sh", "echo right");
    append(
        &provisioned,
        "evals.toml",
        "[workspace]\nprovision = [\"deps\"]",
    );
    for (project, library) in [
        (&reading, host.path("lib.sh")),
        (&provisioned, provisioned.path("deps/lib.sh")),
    ] {
        project.trialrun("run").exits(0);
        let first = newest(project);
        assert_eq!(project.result("run --reuse", 0)["suites"][0]["launches"], 0);
        std::fs::write(library, "echo wrong").unwrap();
        project.trialrun(&format!("run --resume {first}")).exits(1);
        project.trialrun("run --reuse").exits(1);
    }
}

#[test]
fn neither_a_resume_that_could_not_start_nor_a_longer_timeout_nor_a_partial_run_costs_finished_trials()
 {
    let project = Project::shell_with("echo right", "secrets = [\"MY_KEY\"]", LIVE, &numbered(6));
    let with_key = |args: &str| {
        crate::project::Ran::from(
            project
                .command(args)
                .env("MY_KEY", "made-up-key")
                .output()
                .unwrap(),
        )
    };
    with_key("run --max-launches 4").exits(2);
    with_key("run --case c0").exits(0);
    project.trialrun("run --resume").exits(2).says("MY_KEY");
    append(&project, "evals.toml", "timeout = \"1h\"");
    let suite = with_key("run --resume --json -").exits(0).json()["suites"][0].take();
    assert_eq!(
        (&suite["launches"], &suite["trials"]["reused"]),
        (&json!(2), &json!(4))
    );
}
