//! `plan` counts the judge's calls, and gives dollars where it can.

use serde_json::{Value, json};

use super::{Model, numbered};
use crate::{pipeline::append, project::Project};

/// A judge that passes the answer `right`, in every verdict that it is asked for.
fn judge() -> Model {
    Model::start(|prompt| {
        let verdict = if prompt.contains("\nright\n") {
            json!({"score": 1, "quotes": ["right"]})
        } else {
            json!({"score": 0})
        };
        let forms = prompt.lines().filter(|line| line.starts_with("VERDICT-"));
        let markers = forms.map(|form| form.split_once(' ').unwrap().0);
        Ok(markers
            .map(|marker| format!("{marker} {verdict}\n"))
            .collect())
    })
}

#[test]
fn assertions_that_share_a_call_are_counted_as_one() {
    let many: Vec<_> = (0..21)
        .map(|n| format!("{{ judge = 'Rule {n}.' }}"))
        .collect();
    let apart = "{ judge = 'A.' }, { judge = 'B.' }, { that = 'text + \"\\n\"', judge = 'C.' }, \
        { that = 'input', judge = 'D.', when = 'input == \"other\"' }";
    for (oracles, calls) in [
        (many[..20].join(", "), 1),
        (many.join(", "), 2),
        (apart.into(), 2),
    ] {
        let judge = judge();
        // The first oracle rejects the hollow answers, so only trials are judged.
        let contract = format!(
            "judge.runner = 'judge'\n[[case]]\nid = 'a'\ninput = 'x'\nexpect = [{{ equals = 'right' }}, {oracles}]"
        );
        let suite = "repetitions = 2\nmax_repetitions = 2\nthresholds = { pass_rate = '>= 1' }";
        let project = Project::shell_with("echo right", "", suite, &contract);
        append(
            &project,
            "evals.toml",
            &format!("[runner.judge]\n{}", judge.runner()),
        );
        assert_eq!(project.result("plan", 0)["judge_calls"]["most"], 2 * calls);
        project.trialrun("run").exits(0);
        assert_eq!(judge.calls(), 2 * calls);
    }
}

#[test]
fn the_judge_is_called_as_often_as_planned() {
    let judge = judge();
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
