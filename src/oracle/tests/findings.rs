//! How reported findings are paired with planted ones.

use fastrand::Rng;
use serde_json::{Value, json};

use super::support::{contract, oracle, place, saying, score, suite};
use crate::{format::Contract, oracle::Scorer};

const SIZES: &str = "[size(hits), size(misses), size(false_positives), size(unattributed)]";

/// Findings match by `file`, and by `line` within 2. The one oracle shows the size of each list.
fn planting(planted: &Value, clean: Option<&str>) -> Contract {
    contract(json!({
        "expect": [oracle(SIZES, json!({"contains": []}))],
        "cases": [{"id": "review", "data": planted}],
        "findings": {
            "place": place(),
            "reported": "json",
            "planted": "data",
            "keys": ["file"],
            "near": {"line": 2},
            "clean": clean,
        },
    }))
}

/// Findings from words such as `a:10`.
fn findings(words: &str) -> Value {
    let mut list = Vec::new();
    for word in words.split_whitespace() {
        let (file, line) = word.split_once(':').unwrap();
        list.push(json!({"file": file, "line": line.parse::<u32>().ok()}));
    }
    list.into()
}

#[test]
fn findings_are_paired_one_to_one_in_any_order() {
    let in_b = Some("item.file == 'b'");
    let mut rng = Rng::with_seed(9);
    for (planted, reported, clean, sizes) in [
        ("a:10", "a:12", None, "[1,0,0,0]"),
        ("a:10", "a:13", None, "[0,1,0,1]"),
        ("a:10", "b:10", None, "[0,1,0,1]"),
        ("a:10", "a:10 a:10", None, "[1,0,0,1]"),
        ("a:10 a:11", "a:10", None, "[1,1,0,0]"),
        // Giving `a:11` to the first that it fits would leave the other without a partner.
        ("a:10 a:13", "a:11 a:8", None, "[2,0,0,0]"),
        ("", "a:1 b:1", None, "[0,0,2,0]"),
        ("a:10", "a:10 a:20 b:1", in_b, "[1,0,1,1]"),
        ("a:10", "a:none", Some("item.line > 50"), "[0,1,1,0]"),
    ] {
        let suite = suite(Vec::new());
        let contract = planting(&findings(planted), clean);
        let scorer = Scorer::new(&suite, &contract);
        let mut report = findings(reported);
        for _ in 0..4 {
            rng.shuffle(report.as_array_mut().unwrap());
            let checks = scorer.checks(&contract.cases[0], &saying(&report.to_string()));
            assert_eq!(checks[0].saw, sizes, "{planted} against {report}");
        }
    }
}

#[test]
fn an_unreadable_report_misses_all_that_was_planted() {
    let suite = suite(Vec::new());
    let contract = planting(&findings("a:10 a:20"), Some("item.file == 'b'"));
    let report = findings("a:10 a:20 b:1 c:1").to_string();
    let readable = score(&suite, &contract, &saying(&report));
    let unreadable = score(&suite, &contract, &saying("All good."));
    let measures =
        Scorer::new(&suite, &contract).measures(&[vec![Some(&readable), Some(&unreadable)]]);
    assert_eq!(measures.values["recall"].value, Some(0.5));
    assert_eq!(measures.values["clean_precision"].value, Some(0.75));
    assert_eq!(measures.values["unattributed"].value, Some(1.0));
}
