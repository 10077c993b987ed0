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
fn it_runs_again_for_a_case_that_replaces_a_file_it_reads() {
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
        // Without an audit, any file may have mattered.
        assert_eq!(stamps(&project).len(), if tier == "off" { 3 } else { 2 });
    }
}

/// A case for each of these answers, which has it as the file at `path`.
fn cases_with_file(path: &str, answers: &[&str]) -> String {
    let case = |answer| {
        format!(
            "[[case]]\nid = '{answer}'\ninput = ''\nfiles = {{ '{path}' = '{answer}' }}\nexpect = [{{ equals = '{answer}' }}]\n"
        )
    };
    answers.iter().map(case).collect()
}

#[test]
fn a_cases_new_file_is_built_however_the_setup_would_find_it() {
    for (path, setup) in [
        ("src/new.c", "cat src/*.c >out || :"),
        ("src/deep/er/new", "find src -name new -exec cat {} + >out"),
        ("extra", "cat extra >out || :"),
        ("extra", "if [ -f extra ]; then cp extra out; fi"),
        ("extra", "if [ -r extra ]; then cp extra out; fi"),
        ("extra/new", "if [ -d extra ]; then cp extra/new out; fi"),
        ("extra/new", "if cd extra; then cp new ../out; fi"),
        ("src/new", "mv src moved; cp moved/new out || :"),
        ("new.c", "git ls-files '*.c' | xargs cat >out"),
        ("extra", "git show HEAD:extra >out || :"),
        ("made", "[ -e made ] || echo default >made; cp made out"),
    ] {
        let project = built(
            setup,
            "cat out",
            "repetitions = 1",
            &cases_with_file(path, &["one", "two"]),
        );
        project.git("init -q");
        ends(
            &project.file("one", "one").file("two", "two"),
            0,
            "2/2 trials passed",
        );
    }
}

#[test]
fn cases_share_it_if_it_does_not_read_their_files() {
    let stamp = "cat /proc/sys/kernel/random/uuid >stamp";
    let contract = format!(
        "{GOOD}{}",
        cases_with_file("data/in", &["one", "two", "three"])
    );
    for (setup, target, runs) in [
        ("cat src/* >out", "cat data/in || cat out", 1),
        (
            "echo */* >names",
            "grep -q data/in names && cat data/in || cat src/answer",
            2,
        ),
        // What it makes does not hide a case's version.
        ("mkdir -p data; cp src/answer data/in", "cat data/in", 4),
    ] {
        let project = built(
            &format!("{setup}; {stamp}"),
            &format!("exec 3>&2 2>&-; {target}; cat stamp >&3"),
            "repetitions = 1",
            &contract,
        );
        for answer in ["one", "two", "three"] {
            project.write(answer, answer);
        }
        for tier in tiers() {
            project
                .trialrun(&format!("run -j 4 --confinement {tier}"))
                .exits(0);
            assert_eq!(stamps(&project).len(), runs, "{setup}");
        }
    }
}

#[test]
fn a_private_folder_stays_private_for_trials_and_checkers() {
    let verify = "[[verify]]\nid = 'v'\ncommand = ['sh', '-c', '[ $(stat -c %a own) = 700 ]']";
    let target = "[ \"$(stat -c %a keys ~/keys | uniq)\" = 700 ] && echo good; chmod 755 keys; mkdir -m 700 own";
    let project = built(
        "mkdir -m 700 keys ~/keys",
        target,
        "",
        &format!("{GOOD}{verify}"),
    );
    ends(&project, 0, "3/3 trials passed");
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
