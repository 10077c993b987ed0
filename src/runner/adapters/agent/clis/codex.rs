//! Codex, and OpenAI's Responses API.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use url::Url;

use super::common::{add_arguments, merged_settings, tokens_since};
use crate::{
    format::{Fault, ToolCall, Usage},
    runner::{
        adapters::agent::{
            cli::{AgentCli, AgentCliFacts, AgentSetup, AgentTurn, ToolPermissions},
            failure::guess_fault,
            model_api::{ApiRoute, KeyHeader, MidReplyError, ModelApi, ModelReply},
        },
        support::{
            faults::{excerpt, launch_fault},
            http_request::parse_url,
            json::{count_or_zero, items, owned_string},
        },
    },
    sandbox::{Launch, Workspace},
};

pub struct CodexCli;

const FACTS: AgentCliFacts = AgentCliFacts {
    program: "codex",
    npm_package: "@openai/codex",
    default_url: "https://api.openai.com/v1",
    key_variables: &["CODEX_API_KEY", "OPENAI_API_KEY"],
    login_file: ".codex/auth.json",
    login_variables: &[],
    login_hosts: &["chatgpt.com", "api.openai.com"],
    skill_folders: &[".agents/skills"],
    reports_cost: false,
    lists_parent_folders: false,
};

const CONFIG_FILE: &str = ".codex/config.toml";

/// Captures the name of a skill whose file a command mentions.
static SKILL_FILE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"skills/([^/]+)/SKILL\.md").expect("a valid pattern"));

impl AgentCli for CodexCli {
    fn facts(&self) -> &'static AgentCliFacts {
        &FACTS
    }

    /// The shell is its only way to read a file or a skill, so it always keeps that and the usual readers.
    fn helper_programs(&self, _permissions: ToolPermissions) -> &'static [&'static str] {
        &[
            "bash", "sh", "cat", "ls", "head", "tail", "grep", "sed", "nl", "wc", "find",
        ]
    }

    fn configure(
        &self,
        setup: &AgentSetup,
        launch: &mut Launch,
        workspace: &mut Workspace,
    ) -> Result<(), Fault> {
        let ours = default_config(model_provider(setup)?);
        let config = merged_settings(workspace, CONFIG_FILE, parse_toml, ours, setup.settings)?;
        let text = toml::to_string(&config)
            .map_err(|error| launch_fault(format!("{CONFIG_FILE}: {error}")))?;
        workspace.write_home(CONFIG_FILE, text.as_bytes())?;
        add_arguments(launch, &["exec", "--json", "--skip-git-repo-check"]);
        // Its own sandbox fails silently inside another, so the capabilities rest on ours.
        add_arguments(launch, &["--dangerously-bypass-approvals-and-sandbox"]);
        if let Some(model) = &setup.settings.model {
            add_arguments(launch, &["-m", model]);
        }
        Ok(())
    }

    /// The final `-` makes it read the prompt from stdin.
    fn turn_arguments(&self, session_id: Option<&str>) -> Vec<String> {
        match session_id {
            Some(id) => vec!["resume".into(), id.into(), "-".into()],
            None => vec!["-".into()],
        }
    }

    fn read_turn(&self, events: &[Value], so_far: &Usage) -> AgentTurn {
        let mut turn = AgentTurn::default();
        let mut last_message = None;
        for event in events {
            let item = &event["item"];
            match event["type"].as_str() {
                Some("thread.started") => turn.session_id = owned_string(&event["thread_id"]),
                Some("item.completed") if item["type"] == "agent_message" => {
                    last_message = owned_string(&item["text"]);
                }
                Some("item.completed") => turn.tools.extend(tool_calls(item)),
                Some("turn.completed") => {
                    turn.outcome = Some(Ok(last_message.take().unwrap_or_default()));
                    let counts = &event["usage"];
                    let total = read_usage(counts, &counts["cached_input_tokens"]);
                    turn.usage = total.map(|total| tokens_since(total, so_far));
                }
                Some("turn.failed") => {
                    let complaint = excerpt(event["error"]["message"].as_str().unwrap_or_default());
                    turn.outcome = Some(Err(guess_fault(&format!("`codex` failed: {complaint}"))));
                }
                // Events of the type `error` come in good runs too.
                _ => {}
            }
        }
        turn
    }
}

/// The entry of `model_providers` that says where Codex sends its calls, and how it signs in.
fn model_provider(setup: &AgentSetup) -> Result<Value, Fault> {
    let mut provider = json!({
        "name": "OpenAI",
        "wire_api": "responses",
        "request_max_retries": 0,
        "stream_max_retries": 0,
    });
    if setup.has_key {
        provider["env_key"] = FACTS.key_variables[0].into();
    } else {
        provider["requires_openai_auth"] = true.into();
    }
    if let Some(url) = &setup.url {
        // With a key this is the relay, which adds the API's version itself.
        let base_url: String = if setup.has_key {
            url.clone()
        } else {
            CodexCli.base_url(parse_url(url)?).into()
        };
        provider["name"] = "trialrun".into();
        provider["base_url"] = base_url.into();
    }
    Ok(provider)
}

/// The settings that trialrun gives Codex. The runner's `parameters` can still override them.
fn default_config(provider: Value) -> Value {
    json!({
        "model_provider": "trialrun",
        "model_providers": {"trialrun": provider},
        "check_for_update_on_startup": false,
        // The vendor's side does the searching, where `egress` has no say.
        "web_search": "disabled",
        // A login shell would replace `PATH`, and so lose the user's toolchains.
        "allow_login_shell": false,
        "analytics": {"enabled": false},
        "feedback": {"enabled": false},
        "otel": {"exporter": "none", "metrics_exporter": "none"},
        "features": {
            "unbounded_connection_retries": false,
            "omit_skill_descriptions": false,
            "apps": false,
            "plugins": false,
            "daemon_auto_start": false,
            "shell_snapshot": false,
        },
    })
}

fn parse_toml(bytes: &[u8]) -> Result<Value, String> {
    toml::from_slice(bytes).map_err(|error| error.message().to_owned())
}

/// The tool calls that one completed item stands for.
fn tool_calls(item: &Value) -> Vec<ToolCall> {
    match item["type"].as_str().unwrap_or_default() {
        "command_execution" => command_calls(item),
        "file_change" => items(&item["changes"])
            .iter()
            .map(|change| ToolCall {
                name: "file_change".into(),
                kind: Some("write".into()),
                input: change.clone(),
                output: item["status"].clone(),
            })
            .collect(),
        "mcp_tool_call" => vec![ToolCall {
            name: owned_string(&item["tool"]).unwrap_or_default(),
            kind: None,
            input: item["arguments"].clone(),
            output: item["result"].clone(),
        }],
        "reasoning" | "error" | "todo_list" => Vec::new(),
        other => vec![ToolCall {
            name: other.into(),
            input: item.clone(),
            ..ToolCall::default()
        }],
    }
}

/// A `skill` call for each skill whose file the command names, or else one `shell` call. Codex has no tool for skills:
/// it uses one by reading the file.
fn command_calls(item: &Value) -> Vec<ToolCall> {
    let command = without_shell_wrapper(item["command"].as_str().unwrap_or_default());
    let mut calls = Vec::new();
    for found in SKILL_FILE.captures_iter(&command) {
        let skill = &found[1];
        // A glob or a variable names no one skill.
        if !skill.contains(['*', '$']) {
            let input = json!({"skill": skill, "command": command});
            calls.push(command_call(item, "skill", input));
        }
    }
    if calls.is_empty() {
        calls.push(command_call(item, "shell", json!({ "command": command })));
    }
    calls
}

fn command_call(item: &Value, kind: &str, input: Value) -> ToolCall {
    ToolCall {
        name: "command_execution".into(),
        kind: Some(kind.into()),
        input,
        output: item["aggregated_output"].clone(),
    }
}

/// What the model wrote, without the `bash -c` that Codex puts around it.
fn without_shell_wrapper(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([_shell, flag, script]) if flag == "-lc" || flag == "-c" => script.clone(),
        _ => command.into(),
    }
}

/// Reads a usage object. The CLI and the API differ only in where they put the count of cached tokens.
fn read_usage(counts: &Value, cached_tokens: &Value) -> Option<Usage> {
    Some(Usage {
        input_tokens: counts["input_tokens"].as_u64()?,
        cached_tokens: count_or_zero(cached_tokens),
        output_tokens: count_or_zero(&counts["output_tokens"]),
        cost: None,
    })
}

impl ModelApi for CodexCli {
    fn key_header(&self) -> KeyHeader {
        KeyHeader {
            name: "authorization",
            prefix: "Bearer ",
        }
    }

    /// The CLI's paths have no version, so a bare host gets one.
    fn base_url(&self, mut url: Url) -> Url {
        let path = match url.path().trim_end_matches('/') {
            "" => "/v1".to_owned(),
            path => path.to_owned(),
        };
        url.set_path(&path);
        url
    }

    fn route(&self, method: &str, path: &str) -> Option<ApiRoute> {
        match (method, path) {
            ("POST", "/responses") => Some(ApiRoute::Generate),
            ("POST", "/responses/compact") | ("GET", "/models") => Some(ApiRoute::Auxiliary),
            _ => None,
        }
    }

    fn observe(&self, event: &Value, reply: &mut ModelReply) {
        let response = &event["response"];
        if let Some(model) = owned_string(&response["model"]) {
            reply.model = Some(model);
        }
        reply.is_truncated = response["incomplete_details"]["reason"] == "max_output_tokens";
        let counts = &response["usage"];
        if let Some(usage) = read_usage(counts, &counts["input_tokens_details"]["cached_tokens"]) {
            reply.usage = Some(usage);
        }
        match event["type"].as_str() {
            Some("response.completed" | "response.incomplete") => reply.is_complete = true,
            Some("response.failed" | "error") => reply.error = Some(mid_reply_error(event)),
            _ => {}
        }
    }
}

fn mid_reply_error(event: &Value) -> MidReplyError {
    // The error's fields are in the response, in the event's `error`, or in the event itself.
    let error = [&event["response"]["error"], &event["error"]]
        .into_iter()
        .find(|error| error.is_object())
        .unwrap_or(event);
    let status = match error["code"].as_str() {
        Some("rate_limit_exceeded" | "insufficient_quota") => 429,
        Some("context_length_exceeded" | "invalid_prompt") => 400,
        _ => 500,
    };
    MidReplyError {
        status,
        detail: json!({ "error": error }).to_string(),
    }
}
