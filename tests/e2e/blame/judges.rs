//! A judge sees what it needs, and is called as widely as it allows.

use serde_json::json;

use super::{LIVE, ends};
use crate::{
    pipeline::{append, trials},
    project::Project,
};

/// Passes an answer of `4 months` if it is shown a context that says so.
const JUDGE: &str = r#"prompt=$(cat)
marker=$(printf %s "$prompt" | grep -o 'VERDICT-[0-9a-f]*' | head -1)
if printf %s "$prompt" | grep -q 'Leave is 4 months' && printf %s "$prompt" | grep -qx '4 months'; then
    echo "$marker {\"score\": 1, \"quotes\": [\"4 months\"]}"
else
    echo "$marker {\"score\": 0}"
fi"#;

fn judged(rubric: &str, judge: &str) -> Project {
    let contract = format!(
        "prompt = '{{{{ read(input.doc) }}}} How long?'\n[judge]\nrunner = 'j'\n{judge}
         [[case]]\nid = 'a'\ninput.doc = 'policy.md'\nexpect = [{{ judge = {{ rubric = '{rubric}' }} }}]"
    );
    let project = Project::shell_with("echo 4 months", "", LIVE, &contract);
    append(
        &project,
        "evals.toml",
        "[runner.j]\ncommand = ['sh', 'judge.sh']",
    );
    project
        .file("judge.sh", JUDGE)
        .file("policy.md", "Leave is 4 months.")
}

#[test]
fn a_judge_of_faithfulness_sees_what_the_prompt_inlined() {
    let examples = "calibration = [{ case = 'a', answer = '4 months', pass = true }, { case = 'a', answer = 'a year', pass = false }]";
    let project = judged("faithfulness", examples);
    ends(&project, 0, "1/1");
    project.trialrun("score").exits(0);

    let project = judged("relevancy", "");
    project.trialrun("run").exits(1);
    project.replace("suite.toml", "relevancy", "faithfulness");
    assert_eq!(project.result("run --reuse", 0)["suites"][0]["launches"], 0);
}

#[test]
fn a_local_target_goes_at_its_live_judges_concurrency() {
    let mut contract =
        String::from("judge.runner = 'j'\nexpect = [{ equals = 'x' }, { judge = 'Right?' }]\n");
    for number in 0..13 {
        contract += &format!("[[case]]\nid = 'c{number}'\ninput = {number}\n");
    }
    let project = Project::shell_with("echo x", "", LIVE, &contract);
    let judge = "echo \"$(grep -o 'VERDICT-[0-9a-f]*' | head -1)\" '{\"score\": 1, \"quotes\": [\"x\"]}'; sleep 2";
    append(
        &project,
        "evals.toml",
        &format!(
            "[runner.j]\ncommand = {}\nmodel = 'm'\nconcurrency = 32",
            json!(["sh", "-c", judge])
        ),
    );
    project.trialrun("run").exits(0);

    let judged = trials(&project.runs()[0])
        .into_iter()
        .filter(|trial| trial["referee"].is_string());
    let spans: Vec<_> = judged
        .map(|trial| trial["started_ms"].as_u64().unwrap()..trial["ended_ms"].as_u64().unwrap())
        .collect();
    let widths = spans.iter().map(|span| {
        spans
            .iter()
            .filter(|other| other.contains(&span.start))
            .count()
    });
    assert_eq!(widths.max(), Some(12), "all but preflight's: {spans:?}");
}
