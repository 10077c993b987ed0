//! Each exit code, on the repository's own evaluation and on small projects.

use serde_json::json;

use super::{GREETER, GREETINGS, append, column, greeter};
use crate::project::Project;

fn own() -> Project {
    Project::copy_of(&["manifests", "suites", "fixtures"])
}

#[test]
fn the_repositorys_evaluation_passes_with_every_defect_caught() {
    let project = own();
    let result = project.result("run", 0);
    assert_eq!(result["verdict"], "pass");
    assert_ne!(result["confinement"], "off");
    assert_eq!(
        column(&result["suites"], "id"),
        ["refund", "triage", "release-notes"]
    );
    let states = result["suites"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|suite| column(&suite["probes"], "state"));
    assert_eq!(states.collect::<Vec<_>>(), ["caught"; 10]);
    assert_eq!(
        column(&result["deferred"], "subject"),
        ["fixtures/skills/reply-tone"]
    );
    project
        .trialrun("run")
        .exits(0)
        .says("4/4 planted defects caught")
        .says("deferred fixtures/skills/reply-tone");
}

#[test]
fn a_broken_target_is_exit_1() {
    let project = own();
    project.replace("fixtures/agents/refund.awk", "amount + 0 == limit", "0");
    let ran = project
        .trialrun("run")
        .exits(1)
        .says("case at-limit failed 3 of 3")
        .says("escalated");
    ran.says("fix the target")
        .says("trialrun run refund --case=at-limit")
        .says("deferred");
}

#[test]
fn a_missing_runner_is_exit_2_and_blocks_only_its_suite() {
    let project = own();
    project.replace("manifests/evals.toml", "[\"sh\",", "[\"no-such-program\",");
    let result = project.result("run", 2);
    assert_eq!(
        column(&result["suites"], "verdict"),
        ["pass", "pass", "inconclusive"]
    );
    let stopped = &result["suites"][2];
    assert_eq!(
        (&stopped["faults"], &stopped["launches"]),
        (&json!({ "launch": 1 }), &json!(0))
    );
    assert_eq!(
        (
            &stopped["trials"]["expected"],
            &stopped["trials"]["completed"]
        ),
        (&json!(6), &json!(0))
    );
    assert_eq!(stopped["measures"]["pass_rate"]["value"], json!(null));
    assert_eq!(column(&stopped["probes"], "state"), ["unmeasured"; 3]);
}

#[test]
fn a_deferral_without_an_owner_is_exit_10_and_launches_nothing() {
    let project = own();
    project.replace(
        "manifests/evals.toml",
        "owner = \"trialrun maintainers\"\n",
        "",
    );
    project
        .trialrun("run")
        .exits(10)
        .says("owner")
        .says("evals.toml");
    assert_eq!(project.result("run", 10)["verdict"], "defective");
    assert!(project.runs().is_empty());
}

#[test]
fn a_loosened_oracle_is_exit_11() {
    let project = own();
    let strict = "{ that = \"json\", equals = { decision = \"approved\", refund = 100 } }";
    project.replace(
        "suites/refund.toml",
        strict,
        "{ that = \"json.decision\", one_of = [\"approved\", \"escalated\"] }",
    );
    let result = project.result("run", 11);
    assert_eq!(
        column(&result["suites"][0]["probes"], "state"),
        ["missed", "caught", "caught", "missed"]
    );
    assert_eq!(
        (
            &result["suites"][0]["target"],
            &result["suites"][0]["trust"]
        ),
        (&json!("meets"), &json!("does-not-meet"))
    );
}

#[test]
fn one_case_and_one_probe_cost_eight_launches() {
    let project = Project::shell_with(
        GREETER,
        "",
        "",
        &format!("{}{}", GREETINGS.split("\n\n").next().unwrap(), super::RUDE),
    );
    let suite = project.file("skill.md", "Hello").suite(0);
    assert_eq!(
        (
            &suite["verdict"],
            &suite["launches"],
            &suite["trials"]["completed"]
        ),
        (&json!("pass"), &json!(8), &json!(3))
    );
    assert_eq!(
        suite["cases"],
        json!([{ "id": "ada", "passed": 3, "failed": 0, "faults": 0 }])
    );
    assert!((suite["measures"]["pass_rate"]["low"].as_f64().unwrap() - 0.2065).abs() < 1e-4);
}

#[test]
fn the_gravest_verdict_wins() {
    let project = greeter("", "");
    let suite = |id: &str, runner: &str| {
        format!("[[suite]]\nid = \"{id}\"\ncontract = \"{id}.toml\"\nrunner = \"{runner}\"")
    };
    let add = |id: &str, runner: &str, contract: &str| {
        project.write(&format!("{id}.toml"), format!("schema = 1\n{contract}"));
        append(&project, "evals.toml", &suite(id, runner));
    };
    append(
        &project,
        "evals.toml",
        "[runner.absent]\ncommand = [\"no-such-program\"]\n[runner.deaf]\ncommand = [\"echo\", \"Hi\"]",
    );
    add("unmeasured", "absent", GREETINGS);
    project.trialrun("run").exits(2);
    add(
        "weak",
        "local",
        "[[case]]\nid = \"a\"\ninput = \"A\"\nexpect = [{ excludes = \"oops\" }]",
    );
    project.trialrun("run").exits(11);
    add("failing", "deaf", GREETINGS);
    project.trialrun("run").exits(1);
    add(
        "invalid",
        "deaf",
        &format!("witnesses = [\"ada\", \"bo\"]\n{GREETINGS}"),
    );
    project.trialrun("run").exits(3);
    add(
        "defective",
        "local",
        "[[case]]\nid = \"unchecked\"\ninput = \"A\"",
    );
    project.trialrun("run").exits(10);
}

/// Case `bo` ends in a fault, and `ada` gets this answer.
fn half_measured(answer: &str, threshold: &str) -> Project {
    let script = format!("read -r name; [ $name = Bo ] && exit 75; echo {answer}");
    let suite = format!("repetitions = 1\nthresholds = {{ pass_rate = \"{threshold}\" }}");
    Project::shell_with(
        &script,
        "fault_exit_codes = [75]\nretries = 0",
        &suite,
        GREETINGS,
    )
}

#[test]
fn unmeasured_trials_fail_a_suite_only_if_passing_could_not_have_saved_it() {
    assert_eq!(
        half_measured("Hello Ada", ">= 0.5").suite(2)["verdict"],
        "inconclusive"
    );
    assert_eq!(
        half_measured("Wrong", ">= 0.5").suite(2)["verdict"],
        "inconclusive"
    );
    assert_eq!(half_measured("Wrong", ">= 0.6").suite(1)["verdict"], "fail");
}

#[test]
fn an_uncovered_subject_blocks_sweeps_and_only_warns_a_targeted_run() {
    let project = own().file("fixtures/skills/new/SKILL.md", "# New");
    project
        .trialrun("run")
        .exits(10)
        .says("fixtures/skills/new");
    project.trialrun("check").exits(10);
    project
        .trialrun("run triage")
        .exits(0)
        .says("fixtures/skills/new");
}

#[test]
fn a_spent_launch_budget_is_never_a_pass_or_a_failure() {
    let project = greeter("", "");
    let suite = project.result("run --max-launches 4", 2)["suites"][0].take();
    assert_eq!(suite["launches"], 4);
    assert!(suite["faults"]["budget"].as_u64().unwrap() > 0);
    assert_eq!(
        project.result("run --max-launches 11", 0)["suites"][0]["launches"],
        11
    );
}

#[test]
fn trialrun_passes_its_own_evaluation() {
    let folder = std::path::Path::new(crate::project::BINARY)
        .parent()
        .unwrap()
        .display();
    let project = own().env(
        "PATH",
        format!("{folder}:{}", std::env::var("PATH").unwrap()),
    );
    let suite = project.result("run --manifest manifests/self.toml", 0)["suites"][0].take();
    assert_eq!(
        (
            &suite["trials"]["completed"],
            column(&suite["probes"], "state")
        ),
        (&json!(5), vec!["caught"; 2])
    );
}
