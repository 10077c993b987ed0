//! Case files in a real run.

use serde_json::json;

use crate::project::Project;

#[test]
fn a_mapped_sheet_runs_end_to_end() {
    let contract = "cases = [{ path = 'c.csv', input = 'row.code' }]\nexpect = [{ that = \"text == 'id ' + data.code\" }]";
    let project = Project::shell("printf 'id '; cat", contract).file(
        "c.csv",
        "\u{feff}Codes;\r\ncode;note\r\n007;a\r\n;\r\n1,50;b\r\n",
    );
    let suite = project.suite(0);
    assert_eq!(
        (&suite["cases"][1]["id"], &suite["trials"]["completed"]),
        (&json!("c/1"), &json!(2))
    );
}

/// How many trials passed in each case.
fn passes(project: &Project) -> Vec<u64> {
    let ran = project.trialrun("run --json -");
    let cases = ran.json()["suites"][0]["cases"].take();
    let cases = cases.as_array().unwrap_or_else(|| panic!("{ran:?}"));
    cases
        .iter()
        .map(|case| case["passed"].as_u64().unwrap())
        .collect()
}

#[test]
fn a_wide_integer_reaches_the_target_and_is_compared_exactly() {
    let rows = r#"{"q": {"n": 123456789012345678901234}, "want": 123456789012345678901234}
        {"q": {"n": 123456789012345678901235}, "want": 123456789012345678901234}"#;
    for oracle in [
        "that = 'json.n == data.want'",
        "that = 'json.n', equals_from = 'data.want'",
        "that = 'json.n', near = { value = 123456789012345678901234, within = 0 }",
        "contains = '123456789012345678901234'",
    ] {
        let contract =
            format!("cases = [{{ path = 'c.jsonl', input = 'row.q' }}]\nexpect = [{{ {oracle} }}]");
        let project = Project::shell("cat", &contract).file("c.jsonl", rows);
        assert_eq!(passes(&project), [1, 0], "{oracle}");
        project.trialrun("explain").says("123456789012345678901235");
    }
}

/// pyarrow wrote the file, with a row group for each row and another compression for each column.
#[test]
fn parquet_rows_are_cases() {
    let bytes = include_bytes!("data/rows.parquet");
    let contract = r#"cases = [{ path = 'c.parquet', input = 'row.q' }]
        [[expect]]
        that = """text == data.q + '!' && data in [
          {'q': 'one', 'n': 1, 'tags': ['a', 'b'], 'meta': {'x': 0.5}},
          {'q': 'twö', 'n': null, 'tags': [], 'meta': {'x': null}}]""""#;
    let project = Project::shell("cat; echo !", contract).file("c.parquet", bytes);
    assert_eq!(passes(&project), [1, 1]);

    project.replace("suite.toml", "'row.q'", "'row.tags[0]'");
    project
        .trialrun("check")
        .exits(10)
        .says("c.parquet:2: `input");
    project.write("c.parquet", &bytes[..500]);
    project
        .trialrun("check")
        .exits(10)
        .says("as Parquet")
        .never_says("PAR1");
}

#[test]
fn smithers_rows_are_checked_as_smithers_checks_them() {
    let rows = r#"# totals
        {"input": "{\"total\": 3}"}
        {"input": {"total": 3, "more": 1}, "expected": {"total": 3}}
        {"input": {"total": 3}, "expected": {"total": 4}}
        {"input": 3, "expected": 3}
        {"items": [1, 2], "expected": {"output": {"items": [1, 2]}}}
        {"prompt": "Add.", "expected": {"output": {"total": 99}}}
        {"input": "\"\\u00e9\"", "expected": {"output": "é"}}
        {"input": "é", "expected": "é"}
        {"name": "nothing expected", "input": {}}"#;
    let project = Project::shell("cat", "cases = ['c.jsonl']").file("c.jsonl", rows);
    assert_eq!(passes(&project), [1, 1, 0, 1, 1, 0, 1, 1, 1]);
}

#[test]
fn the_contract_s_steps_are_for_cases_that_have_none() {
    let contract = r#"cases = [{ path = 'c.csv', input = 'row.q' }]
        step = [{ from = 'input', expect = [{ equals_from = 'data.first' }] }, { prompt = 'after {{ steps[0].text }}' }]
        expect = [{ contains = 'after' }]
        case = [{ id = 'own', step = [{ input = 'after all' }] }]"#;
    let project = Project::shell("cat", contract).file("c.csv", "q,First\na,a\nb,c\n");
    assert_eq!(passes(&project), [1, 1, 0]);
}
