//! Claude Code.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::{
    claude_plugin_eval::{add_conditions, words_at_turn_limit},
    claude_questions::AskUserQuestion,
    common::{add_arguments, set_default_variable, tokens_since},
};
use crate::{
    format::{Fault, FaultClass, ToolCall, Usage},
    runner::{
        adapters::agent::{
            cli::{
                AgentCli, AgentCliFacts, AgentDialect, AgentSetup, AgentTurn, KnownBy,
                QuestionTool, ReportedCall, SkillMarkers, ToolPermissions,
            },
            failure::guess_fault,
            tool_calls::note_failure,
        },
        model_apis::{AnthropicMessages, ModelToolCall, usage},
        support::{
            faults::excerpt,
            http_faults::status_fault,
            json::{count_or_zero, http_status, into_text, items, owned_string, text_or_empty},
        },
    },
    sandbox::{Launch, Workspace},
};

pub struct ClaudeCli;

const FACTS: AgentCliFacts = AgentCliFacts {
    program: "claude",
    npm_package: "@anthropic-ai/claude-code",
    tested_version: "2.1.358",
    api: &AnthropicMessages,
    default_url: "https://api.anthropic.com",
    url_variable: Some(URL_VARIABLE),
    key_variables: &["ANTHROPIC_API_KEY"],
    login_file: ".claude/.credentials.json",
    login_variables: &["CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN"],
    cloud_variables: &[
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
        "CLAUDE_CODE_USE_FOUNDRY",
    ],
    relays_login: true,
    login_hosts: &["api.anthropic.com"],
    skill_folders: &[".claude/skills"],
    skill_markers: SkillMarkers {
        list: "available for use with the Skill tool",
        instructions: "Base directory for this skill: ",
    },
    plugin_flag: Some("--plugin-dir"),
    reports_cost: true,
    lists_parent_folders: false,
};

const URL_VARIABLE: &str = "ANTHROPIC_BASE_URL";

/// In milliseconds. The relay holds a reply back until it is whole, and the suite's `timeout` limits the wait.
const LONGEST_WAIT: &str = "7200000";

/// Naming these has the CLI offer them all, and not only a shell in their place.
const READ_TOOLS: &str = "Read,Glob,Grep,Skill,Task";
const WRITE_TOOLS: &str = "Write,Edit,NotebookEdit";
const EXEC_TOOLS: &str = "Bash,Monitor";

impl AgentDialect for ClaudeCli {
    fn skill_markers(&self) -> Option<&'static SkillMarkers> {
        Some(&FACTS.skill_markers)
    }

    fn tool_calls(&self, call: &ModelToolCall) -> Vec<ToolCall> {
        vec![tool_call(&call.name, call.input())]
    }
}

impl AgentCli for ClaudeCli {
    fn facts(&self) -> &'static AgentCliFacts {
        &FACTS
    }

    fn configure(
        &self,
        setup: &AgentSetup,
        launch: &mut Launch,
        workspace: &mut Workspace,
    ) -> Result<(), Fault> {
        set_variables(setup, launch);
        add_arguments(
            launch,
            &["-p", "--output-format", "stream-json", "--verbose"],
        );
        let (allowed, refused) = tool_lists(setup.permissions);
        if let Some(conditions) = setup.plugin_eval {
            add_conditions(launch, conditions, setup.settings, workspace.home());
        } else {
            add_arguments(launch, &["--permission-mode", "bypassPermissions"]);
            add_arguments(launch, &["--allowedTools", &allowed]);
        }
        add_arguments(launch, &["--disallowedTools", &refused]);
        if let Some(model) = &setup.settings.model {
            add_arguments(launch, &["--model", model]);
        }
        // Each parameter becomes a flag.
        for (name, value) in &setup.settings.parameters {
            match value {
                Value::Bool(true) => launch.argv.push(format!("--{name}")),
                Value::Bool(false) => {}
                other => {
                    let text = into_text(other.clone());
                    launch.argv.push(format!("--{name}={text}"));
                }
            }
        }
        Ok(())
    }

    fn read_turn(&self, events: &[Value], so_far: &Usage) -> AgentTurn {
        let mut turn = AgentTurn::default();
        // A tool's result comes in a later event than its call, and names the call by its id.
        let mut call_positions = HashMap::new();
        for event in events {
            if is_reply_of_main_model(event) {
                turn.model = owned_string(&event["message"]["model"]);
            }
            for block in items(&event["message"]["content"]) {
                if block["type"] == "tool_use" {
                    call_positions.insert(&block["id"], turn.tools.len());
                    turn.tools.push(ReportedCall {
                        known_by: KnownBy::Id(text_or_empty(&block["id"]).into()),
                        call: tool_call(text_or_empty(&block["name"]), block["input"].clone()),
                    });
                } else if let Some(&position) = call_positions.get(&block["tool_use_id"]) {
                    turn.tools[position].call.output = block["content"].clone();
                    if block["is_error"] == true {
                        note_failure(&mut turn.tools[position].call);
                    }
                }
            }
            for server in items(&event["mcp_servers"]) {
                if server["status"] != "connected" && server["status"] != "disabled" {
                    turn.dead_servers.extend(owned_string(&server["name"]));
                }
            }
            if event["type"] == "result" {
                turn.session_id = owned_string(&event["session_id"]);
                turn.outcome = Some(outcome(event));
                turn.usage = turn_usage(event, so_far);
            }
        }
        turn.words_at_turn_limit = words_at_turn_limit(events);
        turn.hides_calls = hides_calls(events);
        turn
    }

    fn question_tool(&self) -> Option<&'static dyn QuestionTool> {
        Some(&AskUserQuestion)
    }
}

fn set_variables(setup: &AgentSetup, launch: &mut Launch) {
    if let Some(retries) = setup.own_retries() {
        set_default_variable(launch, "CLAUDE_CODE_MAX_RETRIES", &retries.to_string());
    }
    // The sandbox enforces the capabilities, and the CLI must refuse no more. As root, it asks to be told of one.
    set_default_variable(launch, "IS_SANDBOX", "1");
    // It would else begin without the tools of a server that is slow to start.
    set_default_variable(launch, "MCP_CONNECTION_NONBLOCKING", "false");
    set_default_variable(launch, "MCP_CONNECT_TIMEOUT_MS", "30000");
    // The connectors of a login's account are no part of the project, and would count as its dead servers.
    set_default_variable(launch, "ENABLE_CLAUDEAI_MCP_SERVERS", "false");
    // Past its own budget it lists skills by name alone, and a description that was never sent would be blamed.
    set_default_variable(launch, "SLASH_COMMAND_TOOL_CHAR_BUDGET", "1000000");
    set_default_variable(launch, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    if let Some(url) = &setup.relay_url {
        launch.env.insert(URL_VARIABLE.into(), url.clone());
        for limit in [
            "API_TIMEOUT_MS",
            "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS",
            "CLAUDE_STREAM_IDLE_TIMEOUT_MS",
        ] {
            set_default_variable(launch, limit, LONGEST_WAIT);
        }
        set_default_variable(launch, "API_FORCE_IDLE_TIMEOUT", "0");
    }
}

/// The tools to allow, and those to take away because the capabilities leave no use for them.
fn tool_lists(permissions: ToolPermissions) -> (String, String) {
    let mut allowed = vec![READ_TOOLS];
    // The vendor's side does the searching, where `egress` has no say.
    let mut refused = vec!["WebSearch"];
    if permissions.may_write {
        allowed.push(WRITE_TOOLS);
    } else {
        refused.push(WRITE_TOOLS);
    }
    if permissions.may_exec {
        allowed.push(EXEC_TOOLS);
    } else {
        refused.push(EXEC_TOOLS);
    }
    (allowed.join(","), refused.join(","))
}

/// Whether a task says that it made more calls than the events list for it.
fn hides_calls(events: &[Value]) -> bool {
    let mut listed: HashMap<&Value, u64> = HashMap::new();
    for event in events {
        let blocks = items(&event["message"]["content"]).iter();
        let calls = blocks.filter(|block| block["type"] == "tool_use").count();
        *listed.entry(&event["agent_id"]).or_default() += calls as u64;
    }
    events.iter().any(|event| {
        let made = count_or_zero(&event["usage"]["tool_uses"]);
        made > listed.get(&event["task_id"]).copied().unwrap_or(0)
    })
}

/// Whether `event` is a model's reply, and neither a subagent's nor a message that the CLI made up.
fn is_reply_of_main_model(event: &Value) -> bool {
    event["type"] == "assistant"
        && event["parent_tool_use_id"].is_null()
        && event["message"]["model"] != "<synthetic>"
}

fn tool_call(name: &str, input: Value) -> ToolCall {
    let kind = match name {
        "Bash" | "Monitor" => Some("shell"),
        "Read" | "Glob" | "Grep" => Some("read"),
        "Write" | "Edit" | "NotebookEdit" => Some("write"),
        "Skill" => Some("skill"),
        _ => None,
    };
    ToolCall {
        name: name.into(),
        kind: kind.map(String::from),
        input,
        ..ToolCall::default()
    }
}

/// The final text or the fault in a `result` event.
fn outcome(result: &Value) -> Result<String, Fault> {
    let subtype = result["subtype"].as_str().unwrap_or_default();
    let text = owned_string(&result["result"]);
    // After an API error the subtype is still `success`, and the error's text sits where the answer would.
    if subtype == "success" && result["is_error"] != true {
        return text
            .ok_or_else(|| Fault::new(FaultClass::Parser, "the result of `claude` has no text"));
    }
    let complaint = text.unwrap_or_else(|| format!("{subtype} {}", result["errors"]));
    if let Some(status) = http_status(&result["api_error_status"]) {
        let summary = format!("`claude` got HTTP {status}");
        return Err(status_fault(status, &summary, &complaint));
    }
    if subtype.starts_with("error_max") {
        let message = format!("`claude`: {complaint}");
        return Err(Fault::new(FaultClass::Resource, message));
    }
    let message = format!("`claude` failed: {}", excerpt(&complaint));
    Err(guess_fault(&message))
}

/// What one turn used, from its `result` event. `modelUsage` is preferred, since it counts subagents too. Like the
/// cost, it runs on from earlier turns.
fn turn_usage(result: &Value, so_far: &Usage) -> Option<Usage> {
    let mut usage = match result["modelUsage"].as_object() {
        Some(models) if !models.is_empty() => tokens_since(total_of_models(models), so_far),
        _ => usage::anthropic(&result["usage"])?,
    };
    usage.cost = result["total_cost_usd"]
        .as_f64()
        .map(|total| (total - so_far.cost.unwrap_or(0.0)).max(0.0));
    Some(usage)
}

/// Adds up the tokens of every model in `modelUsage`.
fn total_of_models(models: &Map<String, Value>) -> Usage {
    let per_model = models.values().map(|counts| {
        let cached_tokens = count_or_zero(&counts["cacheReadInputTokens"]);
        let cache_write_tokens = count_or_zero(&counts["cacheCreationInputTokens"]);
        Some(Usage {
            input_tokens: count_or_zero(&counts["inputTokens"])
                .saturating_add(cache_write_tokens)
                .saturating_add(cached_tokens),
            cached_tokens,
            cache_write_tokens,
            output_tokens: count_or_zero(&counts["outputTokens"]),
            ..Usage::default()
        })
    });
    Usage::total(per_model).unwrap_or_default()
}
