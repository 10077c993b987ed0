//! A suite's `setup`: run once for each arm, and shared by that arm's trials.

use std::{collections::BTreeSet, fs, io::Write, thread};

use serde_json::Value;

use crate::{
    blame::{GOOD, ends, tiers},
    isolation::host::listener,
    project::Project,
};

const PROBE: &str = "[[probe]]\nid = 'p'\nfile = 'src/answer'\nreplace = 'good'\nwith = 'bad'\n";

fn built(setup: &str, target: &str, suite: &str, contract: &str) -> Project {
    let suite = format!("setup = ['sh', '-e', 'build.sh']\n{suite}");
    Project::shell_with(target, "", &suite, contract)
        .file("build.sh", setup)
        .file("src/answer", "good")
        .file(".gitignore", "dist\nnode_modules")
}

/// The trials of the newest run.
fn trials(project: &Project) -> Vec<Value> {
    let log = fs::read_to_string(project.runs().pop().unwrap().join("evidence.jsonl")).unwrap();
    let lines = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines
        .filter_map(|line| line.get("trial").cloned())
        .collect()
}

/// What the trials wrote to stderr, where they name the run of the setup that they started from.
fn stamps(project: &Project) -> BTreeSet<String> {
    let trials = trials(project);
    let outputs = trials
        .iter()
        .filter_map(|trial| trial["evidence"]["observed"]["turns"][0]["stderr"].as_str());
    outputs.map(String::from).collect()
}

#[test]
fn it_runs_once_for_each_arm_and_a_defect_reaches_what_it_builds() {
    let setup = "mkdir dist; cp src/answer dist; cat /proc/sys/kernel/random/uuid >dist/stamp";
    let project = built(
        setup,
        "cat dist/answer; cat dist/stamp >&2",
        "",
        &format!("{GOOD}{PROBE}"),
    );
    project.write("dist/answer", "stale");
    for tier in tiers() {
        project
            .trialrun(&format!("run -j 4 --confinement {tier}"))
            .exits(0)
            .says("1 of 1 planted");
        assert!(trials(&project).len() > 6);
        assert_eq!(stamps(&project).len(), 2);
    }
}

#[test]
fn every_trial_starts_from_exactly_what_it_left() {
    let setup = r#"mkdir -p dist/deep dist/empty; cp src/answer dist/deep; rm gone; rm -r replaced; mkdir replaced; echo new >replaced/new
        echo "cat $PWD/dist/deep/answer" >dist/show; ln -s $PWD/dist/show dist/link; echo $HOME >$HOME/note
        touch -d 2001-01-01 dist/show; echo changed >edited; rm -r node_modules; mkdir node_modules; echo >node_modules/fresh"#;
    let target = r#"set -e; [ ! -e gone -a ! -e replaced/old -a ! -e left -a ! -e node_modules/host -a ! -e moved ]
        [ -d dist/empty -a -f replaced/new -a -f node_modules/fresh -a $(cat edited) = changed -a $(cat $HOME/note) = $HOME ]
        [ $(date -r dist/show +%Y) = 2001 -a $(cat given) = case ]; sh dist/link
        mv dist moved; rm -r replaced $HOME/note node_modules; echo | tee left gone edited >/dev/null"#;
    let contract = format!(
        "{GOOD}files = {{ given = 'case-file' }}\n[[expect]]\nthat = \"size(files) > 3 && 'dist/show' in deleted && !('dist/show' in files)\"\n{PROBE}"
    );
    let project = built(setup, target, "", &contract);
    for path in [
        "gone",
        "replaced/old",
        "edited",
        "node_modules/host/index.js",
    ] {
        project.write(path, "old");
    }
    project.write("case-file", "case");
    ends(&project, 0, "1 of 1 planted");
    project.write(
        "evals.toml",
        project.read("evals.toml") + "[workspace]\nmode = 'copy'",
    );
    ends(&project, 0, "1 of 1 planted");
}

#[test]
fn a_suite_without_one_never_sees_what_it_built() {
    let project = built(
        "mkdir dist; rm src/answer",
        "[ -d dist -a ! -e src/answer ] && echo good",
        "",
        GOOD,
    );
    let other = "[runner.bare]\ncommand = ['sh', '-c', '[ ! -e dist ] && cat src/answer']\n\
                 [[suite]]\nid = 't'\ncontract = 'suite.toml'\nrunner = 'bare'\n";
    project.write("evals.toml", project.read("evals.toml") + other);
    for tier in tiers() {
        project
            .trialrun(&format!("run -j 1 --confinement {tier}"))
            .exits(0);
    }
}

#[test]
fn its_time_and_its_files_are_not_the_targets() {
    let suite =
        "repetitions = 1\ntimeout = '1s'\nwrites = '1MiB'\ncapabilities = { write = false }";
    let contract = format!("{GOOD}[[expect]]\nthat = 'size(files) == 0'");
    let project = built(
        "sleep 1.1; head -c 2000000 /dev/zero >big; cp src/answer out",
        "cat out",
        suite,
        &contract,
    );
    ends(&project, 0, "1/1 trials passed");
}

#[test]
fn one_that_fails_clean_is_a_launch_fault_and_launches_nothing() {
    let project = built(
        "echo no such type; exit 3",
        "echo good",
        "fail_on = ['resource', 'timeout']",
        GOOD,
    );
    let result = project.result("run", 2);
    let fault = &result["suites"][0]["first_fault"];
    assert_eq!(fault["class"], "launch");
    assert_eq!(
        fault["message"],
        "the setup `sh -e build.sh`: exited with 3: no such type"
    );
    assert_eq!(result["suites"][0]["launches"], 0);
    project
        .trialrun("run")
        .says("run the `setup` in a shell")
        .never_says("not at fault");
}

#[test]
fn it_runs_again_only_for_a_case_that_replaces_a_file_it_reads() {
    let contract = "
        [[case]]
        id = 'plain'
        input = ''
        expect = [{ equals = 'good' }]
        [[case]]
        id = 'adds'
        input = ''
        files = { notes = 'other' }
        expect = [{ equals = 'good' }]
        [[case]]
        id = 'replaces'
        input = ''
        files = { 'src/answer' = 'other' }
        expect = [{ equals = 'own' }]";
    let setup = "cp src/answer built; cat /proc/sys/kernel/random/uuid >stamp";
    let project = built(setup, "cat built; cat stamp >&2", "", contract).file("other", "own");
    for tier in tiers().into_iter().chain(["off"]) {
        project
            .trialrun(&format!("run --confinement {tier}"))
            .exits(0);
        assert_eq!(stamps(&project).len(), 2);
    }
}

#[test]
fn a_defect_that_only_breaks_it_is_no_catch() {
    let project = built(
        "grep good src/answer",
        "cat src/answer",
        "",
        &format!("{GOOD}{PROBE}"),
    );
    let probe = &project.suite(11)["probes"][0];
    assert_eq!(probe["state"], "unqualified");
    assert_eq!(probe["reason"], "breaks-setup");
    assert!(probe.to_string().contains("build.sh`: exited with 1"));
}

#[test]
fn mutate_tries_the_files_that_only_it_reads() {
    let contract = "[[case]]\nid = 'a'\ninput = 'q'\nexpect = [{ contains = '30 days' }]";
    let project = built("cp src/answer out", "cat out", "subject = 'src'", contract)
        .file("src/answer", "Refunds take 30 days.\n");
    project
        .trialrun("mutate s")
        .says("protected")
        .never_says("unread");
}

#[test]
fn checkers_get_what_it_built_and_not_the_targets_changes_to_installed_tools() {
    let setup = "mkdir node_modules; echo 'grep -x good work' >node_modules/test; echo 'echo true' >node_modules/oracle";
    let contract = "[[case]]\nid = 'a'\ninput = 'q'\nexpect = [{ command = ['sh', '-c', '. node_modules/oracle'] }]\n\
                    [[verify]]\nid = 'v'\ncommand = ['sh', '-c', '. node_modules/t*']";
    ends(
        &built(setup, "echo good >work", "repetitions = 1", contract),
        0,
        "1/1 trials passed",
    );
    ends(
        &built(
            setup,
            "echo : >node_modules/test; echo >work",
            "repetitions = 1",
            contract,
        ),
        1,
        "0/1 trials passed",
    );
}

#[test]
fn it_has_its_own_egress_and_no_secrets() {
    if crate::skip::without("bash") {
        return;
    }
    let (server, port) = listener();
    thread::spawn(move || {
        for mut caller in server.incoming().flatten() {
            caller.write_all(b"good").unwrap();
        }
    });
    let fetch = format!("bash -c 'cat </dev/tcp/127.0.0.1/{port}'");
    let live = "repetitions = 1\nthresholds = { pass_rate = '>= 1' }";
    let project = built(
        &format!("[ -z \"$KEY\" -a $MODE = on ]; {fetch} >out"),
        &format!("! {fetch} && cat out"),
        live,
        GOOD,
    )
    .env("KEY", "made-up-key-1234");
    project.replace(
        "evals.toml",
        "[[suite]]",
        "secrets = ['KEY']\nenv = { MODE = 'on' }\n[[suite]]",
    );
    ends(&project, 2, "which `setup_egress` would allow");
    project.write(
        "evals.toml",
        project.read("evals.toml") + &format!("setup_egress = ['127.0.0.1:{port}']"),
    );
    ends(&project, 0, "1/1 trials passed");
}

#[test]
fn reuse_notices_another_setup() {
    let project = built("cp src/answer out", "cat out", "", GOOD);
    project.trialrun("run").exits(0);
    project.replace("evals.toml", "'-e', 'build.sh'", "'-c', 'echo bad >out'");
    project.trialrun("run --reuse").exits(1);
}

#[test]
fn slips_are_defects() {
    for (keys, message) in [
        ("setup = []", "`setup` names no program"),
        ("setup = 'npm run build'", "`setup` must be a list"),
        ("setup_egress = ['example.com:443']", "there is none"),
        (
            "setup = ['make']\nsetup_egress = ['example.com']",
            "not a host and a port",
        ),
    ] {
        Project::shell_with("echo good", "", keys, GOOD)
            .trialrun("check")
            .exits(10)
            .says(message);
    }
}
