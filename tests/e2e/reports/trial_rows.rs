//! `--trials`: one row for each trial.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{GREETER, GREETINGS, green, greeter, inconclusive};
use crate::project::Project;

fn jsonl(project: &Project, command: &str) -> Vec<Value> {
    let ran = project.trialrun(&format!("{command} --trials -"));
    let lines = ran.stdout.lines();
    lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn csv(project: &Project, path: &str) -> Vec<HashMap<String, String>> {
    let mut reader = csv::Reader::from_path(project.path(path)).unwrap();
    reader.deserialize().map(Result::unwrap).collect()
}

#[test]
fn every_trial_has_a_row_in_both_formats() {
    let project = green();
    project.trialrun("run --trials t.csv").exits(0);
    let rows = jsonl(&project, "report");
    assert_eq!(
        rows.len(),
        crate::pipeline::trials(&project.runs()[0]).len()
    );
    for (column, value) in [
        ("case", "ada"),
        ("arm", "clean"),
        ("outcome", "passed"),
        ("input", "Ada"),
        ("answer", "Hello Ada"),
    ] {
        assert_eq!(rows[0][column], value);
    }
    assert_eq!(rows[0]["oracles"][0]["passed"], true);
    assert!(rows[0]["duration_ms"].is_u64());
    let planted = rows.last().unwrap();
    assert_eq!(
        json!([planted["of"], planted["outcome"], planted["answer"]]),
        json!(["rude", "failed", "Oi Ada"])
    );

    let sheet = csv(&project, "t.csv");
    assert_eq!(sheet.len(), rows.len());
    for (cells, row) in sheet.iter().zip(&rows) {
        for (column, value) in row.as_object().unwrap() {
            match value {
                Value::Null => assert_eq!(cells[column], ""),
                Value::String(text) => assert_eq!(&cells[column], text),
                other => assert_eq!(cells[column], other.to_string()),
            }
        }
    }
}

#[test]
fn faults_and_trials_that_never_started_have_rows() {
    let project = inconclusive();
    project.replace("evals.toml", "repetitions = 1", "repetitions = 2");
    let rows = jsonl(&project, "run");
    let outcomes: Vec<_> = rows.iter().map(|row| &row["outcome"]).collect();
    assert_eq!(outcomes, ["fault", "skipped"]);
    assert_eq!(rows[0]["fault_class"], "launch");
}

#[test]
fn a_row_has_the_usage_and_the_steps() {
    let records = json!({ "case": "a", "text": "ok", "usage": { "input_tokens": 7, "output_tokens": 2, "cost": 0.00012 } });
    let contract = "[[case]]\nid = \"a\"\ninput = { n = 1 }\nexpect = [{ equals = \"ok\" }]";
    let runner = "adapter = \"records\"\npath = \"r.jsonl\"";
    let project = Project::with_runner(runner, "repetitions = 1", contract)
        .file("r.jsonl", records.to_string());
    let row = &jsonl(&project, "run")[0];
    assert_eq!(
        json!([
            row["input"],
            row["input_tokens"],
            row["output_tokens"],
            row["cost"]
        ]),
        json!(["{\"n\":1}", 7, 2, 0.00012])
    );

    let contract = "[[case]]\nid = \"a\"\nexpect = [{ equals = \"two\" }]\n[[case.step]]\ninput = \"one\"\n[[case.step]]\ninput = \"two\"";
    assert_eq!(
        jsonl(&Project::shell("cat", contract), "run")[0]["steps"],
        json!([{ "input": "one", "answer": "one" }, { "input": "two", "answer": "two" }])
    );
}

#[test]
fn a_targets_text_is_no_formula_in_a_sheet_and_is_whole_in_jsonl() {
    let long = format!("{}=1+1", "😀".repeat(16_000));
    let cut = format!("{}[… 4 bytes cut]", "😀".repeat(16_000));
    let answers = [
        ("=1+1", "'=1+1"),
        ("+A1", "'+A1"),
        ("- item", "'- item"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("-5", "-5"),
        ("a,\"b\"\r\n\tc;=1", "a,\"b\"\n\tc;=1"),
        ("\u{1b}[0m\0é", "\\u{1b}[0m\\u{0}é"),
        (&long, &cut),
    ];
    let project = Project::shell("read -r file; cat $file", "");
    for (number, (answer, _)) in answers.iter().enumerate() {
        project.write(&format!("a{number}"), answer);
        let case = format!(
            "[[case]]\nid = \"c{number}\"\ninput = \"a{number}\"\nexpect = [{{ equals = \"x\" }}]"
        );
        crate::pipeline::append(&project, "suite.toml", &case);
    }
    project.trialrun("run --trials t.csv").exits(1);
    let sheet = csv(&project, "t.csv");
    let rows = jsonl(&project, "report");
    for (number, (answer, cell)) in answers.into_iter().enumerate() {
        assert_eq!(sheet[number]["answer"], cell);
        assert_eq!(rows[number]["answer"], answer);
    }
}

#[test]
fn a_held_out_row_has_its_outcome_and_no_more_until_revealed() {
    let case = "[[case]]\nid = \"veiled\"\nsplit = \"held-out\"\ninput = \"Zed\"\nexpect = [{ equals = \"x\" }]";
    let project = greeter(GREETER, &format!("{GREETINGS}{case}"));
    let closed = &jsonl(&project, "run --split held-out")[0];
    let mut filled: Vec<_> = closed.as_object().unwrap().iter().collect();
    filled.retain(|(_, value)| !value.is_null());
    let columns: Vec<_> = filled.iter().map(|(column, _)| column.as_str()).collect();
    assert_eq!(
        columns.join(" "),
        "arm case outcome repetition run runner split suite"
    );
    assert_eq!(jsonl(&project, "report --reveal")[0]["answer"], "Hello Zed");
}

#[test]
fn a_copy_of_the_rows_is_withheld_from_targets() {
    let contract = "[[case]]\nid = \"a\"\nexpect = [{ equals = \"none\" }]";
    let project = Project::shell("ls | grep copy || echo none", contract);
    for ending in ["csv", "jsonl"] {
        project
            .trialrun(&format!("run --trials t.{ending}"))
            .exits(0);
        project.write(
            &format!("copy.{ending}"),
            project.read(&format!("t.{ending}")),
        );
    }
    project.trialrun("run").exits(0);
}

#[test]
fn an_unknown_format_is_refused_and_a_refused_run_leaves_no_old_rows() {
    let project = green();
    project
        .trialrun("run --trials t.xlsx")
        .exits(64)
        .says(".csv or .jsonl");
    assert!(!project.path(".trialrun/runs").exists());
    project.trialrun("run --trials t.csv").exits(0);
    project.trialrun("run --case nope --trials t.csv").exits(64);
    assert_eq!(project.read("t.csv").lines().count(), 1);
}
