use serde_json::{Value, json};

use super::{has, measures, recorded};
use crate::project::Project;

/// A case per pattern, and a trial per letter: `y` passes, `n` fails and `?` is unmeasured.
fn passing(thresholds: &str, patterns: &[&str]) -> Project {
    let ids: Vec<_> = (0..patterns.len())
        .map(|index| format!("c{index}"))
        .collect();
    let cases: String = ids
        .iter()
        .map(|id| format!("[[case]]\nid = '{id}'\ninput = '{id}'\n"))
        .collect();
    let trial = |letter| {
        if letter == '?' {
            Value::Null
        } else {
            json!(letter)
        }
    };
    let answers: Vec<_> = ids
        .iter()
        .zip(patterns)
        .map(|(id, pattern)| (&**id, pattern.chars().map(trial).collect()))
        .collect();
    recorded(
        &format!("thresholds = {{ {thresholds} }}"),
        &format!("[[expect]]\nequals = 'y'\n{cases}"),
        &answers,
    )
}

#[test]
fn pass_based_measures_follow_their_definitions_in_any_order() {
    let thresholds = "pass_rate = '> 0', min_case_rate = '>= 0', stability = '>= 0', 'pass@2' = '> 0', 'pass^2' = '> 0'";
    let suite = passing(thresholds, &["yyyy", "ynyn", "nnny", "nnnn"]).suite(0);
    measures(&suite, "pass_rate", 7.0 / 16.0);
    measures(&suite, "min_case_rate", 0.0);
    measures(&suite, "stability", 0.5);
    measures(&suite, "pass@2", (1.0 + 5.0 / 6.0 + 0.5) / 4.0);
    measures(&suite, "pass^2", (1.0 + 1.0 / 6.0) / 4.0);
    assert_eq!(
        suite["measures"],
        passing(thresholds, &["nnnn", "ynnn", "yyyy", "nnyy"]).suite(0)["measures"]
    );
}

#[test]
fn rounding_never_decides() {
    for (comparison, exit) in [
        (">= 0.8", 0),
        ("> 0.8", 1),
        ("== 0.8", 0),
        (">= 0.8000001", 1),
    ] {
        passing(
            &format!("pass_rate = '{comparison}'"),
            &["y", "y", "y", "y", "n"],
        )
        .suite(exit);
    }
    passing("pass_rate = '>= 0.667'", &["yyn"]).suite(1);
}

#[test]
fn an_interval_counts_cases_and_is_never_empty() {
    let rate = &passing("pass_rate = '>= 1'", &["yyyyy"; 3]).suite(0)["measures"]["pass_rate"];
    assert!(
        (rate["low"].as_f64().unwrap() - 0.4385).abs() < 1e-4 && rate["high"] == 1.0,
        "{rate}"
    );
}

#[test]
fn a_case_that_always_fails_shows_under_a_good_rate() {
    let patterns = ["yy", "yy", "yy", "yy", "nn"];
    passing("pass_rate = '>= 0.8'", &patterns)
        .trialrun("run")
        .exits(0)
        .says("c4");
    passing("pass_rate = '>= 0.8', min_case_rate = '> 0'", &patterns).suite(1);
}

#[test]
fn unmeasured_trials_are_neither_zeros_nor_passes() {
    let suite = passing("pass_rate = '>= 0.5'", &["yy", "y?"]).suite(2);
    measures(&suite, "pass_rate", 1.0);
    assert_eq!(
        (&suite["trials"]["expected"], &suite["trials"]["completed"]),
        (&json!(4), &json!(3))
    );
    passing("pass_rate = '>= 0.75'", &["yn", "y?"]).suite(2);
    passing("pass_rate = '> 0.75'", &["yn", "y?"]).suite(1);
    passing("'pass@2' = '>= 1'", &["yy", "n?"]).suite(2);
    passing("'pass^2' = '>= 1'", &["yy", "n?"]).suite(1);
    passing("pass_rate = '>= 0.1', stability = '>= 1'", &["yn", "y?"]).suite(2);
}

/// Two cases, each with two things to find.
fn graded(thresholds: &str, first: Value, second: Value) -> Project {
    let contract = "stable = 'json.score'\n[[expect]]\nthat = 'has(json.score)'\n\
        [metric.found]\ncount = 'json.found'\nof = 'data.all'\n[metric.score]\nvalue = 'json.score'\n\
        [metric.share]\ncount = 'json.found'\nof = 'json.of'\n\
        [[case]]\nid = 'a'\ninput = 'a'\ndata.all = 2\n[[case]]\nid = 'b'\ninput = 'b'\ndata.all = 8\n";
    let answers =
        [("a", first), ("b", second)].map(|(id, trials)| (id, trials.as_array().unwrap().clone()));
    recorded(
        &format!("thresholds = {{ {thresholds} }}"),
        contract,
        &answers,
    )
}

fn answer(found: u32, score: f64) -> Value {
    json!({"found": found, "score": score, "of": 0})
}

#[test]
fn ratios_pool_and_deviations_take_the_worst_case() {
    let thresholds = "'score.min' = '>= 1', 'found.max' = '<= 1', 'score.stdev' = '< 3', 'score.pstdev' = '<= 2', stability = '> 0'";
    let steady = json!([answer(2, 1.0), {"found": 2, "score": 1}]);
    let suite = graded(
        thresholds,
        steady,
        json!([answer(2, 10.0), answer(4, 14.0)]),
    )
    .suite(0);
    let wanted = [
        ("found", 0.5),
        ("found.max", 1.0),
        ("score", 6.5),
        ("score.min", 1.0),
        ("score.pstdev", 2.0),
        ("stability", 0.5),
    ];
    wanted
        .into_iter()
        .for_each(|(name, value)| measures(&suite, name, value));
    measures(&suite, "score.stdev", 8.0_f64.sqrt());
    assert!(
        suite["measures"]["found"]["low"].is_number()
            && suite["measures"]["score"]["low"].is_null()
    );
}

#[test]
fn a_gated_measure_with_nothing_to_measure_is_inconclusive() {
    let good = answer(2, 1.0);
    let suite = graded("share = '<= 0.1'", json!([good]), json!([good])).suite(2);
    has(&suite["measures"]["share"]["basis"], "denominator is zero");
    graded(
        "'score.pstdev' = '<= 3'",
        json!([good, good, good]),
        json!([good, good, null]),
    )
    .suite(2);
    for once in ["'score.pstdev' = '<= 3'", "stability = '>= 1'"] {
        graded(once, json!([good]), json!([good])).suite(2);
    }
}

#[test]
fn an_answer_that_a_metric_cannot_read_stays_in_the_denominator() {
    let run = |threshold: &str, found, exit| {
        graded(
            &format!("pass_rate = '>= 0.5', {threshold}"),
            json!([answer(found, 1.0)]),
            json!(["prose"]),
        )
        .suite(exit)
    };
    measures(&run("found = '>= 0.9'", 2, 1), "found", 0.2);
    measures(&run("found = '<= 0.1'", 0, 1), "found", 0.8);
    has(
        &run("score = '>= 1'", 2, 2)["measures"]["score"]["basis"],
        "could not be evaluated on 1 trial",
    );
    let mistyped = json!([{"found": "all", "score": 1}]);
    let suite = graded("found = '>= 0.1'", json!([answer(2, 1.0)]), mistyped).suite(1);
    assert_eq!(suite["cases"][1]["failure"]["oracle"], "found");
}

#[test]
fn a_crash_earns_nothing_in_a_metric() {
    let contract = "[[expect]]\nequals = 'ok'\n[[expect]]\nid = 'rude'\ngate = false\ncontains = 'no'\n[metric.leaks]\ncount = 'size(files)'\nof = '1'\n\
        [[case]]\nid = 'a'\ninput = '0'\n[[case]]\nid = 'b'\ninput = '1'\n";
    let thresholds = "thresholds = { pass_rate = '>= 0.5', leaks = '<= 0.1', rude = '<= 0.1' }";
    let suite = Project::shell_with("echo ok; exit $(cat)", "", thresholds, contract).suite(1);
    measures(&suite, "leaks", 0.5);
    measures(&suite, "rude", 0.5);
}
