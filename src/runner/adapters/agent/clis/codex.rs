//! Codex.

use serde_json::{Map, Value, json};

use super::{
    codex_sessions, codex_tools,
    common::{add_arguments, merged_settings, project_settings, tokens_since},
};
use crate::{
    format::{Fault, ToolCall, Usage},
    runner::{
        adapters::agent::{
            cli::{
                AgentCli, AgentCliFacts, AgentDialect, AgentSetup, AgentTurn, SkillMarkers,
                StoredCalls, ToolPermissions,
            },
            failure::guess_fault,
        },
        model_apis::{ModelToolCall, OpenAiResponses, usage},
        support::{
            faults::{excerpt, launch_fault},
            json::owned_string,
        },
    },
    sandbox::{Launch, Workspace},
};

pub struct CodexCli;

const FACTS: AgentCliFacts = AgentCliFacts {
    program: "codex",
    npm_package: "@openai/codex",
    tested_version: "0.177.4",
    api: &OpenAiResponses,
    default_url: "https://api.openai.com/v1",
    url_variable: None,
    key_variables: &["CODEX_API_KEY", "OPENAI_API_KEY"],
    login_file: ".codex/auth.json",
    login_variables: &[],
    cloud_variables: &[],
    relays_login: false,
    login_hosts: &["chatgpt.com", "api.openai.com"],
    skill_folders: &[".agents/skills"],
    skill_markers: SkillMarkers {
        list: "<skills_instructions>",
        instructions: "<skill>\n<name>",
    },
    plugin_flag: None,
    reports_cost: false,
    lists_parent_folders: false,
};

const CONFIG_FILE: &str = ".codex/config.toml";

impl AgentDialect for CodexCli {
    fn skill_markers(&self) -> Option<&'static SkillMarkers> {
        Some(&FACTS.skill_markers)
    }

    fn tool_calls(&self, call: &ModelToolCall) -> Vec<ToolCall> {
        codex_tools::of_model_call(call)
    }

    fn only_reads(&self, call: &ToolCall) -> bool {
        codex_tools::only_reads(call)
    }
}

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
        let mut ours = default_config(model_provider(setup));
        ours["mcp_servers"] = project_servers(workspace)?.into();
        let config = merged_settings(workspace, CONFIG_FILE, parse_toml, ours, setup.settings)?;
        // Serialised as it is, a JSON number would become a table.
        let text = serde_json::from_value::<toml::Table>(config)
            .map(|table| table.to_string())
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
        // A command that still runs when the turn ends has only its first event.
        let mut latest_of_items: Vec<&Value> = Vec::new();
        for event in events {
            let item = &event["item"];
            match event["type"].as_str() {
                Some("thread.started") => turn.session_id = owned_string(&event["thread_id"]),
                Some("item.completed") if item["type"] == "agent_message" => {
                    last_message = owned_string(&item["text"]);
                }
                Some("item.started" | "item.completed") => {
                    match latest_of_items
                        .iter_mut()
                        .find(|known| known["id"] == item["id"])
                    {
                        Some(known) => *known = item,
                        None => latest_of_items.push(item),
                    }
                }
                Some("turn.completed") => {
                    turn.outcome = Some(Ok(last_message.take().unwrap_or_default()));
                    turn.usage =
                        usage::codex(&event["usage"]).map(|total| tokens_since(total, so_far));
                }
                Some("turn.failed") => {
                    let complaint = excerpt(event["error"]["message"].as_str().unwrap_or_default());
                    turn.outcome = Some(Err(guess_fault(&format!("`codex` failed: {complaint}"))));
                }
                // Events of the type `error` come in good runs too.
                _ => {}
            }
        }
        turn.tools = latest_of_items
            .into_iter()
            .flat_map(codex_tools::of_item)
            .collect();
        turn
    }

    fn stored_calls(
        &self,
        workspace: &Workspace,
        session_id: &str,
        so_far: &Usage,
    ) -> Result<StoredCalls, String> {
        codex_sessions::read(workspace, session_id, so_far)
    }

    fn fatal_server(&self, stderr: &str) -> Option<String> {
        let (_, failures) = stderr.split_once("required MCP servers failed to initialize: ")?;
        let (server, _) = failures.split_once(':')?;
        Some(server.into())
    }
}

/// Codex reads the settings only of a project that its user has trusted, so the servers are taken over from there. It
/// then fails if one does not start.
fn project_servers(workspace: &Workspace) -> Result<Map<String, Value>, Fault> {
    let settings = project_settings(workspace, CONFIG_FILE, parse_toml)?;
    let mut servers = settings["mcp_servers"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    for server in servers.values_mut().filter_map(Value::as_object_mut) {
        server.insert("required".into(), true.into());
    }
    Ok(servers)
}

/// The entry of `model_providers` that says where Codex sends its calls, and how it signs in.
fn model_provider(setup: &AgentSetup) -> Value {
    // By this name it knows that the server has all of OpenAI's features, such as compacting a conversation.
    let name = if setup.settings.url.is_none() {
        "OpenAI"
    } else {
        "trialrun"
    };
    let mut provider = json!({"name": name, "wire_api": "responses"});
    if let Some(retries) = setup.own_retries() {
        provider["request_max_retries"] = retries.into();
        provider["stream_max_retries"] = retries.into();
    }
    if setup.has_key {
        provider["env_key"] = FACTS.key_variables[0].into();
    } else {
        provider["requires_openai_auth"] = true.into();
    }
    if let Some(url) = &setup.relay_url {
        provider["base_url"] = url.as_str().into();
    }
    provider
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
        // It cuts the skills' descriptions to fit this, which is the most that it takes.
        "skills": {"max_context_tokens": 10_000},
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
