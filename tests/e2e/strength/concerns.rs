//! Hollow answers, concerns, hints and waivers.

use serde_json::{Value, json};

use crate::{
    pipeline::{GREETER, GREETINGS, RUDE, append, column, greeter},
    project::Project,
};

fn concerns(project: &Project) -> Vec<String> {
    column(&project.suite(0)["concerns"], "code")
        .into_iter()
        .map(String::from)
        .collect()
}

fn waive(project: &Project, item: &str, expires: &str) {
    let waiver = format!(
        "[[waiver]]\nsuite = \"s\"\nitem = \"{item}\"\nowner = \"support team\"\nreason = \"known gap\"\nexpires = {expires}"
    );
    append(project, "evals.toml", &waiver);
}

#[test]
fn a_sound_suite_raises_no_concern_even_under_strict() {
    let result = greeter("", "").result("run --strict", 0);
    assert_eq!(
        (&result["verdict"], &result["suites"][0]["concerns"]),
        (&json!("pass"), &json!([]))
    );
}

#[test]
fn check_rejects_a_suite_that_any_hollow_answer_passes() {
    for (oracle, accepted) in [
        ("that = \"size(text) < 2\"", "an empty answer"),
        ("that = \"type(json) == map\"", "the answer `{}`"),
        ("contains = \"Ada\"", "the prompt echoed back"),
        ("matches = \"(?i)success\"", "a bare claim of success"),
    ] {
        let project = Project::shell(
            "echo",
            &format!("[[case]]\nid = \"a\"\ninput = \"Ada\"\nexpect = [{{ {oracle} }}]"),
        );
        project
            .trialrun("check")
            .exits(11)
            .says(&format!("accepts {accepted}:"));
        waive(&project, "concern:hollow-answer", "2999-01-01");
        project.trialrun("check").exits(0);
    }
}

#[test]
fn a_hollow_answer_is_held_to_the_thresholds_of_the_whole_suite() {
    let control = "[[case]]\nid = \"quiet\"\ninput = \"\"\nexpect = [{ excludes = \"Ada\" }]";
    greeter("", control).trialrun("run --case quiet").exits(0);
    greeter("thresholds = { pass_rate = \">= 0.3\" }", control)
        .trialrun("check")
        .exits(11);
}

#[test]
fn what_only_a_program_can_reject_is_untested_in_check_and_tested_in_a_run() {
    let contract = |command: &str| {
        format!("[[case]]\nid = \"a\"\nverify = [{{ id = \"v\", command = {command} }}]")
    };
    let strict = Project::shell("touch made", &contract("[\"test\", \"-f\", \"made\"]"));
    assert_eq!(
        column(&strict.result("check", 0)["suites"][0]["hints"], "code"),
        ["hollow-untested"]
    );
    assert!(!column(&strict.suite(0)["hints"], "code").contains(&"hollow-untested"));
    let lax = Project::shell("touch made", &contract("[\"true\"]"));
    lax.trialrun("check").exits(0);
    lax.trialrun("run")
        .exits(11)
        .says("accepts an empty answer");
}

#[test]
fn a_suite_without_probes_is_a_concern_that_strict_turns_red() {
    let project = Project::shell(GREETER, GREETINGS).file("skill.md", "Hello");
    assert_eq!(concerns(&project), ["no-probe"]);
    assert_eq!(project.result("run --strict", 11)["verdict"], "concerns");
    project.trialrun("check --strict").exits(11);
    waive(&project, "concern:no-probe", "2999-01-01");
    assert_eq!(project.result("run --strict", 0)["verdict"], "waived");
}

#[test]
fn requirements_are_traced_to_cases_and_probes() {
    let project = greeter("", "[requirements]\npolite = \"It greets politely.\"");
    assert_eq!(
        concerns(&project),
        ["uncovered-requirement", "unprobed-requirement"]
    );
    project.replace(
        "suite.toml",
        "id = \"ada\"",
        "id = \"ada\"\ncovers = [\"polite\"]",
    );
    assert_eq!(concerns(&project), ["unprobed-requirement"]);
    project.replace(
        "suite.toml",
        "id = \"rude\"",
        "id = \"rude\"\ncovers = [\"polite\"]",
    );
    let suite = project.suite(0);
    assert_eq!(suite["concerns"], json!([]));
    assert_eq!(
        suite["requirements"],
        json!([{ "id": "polite", "statement": "It greets politely.", "cases": ["ada"], "probes": ["rude"] }])
    );
}

#[test]
fn one_answer_to_different_inputs_is_a_concern() {
    let contract = format!(
        "{}{RUDE}",
        GREETINGS
            .replace(" Ada\" }", "\" }")
            .replace(" Bo\" }", "\" }")
    );
    let project = Project::shell("cat skill.md", &contract).file("skill.md", "Hello");
    assert_eq!(concerns(&project), ["input-insensitive"]);
    project.replace("suite.toml", "input = \"Bo\"", "input = \"Ada\"");
    assert_eq!(concerns(&project), [""; 0]);
}

fn static_concerns(project: &Project) -> Value {
    json!(column(
        &project.result("check", 0)["suites"][0]["concerns"],
        "code"
    ))
}

#[test]
fn findings_need_a_clean_control() {
    let findings = "[findings]\nreported = \"json\"\nplanted = \"data\"\nmatch = [\"line\"]\n[[case]]\nid = \"a\"\ndata = [{ line = 1 }]";
    let project = Project::shell_with(
        "echo",
        "",
        "thresholds = { recall = \">= 1\" }",
        &format!("{findings}\n{RUDE}"),
    )
    .file("skill.md", "Hello");
    assert_eq!(static_concerns(&project), json!(["no-control"]));
    append(
        &project,
        "suite.toml",
        "[[case]]\nid = \"clean\"\ndata = []",
    );
    assert_eq!(static_concerns(&project), json!([]));
}

#[test]
fn a_judge_needs_calibration() {
    let project = greeter(
        "",
        "[[expect]]\njudge = { instructions = \"Is it polite?\" }\n[judge]\nrunner = \"local\"",
    );
    assert_eq!(static_concerns(&project), json!(["uncalibrated-judge"]));
    append(
        &project,
        "suite.toml",
        "calibration = [{ answer = \"Hello\", pass = true }, { answer = \"Oi\", pass = false }]",
    );
    assert_eq!(static_concerns(&project), json!([]));
}

#[test]
fn a_live_suite_needs_three_repetitions() {
    let project = greeter(
        "repetitions = 2\nthresholds = { pass_rate = \">= 1\" }\nfloors = { defect = 1 }",
        "",
    );
    assert_eq!(static_concerns(&project), json!([]));
    project.replace(
        "evals.toml",
        "[runner.local]",
        "[runner.local]\nmodel = \"m\"",
    );
    assert_eq!(static_concerns(&project), json!(["too-few-trials"]));
    project.replace("evals.toml", "repetitions = 2", "repetitions = 3");
    assert_eq!(static_concerns(&project), json!([]));
}

#[test]
fn a_caught_defect_that_the_thresholds_would_tolerate_gets_a_hint() {
    let hinted = |suite: &str| {
        column(&greeter(suite, "").suite(0)["hints"], "code").contains(&"tolerated-defect")
    };
    assert!(hinted("thresholds = { pass_rate = \">= 0.5\" }"));
    assert!(!hinted(
        "thresholds = { pass_rate = \">= 0.5\", min_case_rate = \">= 0.5\" }"
    ));
}

#[test]
fn a_waived_item_runs_and_shows_but_gates_only_once_its_waiver_lapses() {
    let failing = "[[case]]\nid = \"cy\"\ninput = \"Cy\"\nexpect = [{ equals = \"Howdy Cy\" }]";
    let idle = "[[probe]]\nid = \"idle\"\nfile = \"target.sh\"\nreplace = \"-r\"\nwith = \" -r\"";
    for (contract, item, list, exit) in [
        (failing, "case:cy", "cases", 1),
        (idle, "probe:idle", "probes", 11),
    ] {
        let project = greeter("", contract);
        project.trialrun("run").exits(exit);
        waive(&project, item, "2999-01-01");
        let suite = project.suite(0);
        assert_eq!(
            (
                &suite["verdict"],
                &suite[list].as_array().unwrap().last().unwrap()["waived"]
            ),
            (&json!("waived"), &json!(true))
        );
        project
            .trialrun("run")
            .exits(0)
            .says(item)
            .says("known gap");
        project.replace("evals.toml", "2999-01-01", "2020-01-01");
        project.trialrun("run").exits(exit);
    }
}

#[test]
fn a_waiver_does_not_excuse_a_run_that_measured_nothing() {
    let project = greeter("", "");
    waive(&project, "case:ada", "2999-01-01");
    project.write("skill.md", "Hello there");
    assert_eq!(
        project.result("run --case ada", 0)["suites"][0]["target"],
        "unmeasured"
    );
    project.replace("evals.toml", "\"sh\"", "\"no-such-program\"");
    project.trialrun("run --case ada").exits(2);
}

#[test]
fn an_oracle_program_that_trips_over_a_hollow_answer_has_rejected_it() {
    let project = Project::shell(
        "echo 42",
        "[[case]]\nid = \"a\"\nexpect = [{ command = [\"sh\", \"oracle.sh\"] }]",
    );
    assert_eq!(
        project
            .file("oracle.sh", "grep -q '\"json\":42' && echo true")
            .suite(0)["faults"],
        json!({})
    );
}
