//! Answers are read as people mean them, and a failure shows why it is one.

use super::{measures, table};
use crate::project::Project;

#[test]
fn a_number_is_read_and_held_to_the_case_s_own_value() {
    let near = "data.total = '2,500'\nexpect = [{ near = { value = 'data.total', within = 0 } }]";
    let in_prose =
        "data.total = 2500\nexpect = [{ that = 'number(text)', equals_from = 'data.total' }]";
    table(
        "",
        "",
        &[
            ("echo 2,500", near, "passed"),
            ("echo '$2500.00'", near, "passed"),
            ("echo '**2500**'", near, "passed"),
            ("echo 2,501", near, "failed"),
            ("echo not 2500", near, "failed"),
            ("echo It is 2,500.", in_prose, "passed"),
            ("echo 2500 or 2600", in_prose, "failed"),
        ],
    );
}

#[test]
fn every_plain_matcher_takes_its_value_from_the_case() {
    for (key, right, wrong) in [
        ("equals", "'ab'", "'a'"),
        ("one_of", "['x', 'ab']", "['x']"),
        ("contains", "['a', 'b']", "'x'"),
        ("excludes", "'x'", "['x', 'b']"),
        ("matches", "'^a'", "'^b'"),
    ] {
        let keys = |value| format!("data.v = {value}\nexpect = [{{ {key}_from = 'data.v' }}]");
        table(
            "",
            "",
            &[
                ("echo ab", &keys(right), "passed"),
                ("echo ab", &keys(wrong), "failed"),
            ],
        );
    }
}

#[test]
fn a_case_s_value_that_decides_the_oracle_is_refused() {
    for (matcher, value, why) in [
        ("contains_from = 'data.v'", "''", "nothing to look for"),
        ("excludes_from = 'data.v'", "[]", "nothing to look for"),
        ("equals_from = 'data.v'", "3", "is not text"),
        ("one_of_from = 'data.v'", "'a'", "is not a list"),
        ("matches_from = 'data.v'", "'('", "regular expression"),
        (
            "near = { value = 'data.v', within = 1 }",
            "'2,5'",
            "is not a number",
        ),
    ] {
        let contract = format!(
            "[[case]]\nid = 'a'\ninput = 'a'\ndata.v = {value}\nexpect = [{{ {matcher} }}]"
        );
        Project::shell("cat", &contract)
            .trialrun("check")
            .exits(10)
            .says("for case `a`")
            .says(why);
    }
}

#[test]
fn look_alikes_are_told_apart() {
    for (answer, oracle, remark) in [
        (
            "cre\u{300}me",
            "equals = 'crème'",
            "(U+00E8) and saw \"e\\u{300}\" (U+0065 U+0300)",
        ),
        ("It is 5\u{202f}kg.", "contains = '5 kg'", "(U+202F)"),
        (
            "o\u{200b}k",
            "that = \"text == 'ok'\"",
            "wanted nothing and saw \"\\u{200b}\"",
        ),
        (
            "{\"a\": [\"c\u{430}t\"]}",
            "that = 'json', equals = { a = ['cat'] }",
            "in `a`, in item 0, at character 2",
        ),
        (
            "won’t",
            "that = 'normalize(text)', excludes = \"won't\"",
            "saw     \"won't\"",
        ),
    ] {
        let contract = format!("[[case]]\nid = 'a'\ninput = 'a'\nexpect = [{{ {oracle} }}]");
        let project = Project::shell(&format!("echo '{answer}'"), &contract);
        project.trialrun("run").exits(1).says(remark);
    }
}

#[test]
fn a_program_s_score_is_a_measure_and_its_crash_is_shown() {
    let contract = r#"case = [{ id = 'a', input = '1' }, { id = 'b', input = '2' }]
        expect = [
          { equals_from = "input + '!'" },
          { id = 'quality', gate = false, command = ['sh', 'grade.sh'] },
          { id = 'plain', command = ['echo', 'true'] },
        ]"#;
    let grade =
        r#"grep -q '1!' && score=0.5 || score=1; echo "{\"pass\": true, \"score\": $score}""#;
    let project = Project::shell("cat; echo !", contract).file("grade.sh", grade);
    let suite = project.suite(0);
    measures(&suite, "quality.score", 0.75);
    assert!(suite["measures"].get("plain.score").is_none());

    project.write("grade.sh", "echo boom >&2; exit 3");
    project
        .trialrun("run")
        .exits(0)
        .says("`quality` was not measured")
        .says("boom");

    project.replace(
        "evals.toml",
        "repetitions",
        "thresholds = { 'quality.score' = '>= 0.8' }\nrepetitions",
    );
    project.trialrun("run").exits(2);
    project.write("grade.sh", grade);
    project.trialrun("run").exits(1).says("quality.score");
}
