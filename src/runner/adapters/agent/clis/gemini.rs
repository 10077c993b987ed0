//! Gemini CLI.

use std::{collections::HashMap, mem};

use serde_json::{Value, json};

use super::common::{add_arguments, merged_settings, project_settings, set_default_variable};
use crate::{
    format::{Fault, ToolCall, Usage},
    runner::{
        adapters::agent::{
            cli::{
                AgentCli, AgentCliFacts, AgentDialect, AgentSetup, AgentTurn, ExpectedServer,
                KnownBy, ReportedCall, SkillMarkers, ToolPermissions,
            },
            failure::guess_fault,
            tool_calls::note_failure,
        },
        model_apis::{GeminiApi, ModelToolCall, usage},
        support::{
            faults::excerpt,
            json::{count_or_zero, items, merge, owned_string, text_or_empty},
        },
    },
    sandbox::{Launch, Workspace},
};

pub struct GeminiCli;

const FACTS: AgentCliFacts = AgentCliFacts {
    program: "gemini",
    npm_package: "@google/gemini-cli",
    tested_version: "0.72.0",
    api: &GeminiApi,
    default_url: "https://generativelanguage.googleapis.com",
    url_variable: Some(URL_VARIABLE),
    key_variables: &["GEMINI_API_KEY"],
    login_file: ".gemini/oauth_creds.json",
    login_variables: &[],
    cloud_variables: &[VERTEX_VARIABLE],
    relays_login: false,
    login_hosts: &[
        "cloudcode-pa.googleapis.com",
        "generativelanguage.googleapis.com",
        "oauth2.googleapis.com",
        "www.googleapis.com",
    ],
    skill_folders: &[".agents/skills", ".gemini/skills"],
    skill_markers: SkillMarkers {
        list: "<available_skills>",
        instructions: "<activated_skill name=\"",
    },
    plugin_flag: None,
    reports_cost: false,
    lists_parent_folders: true,
};

/// The CLI cuts the middle out of a tool's name that is too long for the API, and keeps this much of the start.
const KEPT_OF_LONG_NAME: usize = 30;
const URL_VARIABLE: &str = "GOOGLE_GEMINI_BASE_URL";
const VERTEX_VARIABLE: &str = "GOOGLE_GENAI_USE_VERTEXAI";
const SETTINGS_FILE: &str = ".gemini/settings.json";
const POLICY_FILE: &str = ".gemini/policies/trialrun.toml";

impl AgentDialect for GeminiCli {
    fn skill_markers(&self) -> Option<&'static SkillMarkers> {
        Some(&FACTS.skill_markers)
    }

    fn tool_calls(&self, call: &ModelToolCall) -> Vec<ToolCall> {
        vec![tool_call(&call.name, call.input())]
    }
}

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
        if let Some(url) = setup.relay_url.clone() {
            launch.env.insert(URL_VARIABLE.into(), url);
        }
        // With `--skip-trust` alone it passes over the project's settings, and so over its MCP servers.
        set_default_variable(launch, "GEMINI_CLI_TRUST_WORKSPACE", "true");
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
                    let call = tool_call(
                        text_or_empty(&event["tool_name"]),
                        event["parameters"].clone(),
                    );
                    turn.tools.push(ReportedCall {
                        known_by: KnownBy::NameAndInput,
                        call,
                    });
                }
                Some("tool_result") => {
                    if let Some(&position) = call_positions.get(&event["tool_id"]) {
                        let output = event.get("output").unwrap_or(&event["error"]);
                        turn.tools[position].call.output = output.clone();
                        if event["status"] == "error" {
                            note_failure(&mut turn.tools[position].call);
                        }
                    }
                }
                Some("error") => last_error = event["message"].as_str(),
                Some("result") => {
                    turn.outcome = Some(match event["status"].as_str() {
                        Some("success") => Ok(mem::take(&mut text)),
                        _ => Err(result_fault(event, last_error)),
                    });
                    turn.usage = read_usage(&event["stats"]);
                    turn.hides_calls = hides_calls(&turn.tools, &event["stats"]);
                    turn.model = busiest_model(&event["stats"]);
                }
                _ => {}
            }
        }
        turn
    }

    fn expected_servers(&self, workspace: &Workspace) -> Result<Vec<ExpectedServer>, Fault> {
        let settings = project_settings(workspace, SETTINGS_FILE, parse_json)?;
        let Some(servers) = settings["mcpServers"].as_object() else {
            return Ok(Vec::new());
        };
        let allowed = items(&settings["mcp"]["allowed"]);
        let excluded = items(&settings["mcp"]["excluded"]);
        let mut expected = Vec::new();
        for name in servers.keys() {
            let listed = Value::from(name.as_str());
            if (allowed.is_empty() || allowed.contains(&listed)) && !excluded.contains(&listed) {
                expected.push(ExpectedServer {
                    name: name.clone(),
                    tool_prefix: tool_prefix(name),
                });
            }
        }
        Ok(expected)
    }
}

/// How the CLI begins the names of an MCP server's tools.
fn tool_prefix(server: &str) -> String {
    let mut prefix = format!("{server}_");
    if !prefix.starts_with("mcp_") {
        prefix.insert_str(0, "mcp_");
    }
    prefix = prefix.replace(
        |letter: char| !letter.is_ascii_alphanumeric() && !"-.:".contains(letter),
        "_",
    );
    prefix.truncate(KEPT_OF_LONG_NAME);
    prefix
}

fn write_settings(
    setup: &AgentSetup,
    launch: &Launch,
    workspace: &mut Workspace,
) -> Result<(), Fault> {
    let mut ours = json!({
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        "privacy": {"usageStatisticsEnabled": false},
        "telemetry": {"enabled": false},
    });
    if let Some(retries) = setup.own_retries() {
        ours["general"]["maxAttempts"] = (retries + 1).into();
    }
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

fn tool_call(name: &str, input: Value) -> ToolCall {
    let kind = match name {
        "run_shell_command" => Some("shell"),
        "read_file" | "read_many_files" | "list_directory" | "glob" | "grep_search" => Some("read"),
        "write_file" | "replace" => Some("write"),
        "activate_skill" => Some("skill"),
        _ => None,
    };
    ToolCall {
        name: name.into(),
        kind: kind.map(String::from),
        input,
        ..ToolCall::default()
    }
}

/// The fault of a `result` event that is no success. Its reason may have come in an earlier `error` event.
fn result_fault(result: &Value, last_error: Option<&str>) -> Fault {
    let complaint = result["error"]["message"].as_str().or(last_error);
    let complaint = excerpt(complaint.unwrap_or_default());
    guess_fault(&format!("`gemini` failed: {complaint}"))
}

/// A sub-agent's calls are counted, and not listed. Its last ones may not be counted either.
fn hides_calls(listed: &[ReportedCall], stats: &Value) -> bool {
    count_or_zero(&stats["tool_calls"]) > listed.len() as u64
        || listed
            .iter()
            .any(|listed| listed.call.name == "invoke_agent")
}

/// Of the models that a turn called, the one that used the most tokens.
fn busiest_model(stats: &Value) -> Option<String> {
    let (name, _) = stats["models"]
        .as_object()?
        .iter()
        .max_by_key(|(_, counts)| count_or_zero(&counts["total_tokens"]))?;
    Some(name.clone())
}

fn read_usage(stats: &Value) -> Option<Usage> {
    let input_tokens = stats["input_tokens"].as_u64()?;
    Some(Usage {
        input_tokens,
        cached_tokens: count_or_zero(&stats["cached"]),
        output_tokens: usage::all_output(
            input_tokens,
            count_or_zero(&stats["output_tokens"]),
            &stats["total_tokens"],
        ),
        ..Usage::default()
    })
}
