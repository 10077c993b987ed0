//! Codex's tool calls, from its own events and from the model's replies. Both give the same names and inputs.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::{
    expr::own_pattern,
    format::ToolCall,
    runner::{
        adapters::agent::cli::{KnownBy, ReportedCall},
        model_apis::ModelToolCall,
        support::json::{items, text_or_empty},
    },
};

/// A command that only prints files.
static PLAIN_READ: LazyLock<Regex> = LazyLock::new(|| {
    own_pattern(
        r#"^\s*(cd [^;&|<>`(\n]*&&\s*)?(cat|head|tail|nl|sed -n '?[\d,$]+p'?) [^;&|<>`(\n]*\n?$"#,
    )
});
/// A patch given to the shell, which Codex applies itself. The groups are the word that ends it, and the last word.
static PATCH_COMMAND: LazyLock<Regex> =
    LazyLock::new(|| own_pattern(r#"(?s)^\s*apply_?patch\s*<<\s*['"]?(\w+)['"]?\n.*\n(\w+)\s*$"#));
static PATCHED_FILE: LazyLock<Regex> =
    LazyLock::new(|| own_pattern(r"(?m)^\*\*\* (Add|Update|Delete) File: (.+)$"));

/// The tool calls that one item of the CLI's events stands for.
pub fn of_item(item: &Value) -> Vec<ReportedCall> {
    let (calls, output) = match text_or_empty(&item["type"]) {
        "command_execution" => {
            let command = without_shell_wrapper(text_or_empty(&item["command"]));
            (vec![of_command(&command)], "aggregated_output")
        }
        "file_change" => {
            let changes = items(&item["changes"]).iter().cloned();
            (changes.map(file_change).collect(), "status")
        }
        "mcp_tool_call" => {
            let name = text_or_empty(&item["tool"]);
            (vec![call(name, None, item["arguments"].clone())], "result")
        }
        "collab_tool_call" => return vec![of_sub_agent_item(item)],
        "agent_message" | "reasoning" | "error" | "todo_list" => return Vec::new(),
        other => (vec![call(other, None, item.clone())], "output"),
    };
    let reported = calls.into_iter().map(|call| ReportedCall {
        known_by: KnownBy::NameAndInput,
        call: ToolCall {
            output: item[output].clone(),
            ..call
        },
    });
    reported.collect()
}

/// A call that starts a sub-agent, writes to one or waits for one.
fn of_sub_agent_item(item: &Value) -> ReportedCall {
    let name = match text_or_empty(&item["tool"]) {
        "wait" => "wait_agent",
        name => name,
    };
    ReportedCall {
        known_by: KnownBy::Name,
        call: call(name, None, item.clone()),
    }
}

pub fn of_model_call(made: &ModelToolCall) -> Vec<ToolCall> {
    let input = made.input();
    match made.name.as_str() {
        "exec_command" | "shell_command" | "shell" | "local_shell" => {
            of_model_command(&command_in(&input))
        }
        "write_stdin" if !text_or_empty(&input["chars"]).is_empty() => {
            let mut typed = input.clone();
            typed["command"] = input["chars"].clone();
            vec![call("write_stdin", Some("shell"), typed)]
        }
        "apply_patch" => of_patch(input.as_str().unwrap_or(text_or_empty(&input["input"]))),
        name => vec![call(name, None, input)],
    }
}

fn command_in(input: &Value) -> String {
    let command = input.get("cmd").unwrap_or(&input["command"]);
    if let Some(line) = command.as_str() {
        return line.into();
    }
    without_shell_wrapper(
        &shlex::try_join(items(command).iter().map(text_or_empty)).unwrap_or_default(),
    )
}

fn of_model_command(command: &str) -> Vec<ToolCall> {
    let is_only_a_patch = PATCH_COMMAND.captures(command).is_some_and(|found| {
        found[1] == found[2]
            && command
                .lines()
                .filter(|line| line.trim() == &found[1])
                .count()
                == 1
    });
    let mut calls = if is_only_a_patch {
        Vec::new()
    } else {
        vec![of_command(command)]
    };
    if command.contains("apply_patch") {
        calls.extend(of_patch(command));
    }
    calls
}

fn of_command(command: &str) -> ToolCall {
    call(
        "command_execution",
        Some("shell"),
        json!({ "command": command }),
    )
}

pub fn only_reads(call: &ToolCall) -> bool {
    PLAIN_READ.is_match(text_or_empty(&call.input["command"]))
}

fn of_patch(patch: &str) -> Vec<ToolCall> {
    let files = PATCHED_FILE.captures_iter(patch);
    files
        .map(|found| file_change(json!({"path": found[2].trim(), "kind": found[1].to_lowercase()})))
        .collect()
}

fn file_change(change: Value) -> ToolCall {
    call("file_change", Some("write"), change)
}

fn call(name: &str, kind: Option<&str>, input: Value) -> ToolCall {
    ToolCall {
        name: name.into(),
        kind: kind.map(String::from),
        input: if input.is_null() { json!({}) } else { input },
        ..ToolCall::default()
    }
}

/// What the model wrote, without the `bash -c` that Codex puts around it.
fn without_shell_wrapper(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([_shell, flag, script]) if flag == "-lc" || flag == "-c" => script.clone(),
        _ => command.into(),
    }
}
