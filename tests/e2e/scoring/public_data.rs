//! Evaluations that other people published, with their known results.

use std::{fs, path::Path};

use serde_json::{Value, json};

use super::{measures, recorded};
use crate::project::{Project, copy, public_data};

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
#[ignore = "needs the public data in ../shared/data"]
fn gsm8k_scores_match_the_publishers_labels() {
    let path = public_data("gsm8k/example_model_solutions.jsonl");
    let text = fs::read_to_string(path).unwrap();
    let rows: Vec<Value> = text
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let contract = r#"cases = [{ path = "gsm8k.jsonl", input = "row.question" }]
[[expect]]
that = "captures(text.replace(',', ''), 'A: (.*)').reverse()[0] == captures(data.ground_truth.replace(',', ''), 'A: (.*)').reverse()[0]"
"#;
    for (model, correct) in [
        ("6b_finetuning", 286),
        ("6b_verification", 515),
        ("175b_finetuning", 458),
        ("175b_verification", 742),
    ] {
        let runner = format!(
            "adapter = 'records'\npath = 'gsm8k.jsonl'\nmap.text = 'row[\"{model}\"].solution'"
        );
        let project = Project::with_runner(
            &runner,
            "repetitions = 1\nthresholds = { pass_rate = '>= 0.3' }",
            contract,
        );
        let suite = project
            .file("gsm8k.jsonl", &text)
            .suite(i32::from(correct == 286));
        measures(&suite, "pass_rate", f64::from(correct) / 1319.0);
        for (row, case) in rows.iter().zip(suite["cases"].as_array().unwrap()) {
            assert_eq!(
                case["passed"] == 1,
                row[model]["is_correct"],
                "{model}: {case}"
            );
        }
    }
}

const ROUTING: &str = r#"cases = [{ path = "tea/bmad-testarch-*.json", rows = "file.cases", id = "row.id", input = "row.prompt" }]
[metric.required_recall]
count = "size(data.expect.mustLoad.filter(name, name in json))"
of = "size(data.expect.mustLoad)"
[metric.forbidden_rate]
count = "size(data.expect.mustNotLoad.filter(name, name in json))"
of = "size(data.expect.mustNotLoad)"
"#;

#[test]
#[ignore = "needs the public data in ../shared/data"]
fn teas_routing_suite_gates_where_its_authors_set_it() {
    let folder = public_data("tea");
    let files = fs::read_dir(&folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files = files.filter(|path| {
        path.file_name()
            .unwrap()
            .to_string_lossy()
            .starts_with("bmad-testarch-")
    });
    let cases: Vec<Value> = files
        .flat_map(|path| read_json(&path)["cases"].as_array().unwrap().clone())
        .collect();
    assert_eq!(cases.len(), 24);
    // Over two repetitions there are 278 required and 172 forbidden fragments.
    for (omitted, intruding, exit) in [(0, 0, 0), (27, 17, 0), (28, 0, 1), (0, 18, 1)] {
        let (mut omissions, mut intrusions) = (0..omitted, 0..intruding);
        let mut answer = |case: &Value| -> Value {
            let names = |key: &str| case["expect"][key].as_array().unwrap().clone().into_iter();
            let required = names("mustLoad").filter(|_| omissions.next().is_none());
            required
                .chain(names("mustNotLoad").filter(|_| intrusions.next().is_some()))
                .collect()
        };
        let answers: Vec<_> = cases
            .iter()
            .map(|case| {
                (
                    case["id"].as_str().unwrap(),
                    vec![answer(case), answer(case)],
                )
            })
            .collect();
        let thresholds = "type = 'routing'\nthresholds = { required_recall = '>= 0.9', forbidden_rate = '<= 0.1' }";
        let project = recorded(thresholds, ROUTING, &answers);
        copy(&folder, &project.path("tea"));
        let suite = project.suite(exit);
        measures(&suite, "required_recall", 1.0 - f64::from(omitted) / 278.0);
        measures(&suite, "forbidden_rate", f64::from(intruding) / 172.0);
    }
}

const REVIEW: &str = r#"cases = [{ path = "truth.json", rows = "[file]", id = "'review'", input = "row.files.map(f, f.path)" }]
[findings]
reported = "json.findings"
planted = "data.files.map(f, f.planted.map(p, {'file': f.path, 'row': p.row, 'line': p.line})).flatten()"
match = ["file", "row"]
near = { line = 4 }
clean = "data.files.exists(f, f.path == item.file && size(f.planted) == 0)"
[metric.critical_recall]
count = "size(hits.filter(p, p.row.startsWith('C')))"
of = "size(planted.filter(p, p.row.startsWith('C')))"
[metric.score]
value = "json.score"
"#;

#[test]
#[ignore = "needs the public data in ../shared/data"]
fn teas_review_suite_gates_where_its_authors_set_it() {
    let path = public_data("tea/test-review-ground-truth.json");
    let truth = read_json(&path);
    let thresholds = "thresholds = { critical_recall = '>= 1', recall = '>= 0.7', clean_precision = '>= 0.8', 'score.pstdev' = '<= 3' }";
    let steady = [80.0; 3];
    for (omitted, drift, false_positives, scores, missed) in [
        (&[][..], 4, 0, steady, &[][..]),
        (&[], 5, 0, steady, &["critical_recall", "recall"]),
        (&["C4"], 0, 0, steady, &["critical_recall"]),
        (&["H1", "L1"], 0, 0, steady, &[]),
        (&["H1", "L1", "M3"], 0, 0, steady, &["recall"]),
        (&["L1"], 0, 2, steady, &[]),
        (&[], 0, 3, steady, &["clean_precision"]),
        (&[], 0, 0, [76.4, 80.0, 83.6], &[]),
        (&[], 0, 0, [76.3, 80.0, 83.7], &["score.pstdev"]),
    ] {
        let mut findings =
            vec![json!({"file": "clean/profile.spec.ts", "row": "H1", "line": 3}); false_positives];
        for file in truth["files"].as_array().unwrap() {
            let found = file["planted"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|plant| !omitted.contains(&plant["row"].as_str().unwrap()));
            findings.extend(found.map(|plant| json!({"file": file["path"], "row": plant["row"], "line": plant["line"].as_u64().unwrap() + drift})));
        }
        let answers = scores
            .map(|score| json!({"findings": findings, "score": score}))
            .to_vec();
        let project = recorded(thresholds, REVIEW, &[("review", answers)])
            .file("truth.json", fs::read(&path).unwrap());
        let suite = project.suite(i32::from(!missed.is_empty()));
        let short = suite["measures"]
            .as_object()
            .unwrap()
            .iter()
            .filter(|(_, measure)| measure["decision"] == "does-not-meet");
        assert_eq!(short.map(|(name, _)| name).collect::<Vec<_>>(), missed);
    }
}
