//! `assertion_rate`, its lift, and each assertion in the reports.

use serde_json::{Value, json};

use super::measures;
use crate::project::Project;

/// It passes `Says WORD.` if the answer has the word, and gives no verdict on the word `mute`.
const JUDGE: &str = r#"prompt=$(cat)
marker=$(echo "$prompt" | grep -o 'VERDICT-[0-9a-f]*' | sed 1q)
word=$(echo "$prompt" | sed -n 's/.*Says \([a-z]*\)\..*/\1/p')
[ "$word" = mute ] && exit
score=0; echo "$prompt" | sed -n '/^<answer /,/^<.answer /p' | grep -q "$word" && score=1
echo "$marker {\"quotes\": [\"$word\"], \"score\": $score}""#;

const TARGET: &str = "echo alpha; cat skill/SKILL.md 2>/dev/null; true";

/// Every trial fails, on `never`. Of its four assertions one holds without the skill, and three with it.
fn skill(suite: &str) -> Project {
    let contract = "[judge]\nrunner = 'judge'\n\
        [[expect]]\nid = 'never'\ncontains = 'omega'\n\
        [[expect]]\nid = 'greets'\ncontains = 'alpha'\n\
        [[expect]]\nid = 'second'\njudge = 'Says beta.'\n\
        [[expect]]\nid = 'third'\njudge = 'Says gamma.'\n\
        [[case]]\nid = 'a'\ninput = 'x'\n[[case]]\nid = 'b'\ninput = 'y'\n";
    let suite = format!("subject = 'skill'\nrepetitions = 1\n{suite}");
    let judge = "[runner.judge]\ncommand = ['sh', 'judge.sh']\nretries = 0";
    Project::shell_with(TARGET, judge, &suite, contract)
        .file("judge.sh", JUDGE)
        .file("skill/SKILL.md", "beta gamma\n")
}

fn against_none(project: &Project, exit: i32) -> Value {
    project.result("run --against none", exit)["suites"][0].take()
}

#[test]
fn a_threshold_gives_credit_for_each_assertion_even_after_one_has_failed() {
    let suite = skill("thresholds = { assertion_rate = '>= 0.75' }").suite(0);
    measures(&suite, "assertion_rate", 0.75);
    measures(&suite, "pass_rate", 0.0);
    assert_eq!(
        suite["cases"][0]["assertions"][2],
        json!({"id": "second", "text": "Says beta.", "held": [1, 1]})
    );
    skill("thresholds = { assertion_rate = '> 0.75' }").suite(1);
    skill("thresholds = { assertion_rate = '>= 0.75', pass_rate = '>= 1' }").suite(1);
    skill("thresholds = { assertion_rate = '>= 75' }")
        .trialrun("check")
        .exits(10)
        .says("can never be met");
}

#[test]
fn where_the_rate_is_not_wanted_it_is_neither_paid_for_nor_guessed() {
    let project = skill("");
    let suite = project.suite(1);
    assert!(suite["measures"]["assertion_rate"].is_null());
    let evidence = std::fs::read_to_string(project.runs()[0].join("evidence.jsonl")).unwrap();
    assert!(!evidence.contains("VERDICT-"));

    let threshold = "thresholds = { assertion_rate = '>= 0.2' }\n";
    project.write("evals.toml", project.read("evals.toml") + threshold);
    let rescored = project.result("score --current", 2);
    assert_eq!(
        rescored["suites"][0]["cases"][0]["assertions"][2]["held"],
        json!([0, 0])
    );
    assert_eq!(project.result("run --reuse", 0)["suites"][0]["launches"], 0);
}

#[test]
fn an_undecided_assertion_is_a_fault_and_a_crash_holds_none() {
    let project = skill("thresholds = { assertion_rate = '>= 0.7' }");
    project.replace("suite.toml", "Says gamma.", "Says mute.");
    let suite = project.suite(2);
    assert_eq!(suite["first_fault"]["class"], "judge");
    assert!(suite["measures"]["assertion_rate"]["value"].is_null());

    let crashing = skill("thresholds = { assertion_rate = '>= 0.7' }")
        .file("target.sh", "echo alpha beta gamma; [ \"$(cat)\" = x ]");
    measures(&crashing.suite(1), "assertion_rate", 0.375);
}

#[test]
fn a_threshold_that_an_empty_answer_meets_is_weak() {
    let project = skill("thresholds = { assertion_rate = '>= 0.25' }");
    project.replace("suite.toml", "contains = 'alpha'", "excludes = 'rude'");
    project.trialrun("run").exits(11).says("the suite accepts");
}

#[test]
fn arms_that_fail_every_trial_are_told_apart_by_their_assertions() {
    let project = skill(
        "thresholds = { pass_rate = '>= 0', assertion_rate = '> 0.5', 'assertion_rate.lift' = '>= 0.5' }",
    );
    let suite = against_none(&project, 0);
    let against = &suite["against"];
    assert_eq!(against["outcome"], "better");
    assert_eq!(against["lift"]["value"], 0.0);
    assert_eq!(against["measures"]["assertion_rate"]["value"], 0.25);
    assert_eq!(
        against["assertions_held"],
        json!({"before": [2, 8], "after": [6, 8]})
    );
    measures(&suite, "assertion_rate.lift", 0.5);

    let row = "1/1      0/1  case a, `second`: Says beta.";
    project
        .trialrun("run --against none --markdown out.md --html out.html")
        .says("in assertions +0.50")
        .says("assertions held        6/8                 2/8")
        .says(row);
    assert!(project.read("out.md").contains(row));
    assert!(project.read("out.html").contains(r#""text":"Says beta.""#));

    project
        .trialrun("run")
        .exits(2)
        .says("nothing to measure for lift");
    project.replace("evals.toml", "'>= 0.5'", "'> 0.5'");
    project
        .trialrun("run --against none")
        .exits(1)
        .says("assertion_rate.lift is 0.5");
}

#[test]
fn a_live_suite_takes_more_rounds_until_its_assertions_tell_the_arms_apart() {
    let project = skill("thresholds = { assertion_rate = '> 0' }");
    project.replace(
        "evals.toml",
        "[runner.local]",
        "[runner.local]\nmodel = 'm'",
    );
    project.replace(
        "evals.toml",
        "repetitions = 1",
        "repetitions = 1\nmax_repetitions = 12",
    );
    let suite = against_none(&project, 0);
    assert_eq!(suite["against"]["outcome"], "better");
    assert!(suite["against"]["assertion_lift"]["low"].as_f64() > Some(0.0));
    assert!((2..12).contains(&suite["cases"][0]["failed"].as_u64().unwrap()));
}

#[test]
fn a_subject_that_loses_assertions_is_worse() {
    let project = skill("thresholds = { assertion_rate = '> 0' }").file(
        "target.sh",
        "echo alpha; [ -e skill/SKILL.md ] || echo beta",
    );
    assert_eq!(against_none(&project, 1)["against"]["outcome"], "worse");
}

#[test]
fn what_only_the_subject_can_meet_gives_it_no_lift() {
    let evals = json!([{"id": "e", "prompt": "x", "assertions": [
        "Says alpha.", "Says omega.", "Reads SKILL.md. Says beta.", "Routes to tidy-up. Says gamma.",
    ]}]);
    let project = skill("")
        .file("tidy-up/SKILL.md", "beta gamma")
        .file("tidy-up/evals/evals.json", evals.to_string())
        .file("target.sh", TARGET.replace("skill/", "tidy-up/"))
        .file(
            "suite.toml",
            "schema = 1\ncases = ['tidy-up/evals/evals.json']\njudge.runner = 'judge'",
        );
    project.replace("evals.toml", "'skill'", "'tidy-up'");
    let suite = against_none(&project, 1);
    measures(&suite, "assertion_rate", 0.75);
    assert_eq!(suite["against"]["assertion_lift"]["value"], 0.0);
    assert_eq!(suite["against"]["outcome"], "same");
    assert_eq!(suite["cases"][0]["assertions"][3]["about_subject"], true);
}

#[test]
fn the_assertions_of_a_held_out_case_need_reveal() {
    let project = skill("");
    let case = "[[case]]\nid = 'c'\nsplit = 'held-out'\ninput = 'z'\nexpect = [{ id = 'zebra', excludes = 'zebra' }]\n";
    project.write("suite.toml", project.read("suite.toml") + case);
    let run = "run --against none --split all --json out.json --html out.html --markdown out.md";
    project.trialrun(run).exits(1).never_says("zebra");
    for report in ["out.json", "out.html", "out.md"] {
        assert!(!project.read(report).contains("zebra"), "{report}");
    }
    project.trialrun(&format!("{run} --reveal")).says("`zebra`");
}

#[test]
fn a_contract_may_keep_its_own_measure_of_that_name() {
    let project = skill("thresholds = { assertion_rate = '>= 5' }");
    let metric = "[metric.assertion_rate]\nvalue = 'size(text)'\n";
    project.write("suite.toml", project.read("suite.toml") + metric);
    let suite = project.suite(1);
    measures(&suite, "assertion_rate", 16.0);
    assert_eq!(suite["measures"]["pass_rate"]["decision"], "does-not-meet");
}
