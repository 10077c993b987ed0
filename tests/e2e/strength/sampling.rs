//! How many trials a live suite's cases get, against a target whose every result is written down.

use serde_json::{Value, json};

use crate::project::Project;

/// A case's input has a letter for each repetition: `P` passes, `F` fails and `X` is a fault. It repeats when it runs out.
const TARGET: &str = r#"read -r script
letter=$(printf %s "$script" | cut -c $(( (TRIALRUN_REPETITION - 1) % ${#script} + 1 )))
[ "$letter" != X ] || exit 75
echo "got $letter""#;
const LIVE: &str = "model = \"m\"\nfault_exit_codes = [75]\nretries = 0";
const BY_CASE: &str = "thresholds = { min_case_rate = \">= 0.5\" }";
const BY_MEAN: &str = "thresholds = { pass_rate = \">= 0.7\" }";
const BY_BOTH: &str = "thresholds = { pass_rate = \">= 0.7\", min_case_rate = \">= 0.5\" }";

fn project(runner: &str, suite: &str, scripts: &str) -> Project {
    let mut contract = String::from("expect = [{ that = \"text.trim()\", equals = \"got P\" }]\n");
    for (number, script) in scripts.split(' ').enumerate() {
        contract += &format!("[[case]]\nid = \"c{number}\"\ninput = \"{script}\"\n");
    }
    Project::shell_with(TARGET, runner, suite, &contract)
}

fn trials(suite: &Value) -> Vec<u64> {
    let cases = suite["cases"].as_array().unwrap().iter();
    cases
        .map(|case| {
            ["passed", "failed", "faults"]
                .map(|key| case[key].as_u64().unwrap())
                .iter()
                .sum()
        })
        .collect()
}

fn is_too_close(suite: &Value) -> bool {
    suite["concerns"]
        .as_array()
        .unwrap()
        .iter()
        .any(|concern| concern["code"] == "too-close")
}

#[test]
fn trials_go_to_what_is_undecided() {
    let limited = format!("{BY_CASE}\nmax_repetitions = 8");
    let fixed = format!("{BY_CASE}\nmax_repetitions = 3");
    let limited_mean = format!("{BY_MEAN}\nmax_repetitions = 10");
    let quick = format!("{BY_CASE}\nrepetitions = 1");
    for (keys, scripts, exit, counts, too_close) in [
        (BY_CASE, "P P", 0, vec![3, 3], false),
        (BY_CASE, "F F", 1, vec![3, 3], false),
        // A bad start and a good one are both followed up.
        (BY_CASE, "P FFPPPPPPP", 0, vec![3, 7], false),
        (BY_CASE, "P PPFFFFFFFFFF", 1, vec![3, 9], false),
        (&limited, "P PF", 0, vec![3, 8], true),
        (&fixed, "P PFF", 1, vec![3, 3], true),
        (&quick, "P FPPP", 1, vec![1, 1], false),
        (BY_MEAN, "P F", 1, vec![3, 3], false),
        (BY_MEAN, "FFPPPPPP P", 0, vec![6, 6], false),
        (&limited_mean, "PPFPPFPPFP", 0, vec![10], true),
        // One failure misses this for good.
        (
            "thresholds = { pass_rate = \">= 1\" }",
            "PPF P",
            1,
            vec![3, 3],
            false,
        ),
        (BY_CASE, "P PFPX", 2, vec![3, 4], false),
    ] {
        let suite = project(LIVE, keys, scripts).suite(exit);
        let launches: u64 = counts.iter().sum();
        assert_eq!(
            (trials(&suite), is_too_close(&suite)),
            (counts, too_close),
            "{keys}: {scripts}"
        );
        assert_eq!(
            (&suite["launches"], &suite["trials"]["expected"]),
            (&json!(launches), &json!(launches))
        );
    }
}

#[test]
fn a_suite_that_is_not_live_keeps_its_launches() {
    let suite = project("", &format!("{BY_CASE}\nmax_repetitions = 9"), "P PF").suite(0);
    assert_eq!((trials(&suite), is_too_close(&suite)), (vec![3, 3], false));
}

#[test]
fn follow_ups_count_in_the_lowest_rate_and_not_in_the_mean() {
    let suite = project(LIVE, BY_CASE, "P FFPPPPPPP").suite(0);
    let value = |name: &str| suite["measures"][name]["value"].as_f64().unwrap();
    assert!((value("pass_rate") - 4.0 / 6.0).abs() < 1e-9);
    assert!((value("min_case_rate") - 5.0 / 7.0).abs() < 1e-9);
    assert_eq!(
        suite["cases"][1]["follow_ups"],
        json!({ "passed": 4, "failed": 0 })
    );
}

#[test]
fn the_plan_gives_the_expected_launches_and_the_most() {
    for (keys, flags, expected, most) in [
        (BY_CASE, "", 6, 48),
        (&format!("{BY_MEAN}\nmax_repetitions = 5"), "", 6, 10),
        ("thresholds = { pass_rate = \">= 1\" }", "", 6, 6),
        (
            &format!("{BY_CASE}\nsubject = \"target.sh\""),
            "--against none",
            12,
            96,
        ),
    ] {
        let plan = project(LIVE, keys, "P PF").result(&format!("plan {flags}"), 0);
        assert_eq!(
            (&plan["launches"]["expected"], &plan["launches"]["most"]),
            (&json!(expected), &json!(most)),
            "{keys}"
        );
    }
    project(LIVE, &format!("{BY_CASE}\nmax_repetitions = 2"), "P")
        .trialrun("check")
        .exits(10)
        .says("`max_repetitions` is 2, and `repetitions` is 3");
}

#[test]
fn jobs_resuming_and_shards_change_nothing() {
    let rng = &mut fastrand::Rng::with_seed(17);
    let mut grew = 0;
    for _ in 0..5 {
        let scripts: Vec<String> = (0..4)
            .map(|_| {
                (0..9)
                    .map(|_| if rng.f64() < 0.7 { 'P' } else { 'F' })
                    .collect()
            })
            .collect();
        let project = project(
            LIVE,
            &format!("{BY_BOTH}\nmax_repetitions = 9"),
            &scripts.join(" "),
        );
        let outcome = |args: &str| {
            let suite = project.trialrun(&format!("{args} --json -")).json()["suites"][0].take();
            ["verdict", "cases", "measures", "concerns"].map(|key| suite[key].clone())
        };
        let whole = outcome("run -j 1");
        grew += usize::from(trials(&json!({ "cases": whole[1] })) != [3; 4]);
        assert_eq!(outcome("score"), whole);
        project.trialrun("run -j 4 --max-launches 11");
        assert_eq!(outcome("run -j 4 --resume"), whole);
        for shard in ["1/2", "2/2"] {
            project.trialrun(&format!("run --shard {shard}")).exits(0);
        }
        assert_eq!(outcome("merge .trialrun/runs"), whole, "{scripts:?}");
    }
    assert!(grew >= 3);
}

#[test]
fn a_baseline_with_follow_ups_replays_as_it_was_accepted() {
    // Counted by kind of answer alone, the second case would start with three failures.
    let keys = "thresholds = { pass_rate = \">= 0.65\", min_case_rate = \">= 0.5\" }";
    let project = project(LIVE, keys, "P P P P P P P P P FPPFFPPPPPPP FPFFPPPPPPPPP");
    assert!(trials(&project.suite(0))[10] > 6);
    project.trialrun("accept").exits(0);
    project.replace("evals.toml", "0.65", "0.9");
    project
        .trialrun("run --tier deterministic")
        .exits(0)
        .says("meets today's thresholds");
    project.replace("evals.toml", "0.9", "0.92");
    project.trialrun("run --tier deterministic").exits(1);
}

/// The target answers by the rules in `rules.txt`. Where `NOISY` is set, it words each answer anew.
fn mutated(noisy: &str) -> Value {
    let target = format!(
        "grep -q 'Always greet' rules.txt && printf 'hello '\ngrep -q 'Never sign' rules.txt || printf 'bye '\necho {noisy}"
    );
    let contract = "case = [{ id = \"a\", input = \"a\", expect = [{ contains = \"hello\" }] }]";
    let keys = "subject = \"rules.txt\"\nthresholds = { pass_rate = \">= 0.8\" }";
    let project = Project::shell_with(&target, LIVE, keys, contract)
        .file("rules.txt", "- Always greet.\n- Never sign.\n- Be kind.\n");
    let result = project.result("mutate s", 0);
    let lines = result["suites"][0]["mutation"][0]["lines"]
        .as_array()
        .unwrap();
    lines.iter().map(|line| line["status"].clone()).collect()
}

#[test]
fn mutate_calls_a_line_idle_only_if_the_answers_are_steady() {
    assert_eq!(
        mutated(""),
        json!(["protected", "unprotected", "no-effect"])
    );
    assert_eq!(
        mutated("$TRIALRUN_REPETITION"),
        json!(["protected", "noisy", "noisy"])
    );
}
