use serde_json::{Value, json};

use super::{
    LIVE, ONCE, case, says_yes,
    server::{Reply, Server},
};
use crate::project::Project;

fn having(admission: &Value, state: &str) -> Vec<String> {
    let points = admission["points"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|point| point["state"] == state);
    points
        .map(|point| point["id"].as_str().unwrap().into())
        .collect()
}

#[test]
fn a_runner_that_follows_instructions_proves_every_point() {
    let script = r#"cat; cat admission-given.txt; echo x > admission-made.txt
        echo "{\"model\": \"$TRIALRUN_MODEL-2027\"}" > "$TRIALRUN_REPORT""#;
    let admission =
        Project::shell_with(script, "model = \"m1\"", LIVE, &says_yes()).result("admit local", 0);
    assert_eq!(having(&admission, "proven").len(), 9, "{admission:#}");
}

#[test]
fn what_was_not_seen_stays_unproven() {
    let project = Project::with_runner(
        "command = [\"echo\", \"yes\"]\nmodel = \"m1\"",
        LIVE,
        &says_yes(),
    );
    let unproven = "unproven: prompt-delivery, working-folder, artifact, model-selection\n";
    project.trialrun("admit local").exits(0).says(unproven);
}

#[test]
fn a_program_that_takes_no_prose_is_tried_on_its_own_cases() {
    let contract = case("\"1\"", "{ equals = \"2\" }")
        + &case("\"2\"", "{ equals = \"3\" }").replace("\"a\"", "\"b\"");
    let admission = Project::shell("echo $(($(cat) + 1))", &contract).result("admit local", 0);
    assert_eq!(having(&admission, "unproven"), ["artifact"]);
}

#[test]
fn input_in_an_argument_is_pointed_out() {
    let admission =
        Project::with_runner("command = [\"echo\", \"{{ input }}\"]", ONCE, &says_yes())
            .result("admit local", 0);
    assert_eq!(having(&admission, "warning"), ["prompt-not-in-arguments"]);
}

#[test]
fn another_model_or_a_program_that_always_crashes_is_not_admitted() {
    let server = Server::start(|_| {
        Reply::json(
            200,
            json!({"model": "small", "choices": [{"message": {"content": ""}}]}),
        )
    });
    let runner = format!(
        "adapter = \"chat\"\nmodel = \"large\"\nurl = \"{}\"",
        server.url
    );
    let admission = Project::with_runner(&runner, LIVE, &says_yes()).result("admit local", 1);
    assert_eq!(having(&admission, "failed"), ["model-selection"]);
    assert_eq!(
        having(
            &Project::shell("exit 1", &says_yes()).result("admit local", 1),
            "failed"
        ),
        ["answers"]
    );
}

#[test]
fn a_runner_that_cannot_be_tried_gets_no_verdict() {
    let project = Project::with_runner("command = [\"no-such-program\"]", ONCE, &says_yes());
    project
        .trialrun("admit local")
        .exits(2)
        .says("no-such-program");
    project.trialrun("admit other").exits(64).says("local");
}
