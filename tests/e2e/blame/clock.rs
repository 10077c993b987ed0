//! Only the target's own time counts against it, and all of its output does.

use std::{fs, thread, time::Duration};

use nix::sys::signal::{Signal, kill};

use super::{
    GOOD, ends,
    host::{start, wait_for_process},
    tiers,
};
use crate::{
    pipeline::trials,
    project::{Project, Ran},
};

/// Whether the first trial's `duration_ms` is a small part of all the time that the trial took.
fn is_mostly_excused(project: &Project, tier: &str) -> bool {
    project
        .trialrun(&format!("run --confinement {tier}"))
        .exits(0);
    let trial = trials(project.runs().last().unwrap()).remove(0);
    let took = trial["ended_ms"].as_u64().unwrap() - trial["started_ms"].as_u64().unwrap();
    let observed = &trial["evidence"]["observed"];
    eprintln!("{tier}: {took} ms for {observed}");
    [observed, &observed["turns"][0]]
        .iter()
        .all(|part| part["duration_ms"].as_u64().unwrap() < took / 2)
}

#[test]
fn building_the_workspace_and_its_repository_is_not_the_targets_time() {
    let many_files = Project::shell("echo good", GOOD);
    for number in 0..6000 {
        many_files.write(&format!("{}/{number}", number / 100), "x");
    }
    assert!(is_mostly_excused(&many_files, "landlock"));

    let large_file = Project::shell(": <.git/HEAD; echo good", GOOD);
    let mut noise = vec![0; 24 << 20];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    fs::write(large_file.path("blob"), noise).unwrap();
    large_file.git("init -q");
    for tier in tiers() {
        assert!(is_mostly_excused(&large_file, tier));
    }
}

/// Runs the project on each tier at once, with trialrun suspended for 3 s, and checks the exit code.
fn suspend(contract: &str, exit: i32) {
    let suite = "repetitions = 1\ntimeout = '3s'\nfail_on = ['timeout']";
    thread::scope(|scope| {
        for tier in tiers() {
            scope.spawn(move || {
                let project = Project::shell_with("sleep .5; cat answer", "", suite, contract)
                    .file("answer", "good");
                let mut run = start(&project, &format!("run --confinement {tier}"));
                let trialrun = wait_for_process(&mut run, "sleep").pop().unwrap();
                kill(trialrun, Signal::SIGSTOP).unwrap();
                thread::sleep(Duration::from_millis(3200));
                kill(trialrun, Signal::SIGCONT).unwrap();
                Ran::from(run.wait_with_output().unwrap()).exits(exit);
            });
        }
    });
}

#[test]
fn a_suspended_run_does_not_use_up_the_timeout() {
    suspend(GOOD, 0);
}

#[test]
fn a_suspended_run_shows_nothing_about_latency() {
    suspend(&format!("{GOOD}[[expect]]\nthat = 'duration_ms < 3000'"), 2);
}

#[test]
fn output_through_a_child_that_pauses_is_kept() {
    let contract = "[[case]]\nid = 'a'\ninput = 'q'\nexpect = [{ equals = 'good' }, { that = 'stderr', excludes = 'ERROR' }]";
    let bash = |script: &str| {
        Project::with_runner("command = ['bash', 'a.sh']", "repetitions = 1", contract)
            .file("a.sh", script)
    };
    for filter in [
        "tee log",
        "sleep .1; cat",
        "while read -r line; do sleep .1; echo \"$line\"; done",
    ] {
        ends(&bash(&format!("exec > >({filter}); echo good")), 0, "1/1");
        ends(
            &bash(&format!(
                "exec 2> >({{ {filter}; }} >&2); echo good; echo ERROR >&2"
            )),
            1,
            "ERROR",
        );
    }
}
