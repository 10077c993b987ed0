//! `check`, `digest`, `plan`, and what `run` selects.

use serde_json::{Value, json};

use super::{append, column, greeter, trials};
use crate::project::Project;

#[test]
fn check_digest_and_plan_launch_nothing_and_write_nothing() {
    let project = greeter("", "");
    for command in [
        "check",
        "digest",
        "plan",
        "run --until check",
        "run --until digest",
    ] {
        project.trialrun(command).exits(0);
    }
    assert!(!project.path(".trialrun").exists());
    assert_eq!(project.result("check", 0)["verdict"], "unscored");
}

#[test]
fn each_digest_follows_its_own_input() {
    let project = greeter("fixtures = [\"data/*\"]", "").file("data/a.txt", "a");
    let digests = |project: &Project| project.result("digest", 0)["suites"][0]["digests"].take();
    let changed = |edit: &dyn Fn()| {
        let before = digests(&project);
        edit();
        let after = digests(&project);
        ["contract", "fixtures", "prompts", "workspace"]
            .into_iter()
            .filter(|key| before[key] != after[key])
            .collect::<Vec<_>>()
    };
    assert_eq!(changed(&|| project.write("data/a.txt", "a")), [""; 0]);
    assert_eq!(
        changed(&|| project.write("data/a.txt", "b")),
        ["fixtures", "workspace"]
    );
    assert_eq!(
        changed(&|| project.write("notes.txt", "new")),
        ["workspace"]
    );
    assert_eq!(
        changed(&|| project.replace("suite.toml", "Hello Bo", "Hello  Bo")),
        ["contract"]
    );
    assert_eq!(
        changed(&|| project.replace("suite.toml", "\"Ada\"", "\"Al\"")),
        ["contract", "prompts"]
    );

    let elsewhere = Project::empty();
    crate::project::copy(project.root(), elsewhere.root());
    assert_eq!(digests(&elsewhere), digests(&project));
    assert_eq!(project.suite(1)["digests"], digests(&project));
}

#[test]
fn a_fixture_that_matches_nothing_and_a_prompt_that_cannot_render_are_defects() {
    greeter("fixtures = [\"data/*\"]", "")
        .trialrun("check")
        .exits(10)
        .says("matches no file");
    let project = greeter("", "");
    project.replace(
        "suite.toml",
        "schema = 1",
        "schema = 1\nprompt = \"{{ read('gone.md') }}\"",
    );
    project
        .trialrun("check")
        .exits(10)
        .says("gone.md")
        .says("suite.toml:2");
}

#[test]
fn the_plan_has_all_seven_stages_and_foretells_the_launches() {
    let project = greeter("", "");
    let plan: Value = project.trialrun("plan --format json").exits(0).json();
    let mut stages = column(&plan["nodes"], "stage");
    stages.sort_unstable();
    stages.dedup();
    assert_eq!(
        stages,
        [
            "aggregate",
            "check",
            "digest",
            "preflight",
            "qualify",
            "score",
            "trials"
        ]
    );
    assert_eq!(plan["launches"]["expected"], project.suite(0)["launches"]);
    project
        .trialrun("plan --format dot")
        .exits(0)
        .says("digraph")
        .says("qualify s/rude on local");
    project
        .trialrun("plan")
        .exits(0)
        .says("11 launches, at most 13");
}

#[test]
fn until_stops_after_its_stage_and_claims_no_pass() {
    let project = greeter("", "");
    for (stage, launches) in [
        ("check", 0),
        ("preflight", 1),
        ("qualify", 4),
        ("trials", 11),
        ("score", 11),
    ] {
        let result = project.result(&format!("run --until {stage}"), 0);
        assert_eq!(
            (&result["verdict"], &result["suites"][0]["launches"]),
            (&json!("unscored"), &json!(launches)),
            "{stage}"
        );
        assert_eq!(
            project.result(&format!("plan --until {stage}"), 0)["launches"]["expected"],
            launches,
            "{stage}"
        );
    }
    assert_eq!(
        project.result("run --until aggregate", 0)["verdict"],
        "pass"
    );
    project.replace("evals.toml", "\"sh\"", "\"no-such-program\"");
    project.trialrun("run --until preflight").exits(2);
}

#[test]
fn a_narrowed_run_is_partial_and_keeps_only_probes_with_all_their_cases() {
    let own = "[[probe]]\nid = \"own\"\ncases = [\"bo\"]\nfile = \"skill.md\"\nreplace = \"Hello\"\nwith = \"Yo\"";
    let project = greeter("", own);
    project.replace(
        "suite.toml",
        "id = \"bo\"",
        "id = \"bo\"\ntags = [\"short\"]",
    );
    for selection in ["--case bo", "--case 'b*'", "--tag short", "--probe own"] {
        let result = project.result(&format!("run {selection}"), 0);
        let suite = &result["suites"][0];
        assert_eq!(
            (
                column(&suite["cases"], "id"),
                column(&suite["probes"], "id")
            ),
            (vec!["bo"], vec!["own"]),
            "{selection}"
        );
        assert_eq!(
            (&result["partial"], &result["verdict"]),
            (&json!(true), &json!("pass"))
        );
    }
    assert_eq!(project.result("run s", 0)["partial"], false);
}

#[test]
fn a_selection_that_matches_nothing_is_wrong_usage() {
    let project = greeter("", "");
    project
        .trialrun("run --case adda")
        .exits(64)
        .says("did you mean `ada`");
    for wrong in [
        "run nope",
        "run s nope",
        "run --tag x",
        "run --runner x",
        "run --split held-out",
        "run -j 0",
        "run --shard 3/2",
        "frobnicate",
    ] {
        project.trialrun(wrong).exits(64);
    }
    Project::empty()
        .trialrun("run --manifest absent.toml")
        .exits(64)
        .says("absent.toml");
    assert!(project.runs().is_empty());
}

#[test]
fn each_runner_of_a_suite_gets_its_own_result() {
    let project = greeter("", "");
    project.replace(
        "evals.toml",
        "runner = \"local\"",
        "runner = [\"local\", \"mute\"]",
    );
    append(
        &project,
        "evals.toml",
        "[runner.mute]\ncommand = [\"true\"]",
    );
    assert_eq!(
        column(&project.result("run", 1)["suites"], "verdict"),
        ["pass", "fail"]
    );
    assert_eq!(
        project.result("run --runner local", 0)["suites"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn the_run_folder_holds_plain_evidence_and_stays_out_of_git() {
    if crate::skip::without("git") {
        return;
    }
    let project = greeter("", "");
    project.git("init -q");
    project.git("add -A");
    project.git("commit -qm start");
    let result = project.result("run", 0);
    assert_eq!(
        (result["commit"].as_str().unwrap(), &result["dirty"]),
        (&*project.git("rev-parse HEAD"), &json!(false))
    );
    assert_eq!(project.git("status --porcelain"), "");
    let run = &project.runs()[0];
    assert_eq!(
        serde_json::from_slice::<Value>(&std::fs::read(run.join("result.json")).unwrap()).unwrap(),
        result
    );
    assert_eq!(trials(run).len(), 11);
    assert_eq!(
        trials(run)[0]["evidence"]["observed"]["turns"][0]["stdout"],
        "Hello Ada\n"
    );
    project.write("new.txt", "");
    assert_eq!(project.result("run", 0)["dirty"], true);
}

#[test]
fn a_report_written_into_the_project_is_withheld_from_later_runs() {
    let contract = "[[case]]\nid = \"a\"\nexpect = [{ equals = \"target.sh\" }]";
    let project = Project::shell("ls", contract);
    project.trialrun("run --json result.json").exits(0);
    project.trialrun("accept").exits(0);
    project.trialrun("run").exits(0);
}
