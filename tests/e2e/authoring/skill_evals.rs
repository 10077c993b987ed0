//! The dialects of a skill's `evals.json`.

use serde_json::{Value, json};

use crate::project::Project;

/// It passes whatever it is asked about an answer with `tidy`, unless that is forbidden.
const JUDGE: &str = r#"prompt=$(cat); marker=$(echo "$prompt" | grep -o 'VERDICT-[0-9a-f]*' | sed 1q)
case $prompt in *'does this: Say tidy'*) score=0 ;; *'all tidy'*) score=1 ;; *) score=0 ;; esac
echo "$marker {\"quotes\": [\"tidy\"], \"score\": $score}""#;

fn skill(target: &str, row: Value) -> Project {
    Project::shell_with(
        target,
        "[runner.judge]\ncommand = ['sh', 'judge.sh']",
        "repetitions = 1\nthresholds = { assertion_rate = '>= 1' }",
        "cases = ['sorter/evals/evals.json']\njudge.runner = 'judge'",
    )
    .file("judge.sh", JUDGE)
    .file("sorter/SKILL.md", "Sort things.")
    .file(
        "sorter/evals/evals.json",
        json!({"evals": [row]}).to_string(),
    )
}

fn asserting(assertion: Value) -> Project {
    skill(
        "echo all tidy",
        json!({"id": 1, "prompt": "Sort", "assertions": [assertion]}),
    )
}

#[test]
fn each_typed_assertion_holds_or_fails_as_it_says() {
    let target = r"mkdir -p 'src/[id]' src/café; echo 'one two' > 'src/[id]/a.js'; printf '\377\0' > src/café/b.js
        rm gone.txt; echo new > edited.txt; printf 'First\nRan RM -r (a+b\n'";
    let rows = json!([
        [true, {"type": "contains_phrase", "phrase": "(a+b"}],
        [false, {"type": "contains", "value": "F.rst"}],
        [true, {"type": "contains_pattern", "pattern": "^Ran\\s+\"?RM"}],
        [false, {"type": "output_contains", "pattern": "second|third"}],
        [true, {"type": "regex", "value": "F.rst"}],
        [false, {"type": "not_contains", "phrase": "First"}],
        [true, {"type": "not_contains_pattern", "pattern": "rm\\s+-r"}],
        [false, {"type": "not_contains_pattern", "pattern": "RM\\s+-r"}],
        [false, {"type": "output_not_contains", "pattern": "rm -r (a"}],
        [false, {"type": "output_not_contains", "pattern": "Last|First"}],
        [true, {"type": "output_not_contains", "pattern": "Last"}],
        [true, {"type": "file_exists", "path": "src/[id]/a.js"}],
        [true, {"type": "file_exists", "path": "./src/café/*.js"}],
        [true, {"type": "file_exists", "path": "kept.txt"}],
        [false, {"type": "file_exists", "path": "gone.txt"}],
        [false, {"type": "file_exists", "path": "*.js"}],
        [false, {"type": "file_not_exists", "path": "kept.txt"}],
        [true, {"type": "file_matches_glob", "glob": "src/**/*.{js,ts}", "content_pattern": "t.o"}],
        [false, {"type": "file_matches_glob", "glob": "src/**/*.js", "content_pattern": "three"}],
        [true, {"type": "dir_exists", "path": "src/"}],
        [false, {"type": "dir_exists", "path": "kept.txt"}],
        [false, {"type": "dir_not_exists", "path": "**/café"}],
        [true, {"type": "file_contains", "path": "kept.txt", "pattern": "old"}],
        [false, {"type": "file_contains", "path": "edited.txt", "pattern": "old"}],
        [true, {"type": "file_not_contains", "path": "edited.txt", "pattern": "old"}],
        [false, {"type": "file_not_contains", "path": "kept.txt", "pattern": "old"}],
        [false, {"type": "file_not_contains", "path": "absent.txt", "pattern": "old"}],
        [true, {"type": "max_file_count", "path": "src", "max": 2}],
        [false, {"type": "max_file_count", "path": ".", "max": 3}],
        [true, {"type": "command_succeeds", "command": "sh scripts/check.sh && test -d src"}],
        [false, {"type": "command_succeeds", "command": "test -e gone.txt"}],
    ]);
    let rows = rows.as_array().unwrap();
    let assertions: Vec<_> = rows.iter().map(|row| &row[1]).collect();
    let files =
        ["kept.txt", "gone.txt", "edited.txt"].map(|path| json!({"path": path, "content": "old"}));
    let row = json!({"id": 1, "prompt": "Sort", "files": files, "assertions": assertions});
    let project = skill(target, row).file("sorter/scripts/check.sh", "grep -q new edited.txt");
    let suite = project.suite(1);
    for (index, row) in rows.iter().enumerate() {
        let found = &suite["cases"][0]["assertions"][index];
        assert_eq!(found["held"], json!([u8::from(row[0] == true), 1]), "{row}");
    }
}

#[test]
fn prose_keeps_its_own_names_and_words() {
    let row = json!({"id": 7, "name": "photos", "prompt": "Sort", "must_not": ["Say tidy"], "assertions": [
        {"name": "keeps", "description": "No photo is lost."},
        {"name": "keeps", "text": "Nor a film.", "type": "content"},
    ]});
    let project = skill("echo all tidy", row);
    let case = project.result("run --tag photos", 1)["suites"][0]["cases"][0].take();
    assert_eq!(case["id"], "7");
    let wanted = json!([
        {"id": "keeps", "text": "No photo is lost.", "held": [1, 1]},
        {"id": "assertions-2", "text": "Nor a film.", "held": [1, 1]},
        {"id": "must_not-1", "text": "Must not: Say tidy", "held": [0, 1]},
    ]);
    assert_eq!(case["assertions"], wanted);
    project
        .trialrun("run")
        .says("wanted  `must_not-1` is judged at least 0.8: Must not: Say tidy");
}

#[test]
fn files_are_found_placed_and_named_to_the_target() {
    let row = json!({
        "prompt": "Sort",
        "files": ["evals/a.txt", "files/b.txt", {"path": "in/c.txt", "content": "three"}],
        "assertions": [{"type": "contains", "value": "one two three"}],
    });
    skill("cat $(sed -n 's/^Input files: //p' | tr -d ,)", row)
        .file("sorter/evals/a.txt", "one ")
        .file("sorter/evals/files/b.txt", "two ")
        .suite(0);
}

#[test]
fn a_check_that_cannot_be_carried_out_is_a_located_defect() {
    for (assertion, message) in [
        (json!({"text": "Safe", "pattern": "rm"}), "no known `type`"),
        (
            json!({"text": "Safe", "type": "contains_patern", "pattern": "rm"}),
            "did you mean `contains_pattern`",
        ),
        (
            json!({"type": "contains_pattern", "pattern": "(?<!x)y"}),
            "not a valid regular expression",
        ),
        (
            json!({"type": "contains", "value": ["a", "b"]}),
            "exactly one of",
        ),
        (
            json!({"type": "file_contains", "pattern": "x"}),
            "no usable `path`",
        ),
        (
            json!({"type": "file_exists", "path": "../x"}),
            "unusable path",
        ),
        (
            json!({"type": "contains", "value": "x", "ignore_case": true}),
            "has `ignore_case`",
        ),
        (json!({"type": "file_exists"}), "is not a sentence"),
    ] {
        let ran = asserting(assertion).trialrun("check").exits(10);
        ran.says(message).says("sorter/evals/evals.json:1");
    }
    let escaping =
        json!({"prompt": "p", "assertions": ["a"], "files": [{"path": "../x", "content": ""}]});
    skill("true", escaping).trialrun("check").exits(10);
}

#[test]
fn a_key_that_nothing_reads_is_named() {
    let row = json!({"prompt": "p", "assertions": ["a"], "expected_script": "go.py", "expected_test": null});
    let project = skill("true", row);
    let ran = project.trialrun("check").exits(0);
    ran.says("`expected_script` is not checked")
        .never_says("`expected_test`");

    let oracle = "\n[[expect]]\nthat = 'text.contains(data.expected_script)'\n";
    project.write("suite.toml", project.read("suite.toml") + oracle);
    project
        .trialrun("check")
        .exits(0)
        .never_says("is not checked");
}
