use serde_json::{Value, json};

use super::{measures, recorded};
use crate::project::Project;

const CONTRACT: &str = "[findings]\nreported = 'json'\nplanted = 'data.planted'\nmatch = ['rule']\nnear = { line = 2 }\n\
    [[case]]\nid = 'seeded'\ninput = 'a'\ndata.planted = [{ rule = 'x', line = 12 }, { rule = 'x', line = 9 }]\n\
    [[case]]\nid = 'clean'\ninput = 'b'\ndata.planted = []\n";

fn at(lines: &[u32]) -> Value {
    lines
        .iter()
        .map(|line| json!({"rule": "x", "line": line}))
        .collect()
}

fn review(seeded: Value, clean: Value) -> Project {
    let thresholds = "thresholds = { recall = '>= 1', clean_precision = '>= 0.7' }";
    recorded(
        thresholds,
        CONTRACT,
        &[("seeded", vec![seeded]), ("clean", vec![clean])],
    )
}

#[test]
fn findings_are_paired_one_to_one_and_not_greedily() {
    for lines in [[10, 14], [14, 10]] {
        measures(&review(at(&lines), at(&[])).suite(0), "recall", 1.0);
    }
    measures(&review(at(&[10]), at(&[])).suite(1), "recall", 0.5);
    let near_misses = json!([{"rule": "y", "line": 12}, {"rule": "x", "line": 15}, {"rule": "x"}, {"line": 9}, "x"]);
    measures(&review(near_misses, at(&[])).suite(1), "recall", 0.0);
}

#[test]
fn only_findings_in_clean_code_are_false_positives() {
    let suite = review(at(&[9, 12, 12]), at(&[1])).suite(0);
    measures(&suite, "clean_precision", 0.75);
    measures(&suite, "unattributed", 0.5);
    measures(
        &review(at(&[9, 12]), at(&[1])).suite(1),
        "clean_precision",
        2.0 / 3.0,
    );
}

#[test]
fn an_unreadable_report_is_not_a_clean_one() {
    let suite = review(at(&[9, 12]), json!("Looks fine")).suite(1);
    assert_eq!(suite["cases"][1]["failed"], 1);
    measures(&review(json!({}), at(&[])).suite(1), "recall", 0.0);
}

#[test]
fn a_planted_finding_that_nothing_could_match_is_a_defect() {
    let project = review(at(&[9, 12]), at(&[]));
    project.replace("suite.toml", "line = 9", "lines = 9");
    project.trialrun("check").exits(10).says("no usable `line`");
}
