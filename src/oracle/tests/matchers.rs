//! What each matcher accepts, and what a report says when it does not.

use serde_json::{Value, json};

use super::support::{contract, oracle, saying, suite};
use crate::{format::Check, oracle::Scorer};

fn check(oracle: Value, answer: &str) -> Check {
    let suite = suite(Vec::new());
    let contract = contract(json!({"expect": [oracle]}));
    let scorer = Scorer::new(&suite, &contract);
    scorer.checks(&contract.cases[0], &saying(answer)).remove(0)
}

#[test]
fn matchers_hold_as_documented() {
    let table = json!([
        ["true", true, true],
        ["true", false, false],
        ["true", "true", false],
        [{"equals": 1}, 1.0, true],
        [{"equals": 1}, "1", false],
        [{"equals": [1, 2]}, [2, 1], false],
        [{"one-of": ["a", 2]}, 2.0, true],
        [{"one-of": ["a", 2]}, "2", false],
        [{"contains": "ell"}, "hello", true],
        [{"contains": ["he", "lo"]}, "hello", true],
        [{"contains": ["he", "x"]}, "hello", false],
        [{"contains": {"a": 1}}, [{"a": 1, "b": 2}], true],
        [{"contains": [2, 1]}, [1, 2, 3], true],
        [{"contains": [1, 1]}, [1, 2], false],
        [{"contains": {"a": "x"}}, {"a": "xy"}, false],
        [{"contains": 1}, 1, false],
        [{"excludes": "x"}, "hello", true],
        [{"excludes": ["x", "h"]}, "hello", false],
        [{"excludes": [3, 4]}, [1, 2], true],
        [{"excludes": [3, 2]}, [1, 2], false],
        [{"excludes": "1"}, [1, 2], false],
        [{"excludes": "1"}, [], true],
        [{"excludes": {"a": 1}}, {"a": 2}, true],
        [{"excludes": {"a": 1}}, {"b": 2}, false],
        [{"excludes": 1}, 2, false],
        [{"subset": "ell"}, "hello", false],
        [{"matches": "l+o"}, "hello", true],
        [{"matches": "1"}, 1, false],
        [{"near": {"value": 1, "within": 0.1}}, 1.1, true],
        [{"near": {"value": 1, "within": 0.1}}, 1.11, false],
        [{"near": {"value": 1, "within": 0.1}}, "1", false],
        [{"schema": {"required": ["a"]}}, {"a": 1}, true],
        [{"schema": {"required": ["a"]}}, {}, false],
    ]);
    for row in table.as_array().unwrap() {
        let found = check(oracle("json", row[0].clone()), &row[1].to_string());
        assert_eq!(found.passed, row[2], "{row}: {}", found.saw);
    }
}

#[test]
fn only_the_whole_answer_may_be_a_number_written_as_a_string() {
    let near = json!({"near": {"value": 1, "within": 0}});
    assert!(check(oracle("text", near.clone()), "1.0\n").passed);
    assert!(!check(oracle("text", near.clone()), "inf").passed);
    assert!(!check(oracle("stdout", near), "1.0").passed);
}

#[test]
fn a_failure_says_what_was_seen() {
    let table = json!([
        ["json.n", {"equals": "2"}, "2 (a number, not a string)"],
        ["json.n > 1 && json.n > 3", "true", "false: 2 > 3"],
        ["has(json.m)", "true", "false, with json = {\"n\":2}"],
        ["json.m", {"equals": 1}, "there is no key `m`, in \"{\\\"n\\\":2}\""],
        ["json", {"excludes": {"m": 1}}, "{\"n\":2} (there is no key `m`)"],
    ]);
    for row in table.as_array().unwrap() {
        let found = check(
            oracle(row[0].as_str().unwrap(), row[1].clone()),
            r#"{"n":2}"#,
        );
        assert!(!found.passed, "{row}");
        assert_eq!(found.saw, row[2]);
    }
}

#[test]
fn each_needs_every_item_and_at_least_one() {
    let mut positive = oracle("item > 0", json!("true"));
    positive["each"] = json!("json");
    for (answer, passed, saw) in [
        ("[1, 2]", true, "2 item(s)"),
        ("[1, 0]", false, "item 1: false: 0 > 0, for 0"),
        ("[]", false, "an empty list, so nothing was checked"),
        ("3", false, "json is a number, not a list: 3"),
    ] {
        let found = check(positive.clone(), answer);
        assert_eq!((found.passed, found.saw.as_str()), (passed, saw));
    }
}
