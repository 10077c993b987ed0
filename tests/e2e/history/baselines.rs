//! `accept`, `compare` and `trend`.

use serde_json::{Value, json};

use super::{newest, numbered};
use crate::{
    pipeline::{append, column, greeter},
    project::{Project, public_data},
};

const BASELINE: &str = "baselines/s/local.json";

/// Twenty cases, of which those listed in `wrong.txt` fail, under a threshold that tolerates that.
fn listed(runner: &str) -> Project {
    let script = "read -r n; grep -qw $n skill/wrong.txt && echo wrong || echo right";
    let suite = "subject = \"skill\"\nrepetitions = 1\nthresholds = { pass_rate = \">= 0.5\" }";
    Project::shell_with(script, runner, suite, &numbered(20)).file("skill/wrong.txt", "")
}

fn accept(project: &Project) {
    project.trialrun("run");
    project.trialrun("accept").exits(0);
}

fn after(project: &Project, wrong: &str, exit: i32) -> Value {
    project.write("skill/wrong.txt", wrong);
    project.trialrun("run");
    project.result("compare", exit)["suites"][0].take()
}

#[test]
fn a_baseline_changes_by_the_lines_of_the_cases_that_changed() {
    let project = listed("");
    accept(&project);
    let before = project.read(BASELINE);
    project.write("skill/wrong.txt", "3");
    accept(&project);
    let now = project.read(BASELINE);
    let of_cases: Vec<_> = now
        .lines()
        .filter(|line| {
            !before.contains(line) && line.trim().starts_with("\"c") && !line.contains("\"contract")
        })
        .collect();
    assert!(
        of_cases.len() == 2 && of_cases.iter().all(|line| line.contains("\"c3\"")),
        "{of_cases:?}"
    );
    assert!(now.len() < 8_000);
}

#[test]
fn accept_refuses_what_is_not_a_whole_measurement_of_the_project() {
    let project = greeter("", "").file("skill.md", "Hello\n").file(
        "fix.diff",
        "--- a/skill.md\n+++ b/skill.md\n@@ -1 +1,2 @@\n Hello\n+\n",
    );
    for (run, exit, why) in [
        ("--case ada", 64, "partial"),
        ("--until trials", 64, "partial"),
        ("--shard 1/2", 64, "partial"),
        ("--patch fix.diff", 64, "patch"),
        ("--before-state", 64, "--before-state"),
        ("--max-launches 3", 2, "inconclusive"),
    ] {
        project.trialrun(&format!("run {run}"));
        project.trialrun("accept").exits(exit).says(why);
    }
    project.replace(
        "suite.toml",
        "schema = 1",
        "schema = 1\nwitnesses = [\"ada\", \"bo\"]",
    );
    project.write("target.sh", "echo Hello Ada");
    project.trialrun("run").exits(3);
    project.trialrun("accept").exits(3);
    assert!(!project.path("baselines").exists());
}

#[test]
fn before_state_runs_no_probe_and_can_be_compared_after_the_fix() {
    let project = greeter("", "").file("skill.md", "Hello there");
    let suite = project.result("run --before-state", 1)["suites"][0].take();
    assert_eq!(
        (&suite["probes"], &suite["launches"]),
        (&json!([]), &json!(6))
    );
    let before = newest(&project);
    project.write("skill.md", "Hello");
    project.trialrun("run").exits(0);
    assert_eq!(
        project.result(&format!("compare {} {before}", newest(&project)), 0)["suites"][0]["gained"],
        2
    );
}

#[test]
fn without_noise_one_lost_case_is_a_regression_whatever_was_gained() {
    let project = listed("").file("skill/wrong.txt", "1 2 3");
    project.trialrun("run").exits(0);
    project
        .trialrun("compare")
        .exits(64)
        .says("trialrun accept");
    project.trialrun("compare --if-baseline").exits(0);
    project.trialrun("accept").exits(0);
    assert_eq!(after(&project, "1 2 3", 0)["differences"], json!([]));
    let pair = after(&project, "9", 1);
    assert_eq!(
        (&pair["lost"], &pair["gained"], &pair["changes"][0]["case"]),
        (&json!(1), &json!(3), &json!("c9"))
    );
    assert_eq!(
        (&pair["differences"], &pair["notes"]),
        (&json!(["subject", "workspace"]), &json!([]))
    );
}

#[test]
fn a_live_suite_regresses_only_beyond_chance_across_the_run() {
    let project = listed("model = \"m\"");
    accept(&project);
    for (wrong, exit, p) in [("1 2 3 4 5", 0, 0.03125), ("1 2 3 4 5 6", 1, 0.015625)] {
        assert!((after(&project, wrong, exit)["p_worse"].as_f64().unwrap() - p).abs() < 1e-12);
    }

    // With a second live suite, the first must reach half of 2.5%.
    let second = "[[suite]]\nid = \"t\"\ncontract = \"t.toml\"\nrunner = \"local\"\nthresholds = { pass_rate = \">= 1\" }";
    append(&project, "evals.toml", second);
    project.write("t.toml", format!("schema = 1\n{}", numbered(1)));
    project.write("skill/wrong.txt", "");
    accept(&project);
    after(&project, "1 2 3 4 5 6", 0);
    project
        .trialrun("compare")
        .says("too few trials to tell: 6 lost");
    after(&project, "1 2 3 4 5 6 7", 1);
}

#[test]
fn a_few_cases_that_break_in_many_trials_are_a_regression_and_their_repair_is_better() {
    let contract =
        "expect = [{ equals = 'good' }]\ncase = [{ id = 'a', input = 1 }, { id = 'b', input = 2 }]";
    let suite = "thresholds = { pass_rate = '>= 0.8' }";
    let project = Project::shell_with("echo good", "model = 'm'", suite, contract);
    accept(&project);
    let good = newest(&project);
    project.write("target.sh", "echo bad");
    project.trialrun("run").exits(1);
    project
        .trialrun("compare")
        .exits(1)
        .says("regressed: 2 lost");
    project
        .trialrun(&format!("compare {good} {}", newest(&project)))
        .exits(0)
        .says("better: 0 lost, 2 gained");
}

#[test]
fn cases_are_paired_by_what_they_ask_and_not_by_their_row() {
    let contract = "expect = [{ that = 'text == data.answer' }]\n[[cases]]\npath = 'rows.csv'\ninput = 'row.word'";
    let rows = "word,answer\none,one\ntwo,other\nthree,three\nthree,3\n";
    let project =
        Project::shell_with("cat", "", "repetitions = 1", contract).file("rows.csv", rows);
    project.trialrun("run").exits(1);
    project.trialrun("accept").exits(0);
    for (edited, exit, paired, added, removed) in [
        (
            rows.replace("answer\n", "answer\nzero,zero\n"),
            0,
            4,
            json!(["rows/0"]),
            json!([]),
        ),
        (
            rows.replace("one,one\n", ""),
            0,
            3,
            json!([]),
            json!(["rows/0 (as it was)"]),
        ),
        (
            rows.replace("one,one", "uno,1"),
            0,
            3,
            json!(["rows/0"]),
            json!(["rows/0 (as it was)"]),
        ),
        (
            "word,answer\nthree,3\nthree,three\ntwo,other\none,one\n".into(),
            0,
            4,
            json!([]),
            json!([]),
        ),
        (rows.replace("one,one", "one,1"), 1, 4, json!([]), json!([])),
    ] {
        project.write("rows.csv", &edited);
        project.trialrun("run").exits(1);
        let pair = project.result("compare", exit)["suites"][0].take();
        assert_eq!(
            json!([
                pair["paired"],
                pair["gained"],
                pair["added"],
                pair["removed"]
            ]),
            json!([paired, 0, added, removed]),
            "{edited}"
        );
    }
}

#[test]
fn a_lost_catch_is_exit_11_even_if_its_probe_was_deleted() {
    let project = greeter("", "");
    accept(&project);
    let contract = project.read("suite.toml");
    project.write(
        "suite.toml",
        contract.replace("equals = \"Hello", "matches = \"."),
    );
    project.trialrun("run").exits(11);
    assert_eq!(
        project.result("compare", 11)["suites"][0]["lost_catches"],
        json!(["rude"])
    );
    project.write("suite.toml", contract.split("[[probe]]").next().unwrap());
    project.trialrun("run").exits(0);
    project
        .trialrun("compare")
        .exits(11)
        .says("no longer caught: rude");
}

#[test]
fn faults_are_neither_a_regression_nor_the_lack_of_one() {
    let project = greeter("", "");
    accept(&project);
    project.trialrun("run --max-launches 1").exits(2);
    assert_eq!(project.result("compare", 2)["suites"][0]["lost"], 0);
}

#[test]
fn compare_names_what_differs_and_points_at_the_harness() {
    let project = listed("model = \"m\"");
    project.replace("evals.toml", "model = \"m\"", "");
    accept(&project);
    project.replace(
        "suite.toml",
        "schema = 1",
        "schema = 1\nprompt = \"{{ input }}\\n\"",
    );
    project.replace("target.sh", "grep -qw $n skill/wrong.txt", "[ $n = 4 ]");
    let pair = after(&project, "", 1);
    assert_eq!(column(&pair["notes"], "code"), ["harness-only"]);
    for part in ["contract", "prompts", "workspace"] {
        assert!(
            pair["differences"]
                .as_array()
                .unwrap()
                .contains(&json!(part)),
            "{pair}"
        );
    }
    project.trialrun("run --model big");
    project.trialrun("compare").says("model (none to big)");
}

#[test]
fn compare_points_out_what_was_loosened_since_a_red_run() {
    for (file, old, new, said) in [
        (
            "evals.toml",
            ">= 0.96",
            ">= 0.9",
            "threshold pass_rate >= 0.96",
        ),
        (
            "suite.toml",
            "\"3\"\nexpect = [{ equals = \"right\"",
            "\"3\"\nexpect = [{ matches = \"right|wrong\"",
            "failing case `c3`",
        ),
    ] {
        let project = listed("").file("skill/wrong.txt", "3");
        accept(&project);
        project.replace("evals.toml", ">= 0.5", ">= 0.96");
        project.trialrun("run").exits(1);
        project.trialrun("compare").exits(0).never_says("loosened");
        project.replace(file, old, new);
        project.trialrun("run").exits(0);
        project
            .trialrun("compare")
            .exits(0)
            .says("loosened")
            .says(said);
    }
}

#[test]
fn compare_points_out_three_runs_with_no_new_passing_case() {
    let project = listed("").file("skill/wrong.txt", "1 2");
    accept(&project);
    let notes = |wrong| column(&after(&project, wrong, 0)["notes"], "code").join(" ");
    assert_eq!(
        ["1", "1", "1", "1", ""].map(notes),
        ["", "", "", "stalled", ""]
    );
}

#[test]
fn trend_sets_like_with_like() {
    let project = listed("");
    project.trialrun("trend").exits(64);
    for (wrong, flags) in [
        ("1 2", ""),
        ("1", ""),
        ("1", "--case c1"),
        ("", "--model big"),
    ] {
        project.write("skill/wrong.txt", wrong);
        project.trialrun(&format!("run {flags}"));
    }
    let series = project.result("trend", 0)["series"].take();
    let passing = |series: &Value| {
        series["points"]
            .as_array()
            .unwrap()
            .iter()
            .map(|point| point["passing_cases"].clone())
            .collect::<Value>()
    };
    assert_eq!(
        series
            .as_array()
            .unwrap()
            .iter()
            .map(passing)
            .collect::<Value>(),
        json!([[18, 19], [20]])
    );
    project
        .trialrun("trend s")
        .exits(0)
        .says("19/20 cases")
        .says("model (none to big)");
}

#[test]
#[ignore = "needs the public data in ../shared/data"]
fn public_data_gsm8k_from_one_model_to_another_loses_152_and_gains_209() {
    let data = public_data("gsm8k/example_model_solutions.jsonl");
    let last = |text: &str| {
        format!("captures({text}, '(?s).*A: *([^\\\\n]*)')[0].replace(',', '').trim()")
    };
    let contract = format!(
        "cases = [{{ path = \"rows.jsonl\", input = \"row.question\" }}]\n[[expect]]\nthat = '''{} == {}'''",
        last("text"),
        last("data.ground_truth")
    );
    let runner = "adapter = \"records\"\npath = \"rows.jsonl\"\nmap = { text = \"row['175b_finetuning'].solution\" }";
    let suite = "repetitions = 1\nthresholds = { pass_rate = \">= 0.3\" }";
    let project = Project::with_runner(runner, suite, &contract)
        .file("rows.jsonl", std::fs::read(data).unwrap());
    accept(&project);
    project.replace("evals.toml", "175b_finetuning", "6b_verification");
    project.trialrun("run").exits(0);
    project
        .trialrun("compare")
        .exits(1)
        .says("152 lost, 209 gained of 1319 cases, p = 0.003151");
}

#[test]
fn accept_and_compare_pass_over_a_mutation_run() {
    let project = greeter("subject = \"skill.md\"", "");
    project.trialrun("run").exits(0);
    let run = newest(&project);
    project.trialrun("mutate s").exits(0);
    project.trialrun("accept").exits(0);
    assert_eq!(project.result("compare", 0)["suites"][0]["run"], run);
    project
        .trialrun(&format!("accept {}", newest(&project)))
        .exits(64)
        .says("mutate");
}

#[test]
fn a_weak_run_with_unmeasured_trials_is_no_baseline_and_a_partial_comparison_says_so() {
    let project = greeter("", "");
    accept(&project);
    project.trialrun("run --case ada").exits(0);
    assert_eq!(
        project.result("compare", 0)["suites"][0]["left_out"],
        json!(["bo"])
    );
    project.replace(
        "suite.toml",
        "equals = \"Hello Ada\"",
        "excludes = \"oops\"",
    );
    project.replace("suite.toml", "equals = \"Hello Bo\"", "excludes = \"oops\"");
    project.trialrun("run --max-launches 3").exits(11);
    project.trialrun("accept").exits(2);
}

#[test]
fn a_regression_is_not_also_a_lost_catch_and_accepting_it_is_remarked_on() {
    let project = greeter("", "");
    accept(&project);
    project.write("skill.md", "Hello there");
    project.trialrun("run").exits(1);
    assert_eq!(
        project.result("compare", 1)["suites"][0]["lost_catches"],
        json!([])
    );
    project
        .trialrun("accept")
        .exits(0)
        .says("verdict is `fail`");
}
