use super::{has, measures, table};
use crate::project::Project;

const ANSWER: &str = r#"echo '{"n": 1.0, "s": "hello world", "none": null, "empty": [], "tags": ["a", "b"], "rows": [{"a": 1, "s": "xy"}, {"b": 2}]}'"#;

/// Holds each oracle, on `ANSWER`, to an outcome.
#[track_caller]
fn all(outcome: &str, oracles: &[&str]) -> Vec<serde_json::Value> {
    let keys: Vec<_> = oracles
        .iter()
        .map(|oracle| format!("expect = [{{ {oracle} }}]"))
        .collect();
    table(
        "",
        "",
        &keys
            .iter()
            .map(|keys| (ANSWER, keys.as_str(), outcome))
            .collect::<Vec<_>>(),
    )
}

#[test]
fn each_matcher_accepts_what_fits() {
    all(
        "passed",
        &[
            "that = 'json.n + 1 == 2'",
            "that = 'json.n', equals = 1",
            "that = 'json.n', one_of = ['x', 1]",
            "contains = 'lo wo'",
            "that = 'json.s', contains = ['world', 'hello']",
            "that = 'json.tags', contains = 'b'",
            "that = 'json.rows', contains = { b = 2 }",
            "that = 'json.rows', contains = [{}, { a = 1 }]",
            "that = 'json', contains = { tags = ['b', 'a'] }",
            "excludes = 'error'",
            "that = 'json.tags', excludes = ['c', 'd']",
            "that = 'json.empty', excludes = 'a'",
            "that = 'json.empty', equals = []",
            "that = 'json', excludes = { s = 'hello' }",
            "that = 'json.s', matches = '^h.+d$'",
            "that = 'json.n', near = { value = 1.1, within = 0.1 }",
            "that = 'json', schema = { required = ['n'] }",
            "each = 'json.tags', one_of = ['a', 'b']",
            "each = 'json.rows', that = 'size(item) <= size(json.tags)'",
        ],
    );
}

#[test]
fn each_matcher_rejects_what_does_not_and_quotes_it() {
    let cases = all(
        "failed",
        &[
            "that = 'json.s', equals = 'hello'",
            "each = 'json.tags', equals = 'a'",
            "that = 'json', schema = { properties = { s = { type = 'number' } } }",
            "that = 'has(json.n) && json.n > 1'",
            "that = 'json.rows.all(row, has(row.a))'",
            "that = 'json.n', one_of = ['1', 2]",
            "contains = 'Hello'",
            "that = 'json.tags', contains = ['a', 'a']",
            "that = 'json.rows', contains = { s = 'x' }",
            "that = 'json.tags', excludes = 'a'",
            "that = 'json.tags', excludes = ['a', 'z']",
            "that = 'json.rows', excludes = { a = 1 }",
            "that = 'json.s', matches = '^world'",
            "that = 'json.n', near = { value = 1.11, within = 0.1 }",
            "each = 'json.empty', that = 'item != 1'",
        ],
    );
    assert_eq!(cases[0]["failure"]["saw"], "\"hello world\"");
    assert_eq!(cases[0]["failure"]["expected"], "equals \"hello\"");
    assert_eq!(cases[1]["failure"]["saw"], "item 1: \"b\"");
    has(&cases[2]["failure"]["saw"], "at /s");
    assert_eq!(cases[3]["failure"]["saw"], "false: 1.0 > 1");
    assert_eq!(
        cases[4]["failure"]["saw"],
        r#"false, with json.rows = [{"a":1,"s":"xy"},{"b":2}]"#
    );
}

#[test]
fn missing_or_mistyped_evidence_fails_negated_oracles_too() {
    all(
        "failed",
        &[
            "that = 'json.absent', excludes = 'x'",
            "that = 'json.none', excludes = 'x'",
            "that = 'json.n', excludes = 'x'",
            "that = 'json', excludes = 'x'",
            "that = 'json.rows', excludes = 'x'",
            "that = 'json', excludes = { absent = 1 }",
            "that = 'json', excludes = { n = 'one' }",
            "that = 'json.absent != 1'",
            "that = 'json.n != \"x\"'",
            "that = 'json.s'",
            "that = 'json.n', matches = '1'",
            "that = 'string(json.n)', near = { value = 1, within = 1 }",
            "that = 'files[\"log\"]', excludes = 'error'",
            "that = 'tools', excludes = { name = 'rm' }",
            "each = 'json.s', that = 'item != 1'",
        ],
    );
}

#[test]
fn files_and_steps_are_evidence() {
    let steps = "step = [{ input = 'row5', expect = [{ equals = '1' }] }, { input = 'row5', expect = [{ equals = '2' }] }]";
    table(
        "",
        "",
        &[
            (
                "echo hi > out; rm target.sh",
                "expect = [{ that = 'files.out == \"hi\\n\" && deleted == [\"target.sh\"]' }]",
                "passed",
            ),
            (
                "ln -s target.sh out",
                "expect = [{ that = 'files.out', excludes = 'x' }]",
                "failed",
            ),
            (
                r"printf '\377' > out",
                "expect = [{ that = 'files.out', excludes = 'x' }]",
                "failed",
            ),
            (
                "echo 3.14",
                "expect = [{ near = { value = 3.1, within = 0.05 } }]",
                "passed",
            ),
            ("echo >> count; grep -c '' count", steps, "passed"),
            ("echo 2", &steps.replace("row5", "row6"), "failed"),
        ],
    );
}

#[test]
fn a_file_too_large_to_keep_is_a_fault_only_where_its_content_is_needed() {
    let write = "dd if=/dev/zero of=big bs=1048576 seek=200 count=0 2>/dev/null";
    table(
        "",
        "",
        &[
            (write, "expect = [{ that = 'has(files.big)' }]", "passed"),
            (
                write,
                "expect = [{ that = 'files.big', excludes = 'x' }]",
                "resource",
            ),
        ],
    );
}

#[test]
fn an_oracle_program_gives_a_verdict_or_a_fault() {
    let program = |code: &str| format!("expect = [{{ command = ['sh', '-c', '''{code}'''] }}]");
    let cases = table(
        "fail_on = ['parser', 'timeout']",
        "",
        &[
            (
                "echo hi",
                &program(r#"echo '{"pass": false, "reason": "too short"}' "#),
                "failed",
            ),
            (
                "echo hi",
                &program(r#"grep -q '"text":"hi"' && echo true"#),
                "passed",
            ),
            ("echo hi", &program(r#"echo '{"pass": true}' "#), "passed"),
            ("echo hi", &program("echo false"), "failed"),
            ("echo hi", &program("echo yes"), "judge"),
            ("echo hi", &program(r#"echo '{"pass": "true"}' "#), "judge"),
            ("echo hi", &program("exit 0"), "judge"),
            ("echo hi", &program("echo true; exit 3"), "judge"),
        ],
    );
    has(&cases[0]["failure"]["saw"], "too short");
}

#[test]
fn a_changed_oracle_program_is_not_served_its_old_verdict() {
    let contract = "[[case]]\nid = 'a'\ninput = 'a'\nexpect = [{ contains = 'hi' }, { command = ['sh', 'check.sh'] }]";
    let project = Project::shell("echo hi", contract).file("check.sh", "echo true");
    project.suite(0);
    project.write("check.sh", "echo false");
    project.result("score --current", 2);
    project.result("run --reuse", 1);
}

#[test]
fn a_verify_that_cannot_run_decides_nothing() {
    let verify = |keys: &str| format!("verify = [{{ id = 'v', {keys} }}]");
    let absent = verify("command = ['no-such-program'], exit = 'nonzero'");
    table(
        "",
        "",
        &[
            (
                "touch made",
                &verify("command = ['test', '-f', 'made']"),
                "passed",
            ),
            (
                "true",
                &verify("command = ['test', '-f', 'made']"),
                "failed",
            ),
            (
                "true",
                &verify("command = ['true'], exit = 'nonzero'"),
                "failed",
            ),
            (
                "true",
                &(verify("command = ['echo', '5']")
                    + "\nexpect = [{ that = 'verify.v.stdout', contains = '5' }]"),
                "passed",
            ),
            ("true", &absent, "launch"),
            (
                "true",
                &format!("{absent}\nexpect = [{{ that = 'verify.v.exit', equals = 1 }}]"),
                "launch",
            ),
            (
                "true",
                &format!("{absent}\nexpect = [{{ equals = 'x' }}]"),
                "failed",
            ),
        ],
    );
}

const TWO_CASES: &str =
    "[[case]]\nid = 'a'\ninput = 'a'\ndata.kind = 'letter'\n[[case]]\nid = 'b'\ninput = 'b'\n";

#[test]
fn when_chooses_cases_but_leaves_none_unchecked() {
    let only_a = "[[expect]]\nwhen = 'input == \"a\"'\nequals = 'A'\n";
    let project = |oracles: &str| Project::shell("tr ab AB", &format!("{oracles}{TWO_CASES}"));
    project(&format!("{only_a}[[expect]]\nmatches = '^[AB]$'\n")).suite(0);
    project(only_a)
        .trialrun("run")
        .exits(10)
        .says("would pass unchecked");
    project(&format!(
        "{only_a}[[expect]]\nid = 'aside'\ngate = false\nequals = 'B'\n"
    ))
    .trialrun("run")
    .exits(10);
    project("[[expect]]\nwhen = 'data.kind == \"letter\"'\nequals = 'A'\n")
        .trialrun("run")
        .exits(10)
        .says("`when` cannot");
}

#[test]
fn ground_truth_that_a_case_lacks_is_the_authors_defect() {
    let project = |that: &str| {
        Project::shell(
            "echo letter",
            &format!("[[expect]]\nthat = \"{that}\"\n{TWO_CASES}"),
        )
    };
    project("text == data.kind")
        .trialrun("run")
        .exits(10)
        .says("there is no `data.kind`");
    project("input == 'b' || text == data.kind").suite(0);
}

#[test]
fn an_ungated_oracle_is_only_a_measure_until_a_threshold_names_it() {
    let contract = format!(
        "[[expect]]\nmatches = '^[AB]$'\n[[expect]]\nid = 'is_a'\ngate = false\nequals = 'A'\n{TWO_CASES}"
    );
    measures(&Project::shell("tr ab AB", &contract).suite(0), "is_a", 0.5);
    Project::shell_with("tr ab AB", "", "thresholds = { is_a = '> 0.5' }", &contract).suite(1);
}
