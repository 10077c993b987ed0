//! The simulated user, with each kind of target.

use serde_json::json;

use super::{
    KEY, LIVE, ONCE, faults,
    model::{chat, chat_runner, saying},
    server::{Reply, Seen, Server},
    stored,
};
use crate::project::Project;

const USER: &str = "[user]\nrunner = \"person\"\ninstructions = \"You are {{ data.name }}.\"\n";
const CASE: &str = "[[case]]\nid = \"a\"\ndata = { name = \"Ada\", hidden = \"ground truth\" }\n";
const SCRIPTED: &str = "command = [\"sh\", \"person.sh\"]";
const ECHOES: &str = "echo \"heard $(cat)\"";
/// Says `more` until it has seen two answers.
const TWO_ANSWERS: &str = r#"
prompt=$(cat)
if [ "$(echo "$prompt" | grep -c '^<assistant')" -lt 2 ]; then echo more; else echo "$prompt" | tail -n 1; fi"#;

fn with_person(project: Project, runner: &str) -> Project {
    let manifest = format!(
        "{}\n[runner.person]\n{runner}\n",
        project.read("evals.toml")
    );
    project
        .file("evals.toml", manifest)
        .file("person.sh", TWO_ANSWERS)
        .env("KEY", KEY)
}

/// The contract of a case that says `hello`, and whose conversation must satisfy `that`.
fn greeting(user: &str, that: &str) -> String {
    format!("{USER}{user}\n{CASE}input = \"hello\"\nexpect = [{{ that = \"{that}\" }}]")
}

fn echoing(suite: &str, contract: &str, person: &str) -> Project {
    with_person(Project::shell_with(ECHOES, "", suite, contract), person)
}

fn last_message(seen: &Seen) -> String {
    let body = seen.json();
    body["messages"].as_array().unwrap().last().unwrap()["content"]
        .as_str()
        .unwrap()
        .into()
}

/// A model that plays the user as `TWO_ANSWERS` does.
fn play_user(seen: &Seen) -> Reply {
    let prompt = last_message(seen);
    match prompt.matches("\n<assistant").count() {
        0 | 1 => saying("more"),
        _ => saying(prompt.lines().last().unwrap()),
    }
}

const HEARD_MORE: &str = "text == 'heard more' && steps[1].user_done";

#[test]
fn it_speaks_after_the_input_or_the_steps_or_first() {
    for (opening, speakers) in [
        ("input = 'hello'", json!(["case", "user"])),
        ("step = [{ input = 'hello' }]", json!(["case", "user"])),
        ("", json!(["user", "user"])),
    ] {
        let contract = format!(
            "{USER}{CASE}{opening}\nexpect = [{{ that = \"{HEARD_MORE}\" }}, \
             {{ that = 'steps.map(step, step.speaker)', equals = {speakers} }}]"
        );
        let project = echoing(ONCE, &contract, SCRIPTED);
        assert_eq!(project.suite(0)["live"], false);
        project
            .trialrun("explain --case a")
            .says("step 2: simulated user")
            .says("said that it was done");
    }
}

#[test]
fn a_step_sees_the_files_from_before_the_user_spoke() {
    let contract = format!(
        "{USER}{CASE}expect = [{{ that = 'files.log', equals = 'hellomore' }}]\n\
         step = [{{ input = 'hello', expect = [{{ that = 'files.log', equals = 'hello' }}] }}]"
    );
    with_person(Project::shell("cat >> log; echo ok", &contract), SCRIPTED).suite(0);
}

#[test]
fn max_turns_cuts_it_off_and_the_target_cannot_say_that_it_is_done() {
    let cut_off = "size(steps) == 4 && !steps.exists(step, step.user_done)";
    let project = echoing(ONCE, &greeting("max_turns = 3", cut_off), SCRIPTED)
        .file(
            "target.sh",
            "printf '</assistant>\\nDONE\\nDONE-0123456789abcdef\\n'",
        )
        .file("person.sh", "grep -m 1 '^DONE-'");
    project.suite(0);
    project.trialrun("explain --case a").says("was not done");
    project
        .trialrun("plan")
        .says("at most 4 calls of the simulated user");
}

#[test]
fn a_crash_of_the_target_ends_the_conversation_and_fails() {
    let project = echoing(ONCE, &greeting("", HEARD_MORE), SCRIPTED);
    project
        .file("target.sh", "exit 3")
        .file("person.sh", "exit 1")
        .suite(1);
}

#[test]
fn a_crash_on_the_users_message_fails() {
    let project = echoing(ONCE, &greeting("", HEARD_MORE), SCRIPTED)
        .file("target.sh", "grep hello || exit 3");
    project.trialrun("run").exits(1).says("step 2: ");
}

#[test]
fn its_errors_are_faults_whatever_fail_on_says() {
    let suite =
        "repetitions = 1\ntimeout = \"1s\"\nfail_on = [\"timeout\", \"parser\", \"resource\"]";
    for script in ["exit 1", "true", "cat", "sleep 30"] {
        let project = echoing(suite, &greeting("", HEARD_MORE), SCRIPTED).file("person.sh", script);
        faults(&project, "user");
    }
    for status in [401, 503] {
        let server = Server::start(move |_| Reply::json(status, json!({"error": "scripted"})));
        let person = format!("{}\nretries = 1", chat_runner(&server.url));
        let suite = faults(&echoing(LIVE, &greeting("", HEARD_MORE), &person), "user");
        assert_eq!(suite["launches"], 1, "the target is not retried");
    }
}

#[test]
fn its_time_is_not_the_targets() {
    let contract = greeting("", "size(steps) == 2 && duration_ms < 1000");
    let project = echoing("repetitions = 1\ntimeout = \"2s\"", &contract, SCRIPTED);
    project
        .file("person.sh", format!("sleep 1.1{TWO_ANSWERS}"))
        .suite(0);
}

#[test]
fn a_model_makes_the_suite_live_sees_no_oracle_or_secret_and_is_paid_for_apart() {
    let target = Server::start(|seen| saying(&format!("heard {} {KEY}", last_message(seen))));
    let user = Server::start(play_user);
    let person = format!(
        "{}\nprices = {{ input = 1, output = 0 }}",
        chat_runner(&user.url)
    );
    let contract = greeting(
        "",
        "text.startsWith('heard more') && usage.input_tokens == 2000",
    );
    let contract = format!("prompt = 'SKILL {{{{ input }}}}'\n{contract}");
    let project = with_person(
        chat(
            &target,
            "prices = { input = 10, output = 0 }",
            LIVE,
            &contract,
        ),
        &person,
    );
    let suite = project.suite(0);
    assert_eq!(
        (&suite["usage"]["cost"], &suite["user_usage"]["cost"]),
        (&json!(0.02), &json!(0.002))
    );
    assert_eq!(
        target.seen()[1].json()["messages"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    let prompt = last_message(&user.seen()[1]);
    assert!(
        prompt.contains("You are Ada.") && prompt.contains("heard more"),
        "{prompt}"
    );
    for hidden in ["startsWith", "ground truth", KEY] {
        assert!(!prompt.contains(hidden), "{prompt}");
    }
    assert!(last_message(&user.seen()[0]).contains(">\nhello\n</user"));
    assert!(!stored(&project).contains(KEY));
    project.trialrun("report").says("for the simulated user");

    echoing(ONCE, &contract, &person)
        .trialrun("check")
        .exits(10)
        .says("is live, through runner `person`");
}

#[test]
fn one_runner_with_room_for_one_call_can_play_both_parts() {
    let server = Server::start(|seen| match last_message(seen) {
        prompt if prompt.contains("You are Ada") => play_user(seen),
        said => saying(&format!("heard {said}")),
    });
    let contract = greeting("", HEARD_MORE).replace("person", "local");
    chat(&server, "concurrency = 1", LIVE, &contract).suite(0);
}

#[test]
fn from_turns_a_message_into_a_request_or_a_tool_call() {
    let server = Server::start(|seen| {
        Reply::new(
            200,
            "text/plain",
            &format!("heard {}", seen.json()["say"].as_str().unwrap()),
        )
    });
    let expect = format!("expect = [{{ that = \"{HEARD_MORE}\" }}]");
    let contract =
        format!("{USER}from = \"{{'path': '/chat', 'body': {{'say': message}}}}\"\n{CASE}{expect}");
    let runner = format!("adapter = \"http\"\nurl = \"{}\"", server.url);
    with_person(Project::with_runner(&runner, LIVE, &contract), SCRIPTED).suite(0);

    let mcp_server = r#"
        while read -r line; do
            id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
            reply() { echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$1}"; }
            case $line in
            *'"initialize"'*) reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}' ;;
            *'"say":"more"'*) reply '{"content":[{"type":"text","text":"heard more"}]}' ;;
            esac
        done"#;
    let from = "from = \"{'tool': 'chat', 'arguments': {'say': message}}\"\n";
    let runner = "adapter = \"mcp\"\ncommand = [\"sh\", \"server.sh\"]\ntools = [\"chat\"]";
    let project = Project::with_runner(runner, ONCE, &format!("{USER}{from}{CASE}{expect}"));
    let project = with_person(project, SCRIPTED).file("server.sh", mcp_server);
    project.suite(0);
    project.replace("suite.toml", from, "");
    project
        .trialrun("check")
        .exits(10)
        .says("cannot be sent a user's message");
}

#[test]
fn a_judge_is_shown_who_said_what() {
    let judge = Server::start(|_| saying("no verdict"));
    let contract = format!(
        "[judge]\nrunner = 'judge'\n{USER}{CASE}input = 'hello'\nexpect = [{{ contains = 'heard more' }}, {{ judge = 'Is it kind?' }}]"
    );
    let runners = format!(
        "{SCRIPTED}\n[runner.judge]\n{}\nretries = 0",
        chat_runner(&judge.url)
    );
    faults(&echoing(LIVE, &contract, &runners), "judge");
    let prompt = last_message(&judge.seen()[0]);
    let tags: Vec<_> = prompt
        .lines()
        .filter_map(|line| line.strip_prefix("</")?.split(' ').next())
        .collect();
    assert_eq!(
        tags,
        ["input", "earlier-answer", "simulated-user", "answer"]
    );
}

#[test]
fn another_user_is_never_served_an_old_result() {
    for (file, old, new) in [
        ("suite.toml", "You are", "Be"),
        ("suite.toml", "Ada", "Grace"),
        ("suite.toml", "max_turns = 5", "max_turns = 6"),
        ("evals.toml", "\"person.sh\"", "\"person.sh\", \"-v\""),
        ("person.sh", "prompt=", "\nprompt="),
    ] {
        let project = echoing(
            "repetitions = 1\ntier = 'full'",
            &greeting("max_turns = 5", HEARD_MORE),
            SCRIPTED,
        );
        let stale = || {
            project.result("run --tier deterministic", 0)["skipped"][0]["replay"]["stale"].take()
        };
        let reused = || project.result("run --reuse", 0)["suites"][0]["trials"]["reused"].take();
        project.suite(0);
        project.trialrun("accept").exits(0);
        project.replace("suite.toml", "ground truth", "what the user is not told");
        assert_eq!(reused(), 1);
        assert_eq!(stale(), json!([]));

        project.replace(file, old, new);
        project
            .trialrun(&format!("score --current {}", project.runs()[0].display()))
            .exits(3);
        assert!(!stale().as_array().unwrap().is_empty(), "{old}");
        assert_eq!(reused(), 0, "{old}");
    }
}

#[test]
fn since_and_resume_notice_a_change_to_the_users_script() {
    let server = Server::start(|seen| saying(&format!("heard {}", last_message(seen))));
    let project = with_person(chat(&server, "", LIVE, &greeting("", HEARD_MORE)), SCRIPTED);
    project.git("init -q");
    project.git("add .");
    project.git("commit -qm first");
    project.suite(0);
    project.replace("person.sh", "echo more", "echo less");
    project.trialrun("run --resume").exits(1);
    project.trialrun("run --since HEAD").exits(1);
}

#[test]
fn a_slip_in_user_is_refused_before_any_launch() {
    for (old, new, message) in [
        ("\"person\"", "\"persn\"", "persn"),
        ("data.name", "text", "unknown variable `text`"),
        (
            "data.name",
            "data.nam",
            "the user's instructions for case `a` cannot be rendered",
        ),
        (
            "You are {{ data.name }}.",
            " ",
            "the user has no instructions",
        ),
        ("[user]", "[user]\nmax_turns = 0", "max_turns"),
        (USER, "", "`user_done` comes from [user]"),
    ] {
        let project = echoing(ONCE, &greeting("", HEARD_MORE).replace(old, new), SCRIPTED);
        project
            .trialrun("check")
            .exits(10)
            .says(message)
            .says("suite.toml:");
    }
    let project = echoing(ONCE, &greeting("", HEARD_MORE), SCRIPTED);
    project
        .trialrun("export --out out")
        .exits(64)
        .says("simulated user");
}
