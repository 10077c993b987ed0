//! promptfoo's sheets and configs. `.ci/promptfoo` compares verdicts with promptfoo's own.

use serde_json::Value;

use crate::project::{Project, repository};

const INIT: &str = "init --from promptfooconfig.yaml";

fn config(text: &str) -> Project {
    Project::empty().file("promptfooconfig.yaml", text)
}

fn sheet(rows: &str) -> Project {
    let contract = "prompt = '{{ input.word }}'\ncases = ['sheet.csv']";
    Project::shell("cat", contract).file("sheet.csv", rows)
}

/// `+` for each case that passed, and `-` for each that failed.
fn verdicts(suite: &Value) -> String {
    let cases = suite["cases"].as_array().unwrap().iter();
    cases
        .map(
            |case| match (case["passed"].as_u64(), case["failed"].as_u64()) {
                (Some(1), Some(0)) => '+',
                (Some(0), Some(1)) => '-',
                _ => panic!("no verdict in {case}"),
            },
        )
        .collect()
}

#[test]
fn a_sheets_expected_cells_are_oracles() {
    let project = sheet(
        "word,__expected1,__expected2\nCHAT,icontains:chat,\ncat,icontains:chat,\nsize: 2,size: 2,\n\
         ab,\"contains-all: a, b\",not-regex:(?<=a)b\n[1],is-json,levenshtein(1):[2]\n",
    );
    assert_eq!(verdicts(&project.suite(1)), "+-+-+");
}

#[test]
fn trigger_sets_and_a_sheet_load_beside_a_contracts_own_oracle() {
    let rows = r#"[{"query": "Sort my photos", "should_trigger": true}, {"query": "2+2?", "should_trigger": false}]"#;
    let wrapped = format!(r#"{{"skill_name": "tidy", "queries": {rows}}}"#);
    // It meets the contract's oracle and loads no skill, so only a row's own check can fail.
    let target = r#"echo '{"tools": []}' > "$TRIALRUN_REPORT"; echo x"#;
    for (file, text, expected) in [
        ("list.json", rows, "-+"),
        ("wrapped.json", &wrapped, "-+"),
        (
            "sheet.csv",
            "word,__expected\ncat,icontains:chat\nex,icontains:X\n",
            "-+",
        ),
    ] {
        let contract = format!("cases = ['{file}']\n[[expect]]\nequals = 'x'");
        let project = Project::shell(target, &contract).file(file, text);
        project.trialrun("check").exits(0);
        assert_eq!(verdicts(&project.suite(1)), expected, "{file}");
    }
}

#[test]
fn a_cell_that_cannot_be_checked_is_a_located_defect() {
    let outside = tempfile::NamedTempFile::new().unwrap();
    let reads_outside = format!("word,__expected\nfile://{},a\n", outside.path().display());
    for (rows, message) in [
        ("word,__expected\na,similar(0.8):b\n", "it needs embeddings"),
        ("word,__expected\na,not-regex:(\n", "not a valid JavaScript"),
        ("word,__expected\na,contains:\n", "empty text"),
        ("word,__expected,__treshold\na,a,1\n", "`__treshold`"),
        ("word,__expected,__prefix\na,a,b\n", "`__prefix`"),
        (&reads_outside, "outside the project"),
    ] {
        sheet(rows)
            .trialrun("check")
            .exits(10)
            .says("sheet.csv:2")
            .says(message);
    }
}

#[test]
fn a_converted_config_gives_promptfoos_verdicts() {
    let path = repository().join("tests/promptfoo/configs/text/promptfooconfig.yaml");
    let project = config(&std::fs::read_to_string(path).unwrap());
    project.trialrun(INIT).exits(0).never_says("deferred");
    let by_test = "-+- +- +- -+- +-- +-- +-- -+++ ++- +-- ++- +--";
    assert_eq!(verdicts(&project.suite(1)), by_test.replace(' ', ""));
    assert!(
        project
            .read("promptfoo-suites/prompt-1.toml")
            .contains("{{ input.answer }}")
    );
}

#[test]
fn all_that_is_left_out_is_named_in_a_deferral() {
    let project = config(
        "prompts: ['Say {{a}}', file://write.py]
providers:
  - echo
  - https://service.test/ask?key=hidden-1
  - { id: 'openai:m-1', config: { tools: [], apiKey: hidden-2 } }
extensions: [file://hook.js]
tests:
  - { vars: { a: x }, assert: [{ type: equals, value: other }, { type: similar, value: y }] }
  - { vars: { a: y } }
  - { vars: { a: z }, options: { transformVars: vars } }
  - { vars: { a: '{{ env.HOME }}' }, assert: [{ type: contains, value: Say }] }
  - file://absent.csv",
    );
    project.trialrun(INIT).exits(0);
    project.trialrun("check").exits(0).says("9 deferred");
    let manifest = project.read("evals.toml");
    for named in [
        "the prompt `write.py`",
        "the provider `https`",
        "its `tools`",
        "the setting `extensions`",
        "because it needs embeddings. It concerns test 1.",
        "whatever the answer. It concerns test 2.",
        "`transformVars` has no counterpart. It concerns test 3.",
        "`env.HOME`. It concerns test 4.",
        "absent.csv",
    ] {
        assert!(manifest.contains(named), "no {named} in {manifest}");
    }
    assert!(!manifest.contains("hidden"));
    assert!(
        project
            .read("promptfoo-suites/prompt-1.json")
            .contains("partly-converted")
    );
    assert!(
        project
            .read("promptfoo-suites/prompt-1-unchecked.json")
            .contains("test 2")
    );
}

#[test]
fn a_model_keeps_its_address_and_settings_but_not_its_key() {
    let project = config(
        "prompts: ['Say {{a}}']
providers: [{ id: 'openai:chat:m-1', config: { top_p: 0.5, apiKey: hidden } }]
tests: [{ vars: { a: x }, assert: [{ type: equals, value: y }] }]",
    )
    .env("OPENAI_BASE_URL", "http://127.0.0.1:9/v1");
    project.trialrun(INIT).exits(0);
    project.trialrun("check").exits(0);
    let manifest = project.read("evals.toml");
    assert!(
        manifest.contains("url = \"http://127.0.0.1:9/v1\""),
        "{manifest}"
    );
    assert!(
        manifest.contains("{ temperature = 0, top_p = 0.5 }"),
        "{manifest}"
    );
    assert!(!manifest.contains("hidden"));
}

#[test]
fn what_is_no_config_is_refused_and_nothing_is_written() {
    for (text, message) in [
        ("prompts: [a\n", "promptfooconfig.yaml:"),
        ("- a list\n", "no promptfoo config"),
        ("prompts: [{ $ref: '#/prompts' }]", "circle"),
    ] {
        let project = config(text);
        project.trialrun(INIT).exits(64).says(message);
        assert!(!project.path("evals.toml").exists());
    }
    let project = config("prompts: [a]").file("evals.toml", "mine");
    project.trialrun(INIT).exits(64).says("--manifest");
    assert_eq!(project.read("evals.toml"), "mine");
}
