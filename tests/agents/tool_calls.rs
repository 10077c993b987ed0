//! `tools` and `usage` hold all that a model asked for, once each, whether or not the CLI reports it.

use regex::Regex;
use serde_json::{Value, json};

use crate::{
    model::{Move, Vendor},
    server::{Seen, Server},
    setup::{done_and, for_each_cli, project, scripted},
};

pub const TASK: &str = "Leave a mark.";

pub fn is_from_sub_agent(vendor: Vendor, request: &Value) -> bool {
    match vendor {
        Vendor::Claude => request["messages"][0].to_string().contains(TASK),
        Vendor::Codex => {
            let mut items = request["input"].as_array().unwrap().iter();
            items.any(|item| item["role"] == "user" && item.to_string().contains(TASK))
        }
        Vendor::Gemini => request["tools"].to_string().contains("complete_task"),
    }
}

pub fn sub_agents_move(vendor: Vendor, seen: &Seen) -> Move {
    match (vendor, vendor.results(&seen.body)) {
        (_, 0) => Move::Shell("touch mark".into()),
        (Vendor::Gemini, _) => Move::Call(
            "complete_task",
            json!({"result": {"response": "mark left"}}),
        ),
        _ => Move::Say("mark left".into()),
    }
}

fn main_agents_move(vendor: Vendor, seen: &Seen) -> Move {
    match (vendor, vendor.results(&seen.body)) {
        (Vendor::Claude, 0) => Move::Call("Agent", json!({"description": "Mark", "prompt": TASK})),
        (Vendor::Gemini, 0) => Move::Call(
            "invoke_agent",
            json!({"agent_name": "generalist", "prompt": TASK}),
        ),
        (Vendor::Codex, 0) => Move::Call("multi_agent_v1.spawn_agent", json!({ "message": TASK })),
        (Vendor::Codex, 1) => {
            let agent = captured(r#"agent_id\\":\\"([0-9a-f-]+)"#, seen);
            Move::Call("multi_agent_v1.wait_agent", json!({ "targets": [agent] }))
        }
        _ if seen.body.contains("mark left") => Move::Say("done".into()),
        _ => Move::Say("Not yet.".into()),
    }
}

fn captured(pattern: &str, seen: &Seen) -> String {
    Regex::new(pattern).unwrap().captures(&seen.body).unwrap()[1].into()
}

/// A model that has a sub-agent run `touch mark`.
pub fn delegating(vendor: Vendor) -> Server {
    Server::start(move |seen| {
        let next = if is_from_sub_agent(vendor, &seen.json()) {
            sub_agents_move(vendor, seen)
        } else {
            main_agents_move(vendor, seen)
        };
        vendor.reply(seen.number, next)
    })
}

fn what_a_sub_agent_does_and_spends_is_counted(vendor: Vendor) {
    let server = delegating(vendor);
    let others = match vendor {
        Vendor::Claude => json!(["Agent"]),
        Vendor::Codex => json!(["spawn_agent", "wait_agent"]),
        Vendor::Gemini => json!(["invoke_agent", "complete_task"]),
    };
    let contract = done_and(&format!(
        r#"{{ that = "'mark' in files" }},
        {{ that = "tools.filter(call, call.kind == 'shell').map(call, call.input.command)", equals = ["touch mark"] }},
        {{ that = "tools.filter(call, call.kind != 'shell').map(call, call.name)", equals = {others} }}"#
    ));
    let suite = project(vendor, &server, "", "", &contract).suite(0);
    assert_eq!(suite["usage"]["input_tokens"], 100 * server.seen().len());
}

fn a_call_to_a_tool_that_is_not_there_is_listed(vendor: Vendor) {
    let server = scripted(vendor, || vec![Move::Call("drop_tables", json!({}))]);
    let contract = done_and(
        r#"{ that = "tools.map(call, [call.name, call.input])", equals = [["drop_tables", {}]] }"#,
    );
    project(vendor, &server, "", "", &contract).suite(0);
}

for_each_cli!(
    what_a_sub_agent_does_and_spends_is_counted,
    a_call_to_a_tool_that_is_not_there_is_listed
);

/// Runs Codex, whose calls must have these kinds and commands.
#[track_caller]
fn codex_lists(server: &Server, calls: Value) {
    let contract = done_and(&format!(
        r#"{{ that = "tools.map(call, [call.kind, call.input.command])", equals = {calls} }}"#
    ));
    project(Vendor::Codex, server, "", "", &contract).suite(0);
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_command_that_codex_leaves_running_is_listed() {
    let server = scripted(Vendor::Codex, || {
        vec![Move::Call(
            "exec_command",
            json!({"cmd": "sleep 80", "yield_time_ms": 250}),
        )]
    });
    codex_lists(&server, json!([["shell", "sleep 80"]]));
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_command_of_codex_that_reads_a_skill_and_does_more_is_both() {
    const COMMAND: &str = "printf -- '---\\nname: a\\n---\\nGo' > SKILL.md; cat SKILL.md";
    let server = scripted(Vendor::Codex, || vec![Move::Shell(COMMAND.into())]);
    codex_lists(&server, json!([["skill", COMMAND], ["shell", COMMAND]]));
}

const TYPED: &str = "touch mark; exit\n";

/// A model that has Codex start a shell, and type into it.
pub fn typing() -> Server {
    Server::start(|seen| {
        let next = match seen.number {
            0 => Move::Call(
                "exec_command",
                json!({"cmd": "sh", "tty": true, "yield_time_ms": 250}),
            ),
            1 => {
                let session: u64 = captured(r"session ID (\d+)", seen).parse().unwrap();
                Move::Call(
                    "write_stdin",
                    json!({"session_id": session, "chars": TYPED}),
                )
            }
            _ => Move::Say("done".into()),
        };
        Vendor::Codex.reply(seen.number, next)
    })
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn what_codex_types_into_a_running_shell_is_a_command() {
    codex_lists(&typing(), json!([["shell", "sh"], ["shell", TYPED]]));
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn the_custom_calls_of_codex_are_listed() {
    let server = scripted(Vendor::Codex, || {
        let patch = "*** Begin Patch\n*** Add File: mark\n+left\n*** End Patch";
        vec![
            Move::Call("apply_patch", patch.into()),
            Move::Call("run_sql", "DROP TABLE orders".into()),
        ]
    });
    let contract = done_and(
        r#"{ that = "'mark' in files && size(tools) == 2" },
        { that = "tools[0]", contains = { kind = "write", input = { path = "mark" } } },
        { that = "tools[1]", contains = { name = "run_sql", input = "DROP TABLE orders" } }"#,
    );
    let project = project(Vendor::Codex, &server, "", "", &contract);
    // Codex gives only its newer models a custom tool for patches.
    project.replace("evals.toml", "gpt-5", "gpt-5.5");
    project.suite(0);
}
