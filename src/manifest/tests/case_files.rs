//! Case files, as they are and through a mapping.

use serde_json::json;

use super::support::*;

#[test]
fn every_format_gives_the_same_cases() {
    let rows = [
        r#"{"id":"a","input":"007"}"#,
        r#"{"input":"{{ x }}, \"y\"\nz","id":null}"#,
    ];
    let files = [
        ("c.jsonl", rows.join("\n\n")),
        ("c.json", format!("[{}]", rows.join(","))),
        (
            "c.JSON",
            format!("{{\"about\": 1, \"cases\": [{}]}}", rows.join(",")),
        ),
        (
            "c.csv",
            "id,input\na,007\n,\"{{ x }}, \"\"y\"\"\nz\"".into(),
        ),
        (
            "c.tsv",
            "ID\tInput\na\t007\n\t\"{{ x }}, \"\"y\"\"\nz\"".into(),
        ),
    ];
    let wanted = json!([["a", "007", null], ["c/1", "{{ x }}, \"y\"\nz", null]]);
    for (name, content) in files {
        assert_eq!(
            cases(&with_rows(&format!("'{name}'"), name, &content)),
            wanted,
            "{name}"
        );
        assert_eq!(
            cases(&with_rows("'c.*'", &format!("{name}.GZ"), gzip(&content))),
            wanted,
            "{name}"
        );
    }
}

#[test]
fn columns_can_give_every_key_of_a_case() {
    let sheet = "input.n,input.unit,data,tags,smoke,split,expect\n007,kg,1.50,\"a, b\",TRUE,held-out,\"{\"\"contains\"\":\"\"7\"\"}\"";
    let case = json!(contract(&with_rows("'c.csv'", "c.csv", sheet)).cases[0]);
    let got = ["input", "data", "tags", "smoke", "split"].map(|key| &case[key]);
    assert_eq!(
        json!(got),
        json!([{ "n": "007", "unit": "kg" }, "1.50", ["a", "b"], true, "held-out"])
    );
    assert_eq!(case["expect"][0]["matcher"], json!({ "contains": "7" }));
}

#[test]
fn a_mapping_makes_the_row_the_data() {
    let entry =
        "{ path = 'd.txt', format = 'csv', input = 'row.q', split = 'held-out', tags = ['t'] }";
    let project = with_rows(entry, "d.txt", "q,a\n1+1,2\n");
    assert_eq!(
        cases(&project),
        json!([["d/0", "1+1", { "q": "1+1", "a": "2" }]])
    );
    let case = json!(contract(&project).cases[0]);
    assert_eq!(
        (&case["split"], &case["tags"]),
        (&json!("held-out"), &json!(["t"]))
    );

    let entry = r#"{ path = "*.json", rows = "file.items", id = "file.name + '/' + string(index)", input = "row.q" }"#;
    let project = with_rows(entry, "b.json", r#"{"name":"y","items":[{"q":3}]}"#);
    project.write("a.json", r#"{"name":"x","items":[{"q":1},{"q":2}]}"#);
    assert_eq!(
        cases(&project),
        json!([["x/0", 1, { "q": 1 }], ["x/1", 2, { "q": 2 }], ["y/0", 3, { "q": 3 }]])
    );

    let filtered = with_rows(
        "{ path = 'c.jsonl', rows = 'file.filter(n, n > 1)', input = 'row' }",
        "c.jsonl",
        "1\n2\n",
    );
    assert_eq!(cases(&filtered), json!([["c/0", 2, 2]]));
}

#[test]
fn ground_truth_that_no_case_has_is_not_the_target_s_failure() {
    let reading = |that: &str| {
        let contract = format!(
            "cases = [{{ path = 'c.csv', input = 'row.q' }}]\nexpect = [{{ that = '{that}' }}]"
        );
        echoing(&contract).file("c.csv", "Q,ANSWER\n1,2")
    };
    assert_eq!(
        cases(&reading("text == data.answer")),
        json!([["c/0", "1", { "q": "1", "answer": "2" }]])
    );
    has_only(
        &reading("text == data.answers"),
        "suite.toml:3: no case has `answers`…did you mean `ANSWER`?",
    );
    sound(&reading("!has(data.other) || text == data.other"));
}

#[test]
fn a_case_file_may_lie_outside_the_root() {
    let data = ProjectFolder::empty().file("c.csv", "input\nx");
    let project = with_rows(&format!("'{}/*.csv'", data.root().display()), "unused", "");
    assert_eq!(cases(&project), json!([["c/0", "x", null]]));
}

#[test]
fn a_bad_file_is_named_with_its_line_and_cause() {
    let mapped = "{ path = 'c.csv', input = 'row.q' }";
    each_has_only(
        |(entry, name, content, wanted): (&str, &str, &str, &str)| {
            mismatch(&with_rows(entry, name, content), wanted)
        },
        [
            ("'*.jsonl'", "c.txt", "", "matches no case file"),
            (
                "{ path = 'c.csv', id = 'row.q' }",
                "c.csv",
                "q\n1",
                "suite.toml:2…give an `input`",
            ),
            ("'c.xlsx'", "c.xlsx", "", "no known format"),
            ("'c.jsonl'", "c.jsonl", "\n", "`c.jsonl` has no cases"),
            (
                "'c.jsonl.gz'",
                "c.jsonl.gz",
                "{}",
                "cannot read `c.jsonl.gz`",
            ),
            (
                "'c.jsonl'",
                "c.jsonl",
                "{}\n\n{\"input\":",
                "c.jsonl:3: invalid JSON",
            ),
            ("'c.jsonl'", "c.jsonl", "[\n{}\n]", "not JSONL"),
            (
                "'c.jsonl'",
                "c.jsonl",
                "{}\n4",
                "c.jsonl:2: this row is not a JSON object",
            ),
            (
                "'c.jsonl'",
                "c.jsonl",
                "{\"id\":1}\n{\"id\":\"1\"}",
                "c.jsonl:2: duplicate case id `1`",
            ),
            (
                "'c.jsonl'",
                "c.jsonl",
                r#"{"input":"q","expected":[{"equals":"4"}]}"#,
                "unknown key `expected`…map them",
            ),
            (
                "'c.jsonl'",
                "c.jsonl",
                r#"{"question":"q","ground_truth":"4"}"#,
                "unknown key…map them",
            ),
            (
                "'c.jsonl'",
                "c.jsonl",
                r#"{"input":"a","input":"b"}"#,
                "c.jsonl:1…`input` is given twice",
            ),
            (
                "'c.json'",
                "c.json",
                "[{},\n{},\n {\"id\":\"x\",\"input\":1,\"smok\":true}]",
                "c.json:3: case `x`",
            ),
            ("'c.json'", "c.json", "[]\n[]", "c.json:2…one on each line"),
            (
                "'c.csv'",
                "c.csv",
                "id,input\na,\"x\ny\"\nb,1,5\n",
                "c.csv:4…no column",
            ),
            (
                "'c.csv'",
                "c.csv",
                "id,input\na,x\nTotal\n",
                "c.csv:3…fewer cells",
            ),
            (
                "'c.csv'",
                "c.csv",
                "id,input\na,\"x\nb,y\n",
                "c.csv:2: a quote in this row is not closed",
            ),
            (
                "'c.tsv'",
                "c.tsv",
                "id\tinput\na\t\"Hi\" she said\n",
                "c.tsv:2: a quote",
            ),
            (
                "'c.csv'",
                "c.csv",
                "input,input\na,b\n",
                "two columns named `input`",
            ),
            (
                mapped,
                "c.csv",
                "p,a\n1,2\n3,4\n",
                "c.csv:2…fails on this row…`row` has `a`, `p`",
            ),
            (
                "{ path = 'c.json', rows = 'file.x' }",
                "c.json",
                "{\"y\":[]}",
                "suite.toml:2: `rows` fails…`file` has `y`",
            ),
            (
                "{ path = 'c.json', id = 'row', input = '1' }",
                "c.json",
                "[{}]",
                "neither a string nor a number",
            ),
        ],
    );
}
