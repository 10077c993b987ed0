//! Gemini CLI, and Google's Gemini API.

use std::{collections::HashMap, mem};

use serde_json::{Value, json};
use url::Url;

use super::common::{add_arguments, merged_settings, set_default_variable};
use crate::{
    format::{Fault, ToolCall, Usage},
    runner::{
        adapters::agent::{
            cli::{AgentCli, AgentCliFacts, AgentSetup, AgentTurn, ToolPermissions},
            failure::guess_fault,
            model_api::{ApiRoute, KeyHeader, MidReplyError, ModelApi, ModelReply},
        },
        support::{
            faults::excerpt,
            json::{count_or_zero, http_status, items, merge, owned_string},
        },
    },
    sandbox::{Launch, Workspace},
};

pub struct GeminiCli;

const FACTS: AgentCliFacts = AgentCliFacts {
    program: "gemini",
    npm_package: "@google/gemini-cli",
    default_url: "https://generativelanguage.googleapis.com",
    key_variables: &["GEMINI_API_KEY"],
    login_file: ".gemini/oauth_creds.json",
    login_variables: &[VERTEX_VARIABLE],
    login_hosts: &[
        "cloudcode-pa.googleapis.com",
        "generativelanguage.googleapis.com",
        "oauth2.googleapis.com",
        "www.googleapis.com",
    ],
    skill_folders: &[".agents/skills", ".gemini/skills"],
    reports_cost: false,
    lists_parent_folders: true,
};

const VERTEX_VARIABLE: &str = "GOOGLE_GENAI_USE_VERTEXAI";
const SETTINGS_FILE: &str = ".gemini/settings.json";
const POLICY_FILE: &str = ".gemini/policies/trialrun.toml";

impl AgentCli for GeminiCli {
    fn facts(&self) -> &'static AgentCliFacts {
        &FACTS
    }

    fn configure(
        &self,
        setup: &AgentSetup,
        launch: &mut Launch,
        workspace: &mut Workspace,
    ) -> Result<(), Fault> {
        // Otherwise it starts itself a second time, only to raise its heap limit.
        set_default_variable(launch, "GEMINI_CLI_NO_RELAUNCH", "true");
        if let Some(url) = setup.url.clone() {
            launch.env.insert("GOOGLE_GEMINI_BASE_URL".into(), url);
        }
        write_settings(setup, launch, workspace)?;
        workspace.write_home(POLICY_FILE, tool_policy(setup.permissions).as_bytes())?;
        add_arguments(launch, &["-o", "stream-json", "--skip-trust"]);
        add_arguments(launch, &["--approval-mode", "yolo"]);
        if let Some(model) = &setup.settings.model {
            add_arguments(launch, &["-m", model]);
        }
        Ok(())
    }

    fn read_turn(&self, events: &[Value], _so_far: &Usage) -> AgentTurn {
        let mut turn = AgentTurn::default();
        // A tool's result comes in a later event than its call, and names the call by its id.
        let mut call_positions = HashMap::new();
        let mut text = String::new();
        let mut last_error = None;
        for event in events {
            match event["type"].as_str() {
                Some("init") => turn.session_id = owned_string(&event["session_id"]),
                Some("message") if event["role"] == "assistant" => {
                    text.push_str(event["content"].as_str().unwrap_or_default());
                }
                Some("tool_use") => {
                    // As with the other agents, what was said before a tool call is not the final answer.
                    text.clear();
                    call_positions.insert(&event["tool_id"], turn.tools.len());
                    turn.tools.push(tool_call(event));
                }
                Some("tool_result") => {
                    if let Some(&position) = call_positions.get(&event["tool_id"]) {
                        let output = event.get("output").unwrap_or(&event["error"]);
                        turn.tools[position].output = output.clone();
                    }
                }
                Some("error") => last_error = event["message"].as_str(),
                Some("result") => {
                    turn.outcome = Some(match event["status"].as_str() {
                        Some("success") => Ok(mem::take(&mut text)),
                        _ => Err(result_fault(event, last_error)),
                    });
                    turn.usage = read_usage(&event["stats"], &CLI_USAGE_KEYS);
                    turn.model = busiest_model(&event["stats"]);
                }
                _ => {}
            }
        }
        turn
    }
}

fn write_settings(
    setup: &AgentSetup,
    launch: &Launch,
    workspace: &mut Workspace,
) -> Result<(), Fault> {
    let ours = json!({
        "general": {"maxAttempts": 1, "enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        "privacy": {"usageStatisticsEnabled": false},
        "telemetry": {"enabled": false},
    });
    let mut settings = merged_settings(workspace, SETTINGS_FILE, parse_json, ours, setup.settings)?;
    // The relay's key always decides how it signs in. With a login, the user's own choice stands.
    let has_chosen_login = settings["security"]["auth"]["selectedType"].is_string()
        || launch.env.contains_key(VERTEX_VARIABLE);
    if setup.has_key {
        select_auth_method(&mut settings, "gemini-api-key");
    } else if !has_chosen_login {
        select_auth_method(&mut settings, "oauth-personal");
    }
    workspace.write_home(SETTINGS_FILE, settings.to_string().as_bytes())
}

fn select_auth_method(settings: &mut Value, method: &str) {
    let choice = json!({"security": {"auth": {"selectedType": method}}});
    merge(settings, choice);
}

fn parse_json(bytes: &[u8]) -> Result<Value, String> {
    serde_json::from_slice(bytes).map_err(|error| error.to_string())
}

/// The text of a policy file that takes tools away from the agent.
fn tool_policy(permissions: ToolPermissions) -> String {
    let mut refused = vec![
        // The vendor's side does the searching and fetching, where `egress` has no say.
        "google_web_search",
        "web_fetch",
        // Leaving plan mode would lift the other rules.
        "enter_plan_mode",
        "exit_plan_mode",
    ];
    if !permissions.may_write {
        refused.extend(["write_file", "replace"]);
    }
    if !permissions.may_exec {
        refused.push("run_shell_command");
    }
    format!("[[rule]]\ntoolName = {refused:?}\ndecision = \"deny\"\npriority = 999\n")
}

fn tool_call(event: &Value) -> ToolCall {
    let name = owned_string(&event["tool_name"]).unwrap_or_default();
    let kind = match name.as_str() {
        "run_shell_command" => Some("shell"),
        "read_file" | "read_many_files" | "list_directory" | "glob" | "grep_search" => Some("read"),
        "write_file" | "replace" => Some("write"),
        "activate_skill" => Some("skill"),
        _ => None,
    };
    ToolCall {
        name,
        kind: kind.map(String::from),
        input: event["parameters"].clone(),
        output: Value::Null,
    }
}

/// The fault of a `result` event that is no success. Its reason may have come in an earlier `error` event.
fn result_fault(result: &Value, last_error: Option<&str>) -> Fault {
    let complaint = result["error"]["message"].as_str().or(last_error);
    let complaint = excerpt(complaint.unwrap_or_default());
    guess_fault(&format!("`gemini` failed: {complaint}"))
}

/// Of the models that a turn called, the one that used the most tokens.
fn busiest_model(stats: &Value) -> Option<String> {
    let (name, _) = stats["models"]
        .as_object()?
        .iter()
        .max_by_key(|(_, counts)| count_or_zero(&counts["total_tokens"]))?;
    Some(name.clone())
}

/// The names of the four token counts, which differ between the CLI and the API.
struct GeminiUsageKeys {
    input: &'static str,
    cached: &'static str,
    output: &'static str,
    total: &'static str,
}

const CLI_USAGE_KEYS: GeminiUsageKeys = GeminiUsageKeys {
    input: "input_tokens",
    cached: "cached",
    output: "output_tokens",
    total: "total_tokens",
};

const API_USAGE_KEYS: GeminiUsageKeys = GeminiUsageKeys {
    input: "promptTokenCount",
    cached: "cachedContentTokenCount",
    output: "candidatesTokenCount",
    total: "totalTokenCount",
};

fn read_usage(counts: &Value, keys: &GeminiUsageKeys) -> Option<Usage> {
    let input_tokens = counts[keys.input].as_u64()?;
    // Thinking is billed as output, but shows only in the total.
    let all_but_input = count_or_zero(&counts[keys.total]).saturating_sub(input_tokens);
    Some(Usage {
        input_tokens,
        cached_tokens: count_or_zero(&counts[keys.cached]),
        output_tokens: count_or_zero(&counts[keys.output]).max(all_but_input),
        cost: None,
    })
}

impl ModelApi for GeminiCli {
    fn key_header(&self) -> KeyHeader {
        KeyHeader {
            name: "x-goog-api-key",
            prefix: "",
        }
    }

    /// The CLI's paths begin with the version, so the base has none.
    fn base_url(&self, mut url: Url) -> Url {
        let without_version = url
            .path()
            .trim_end_matches('/')
            .trim_end_matches("/v1beta")
            .trim_end_matches("/v1")
            .to_owned();
        url.set_path(&without_version);
        url
    }

    fn route(&self, method: &str, path: &str) -> Option<ApiRoute> {
        let (model, action) = path.strip_prefix("/v1beta/models/")?.rsplit_once(':')?;
        // The model's name is part of the path, and must not lead to another part of the API.
        if method != "POST" || model.contains("..") || model.contains(['%', '\\']) {
            return None;
        }
        match action {
            "streamGenerateContent" | "generateContent" => Some(ApiRoute::Generate),
            "countTokens" | "embedContent" | "batchEmbedContents" => Some(ApiRoute::Auxiliary),
            _ => None,
        }
    }

    fn observe(&self, event: &Value, reply: &mut ModelReply) {
        if let Some(model) = owned_string(&event["modelVersion"]) {
            reply.model = Some(model);
        }
        if let Some(usage) = read_usage(&event["usageMetadata"], &API_USAGE_KEYS) {
            reply.usage = Some(usage);
        }
        let is_blocked = event["promptFeedback"]["blockReason"].is_string();
        let has_finished = items(&event["candidates"])
            .iter()
            .any(|candidate| candidate["finishReason"].is_string());
        reply.is_complete |= is_blocked || has_finished;
        reply.is_truncated |= event["candidates"][0]["finishReason"] == "MAX_TOKENS";
        if event["error"].is_object() {
            let status = http_status(&event["error"]["code"]).filter(|status| *status >= 400);
            reply.error = Some(MidReplyError {
                status: status.unwrap_or(500),
                detail: event.to_string(),
            });
        }
    }
}
