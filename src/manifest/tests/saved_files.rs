//! Files as people save them give the clean file's result.

use serde_json::json;

use super::{support::*, values};

/// Saves a text as UTF-16 in both byte orders, as UTF-8 from Windows, and with blank lines at its end.
fn savings(text: &str) -> [Vec<u8>; 4] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let little = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
    [
        little,
        big,
        windows.clone().into(),
        format!("{text}\n\n").into(),
    ]
}

#[test]
fn manifests_and_contracts() {
    let clean = json!(contract(&values::full()));
    for (manifest, text) in savings(values::MANIFEST)
        .into_iter()
        .zip(savings(values::CONTRACT))
    {
        assert_eq!(
            json!(contract(
                &values::full()
                    .file("evals.toml", manifest)
                    .file("suite.toml", text)
            )),
            clean
        );
    }
}

#[test]
fn case_files() {
    let files = [
        ("c.jsonl", "{\"input\":\"é\\nü\"}\n"),
        ("c.json", "[\n{\"input\":\"é\\nü\"}\n]"),
        ("c.csv", "input\n\"é\nü\"\n"),
        ("c.tsv", "id\tinput\n\t\"é\nü\"\n"),
    ];
    for (name, bytes) in files
        .iter()
        .flat_map(|(name, text)| savings(text).map(|bytes| (name, bytes)))
    {
        assert_eq!(
            cases(&with_rows("'c.*'", name, bytes)),
            json!([["c/0", "é\nü", null]]),
            "{name}"
        );
    }
}

#[test]
fn sheets() {
    let wanted =
        json!([["c/0", "a;b", { "q": "a;b", "n": "007" }], ["c/1", "c", { "q": "c", "n": "1,5" }]]);
    for sheet in [
        "q,n\na;b,007\nc,\"1,5\"",
        "q;n\n\"a;b\";007\nc;1,5\n",
        "sep=;\nq;n\n\"a;b\";007\nc;1,5\n",
        "q\tn\na;b\t007\nc\t1,5\n",
        "q,n\ra;b,007\rc,\"1,5\"\r",
        "My cases\n\nq,n\na;b,007\nc,\"1,5\"\n",
        "My cases,\n,\nq,n\n,\na;b,007\n\nc,\"1,5\"\n,\n",
        "Cases, final\nq;n\n\"a;b\";007\nc;1,5\n",
        "# exported, by a script\nq,n\na;b,007\nc,\"1,5\"\n",
        "Q,n\na;b,007\nc,\"1,5\"",
        " q ,n,,\na;b,007,,\nc,\"1,5\",,\n",
        ",q,n\n0,a;b,007\n1,c,\"1,5\"\n",
        "q,n\na;b,007\nq,n\nc,\"1,5\"\n",
    ] {
        assert_eq!(
            cases(&with_rows(
                "{ path = 'c.csv', input = 'row.q' }",
                "c.csv",
                sheet
            )),
            wanted,
            "{sheet:?}"
        );
    }
}

#[test]
fn a_single_column_is_not_split_at_other_separators() {
    for (name, cell) in [("c.csv", "a;b"), ("c.tsv", "a,b")] {
        let project = with_rows("'c.*'", name, format!("input\n{cell}\n{cell}!\n"));
        assert_eq!(
            cases(&project),
            json!([["c/0", cell, null], ["c/1", format!("{cell}!"), null]])
        );
    }
}

#[test]
fn toml_copied_from_a_page_is_explained() {
    has_only(&echoing("version\u{a0}= 1"), "no-break space");
    has_only(
        &echoing("").file("suite.toml", "```toml\nschema = 1\n```"),
        "Markdown fence",
    );
}

#[test]
fn an_unknown_encoding_is_refused_at_its_line() {
    has_only(
        &with_rows("'c.csv'", "c.csv", b"input\nplain\ncaf\xe9\n"),
        "c.csv:3…encoding…save it as UTF-8",
    );
    has_only(
        &with_rows("'c.jsonl'", "c.jsonl", b"{\0}\0"),
        "c.jsonl:1…encoding",
    );
    has_only(
        &echoing("").file("suite.toml", b"schema = 1\n# caf\xe9"),
        "suite.toml:2…encoding",
    );
}
