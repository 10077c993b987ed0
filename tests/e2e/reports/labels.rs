//! `trialrun label`, with labels for the answers that a real page offers. `tests/browser` has the page's side.

use serde_json::{Value, json};

use crate::project::Project;

const CONTRACT: &str = r#"
[judge]
runner = "grader"

[[case]]
id = "talk"
[[case.step]]
input = "1"
expect = [{ judge = { instructions = "It is the first." } }]
[[case.step]]
input = "2"

[[case]]
id = "single"
input = "3"
expect = [{ judge = { instructions = "It is the first." } }]
"#;

/// It passes the answer `a` alone.
const JUDGE: &str = r#"awk '
    !marker && match($0, /VERDICT-[0-9a-f]+/) { marker = substr($0, RSTART, RLENGTH) }
    previous ~ /^<answer / && $0 == "a" { found = 1 }
    { previous = $0 }
    END { print marker, (found ? "{\"quotes\": [\"a\"], \"score\": 1}" : "{\"score\": 0}") }'"#;

/// A project that has been run, and the right label for `single` and then for `talk`.
fn labelled() -> (Project, Vec<Value>) {
    let suite = "thresholds = { pass_rate = \">= 0.5\" }\n[runner.grader]\ncommand = [\"sh\", \"judge.sh\"]";
    let project = Project::shell_with("tr 123 abc", "", suite, CONTRACT).file("judge.sh", JUDGE);
    project.trialrun("run --html r.html").exits(0);
    let page = project.read("r.html");
    let (_, rest) = page.split_once("id=\"data\">").unwrap();
    let data: Value = serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap();
    let mut labels = Vec::new();
    for offered in data["unlabelled"].as_array().unwrap() {
        let example: Value = serde_json::from_str(offered["example"].as_str().unwrap()).unwrap();
        labels.push(json!({
            "suite": offered["suite"],
            "question": offered["question"],
            "pass": offered["case"] == "talk",
            "example": example,
        }));
    }
    labels.sort_by_key(|label| label["pass"] == true);
    (project, labels)
}

#[test]
fn a_label_on_a_conversation_is_judged_as_its_trial_was_and_can_be_changed() {
    let (project, mut labels) = labelled();
    project.write(
        "saved.jsonl",
        format!("\u{feff}{}\r\n\r\n{}", labels[0], labels[1]),
    );
    project
        .trialrun("label saved.jsonl")
        .exits(0)
        .says("2 labels added, 0 replaced");
    assert_eq!(
        project.suite(0)["calibration"]["agreement"].as_f64(),
        Some(1.0)
    );

    labels[0]["pass"] = true.into();
    project.write("saved.jsonl", labels[0].to_string());
    project
        .trialrun("label saved.jsonl")
        .exits(0)
        .says("0 labels added, 1 replaced");
    let calibration = &project.suite(11)["calibration"];
    assert_eq!(calibration["examples"], 2);
    assert_eq!(calibration["agreement"].as_f64(), Some(0.5));
}

#[test]
fn a_label_that_does_not_fit_is_located_and_nothing_is_written() {
    let (project, labels) = labelled();
    let good = labels[0].to_string();
    for (bad, why) in [
        ("{\"pass\": true".into(), "not a label that a report saved"),
        (good.replace("single", "gone"), "has no case `gone`"),
        (good.replace("single", "talk"), "has changed since"),
        (
            good.replace("\"suite\":\"", "\"suite\":\"no-"),
            "there is no suite",
        ),
    ] {
        project.write("saved.jsonl", format!("{good}\n{bad}\n"));
        project
            .trialrun("label saved.jsonl")
            .exits(64)
            .says("saved.jsonl:2")
            .says(why);
    }
    project.write("saved.jsonl", "\n");
    project
        .trialrun("label saved.jsonl")
        .exits(64)
        .says("has no labels");
    assert!(!project.read("suite.toml").contains("labels"));
    assert!(!project.path("suite.labels.jsonl").exists());
}
