//! Claude Code, and Anthropic's Messages API.

use std::collections::HashMap;

use serde_json::{Map, Value};
use url::Url;

use super::common::{add_arguments, set_default_variable, tokens_since};
use crate::{
    format::{Fault, FaultClass, ToolCall, Usage},
    runner::{
        adapters::agent::{
            cli::{AgentCli, AgentCliFacts, AgentSetup, AgentTurn, ToolPermissions},
            failure::guess_fault,
            model_api::{ApiRoute, KeyHeader, MidReplyError, ModelApi, ModelReply},
        },
        support::{
            faults::excerpt,
            http_faults::status_fault,
            json::{count_or_zero, http_status, into_text, items, owned_string},
        },
    },
    sandbox::{Launch, Workspace},
};

pub struct ClaudeCli;

const FACTS: AgentCliFacts = AgentCliFacts {
    program: "claude",
    npm_package: "@anthropic-ai/claude-code",
    default_url: "https://api.anthropic.com",
    key_variables: &["ANTHROPIC_API_KEY"],
    login_file: ".claude/.credentials.json",
    login_variables: &[
        "CLAUDE_CODE_OAUTH_TOKEN",
        "ANTHROPIC_AUTH_TOKEN",
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
    ],
    login_hosts: &["api.anthropic.com"],
    skill_folders: &[".claude/skills"],
    reports_cost: true,
    lists_parent_folders: false,
};

const READ_TOOLS: &str = "Read,Glob,Grep,Skill,Task";
const WRITE_TOOLS: &str = "Write,Edit,NotebookEdit";
const EXEC_TOOLS: &str = "Bash,Monitor";

impl AgentCli for ClaudeCli {
    fn facts(&self) -> &'static AgentCliFacts {
        &FACTS
    }

    fn configure(
        &self,
        setup: &AgentSetup,
        launch: &mut Launch,
        _workspace: &mut Workspace,
    ) -> Result<(), Fault> {
        set_default_variable(launch, "CLAUDE_CODE_MAX_RETRIES", "0");
        set_default_variable(launch, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        if let Some(url) = &setup.url {
            launch.env.insert("ANTHROPIC_BASE_URL".into(), url.clone());
        }
        add_arguments(launch, &["-p", "--output-format", "stream-json"]);
        add_arguments(launch, &["--verbose", "--permission-mode", "dontAsk"]);
        add_tool_lists(launch, setup.permissions);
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
                    turn.tools.push(tool_call(block));
                } else if let Some(&position) = call_positions.get(&block["tool_use_id"]) {
                    turn.tools[position].output = block["content"].clone();
                }
            }
            if event["type"] == "result" {
                turn.session_id = owned_string(&event["session_id"]);
                turn.outcome = Some(outcome(event));
                turn.usage = turn_usage(event, so_far);
            }
        }
        turn
    }
}

/// Says which tools are allowed. With `dontAsk`, Claude is refused any tool that would need its user's consent.
fn add_tool_lists(launch: &mut Launch, permissions: ToolPermissions) {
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
    launch.argv.push("--allowedTools".into());
    launch.argv.push(allowed.join(","));
    launch.argv.push("--disallowedTools".into());
    launch.argv.push(refused.join(","));
}

/// Whether `event` is a model's reply, and neither a subagent's nor a message that the CLI made up.
fn is_reply_of_main_model(event: &Value) -> bool {
    event["type"] == "assistant"
        && event["parent_tool_use_id"].is_null()
        && event["message"]["model"] != "<synthetic>"
}

fn tool_call(block: &Value) -> ToolCall {
    let name = owned_string(&block["name"]).unwrap_or_default();
    let kind = match name.as_str() {
        "Bash" | "Monitor" => Some("shell"),
        "Read" | "Glob" | "Grep" => Some("read"),
        "Write" | "Edit" | "NotebookEdit" => Some("write"),
        "Skill" => Some("skill"),
        _ => None,
    };
    ToolCall {
        name,
        kind: kind.map(String::from),
        input: block["input"].clone(),
        output: Value::Null,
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
        _ => api_usage(&result["usage"])?,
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
        Some(Usage {
            input_tokens: count_or_zero(&counts["inputTokens"])
                .saturating_add(count_or_zero(&counts["cacheCreationInputTokens"]))
                .saturating_add(cached_tokens),
            cached_tokens,
            output_tokens: count_or_zero(&counts["outputTokens"]),
            cost: None,
        })
    });
    Usage::total(per_model).unwrap_or_default()
}

/// Reads the API's usage object. Anthropic counts cached input apart, while `Usage` includes it in the input.
fn api_usage(counts: &Value) -> Option<Usage> {
    let cached_tokens = count_or_zero(&counts["cache_read_input_tokens"]);
    let input_tokens = counts["input_tokens"]
        .as_u64()?
        .saturating_add(count_or_zero(&counts["cache_creation_input_tokens"]))
        .saturating_add(cached_tokens);
    Some(Usage {
        input_tokens,
        cached_tokens,
        output_tokens: count_or_zero(&counts["output_tokens"]),
        cost: None,
    })
}

impl ModelApi for ClaudeCli {
    fn key_header(&self) -> KeyHeader {
        KeyHeader {
            name: "x-api-key",
            prefix: "",
        }
    }

    /// The CLI's paths begin with the version, so the base has none.
    fn base_url(&self, mut url: Url) -> Url {
        let path = url.path().trim_end_matches('/');
        let without_version = path.trim_end_matches("/v1").to_owned();
        url.set_path(&without_version);
        url
    }

    fn route(&self, method: &str, path: &str) -> Option<ApiRoute> {
        match (method, path) {
            ("POST", "/v1/messages") => Some(ApiRoute::Generate),
            ("POST", "/v1/messages/count_tokens") => Some(ApiRoute::Auxiliary),
            ("GET", "/v1/models") => Some(ApiRoute::Auxiliary),
            _ => None,
        }
    }

    fn observe(&self, event: &Value, reply: &mut ModelReply) {
        match event["type"].as_str() {
            // This is a whole reply that was not streamed.
            Some("message") => {
                observe_message(event, reply);
                reply.is_complete = true;
            }
            Some("message_start") => {
                observe_message(&event["message"], reply);
                reply.is_complete = false;
            }
            Some("message_delta") => {
                reply.is_truncated = event["delta"]["stop_reason"] == "max_tokens";
                if let Some(usage) = &mut reply.usage {
                    usage.output_tokens = count_or_zero(&event["usage"]["output_tokens"]);
                }
            }
            Some("message_stop") => reply.is_complete = true,
            Some("error") => reply.error = Some(mid_reply_error(event)),
            _ => {}
        }
    }
}

fn observe_message(message: &Value, reply: &mut ModelReply) {
    reply.model = owned_string(&message["model"]);
    reply.usage = api_usage(&message["usage"]);
}

fn mid_reply_error(event: &Value) -> MidReplyError {
    let status = match event["error"]["type"].as_str() {
        Some("rate_limit_error") => 429,
        Some("authentication_error" | "permission_error") => 401,
        Some("invalid_request_error") => 400,
        _ => 500,
    };
    MidReplyError {
        status,
        detail: event.to_string(),
    }
}
