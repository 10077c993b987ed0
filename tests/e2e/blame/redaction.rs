//! Redaction neither hides a leak from an oracle nor fails a right answer.

use super::{LIVE, ends};
use crate::project::Project;

fn with_key(key: &str, script: &str, contract: &str) -> Project {
    Project::shell_with(script, "secrets = ['KEY']", LIVE, contract).env("KEY", key)
}

fn case(expect: &str) -> String {
    format!("[[case]]\nid = 'a'\ninput = 'q'\nexpect = [{expect}]\n")
}

#[test]
fn a_right_answer_passes_though_it_has_the_placeholder_key_in_it() {
    let verified = "artifacts = ['test.txt']\nverify = [{ id = 'test', command = ['grep', 'test', 'test.txt'] }]\n";
    for (key, script, contract) in [
        (
            "test",
            "echo run the test",
            case("{ equals = 'run the test' }"),
        ),
        (
            "test",
            "echo run the test",
            case("{ matches = 't.st$' }, { that = 'size(text) == 12' }"),
        ),
        (
            "test",
            "echo test >test.txt; echo done",
            format!("{verified}{}", case("{ equals = 'done' }")),
        ),
        (
            "1234",
            "echo '{\"n\": 1234}'",
            format!("output = 'json'\n{}", case("{ that = 'json.n > 1000' }")),
        ),
    ] {
        let project = with_key(key, script, &contract);
        ends(&project, 0, "1/1");
        project.trialrun("score").exits(0);
        project.trialrun("explain --case a").says("[redacted]");
    }
    ends(
        &with_key(
            "test",
            "echo skip the test",
            &case("{ equals = 'run the test' }"),
        ),
        1,
        "0/1",
    );
}

#[test]
fn a_metric_counts_the_answer_as_it_was_given() {
    let contract = "metric.hits = { count = 'text == data.want', of = '1' }\n[[case]]\nid = 'a'\ninput = 'q'\ndata.want = 'a test'";
    let suite = "repetitions = 1\nthresholds = { hits = '>= 1' }";
    let project =
        Project::shell_with("echo a test", "secrets = ['KEY']", suite, contract).env("KEY", "test");
    project.trialrun("run").exits(0);
}

#[test]
fn an_oracle_may_still_look_for_the_mark() {
    let contract = case("{ contains = 'hello' }, { excludes = '[redacted]' }");
    with_key("sk-made0up0key", "echo hello $KEY", &contract)
        .trialrun("run")
        .exits(1);
}

#[test]
fn an_oracle_that_is_added_later_never_passes_on_a_redacted_leak() {
    let project = with_key(
        "sk-made0up0key",
        "echo hello $KEY",
        &case("{ contains = 'hello' }"),
    );
    project.trialrun("run").exits(0);
    project.trialrun("accept").exits(0);
    assert_eq!(project.result("run --reuse", 0)["suites"][0]["launches"], 0);

    project.replace("suite.toml", "}]", "}, { excludes = 'sk-' }]");
    project.trialrun("score --current").exits(2);
    project
        .trialrun("run --tier deterministic")
        .says("lacks evidence");
    project.trialrun("run --reuse").exits(1);
}
