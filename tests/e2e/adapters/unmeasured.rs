//! What a runner did not report neither passes nor fails the target.

use serde_json::json;

use super::{
    LIVE, ONCE, case, faults,
    model::{chat, saying},
    server::{Reply, Server},
};
use crate::project::Project;

/// A program that says `yes` and reports this usage, and a case with this oracle too.
fn reporting(usage: &str, runner: &str, oracle: &str) -> Project {
    let script = format!("echo '{{\"usage\": {usage}}}' > $TRIALRUN_REPORT; echo yes");
    let contract = case("'ask'", &format!("{{ equals = 'yes' }}, {{ {oracle} }}"));
    Project::shell_with(&script, runner, ONCE, &contract)
}

const TOKENS: &str = r#"{"input_tokens": 7, "cached_tokens": 0, "output_tokens": 2}"#;
const PRICES: &str = "prices = { input = 2, output = 10 }";

#[test]
fn a_cost_that_was_not_reported_is_a_fault_however_it_is_read() {
    for oracle in [
        "that = 'usage.cost < 1'",
        "that = '!has(usage.cost) || usage.cost < 1'",
        "that = 'usage.?cost.orValue(0) < 1'",
        "that = 'usage[\"co\" + \"st\"] < 1'",
        "that = 'cel.bind(u, usage, u.cost < 1)'",
        "that = 'usage', excludes = { cost = 1 }",
        "that = 'usage', schema = { properties = { cost = { maximum = 1 } } }",
        "that = 'steps[0].usage.cost < 1'",
        "that = 'steps[size(steps) - 1].usage.cost < 1'",
        "that = 'steps.all(step, step.usage.cost < 1)'",
        "each = 'steps', that = 'item.usage.cost < 1'",
        "each = 'steps.map(step, step.usage)', that = 'item.cost < 1'",
    ] {
        reporting(TOKENS, "", oracle)
            .trialrun("run")
            .exits(2)
            .says("`usage.cost` was not measured");
        if !oracle.contains("excludes") {
            reporting(TOKENS, PRICES, oracle).suite(0);
        }
    }
}

#[test]
fn what_was_reported_is_scored_beside_what_was_not() {
    for (oracle, exit) in [
        ("that = 'usage.input_tokens == 7'", 0),
        ("that = 'usage.input_tokens == 8'", 1),
        ("that = 'usage', contains = { input_tokens = 7 }", 0),
        ("that = 'steps[size(steps) - 1].text != \"usage.cost\"'", 0),
        ("each = 'steps', that = 'item.usage.output_tokens == 2'", 0),
    ] {
        reporting(TOKENS, "", oracle).suite(exit);
    }
}

#[test]
fn a_count_that_was_not_reported_is_no_zero() {
    for (usage, runner, figure) in [
        ("null", "", "input_tokens"),
        (r#"{"cost": 0.5}"#, "", "input_tokens"),
        (r#"{"input_tokens": 7}"#, "", "output_tokens"),
        (r#"{"input_tokens": 7}"#, PRICES, "cost"),
        (
            r#"{"input_tokens": 7, "output_tokens": 2}"#,
            "",
            "cached_tokens",
        ),
    ] {
        let oracle = format!("that = 'usage.{figure} < 100'");
        faults(&reporting(usage, runner, &oracle), "launch");
    }
    let server = Server::start(|_| {
        let choice = json!({"message": {"content": "yes"}, "finish_reason": "stop"});
        let usage = json!({"prompt_tokens": 9, "completion_tokens": 1});
        Reply::json(200, json!({"choices": [choice], "usage": usage}))
    });
    for figure in ["cached_tokens", "cost"] {
        let oracles = format!("{{ equals = 'yes' }}, {{ that = 'usage.{figure} > 0' }}");
        faults(&chat(&server, "", LIVE, &case("'ask'", &oracles)), "launch");
    }
}

#[test]
fn a_sum_that_lacks_a_turn_is_not_measured_and_that_turn_is() {
    let script =
        r#"[ "$(cat)" = two ] || echo '{"usage": {"cost": 0.5}}' > $TRIALRUN_REPORT; echo yes"#;
    let contract = |whole| {
        format!(
            "[[case]]\nid = 'a'\nexpect = [{{ equals = 'yes' }}, {{ that = '{whole}' }}]
            step = [{{ input = 'one', expect = [{{ that = 'usage.cost == 0.5' }}] }}, {{ input = 'two' }}]"
        )
    };
    Project::shell(script, &contract("exit == 0")).suite(0);
    faults(
        &Project::shell(script, &contract("usage.cost < 0.75")),
        "launch",
    );
}

#[test]
fn a_metric_or_a_template_that_reads_it_is_not_measured_and_a_program_is_not_sent_it() {
    let verify = "[[verify]]\nid = 'v'\ncommand = ['true']\nstdin = '{{ steps[0].usage.cost }}'";
    let metric = "[metric.spent]\nvalue = 'usage.cost'";
    for (tables, suite) in [(verify, ""), (metric, "thresholds = { spent = '<= 1' }")] {
        let project = reporting(TOKENS, "", "that = 'exit == 0'");
        project.write("suite.toml", project.read("suite.toml") + tables);
        project.write("evals.toml", project.read("evals.toml") + suite);
        faults(&project, "launch");
    }
    reporting(r#"{"cost": 0.5}"#, "", "command = ['sh', 'check.sh']")
        .file(
            "check.sh",
            r#"grep -q '"usage":{"cost":0.5}' && echo true || echo false"#,
        )
        .suite(0);
}

#[test]
fn a_step_that_is_built_from_it_is_a_fault() {
    for second in [
        "from = 'steps[0].usage.cost'",
        "prompt = 'You spent {{ steps[0].usage.cost }}.'",
    ] {
        let contract = format!(
            "[[case]]\nid = 'a'\nstep = [{{ input = 'one' }}, {{ {second}, expect = [{{ equals = 'yes' }}] }}]"
        );
        faults(&Project::shell("echo yes", &contract), "launch");
    }
}

#[test]
fn check_refuses_what_a_runner_can_never_give() {
    let server = Server::start(|_| saying("yes"));
    let anthropic = format!(
        "adapter = 'chat'\napi = 'anthropic'\nurl = '{}'",
        server.url
    );
    let check = |runner: &str, oracle: &str| {
        let contract = case("'ask'", &format!("{{ equals = 'yes' }}, {{ {oracle} }}"));
        Project::with_runner(&format!("model = 'm'\n{runner}"), LIVE, &contract).trialrun("check")
    };
    let cheap = "each = 'steps', that = 'item.usage.cost < 1'";
    for runner in ["adapter = 'codex'", "adapter = 'gemini'", &anthropic] {
        check(runner, cheap)
            .exits(10)
            .says("give the runner `prices`");
        check(&format!("{runner}\n{PRICES}"), cheap).exits(0);
        check(runner, "that = 'text != \"usage.cost\"'").exits(0);
    }
    check("adapter = 'claude'", cheap).exits(0);
    for (oracle, lacking) in [
        ("that = 'usage.total_tokens < 9'", "total_tokens"),
        ("that = 'steps[0].http.status == 200'", "http"),
        ("that = 'steps[0].stderr', excludes = 'x'", "stderr"),
        ("each = 'steps', that = 'size(item.files) == 0'", "files"),
    ] {
        check(&anthropic, oracle)
            .exits(10)
            .says(&format!("has no `{lacking}`"));
    }
}

#[test]
fn a_step_has_its_input_and_its_reasoning_even_if_that_is_empty() {
    let oracles = r#"{ equals = 'yes' }, { that = 'steps[0].reasoning == "" && steps[0].input == "ask"' },
        { command = ['sh', 'check.sh'] }"#;
    let check = r#"[ $(grep -o '"reasoning":""' | wc -l) = 2 ] && echo true || echo false"#;
    Project::shell("echo yes", &case("'ask'", oracles))
        .file("check.sh", check)
        .suite(0);
}
