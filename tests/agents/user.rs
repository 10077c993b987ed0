//! A simulated user, and each CLI's tool for questions.

use serde_json::{Value, json};

use crate::{
    model::{Move, Vendor},
    project::Project,
    server::Server,
    setup::{done_and, faults, for_each_cli, project, scripted},
};

/// Answers a question, says one thing more after the first answer, and is then done.
const PERSON: &str = r#"
prompt=$(cat)
case $prompt in
*'Answer the last question'*) echo 'teal, please' ;;
*'And a hat'*) echo "$prompt" | tail -n 1 ;;
*) echo 'And a hat.' ;;
esac"#;

fn with_user(vendor: Vendor, server: &Server, user: &str, oracles: &str) -> Project {
    let contract = format!(
        "[user]\nrunner = 'person'\ninstructions = 'You like teal.'\n{user}\n{}",
        done_and(oracles)
    );
    let project = project(vendor, server, "", "", &contract);
    let manifest =
        project.read("evals.toml") + "\n[runner.person]\ncommand = ['sh', 'person.sh']\n";
    project
        .file("evals.toml", manifest)
        .file("person.sh", PERSON)
}

fn question(text: &str) -> Value {
    let options =
        json!([{"label": "red", "description": "Warm"}, {"label": "blue", "description": "Cool"}]);
    json!({"question": text, "header": "Colour", "options": options, "multiSelect": false})
}

fn asking_model() -> Server {
    scripted(Vendor::Claude, || {
        let questions = [question("Which colour?"), question("Which trim?")];
        vec![Move::Call(
            "AskUserQuestion",
            json!({ "questions": questions }),
        )]
    })
}

fn last_request(server: &Server) -> String {
    server.seen().pop().unwrap().body
}

fn the_user_goes_on_in_the_same_conversation(vendor: Vendor) {
    let server = scripted(vendor, Vec::new);
    let oracle = "{ that = 'size(steps) == 2 && steps[1].user_done' }";
    with_user(vendor, &server, "", oracle).suite(0);
    let body = last_request(&server);
    assert!(body.contains("Go.") && body.contains("And a hat."));
}

for_each_cli!(the_user_goes_on_in_the_same_conversation);

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn claudes_questions_are_answered_within_the_turn() {
    for tier in ["auto", "landlock"] {
        let server = asking_model();
        let oracles = r#"{ that = "steps[0].questions.map(q, q.answer) == ['teal, please', 'teal, please']" },
            { that = "steps[0].questions[0].question", equals = "Which colour?\n- red: Warm\n- blue: Cool" },
            { that = "tools[0].name == 'AskUserQuestion' && size(steps) == 2 && denied == []" }"#;
        let project = with_user(Vendor::Claude, &server, "", oracles);
        project.result(&format!("run --confinement {tier}"), 0);
        assert!(
            server.seen()[0]
                .body
                .contains(r#""name":"AskUserQuestion""#)
        );
        assert!(last_request(&server).contains(r#"\"Which trim?\"=\"teal, please\""#));
        // These would be lines in the list of the tools that it can load.
        for refused in ["\\nEnterPlanMode", "\\nWebSearch"] {
            assert!(!last_request(&server).contains(refused), "{refused}");
        }
        project
            .trialrun("explain --case a")
            .says("step 1: question to the user")
            .says("teal, please");
    }
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn claude_does_not_time_out_while_the_user_thinks_and_max_turns_bounds_its_questions() {
    let server = scripted(Vendor::Claude, || {
        let questions = ["A?", "B?", "C?"].map(question);
        vec![Move::Call(
            "AskUserQuestion",
            json!({ "questions": questions }),
        )]
    });
    let oracle = "{ that = 'size(steps) == 1 && steps[0].questions[2].answer == null' }";
    let project = with_user(Vendor::Claude, &server, "max_turns = 2", oracle);
    project.replace("evals.toml", "90s", "15s");
    project.replace("person.sh", "echo 'teal", "sleep 8; echo 'teal");
    project.suite(0);
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_question_that_gets_no_answer_is_a_fault() {
    let server = asking_model();
    let asking = || with_user(Vendor::Claude, &server, "", "{ that = 'size(steps) == 2' }");
    faults(&asking().file("person.sh", "exit 1"), "user");
    asking()
        .file(".claude/settings.json", r#"{"disableAllHooks": true}"#)
        .trialrun("run")
        .exits(2)
        .says("never reached the simulated user");
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_malformed_question_is_the_agents_own_affair() {
    let server = scripted(Vendor::Claude, || {
        vec![Move::Call(
            "AskUserQuestion",
            json!({"questions": "Which?"}),
        )]
    });
    with_user(
        Vendor::Claude,
        &server,
        "",
        "{ that = 'steps[0].questions == []' }",
    )
    .suite(0);
}

/// If this fails, the CLI has gained a tool that the user should answer.
#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn codex_and_gemini_refuse_their_own_question_tools_and_go_on() {
    for (vendor, tool, refusal) in [
        (
            Vendor::Codex,
            "message_user.request_user_input",
            "unavailable in",
        ),
        (Vendor::Gemini, "ask_user", "not found"),
    ] {
        let server = scripted(vendor, move || {
            let mut asked = question("Which colour?");
            asked["id"] = "colour".into();
            vec![Move::Call(tool, json!({ "questions": [asked] }))]
        });
        let oracles = format!(
            "{{ that = 'steps[0].questions == []' }}, {{ that = 'tools[0].output', matches = '{refusal}' }}"
        );
        with_user(vendor, &server, "", &oracles).suite(0);
    }
}
