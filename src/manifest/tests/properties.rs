//! Seeded properties: no input panics a loader, and sheets read back as they were written.

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};
use serde_json::json;

use super::{support::*, values};
use crate::{
    layer::{FileChange, FileMode},
    manifest,
};

/// Runs `test` on this many generated values, which are the same in every run.
fn holds<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let config = Config {
        cases,
        failure_persistence: None,
        ..Config::default()
    };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&strategy, |value| {
        test(value);
        Ok(())
    });
    outcome.unwrap();
}

/// The text with a few stretches replaced by things that parsers care about.
fn damaged(text: &'static str) -> impl Strategy<Value = Vec<u8>> {
    let pieces = [
        "", "\"", "'", "\n", "\r", ",", ";", "\t", "[", "]", "{", "}", "=", ".", "é", "\u{feff}",
        "-1", "\\", "{{", "/",
    ];
    let piece =
        prop_oneof![9 => select(pieces.to_vec()).prop_map(Vec::from), 1 => vec(any::<u8>(), 1..3)];
    vec((any::<Index>(), 0..6usize, piece), 1..4).prop_map(move |edits| {
        let mut bytes = Vec::from(text);
        for (start, length, piece) in edits {
            let start = start.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + length), piece);
        }
        bytes
    })
}

/// Valid TOML in which one value has been swapped for one of any other kind.
fn retyped(text: &'static str) -> impl Strategy<Value = Vec<u8>> {
    let values =
        regex::Regex::new(r#"= ("[^"\n]+"|[0-9.x]+|false|\[[^\[\]]*\]|\{[^{}]*\})"#).unwrap();
    let spans: Vec<_> = values.find_iter(text).map(|found| found.range()).collect();
    let others = vec![
        "''",
        "'é/..'",
        "-1",
        "1e300",
        "true",
        "[]",
        "[[]]",
        "[{}]",
        "[1, 'a']",
        "{}",
        "{ a = {} }",
        "07:00:00",
    ];
    (select(spans), select(others)).prop_map(|(span, other)| {
        format!("{}= {other}{}", &text[..span.start], &text[span.end..]).into()
    })
}

fn loads_and_renders(project: &ProjectFolder) {
    let loaded = load(project);
    for diagnostic in &loaded.diagnostics {
        let shown = diagnostic.render(&loaded.root, false);
        assert!(
            diagnostic.place.line > 0 && !diagnostic.help.is_empty(),
            "{diagnostic:?}"
        );
        assert!(
            !shown.contains(|c: char| c.is_control() && c != '\n'),
            "{shown:?}"
        );
    }
}

#[test]
fn no_manifest_or_contract_panics() {
    for (name, text) in [
        ("evals.toml", values::MANIFEST),
        ("suite.toml", values::CONTRACT),
    ] {
        let project = values::full();
        holds(500, prop_oneof![damaged(text), retyped(text)], |bytes| {
            project.write(name, bytes);
            loads_and_renders(&project);
        });
    }
}

#[test]
fn no_case_file_panics() {
    for (name, text) in [
        (
            "c.csv",
            "sep=,\nTitle\nid,input.a,tags,expect\na,\"x\ny\",t,\"{\"\"equals\"\":1}\"\nb,é,,\n",
        ),
        ("c.tsv", "id\tinput\na\t\"x\"\nb\té\n"),
        (
            "c.jsonl",
            "{\"id\":1,\"expect\":[{\"equals\":\"x\"}]}\n{\"expected\":{\"output\":1},\"metadata\":{\"split\":\"dev\"}}",
        ),
        (
            "c.json",
            "{\"evals\":[\n{\"id\":1,\"prompt\":\"é\",\"files\":[\"f\"],\"assertions\":[{\"text\":\"t\"}]}]}",
        ),
    ] {
        let project = with_rows(
            &format!("'{name}', {{ path = '{name}', id = 'row.id', input = 'file' }}"),
            name,
            "",
        );
        holds(250, damaged(text), |bytes| {
            project.write(name, bytes);
            loads_and_renders(&project);
        });
    }
}

#[test]
fn no_patch_panics_or_leaves_the_root() {
    let diff = "diff --git a/d/f b/d/f\n--- a/d/f\n+++ b/d/f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n";
    let lookup = |_: &str| {
        Some(FileChange::Write {
            bytes: b"a\r\nb\r\n"[..].into(),
            mode: FileMode::Plain,
        })
    };
    holds(2000, damaged(diff), |bytes| {
        let layer =
            manifest::apply_patch(&String::from_utf8_lossy(&bytes), &lookup).unwrap_or_default();
        assert!(
            layer
                .0
                .keys()
                .flat_map(|path| path.split('/'))
                .all(|part| !["", ".", ".."].contains(&part))
        );
    });
}

#[test]
fn a_sheet_reads_back_as_it_was_written() {
    let project = ProjectFolder::empty();
    let rows = vec(["[a-c0é\"',;\t\n ]{0,6}", "[x-z,;\t\"]{0,4}z"], 1..6);
    holds(500, (rows, select(&b",;\t"[..])), |(rows, separator)| {
        let mut writer = csv::WriterBuilder::new()
            .delimiter(separator)
            .from_writer(Vec::new());
        writer.write_record(["p", "q"]).unwrap();
        for row in &rows {
            writer.write_record(row).unwrap();
        }
        project.write("c.csv", writer.into_inner().unwrap());
        let mut read = Vec::new();
        manifest::read_rows(project.root(), "c.csv", &mut |row, _| read.push(row)).unwrap();
        assert_eq!(
            read,
            Vec::from_iter(rows.iter().map(|[p, q]| json!({ "p": p, "q": q })))
        );
    });
}
