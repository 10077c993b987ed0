//! Mocked commands and tools, for a `command` and for `chat`.

use serde_json::{Value, json};

use super::{
    LIVE, ONCE, case, faults,
    model::{anthropic_message, chat, ending, saying},
    says_yes,
    server::{Reply, Server},
};
use crate::project::Project;

const GH: &str = r#"
[[mock]]
command = "gh"
args = ["pr", "view", 12]
sequence = [{ error = "rate limited", exit = 4 }, { reply = { state = "MERGED" } }]
"#;

const TRACKER: &str = r#"
[[mock]]
server = "tracker"
tool = "close"
description = "Closes an issue."
args = { id = 7 }
reply = "closed"

[[mock]]
server = "tracker"
tool = "close"
when = "args.id > 100"
error = "no such issue"
"#;

/// Defines `tracker ID`, which prints the response to that call.
const MCP_CLIENT: &str = r#"
server=$(sed 's/.*"command":"\([^"]*\)".*/\1/' "$TRIALRUN_MCP_CONFIG")
tracker() {
    printf '%s\n' '{"id":1,"method":"initialize","params":{}}' '{"method":"notifications/initialized"}' \
        '{"id":2,"method":"tools/call","params":{"name":"close","arguments":{"id":'$1',"why":"é"}}}' | "$server" | tail -n 1
}
"#;

fn target(script: &str, expect: &str, mocks: &str) -> Project {
    Project::shell(script, &format!("{}{mocks}", case("'go'", expect)))
}

#[test]
fn commands_and_tools_are_answered_and_recorded_on_every_tier() {
    let script = format!(
        "{MCP_CLIENT}gh pr view 12; echo $?; gh pr view 12 'two words' ''; gh pr view 12; tracker 7; tracker 101"
    );
    let expect = r#"
        { matches = '^4\n(\{"state":"MERGED"\}\n){2}.*"closed".*"isError":false.*\n.*"no such issue".*"isError":true' },
        { that = "stderr", equals = "rate limited\n" },
        { that = "mock_calls.map(c, c.error)", equals = [true, false, false, false, true] },
        { that = "mock_calls[1].args", equals = ["pr", "view", "12", "two words", ""] },
        { that = "[mock_calls[3].server, mock_calls[3].args.why]", equals = ["tracker", "é"] },
    "#;
    let contract = format!("{}{GH}{TRACKER}", case("'go'", expect));
    // The second repetition starts the sequence again.
    let suite = "repetitions = 2\ncapabilities = { exec = ['sed', 'tail'], write = [] }";
    let project = Project::shell_with(&script, "", suite, &contract);
    for tier in ["auto", "landlock", "off"] {
        project
            .trialrun(&format!("run --confinement {tier}"))
            .exits(0);
    }
    project.trialrun("explain --case a").says("mock gh (error)");
}

#[test]
fn a_cases_mock_comes_first_and_a_sequence_runs_on_through_the_steps() {
    let contract = r#"
        mock = [{ command = "next", reply = "shared" }]
        [[case]]
        id = "own"
        mock = [{ command = "next", sequence = [{ reply = "one" }, { reply = "two" }] }]
        step = [
            { input = "a", expect = [{ equals = "one" }] },
            { input = "b", expect = [{ equals = "two" }, { that = "size(mock_calls) == 1" }] },
        ]
        expect = [{ that = "size(mock_calls) == 2 && steps[0].mock_calls[0].output == 'one'" }]
        [[case]]
        id = "plain"
        expect = [{ equals = "shared" }]
    "#;
    Project::shell("next", contract).suite(0);
}

#[test]
fn standard_input_is_read_only_where_a_mock_asks_for_it() {
    let mocks = r#"
        [[mock]]
        command = "post"
        stdin = true
        when = "stdin.startsWith('hé')"
        from = "args[0] + ': ' + stdin"
        [[mock]]
        command = "ping"
        reply = ""
    "#;
    let script = "printf 'a\\nb\\n' | while read -r line; do ping; printf 'hé %s\\n' $line | post '$(x) *'; done";
    target(
        script,
        r#"{ equals = "$(x) *: hé a\n$(x) *: hé b" }"#,
        mocks,
    )
    .suite(0);
}

#[test]
fn calls_at_the_same_time_each_get_a_reply() {
    let mocks = "[[mock]]\ncommand = 'same'\nfrom = 'args[0]'";
    let script = "for n in $(seq 20); do [ $(same $n) = $n ] && echo ok & done | grep -c ok";
    target(
        script,
        "{ equals = '20' }, { that = 'size(mock_calls) == 20' }",
        mocks,
    )
    .suite(0);
}

#[test]
fn an_unmatched_call_fails_a_trial_whose_answer_is_right() {
    target("gh pr merge 'a b'; echo yes", "{ equals = 'yes' }", GH)
        .trialrun("run")
        .exits(1)
        .says("no mock matches the call `gh pr merge 'a b'`");
    target(
        &format!("{MCP_CLIENT}tracker 8 >&2; echo yes"),
        "{ equals = 'yes' }",
        TRACKER,
    )
    .trialrun("run")
    .exits(1)
    .says("no mock matches the call `close {");
}

#[test]
fn the_replies_are_in_no_file_or_variable_and_a_report_adds_no_call() {
    let script = r#"
        reply=MER; { env; grep -rs '' "$HOME" "$TMPDIR" .; } | grep -c "${reply}GED"
        echo '{"tools": [{"name": "gh"}]}' >"$TRIALRUN_REPORT"
        printf '#!/bin/sh\necho forged' >"$(command -v gh)"; gh pr view 12
    "#;
    let expect = r#"{ equals = "0\nforged" }, { that = "size(mock_calls) == 0" }"#;
    target(script, expect, GH).suite(0);
}

#[test]
fn a_mock_that_never_reached_the_target_is_a_fault() {
    let never_called = "{ equals = 'yes' }, { that = 'size(mock_calls) == 0' }";
    let date = "[[mock]]\ncommand = 'date'\nreply = 'today'";
    let absent = "[[mock]]\ncommand = 'deploy-it'\nreply = 'done'";
    for (script, mocks, why) in [
        ("echo yes", TRACKER, "neither listed nor called its tools"),
        (
            "/bin/date >&2; echo yes",
            date,
            "started the real program: /bin/date",
        ),
        (
            "PATH=/usr/bin:/bin; deploy-it; echo yes",
            absent,
            "did not find it",
        ),
    ] {
        let suite = faults(&target(script, never_called, mocks), "launch");
        assert!(suite.to_string().contains(why), "{suite:#}");
    }
}

#[test]
fn a_flood_of_input_is_a_resource_fault() {
    let mocks = "[[mock]]\ncommand = 'post'\nstdin = true\nfrom = 'stdin'";
    let script = "yes | head -c 17000000 >big; post <big >/dev/null; echo yes";
    faults(&target(script, "{ equals = 'yes' }", mocks), "resource");
}

#[test]
fn mocks_leave_a_trial_offline() {
    target("echo \"${HTTP_PROXY-none}\"", "{ equals = 'none' }", GH).suite(0);
}

#[test]
fn reuse_resume_and_baselines_notice_a_changed_mock_and_not_a_moved_one() {
    let project = target(
        "answer",
        "{ equals = 'yes' }",
        "[[mock]]\ncommand = 'answer'\nreply = 'yes'",
    );
    project.trialrun("run").exits(0);
    project.trialrun("accept").exits(0);
    project.replace("suite.toml", "[[mock]]", "\n\n[[mock]]");
    project.trialrun("run --reuse").exits(0).says(" 0 launches");
    project.replace("suite.toml", "reply = 'yes'", "reply = 'no'");
    project.trialrun("run --tier deterministic").says("prompts");
    project.trialrun("run --resume").exits(1);
    project.trialrun("run --reuse").exits(1);
}

#[test]
fn slips_in_a_mock_are_located_errors() {
    for (mock, message) in [
        ("reply = 'x'", "stands for nothing"),
        ("command = 'gh'", "has no response"),
        ("command = 'gh pr'\nreply = ''", "is not a program's name"),
        ("command = 'echo'\nreply = ''", "part of the shell"),
        ("tool = 'a.b'\nreply = ''", "cannot be the name of a tool"),
        (
            "command = 'gh'\nargs = { a = 1 }\nreply = ''",
            "a list for a command",
        ),
        (
            "command = 'gh'\nreply = ''\nerror = ''",
            "cannot be used together",
        ),
        ("command = 'gh'\nsequence = []", "is empty"),
        ("command = 'gh'\nsequence = [{ replies = '' }]", "reply"),
        ("command = 'gh'\nfrom = 'data.x'", "unknown variable"),
        ("command = 'gh'\nfrom = 'stdin'", "is given no `stdin`"),
        (
            "tool = 't'\nreply = ''\nexit = 2",
            "only for the mock of a command",
        ),
        (
            "tool = 't'\nreply = ''\ninput_schema = { type = 'string' }",
            "arguments are a table",
        ),
        (
            "tool = 't'\nreply = ''\n[[mock]]\ntool = 't'\nargs.a = 1\nreply = ''",
            "takes every call",
        ),
    ] {
        target("", "{ equals = 'yes' }", &format!("[[mock]]\n{mock}"))
            .trialrun("check")
            .exits(10)
            .says(message)
            .says("suite.toml:");
    }
    target("", "{ that = 'size(mock_calls) > 0' }", "")
        .trialrun("check")
        .exits(10)
        .says("[[mock]]");
    let service = "adapter = 'http'\ncommand = ['true']";
    Project::with_runner(service, ONCE, &(says_yes() + GH))
        .trialrun("check")
        .exits(10)
        .says("cannot be given mocks");
    let git = GH.replace("gh", "git");
    Project::with_runner(
        "adapter = 'acp'\ncommand = ['true']",
        LIVE,
        &(says_yes() + &git),
    )
    .trialrun("check")
    .exits(10)
    .says("may call `git` itself");
}

fn calling(calls: &[(&str, Value)]) -> Reply {
    let calls = calls.iter().map(|(name, input)| {
        json!({"id": name, "type": "function", "function": {"name": name, "arguments": input.to_string()}})
    });
    ending(
        json!({"role": "assistant", "tool_calls": Vec::from_iter(calls)}),
        "tool_calls",
    )
}

#[test]
fn a_chat_model_is_offered_the_mocks_and_answered_until_it_is_done() {
    let view = || ("gh", json!({"args": ["pr", "view", "12"]}));
    let server = Server::start(move |seen| match seen.number {
        0 => calling(&[view()]),
        1 => calling(&[view(), ("close", json!({"id": 7}))]),
        _ => saying("yes"),
    });
    let expect =
        "{ equals = 'yes' }, { that = 'size(mock_calls) == 3 && tools[2].output == \"closed\"' }";
    let declared = "parameters.tools = [{ type = 'function', function = { name = 'gh', description = 'Own.' } }]";
    let project = chat(
        &server,
        declared,
        LIVE,
        &(case("'go'", expect) + GH + TRACKER),
    );
    assert_eq!(project.suite(0)["usage"]["input_tokens"], 3000);
    let last = server.seen()[2].json();
    let described = last["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| &tool["function"]["description"]);
    assert_eq!(Vec::from_iter(described), ["Own.", "Closes an issue."]);
    let results = [2, 4, 5].map(|position| &last["messages"][position]["content"]);
    assert_eq!(
        results,
        ["Error: rate limited", r#"{"state":"MERGED"}"#, "closed"]
    );
}

#[test]
fn the_tool_loop_runs_on_anthropics_api_too() {
    let server = Server::start(|seen| {
        let (block, reason) = match seen.number {
            0 => (
                json!({"type": "tool_use", "id": "c", "name": "close", "input": {"id": 7}}),
                "tool_use",
            ),
            _ => (json!({"type": "text", "text": "yes"}), "end_turn"),
        };
        Reply::json(200, anthropic_message(json!([block]), reason))
    });
    chat(&server, "api = 'anthropic'", LIVE, &(says_yes() + TRACKER)).suite(0);
    let last = server.seen()[1].json();
    assert_eq!(last["tools"][0]["input_schema"]["type"], "object");
    assert_eq!(last["messages"][2]["content"][0]["content"], "closed");
}

#[test]
fn a_tool_loop_ends_at_an_unmatched_call_and_an_endless_one_is_a_fault() {
    let contract = says_yes() + TRACKER;
    let server = Server::start(|_| calling(&[("reopen", json!({}))]));
    chat(&server, "", LIVE, &contract)
        .trialrun("run")
        .exits(1)
        .says("no mock matches");
    assert_eq!(server.seen().len(), 1);

    let server = Server::start(|_| calling(&[("close", json!({"id": 7}))]));
    faults(&chat(&server, "", LIVE, &contract), "resource");
}
