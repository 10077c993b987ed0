use serde_json::json;

use super::{ONCE, case, faults, says_yes};
use crate::project::{Project, public_data};

fn recorded(file: &str, rows: &str, more: &str, suite: &str, contract: &str) -> Project {
    Project::with_runner(
        &format!("adapter = \"records\"\npath = \"{file}\"\n{more}"),
        suite,
        contract,
    )
    .file(file, rows)
}

#[test]
fn each_repetition_has_its_own_row() {
    let rows = "{\"case\": \"a\", \"text\": \"yes\"}\n{\"case\": \"a\", \"repetition\": 2, \"text\": \"no\"}\n";
    let suite = recorded("r.jsonl", rows, "", "repetitions = 2", &says_yes()).suite(1);
    assert_eq!(suite["mode"], "records");
    assert_eq!(
        (&suite["cases"][0]["passed"], &suite["cases"][0]["failed"]),
        (&json!(1), &json!(1))
    );
}

#[test]
fn one_row_is_never_replayed() {
    let project = recorded(
        "r.jsonl",
        r#"{"case": "a", "text": "yes"}"#,
        "",
        "repetitions = 3",
        &says_yes(),
    );
    assert_eq!(faults(&project, "launch")["cases"][0]["passed"], 1);
}

#[test]
fn a_gap_in_the_records_is_never_the_targets_failure() {
    let suite =
        "repetitions = 1\nfail_on = [\"timeout\", \"resource\", \"parser\", \"missing-artifact\"]";
    for rows in [
        r#"{"case": "b", "text": "yes"}"#,
        r#"{"case": "a", "answer": "yes"}"#,
        r#"{"case": "a", "text": null}"#,
    ] {
        faults(&recorded("r.jsonl", rows, "", suite, &says_yes()), "launch");
    }
}

#[test]
fn a_missing_first_row_leaves_the_others_measured() {
    let contract = says_yes() + &says_yes().replace("\"a\"", "\"b\"");
    let suite = recorded(
        "r.jsonl",
        r#"{"case": "b", "text": "no"}"#,
        "",
        ONCE,
        &contract,
    )
    .suite(1);
    assert_eq!(
        (&suite["cases"][0]["faults"], &suite["cases"][1]["failed"]),
        (&json!(1), &json!(1))
    );
}

#[test]
fn a_repeated_row_is_refused_with_both_lines() {
    let rows = "{\"case\": \"a\", \"text\": \"no\"}\n\n{\"case\": \"a\", \"text\": \"yes\"}\n";
    recorded("r.jsonl", rows, "", ONCE, &says_yes())
        .trialrun("run")
        .exits(2)
        .says("r.jsonl:3")
        .says("line 1");
}

#[test]
fn a_table_is_read_through_map() {
    let rows =
        "id,answer,exit,tools,grade\n007,yes,,\"[{\"\"name\"\": \"\"find\"\"}]\",A\n8,,3,,B\n";
    let contract = case(
        "\"x\"",
        r#"{ that = "text == 'yes' && tools[0].name == 'find' && record.grade == 'A'" }"#,
    )
    .replace("\"a\"", "\"007\"")
        + &case("\"y\"", "{ that = \"exit\", equals = 3 }").replace("\"a\"", "\"8\"");
    recorded(
        "r.csv",
        rows,
        "map = { case = \"row.id\", text = \"row.answer\" }",
        ONCE,
        &contract,
    )
    .suite(0);
}

#[test]
fn each_step_has_its_own_row() {
    let rows =
        "{\"case\": \"a\", \"step\": 2, \"text\": \"two\"}\n{\"case\": \"a\", \"text\": \"one\"}\n";
    let contract = r#"
        [[case]]
        id = "a"
        step = [{ input = "x", expect = [{ equals = "one" }] }, { input = "y", expect = [{ equals = "two" }] }]"#;
    recorded("r.jsonl", rows, "", ONCE, contract).suite(0);
}

#[test]
fn verify_runs_on_a_recorded_answer() {
    let contract = "[[case]]\nid = \"a\"\ninput = \"x\"\nverify = [{ id = \"v\", command = [\"grep\", \"-qxf\", \"right\"], stdin = \"{{ text }}\" }]";
    for (text, exit) in [("42", 0), ("41", 1)] {
        let rows = json!({"case": "a", "text": text}).to_string();
        recorded("r.jsonl", &rows, "", ONCE, contract)
            .file("right", "42\n")
            .suite(exit);
    }
}

#[test]
fn a_file_of_both_cases_and_answers_needs_no_ids() {
    let contract = "cases = [{ path = \"data/both.v1.jsonl\", input = \"row.q\" }]\nexpect = [{ that = \"text == data.right\" }]";
    let rows = "{\"q\": \"1+1\", \"right\": \"2\", \"text\": \"2\"}\n\n{\"q\": \"2+2\", \"right\": \"4\", \"text\": \"4\"}\n";
    assert_eq!(
        recorded("data/both.v1.jsonl", rows, "", ONCE, contract).suite(0)["trials"]["completed"],
        2
    );
}

#[test]
#[ignore = "needs the public data in ../shared/data"]
fn public_data_gsm8k_scores_as_its_publishers_labelled_it() {
    let data = public_data("gsm8k/example_model_solutions.jsonl");
    let last = |text| format!("captures({text}, 'A: *(.*)$').map(n, n.replace(',', ''))");
    let (answer, truth) = (last("text"), last("data.ground_truth"));
    let contract = format!(
        "cases = [{{ path = \"g.jsonl\", input = \"row.question\" }}]\nexpect = [{{ that = \"{answer} == {truth}\" }}]"
    );
    let map = "map = { text = \"row['175b_verification'].solution\" }";
    let suite = recorded(
        "g.jsonl",
        &std::fs::read_to_string(data).unwrap(),
        map,
        ONCE,
        &contract,
    )
    .suite(1);
    let passed = suite["cases"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|case| case["passed"] == 1)
        .count();
    assert_eq!((passed, &suite["trials"]["completed"]), (742, &json!(1319)));
}
