//! Codex, and OpenAI's Responses API.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use url::Url;

use super::cli::{
    self, Cli, Facts, Generation, Route, Setup, Transcript, count, guess, string, with_path,
};
use crate::{
    format::{Fault, ToolCall, Usage},
    runner::{client::parse_url, excerpt, launch_fault, list},
    sandbox::{Launch, Workspace},
};

pub struct Codex;

const CONFIG: &str = ".codex/config.toml";

impl Cli for Codex {
    fn facts(&self) -> &'static Facts {
        &Facts {
            program: "codex",
            package: "@openai/codex",
            url: "https://api.openai.com/v1",
            keys: &["CODEX_API_KEY", "OPENAI_API_KEY"],
            header: ("authorization", "Bearer "),
            login_file: ".codex/auth.json",
            login_variables: &[],
            login_hosts: &["chatgpt.com", "api.openai.com"],
            skill_folders: &[".agents/skills"],
        }
    }

    /// The shell is its only way to read a file or a skill, so it keeps that and the usual readers.
    fn helpers(&self, _may_exec: bool) -> Vec<&'static str> {
        vec![
            "bash", "sh", "cat", "ls", "head", "tail", "grep", "sed", "nl", "wc", "find",
        ]
    }

    fn set_up(
        &self,
        setup: &Setup,
        launch: &mut Launch,
        workspace: &mut Workspace,
    ) -> Result<(), Fault> {
        let mut provider = json!({"name": "OpenAI", "wire_api": "responses", "request_max_retries": 0, "stream_max_retries": 0});
        if setup.has_key {
            provider["env_key"] = self.facts().keys[0].into();
        } else {
            provider["requires_openai_auth"] = true.into();
        }
        if let Some(url) = &setup.url {
            provider["name"] = "trialrun".into();
            provider["base_url"] = if setup.has_key {
                url.clone()
            } else {
                self.base(parse_url(url)?).into()
            }
            .into();
        }
        let ours = json!({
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
        });
        let parse =
            |bytes: &[u8]| toml::from_slice(bytes).map_err(|error| error.message().to_owned());
        let config = toml::to_string(&cli::settings(workspace, CONFIG, parse, ours, setup)?);
        workspace.write_home(
            CONFIG,
            config
                .map_err(|error| launch_fault(format!("{CONFIG}: {error}")))?
                .as_bytes(),
        )?;
        // Its own sandbox fails silently inside another, so the capabilities rest on ours.
        let arguments = [
            "exec",
            "--json",
            "--skip-git-repo-check",
            "--dangerously-bypass-approvals-and-sandbox",
        ];
        launch.argv.extend(arguments.map(Into::into));
        launch.argv.extend(
            setup
                .settings
                .model
                .iter()
                .flat_map(|model| ["-m".into(), model.clone()]),
        );
        Ok(())
    }

    fn turn(&self, session: Option<&str>) -> Vec<String> {
        session
            .into_iter()
            .flat_map(|id| ["resume", id])
            .chain(["-"])
            .map(Into::into)
            .collect()
    }

    fn read(&self, events: &[Value], so_far: &Usage) -> Transcript {
        let mut transcript = Transcript::default();
        let mut text = None;
        for event in events {
            let (item, total) = (&event["item"], &event["usage"]);
            // Events of the type `error` come in good runs too.
            match event["type"].as_str() {
                Some("thread.started") => transcript.id = string(&event["thread_id"]),
                Some("item.completed") if item["type"] == "agent_message" => {
                    text = string(&item["text"])
                }
                Some("item.completed") => transcript.tools.extend(tool_calls(item)),
                Some("turn.completed") => {
                    transcript.outcome = Some(Ok(text.take().unwrap_or_default()));
                    transcript.usage = total["input_tokens"].as_u64().map(|input| Usage {
                        input_tokens: input.saturating_sub(so_far.input_tokens),
                        cached_tokens: count(&total["cached_input_tokens"])
                            .saturating_sub(so_far.cached_tokens),
                        output_tokens: count(&total["output_tokens"])
                            .saturating_sub(so_far.output_tokens),
                        cost: None,
                    });
                }
                Some("turn.failed") => {
                    let said = excerpt(event["error"]["message"].as_str().unwrap_or_default());
                    transcript.outcome = Some(Err(guess(&format!("`codex` failed: {said}"))));
                }
                _ => {}
            }
        }
        transcript
    }

    fn base(&self, url: Url) -> Url {
        with_path(url, |path| {
            if path.is_empty() { "/v1" } else { path }.into()
        })
    }

    fn route(&self, method: &str, path: &str) -> Option<Route> {
        match (method, path) {
            ("POST", "/responses") => Some(Route::Generate),
            ("POST", "/responses/compact") | ("GET", "/models") => Some(Route::Aside),
            _ => None,
        }
    }

    fn observe(&self, event: &Value, reply: &mut Generation) {
        let response = &event["response"];
        reply.model = string(&response["model"]).or(reply.model.take());
        reply.is_truncated = response["incomplete_details"]["reason"] == "max_output_tokens";
        let counts = &response["usage"];
        if let Some(input_tokens) = counts["input_tokens"].as_u64() {
            let cached_tokens = count(&counts["input_tokens_details"]["cached_tokens"]);
            let output_tokens = count(&counts["output_tokens"]);
            reply.usage = Some(Usage {
                input_tokens,
                cached_tokens,
                output_tokens,
                cost: None,
            });
        }
        match event["type"].as_str() {
            Some("response.completed" | "response.incomplete") => reply.is_complete = true,
            Some("response.failed" | "error") => {
                let error = [&response["error"], &event["error"]]
                    .into_iter()
                    .find(|e| e.is_object())
                    .unwrap_or(event);
                let status = match error["code"].as_str() {
                    Some("rate_limit_exceeded" | "insufficient_quota") => 429,
                    Some("context_length_exceeded" | "invalid_prompt") => 400,
                    _ => 500,
                };
                reply.error = Some((status, json!({ "error": error }).to_string()));
            }
            _ => {}
        }
    }
}

fn tool_calls(item: &Value) -> Vec<ToolCall> {
    let name = item["type"].as_str().unwrap_or_default();
    let call = |kind: &str, input, output: &Value| ToolCall {
        name: name.into(),
        kind: Some(kind.into()),
        input,
        output: output.clone(),
    };
    match name {
        "command_execution" => {
            let command = script(item["command"].as_str().unwrap_or_default());
            let output = &item["aggregated_output"];
            // It has no tool for skills: it uses one by reading the file.
            static SKILL: LazyLock<Regex> =
                LazyLock::new(|| Regex::new(r"skills/([^/]+)/SKILL\.md").expect("valid"));
            let names = SKILL
                .captures_iter(&command)
                .map(|found| found.extract::<1>().1[0]);
            let used = names.filter(|name| !name.contains(['*', '$']));
            let calls: Vec<_> = used
                .map(|skill| call("skill", json!({"skill": skill, "command": command}), output))
                .collect();
            if calls.is_empty() {
                vec![call("shell", json!({ "command": command }), output)]
            } else {
                calls
            }
        }
        "file_change" => list(&item["changes"])
            .iter()
            .map(|edit| call("write", edit.clone(), &item["status"]))
            .collect(),
        "mcp_tool_call" => {
            let name = string(&item["tool"]).unwrap_or_default();
            vec![ToolCall {
                name,
                kind: None,
                input: item["arguments"].clone(),
                output: item["result"].clone(),
            }]
        }
        "reasoning" | "error" | "todo_list" => Vec::new(),
        _ => vec![ToolCall {
            name: name.into(),
            input: item.clone(),
            ..ToolCall::default()
        }],
    }
}

/// What the model wrote, without the `bash -c` that Codex puts around it.
fn script(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([_shell, flag, script]) if flag == "-lc" || flag == "-c" => script.clone(),
        _ => command.into(),
    }
}
