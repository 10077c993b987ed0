//! `plan` counts the judge's calls, and gives dollars where it can.

use serde_json::{Value, json};

use super::{Model, numbered};
use crate::{pipeline::append, project::Project};

#[test]
fn the_judge_is_called_as_often_as_planned() {
    let judge = Model::start(|prompt| {
        let start = prompt.find("VERDICT-").unwrap();
        let marker = &prompt[start..start + "VERDICT-".len() + 16];
        let passes = u8::from(prompt.contains("\nright\n"));
        let quotes = if passes == 1 { "[\"right\"]" } else { "[]" };
        Ok(format!(
            "{marker} {{\"score\": {passes}, \"quotes\": {quotes}}}"
        ))
    });
    let contract = "[judge]\nrunner = \"judge\"\n\
        calibration = [{ case = \"a\", answer = \"right\", pass = true }, { case = \"a\", answer = \"no\", pass = false }]\n\
        [[case]]\nid = \"a\"\ninput = \"x\"\nexpect = [{ judge = \"It is correct.\" }]\n";
    let suite = "repetitions = 2\nmax_repetitions = 2\nthresholds = { pass_rate = \">= 1\" }";
    let project = Project::shell_with("echo right", "", suite, contract);
    append(
        &project,
        "evals.toml",
        &format!("[runner.judge]\n{}", judge.runner()),
    );
    // Two trials, two examples and four hollow answers.
    assert_eq!(
        project.result("plan", 0)["judge_calls"],
        json!({ "expected": 8, "most": 8 })
    );
    project.trialrun("run").exits(0);
    assert_eq!(judge.calls(), 8);

    // A case without a judge adds no call, and rejects the hollow answers by itself.
    append(&project, "suite.toml", &numbered(1));
    project
        .trialrun("plan")
        .exits(0)
        .says("4 launches, at most 4; 4 judge calls, at most 4");
}

#[test]
fn dollars_come_from_prices_and_then_from_a_run() {
    let script = r#"echo '{"usage": {"input_tokens": 1000000, "output_tokens": 0}}' > "$TRIALRUN_REPORT"; echo right"#;
    let project = Project::shell_with(script, "", "repetitions = 2", &numbered(1));
    assert_eq!(project.result("plan", 0)["dollars"], Value::Null);
    project.replace(
        "evals.toml",
        "[runner.local]",
        "[runner.local]\nprices = { input = 2, output = 8 }",
    );
    assert_eq!(project.result("plan", 0)["dollars"]["lower_bound"], true);
    project.trialrun("run").exits(0).says("$4.00");
    project.replace("evals.toml", "repetitions = 2", "repetitions = 5");
    project.trialrun("plan").exits(0).says("about $10.00");
}
