//! Data sets as people already have them.

use serde_json::{Value, json};

use super::support::*;
use crate::manifest::parse::yaml;

/// Makes a project whose cases are the `q` of each row.
fn mapped(name: &str, more_keys: &str, content: impl AsRef<[u8]>) -> ProjectFolder {
    with_rows(
        &format!("{{ path = '{name}', input = 'row.q'{more_keys} }}"),
        name,
        content,
    )
}

#[track_caller]
fn inputs(project: &ProjectFolder) -> Value {
    let read = contract(project);
    read.cases.iter().map(|case| case.input.value()).collect()
}

#[test]
fn a_sheet_with_no_header_keeps_its_first_row() {
    let columns = ", columns = ['q', 'a']";
    for sheet in [
        "One, or two?\t4\nThree?\t6\n",
        "One, or two?;4\r\nThree?;6",
        "q\ta\nOne, or two?\t4\nThree?\t6",
    ] {
        assert_eq!(
            inputs(&mapped("c.tsv", columns, sheet)),
            json!(["One, or two?", "Three?"])
        );
    }
    for sheet in ["Is it?\tx\nNo\ty", "cat\t4\ndog\t6", "good\tyes\nfine\tyes"] {
        let project = with_rows("{ path = 'c.tsv', input = 'row' }", "c.tsv", sheet);
        has_only(
            &project,
            "Error c.tsv:1: the header looks like data…columns = [",
        );
    }
    assert_eq!(inputs(&mapped("c.csv", "", "q,2020\na,1")), json!(["a"]));
    has_only(
        &mapped("c.csv", columns, "a,b\nc"),
        "c.csv:2…fewer cells than `columns`",
    );
    has_only(
        &mapped("c.csv", ", columns = ['q', 'q']", "a,b"),
        "a name of its own",
    );
    has_only(&mapped("c.jsonl", columns, "{}"), "only for CSV and TSV");
}

#[test]
fn the_help_never_proposes_the_answer_key_as_the_input() {
    has_only(
        &with_rows("'c.csv'", "c.csv", "answer,Question\n8,Legs"),
        "row['Question']",
    );
    has_only(
        &with_rows("'c.csv'", "c.csv", "answer,riddle\n8,Legs"),
        "row['THE COLUMN TO SEND']",
    );
}

#[test]
fn json_is_read_as_python_writes_it_and_as_lines_under_any_name() {
    let rows = [r#"{"q": "a", "x": NaN}"#, r#"{"q": "b\ud83d"}"#];
    let list = format!("[{}]", rows.join(",\n"));
    for (name, content) in [
        ("c.jsonl", rows.join("\n")),
        ("c.json", rows.join("\n")),
        ("c.json", list),
    ] {
        assert_eq!(
            inputs(&mapped(name, "", content)),
            json!(["a", "b\u{fffd}"])
        );
    }
}

#[test]
fn a_git_lfs_pointer_is_named() {
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n";
    for name in ["c.jsonl", "c.csv", "c.json.gz", "c.parquet", "c.yaml"] {
        has_only(
            &mapped(name, "", pointer),
            "is a Git LFS pointer…git lfs pull",
        );
    }
}

#[test]
fn yaml_rows_are_a_list_or_documents() {
    for (more_keys, text) in [
        ("", "- q: a\n- q: b\n"),
        ("", "q: a\r\n---\r\nq: b\r\n---\r\n"),
        (
            "",
            "base: &base {q: a}\ncases:\n  - <<: *base\n  - {<<: *base, q: b}\n",
        ),
        (", rows = 'file.tests'", "tests: [{q: a}, {q: b}]"),
    ] {
        assert_eq!(
            inputs(&mapped("c.yml", more_keys, text)),
            json!(["a", "b"]),
            "{text}"
        );
    }
    let scalars = "- q: [no, 007, 1.50, '1', ~, true, .nan, 2020-01-02, 1_000, {1: a}, 123456789012345678901234, -123456789012345678901234567890123456789012345]";
    assert_eq!(
        inputs(&mapped("c.yaml", "", scalars))[0].to_string(),
        r#"["no","007",1.5,"1",null,true,null,"2020-01-02","1_000",{"1":"a"},123456789012345678901234,-123456789012345678901234567890123456789012345]"#
    );
}

#[test]
fn yaml_errors_have_their_line_and_case() {
    for (text, wanted) in [
        (
            "- input: a\n- input: b\n  input: c\n",
            "c.yaml:3: invalid YAML",
        ),
        (
            "- input: a\n- input: !include b\n",
            "c.yaml:2: invalid YAML",
        ),
        ("- input: a\n- input: a: b\n", "c.yaml:2: invalid YAML"),
        (
            "- input: a\n- {id: b, input: c, smoke: 3}\n",
            "c.yaml:2: case `b`",
        ),
        (
            &format!("- input: {}{}", "[".repeat(200), "]".repeat(200)),
            "c.yaml:1: invalid YAML",
        ),
    ] {
        has_only(&with_rows("'c.yaml'", "c.yaml", text), wanted);
    }
    let tree = &yaml::parse("é: 1\nlist:\n  - é: two\n", &"c.yaml".into()).unwrap()[0];
    let entry = tree.items("list")[0].entry("é").unwrap();
    assert_eq!((entry.place.line, entry.place.span), (3, (4, 2)));
    assert_eq!(
        (entry.value.place.line, entry.value.place.span),
        (3, (8, 3))
    );
}

#[test]
fn tags_come_from_a_column() {
    let rows = "- {q: a, t: 'x, y'}\n- {q: b, t: [z, 1]}\n- {q: c, t: ~}";
    let read = contract(&mapped(
        "c.yaml",
        ", tags_from = 'row.t', tags = 'all'",
        rows,
    ));
    let tags: Vec<_> = read.cases.iter().map(|case| case.tags.join(" ")).collect();
    assert_eq!(tags, ["x y all", "z 1 all", "all"]);
    has_only(
        &mapped("c.yaml", ", tags_from = 'row.t'", "q: a"),
        "c.yaml:1: `tags_from",
    );
}

#[test]
fn a_smithers_row_s_other_keys_are_never_used_or_dropped_in_silence() {
    for (row, wanted) in [
        (
            r#"{"input": 1, "note": 2, "expected": 3}"#,
            "Warning…`note` is ignored",
        ),
        (
            r#"{"q": 1, "key": 2, "expected": 3}"#,
            "Warning…is sent `key`, `q`",
        ),
        (
            r#"{"input": 1, "jugde": {}, "expected": 3}"#,
            "Error…`jugde`",
        ),
        (
            r#"{"question": 1, "answer": 2, "metadata": {}}"#,
            "Error…row['question']",
        ),
    ] {
        has_only(&with_rows("'c.jsonl'", "c.jsonl", row), wanted);
    }
}

#[test]
fn oracles_that_cannot_mean_what_they_say_are_pointed_out() {
    check_table(
        |oracle| echoing(&format!("{CASE}[[expect]]\n{oracle}")),
        r#"schema = { type = "object" } => Warning…add that = "json"
        schema = { required = ["a"] } => Warning…add that = "json"
        that = "files" ; contains = "a.txt" => Warning…'PATH' in files
        equals = "{{ data.answer }}" => Warning…equals_from = "data.answer"
        equals_from = "text" => Error…unknown variable `text`"#,
    );
}
