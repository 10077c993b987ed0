//! The host's limits and signals are not the target's doing.

use std::{
    fs,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, geteuid},
};

use super::{GOOD, basis, ends, tiers};
use crate::{
    project::{BINARY, Project, Ran},
    skip,
};

/// Runs the binary from a shell that first runs `setup`, behind the program and arguments in `wrapper`.
fn run_after(project: &Project, wrapper: &[&str], setup: &str, tier: &str) -> Ran {
    let script = format!("{setup} && exec \"$0\" run -j 2 --confinement {tier}");
    let mut command = Command::new("env");
    command
        .args(wrapper)
        .args(["bash", "-c", &script, BINARY])
        .current_dir(project.root());
    Ran::from(command.stdin(Stdio::null()).output().unwrap())
}

#[test]
fn a_crash_at_a_ulimit_is_a_fault_that_fail_on_cannot_claim() {
    for (limit, script) in [
        (
            "-n 256",
            "for _ in {1..300}; do exec {fd}<target.sh || exit; done",
        ),
        (
            "-v 3000000",
            "echo 'Fatal process out of memory' >&2; kill -TRAP $$",
        ),
        ("-s 2048", "kill -SEGV $$"),
        (
            "-f 4000",
            "head -c 9000000 /dev/zero >$TMPDIR/large || exit",
        ),
    ] {
        let suite = "repetitions = 1\nfail_on = ['resource']";
        let project = Project::with_runner("command = ['bash', 'target.sh']", suite, GOOD)
            .file("target.sh", script);
        for tier in tiers() {
            let advice = format!("raise `ulimit {}`", &limit[..2]);
            run_after(&project, &[], &format!("ulimit {limit}"), tier)
                .exits(2)
                .says(&advice);
        }
        project.write("target.sh", "echo 'KeyError: total' >&2; exit 1");
        run_after(&project, &[], &format!("ulimit {limit}"), "auto").exits(1);
    }
}

#[test]
fn too_few_processes_neither_fail_the_target_nor_crash_trialrun() {
    if !geteuid().is_root() {
        return skip::report("it needs a user with no other processes");
    }
    let project = Project::shell_with("echo good | cat | cat | cat", "", "repetitions = 6", GOOD);
    fs::copy(BINARY, project.path("trialrun")).unwrap();
    project.write(".gitignore", "trialrun");
    assert!(
        Command::new("chown")
            .args(["-R", "54321"])
            .arg(project.root())
            .status()
            .unwrap()
            .success()
    );
    for tier in tiers() {
        let mut exits = Vec::new();
        for limit in [1, 2, 4, 6, 8, 10, 12, 14, 200] {
            let script =
                format!("ulimit -u {limit} && exec ./trialrun run -j 2 --confinement {tier}");
            let mut command = Command::new("setpriv");
            command.args([
                "--reuid=54321",
                "--regid=54321",
                "--clear-groups",
                "bash",
                "-c",
                &script,
            ]);
            let ran = Ran::from(
                command
                    .env("PATH", "/usr/bin:/bin")
                    .current_dir(project.root())
                    .output()
                    .unwrap(),
            );
            assert!(matches!(ran.exit, Some(0 | 2)), "with {limit}: {ran:?}");
            exits.extend(ran.exit);
        }
        assert_eq!([exits[0], exits[8]], [2, 0]);
    }
}

#[test]
fn a_temporary_folder_that_forbids_programs_is_named() {
    if !geteuid().is_root() {
        return skip::report("it mounts a file system");
    }
    let temp = Project::empty();
    let project = Project::shell("./b", GOOD).executable("b", "#!/bin/sh\necho good");
    let setup = format!(
        "export TMPDIR={:?} && mount -t tmpfs -o noexec none $TMPDIR",
        temp.root()
    );
    run_after(&project, &["unshare", "--mount"], &setup, "landlock")
        .exits(2)
        .says("`noexec`");
}

/// Waits for a process below `run` that has this name, and returns it and then its ancestors up to `run`.
pub fn wait_for_process(run: &mut Child, name: &str) -> Vec<Pid> {
    loop {
        assert_eq!(
            run.try_wait().unwrap(),
            None,
            "it ended without starting {name}"
        );
        if let Some(chain) = find_below(Pid::from_raw(run.id() as i32), name) {
            return chain;
        }
        thread::sleep(Duration::from_millis(2));
    }
}

fn find_below(process: Pid, name: &str) -> Option<Vec<Pid>> {
    if fs::read_to_string(format!("/proc/{process}/comm"))
        .ok()?
        .trim()
        == name
    {
        return Some(vec![process]);
    }
    for thread in fs::read_dir(format!("/proc/{process}/task"))
        .ok()?
        .flatten()
    {
        let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        for child in children.split_whitespace() {
            if let Some(mut chain) = find_below(Pid::from_raw(child.parse().unwrap()), name) {
                chain.push(process);
                return Some(chain);
            }
        }
    }
    None
}

pub fn start(project: &Project, args: &str) -> Child {
    project
        .command(args)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

#[test]
fn a_signal_from_outside_is_a_fault_and_one_from_within_a_failure() {
    for tier in tiers() {
        for (signal, ancestor, mark) in [
            (Signal::SIGTERM, 1, "observed"),
            (Signal::SIGKILL, 1, "observed"),
            (Signal::SIGTERM, 0, "guessed"),
        ] {
            let project = Project::shell("sleep 600 && echo good", GOOD);
            let mut run = start(&project, &format!("run --json - --confinement {tier}"));
            kill(wait_for_process(&mut run, "sleep")[ancestor], signal).unwrap();
            let result = Ran::from(run.wait_with_output().unwrap()).exits(2).json();
            assert_eq!(basis(&result["suites"][0]["first_fault"]), mark);
        }
    }
    for script in [
        "kill -TERM $$",
        "kill -KILL 0",
        "sleep 600 & kill $!; wait $!",
    ] {
        ends(&Project::shell(script, GOOD), 1, "fix the target");
    }
}

#[test]
fn a_job_that_is_terminated_whole_resumes_to_a_pass() {
    for tier in tiers() {
        for children_first in [true, false] {
            let host = Project::empty().file("pause", "600");
            let script = format!("sleep $(cat {:?}) && echo good", host.path("pause"));
            let project = Project::shell_with(
                &script,
                &format!("read = [{:?}]", host.root()),
                "repetitions = 1",
                GOOD,
            );
            let mut run = start(&project, &format!("run --confinement {tier}"));
            let mut job = wait_for_process(&mut run, "sleep");
            if !children_first {
                job.reverse();
            }
            for process in job {
                let _already_gone = kill(process, Signal::SIGTERM);
            }
            run.wait().unwrap();
            let stored = project.result("report", 0);
            assert_eq!(stored["suites"][0]["cases"][0]["failed"], 0, "{stored:#}");
            host.write("pause", "0");
            project
                .trialrun(&format!("run --resume --confinement {tier}"))
                .exits(0);
        }
    }
}
