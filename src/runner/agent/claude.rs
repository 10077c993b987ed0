//! Claude Code, and Anthropic's Messages API.

use std::collections::HashMap;

use serde_json::Value;
use url::Url;

use super::cli::{
    Cli, Facts, Generation, Route, Setup, Transcript, count, default_env, guess, string, with_path,
};
use crate::{
    format::{Fault, FaultClass, ToolCall, Usage},
    runner::{as_text, client::status_fault, excerpt, list},
    sandbox::{Launch, Workspace},
};

pub struct Claude;

const READING: &str = "Read,Glob,Grep,Skill,Task";
const WRITING: &str = "Write,Edit,NotebookEdit";
const RUNNING: &str = "Bash,Monitor";

impl Cli for Claude {
    fn facts(&self) -> &'static Facts {
        &Facts {
            program: "claude",
            package: "@anthropic-ai/claude-code",
            url: "https://api.anthropic.com",
            keys: &["ANTHROPIC_API_KEY"],
            header: ("x-api-key", ""),
            login_file: ".claude/.credentials.json",
            login_variables: &[
                "CLAUDE_CODE_OAUTH_TOKEN",
                "ANTHROPIC_AUTH_TOKEN",
                "CLAUDE_CODE_USE_BEDROCK",
                "CLAUDE_CODE_USE_VERTEX",
            ],
            login_hosts: &["api.anthropic.com"],
            skill_folders: &[".claude/skills"],
        }
    }

    fn helpers(&self, may_exec: bool) -> Vec<&'static str> {
        if may_exec {
            vec!["bash", "sh"]
        } else {
            Vec::new()
        }
    }

    fn set_up(
        &self,
        setup: &Setup,
        launch: &mut Launch,
        _workspace: &mut Workspace,
    ) -> Result<(), Fault> {
        default_env(
            launch,
            &[
                ("CLAUDE_CODE_MAX_RETRIES", "0"),
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ],
        );
        launch.env.extend(
            setup
                .url
                .clone()
                .map(|url| ("ANTHROPIC_BASE_URL".into(), url)),
        );
        // The vendor's side does the searching, where `egress` has no say.
        let (mut allowed, mut refused) = (vec![READING], vec!["WebSearch"]);
        for (may, tools) in [(setup.may_write, WRITING), (setup.may_exec, RUNNING)] {
            if may { &mut allowed } else { &mut refused }.push(tools);
        }
        let argv = &mut launch.argv;
        argv.extend(
            [
                "-p",
                "--output-format",
                "stream-json",
                "--verbose",
                "--permission-mode",
                "dontAsk",
            ]
            .map(Into::into),
        );
        argv.extend([
            "--allowedTools".into(),
            allowed.join(","),
            "--disallowedTools".into(),
            refused.join(","),
        ]);
        argv.extend(
            setup
                .settings
                .model
                .iter()
                .flat_map(|model| ["--model".into(), model.clone()]),
        );
        for (name, value) in &setup.settings.parameters {
            match value {
                Value::Bool(is_on) => argv.extend(is_on.then(|| format!("--{name}"))),
                value => argv.push(format!("--{name}={}", as_text(value.clone()))),
            }
        }
        Ok(())
    }

    fn read(&self, events: &[Value], so_far: &Usage) -> Transcript {
        let mut transcript = Transcript::default();
        let mut positions = HashMap::new();
        for event in events {
            let message = &event["message"];
            if event["type"] == "assistant"
                && event["parent_tool_use_id"].is_null()
                && message["model"] != "<synthetic>"
            {
                transcript.model = string(&message["model"]);
            }
            for block in list(&message["content"]) {
                if block["type"] == "tool_use" {
                    positions.insert(&block["id"], transcript.tools.len());
                    transcript.tools.push(tool_call(block));
                } else if let Some(&position) = positions.get(&block["tool_use_id"]) {
                    transcript.tools[position].output = block["content"].clone();
                }
            }
            if event["type"] == "result" {
                transcript.id = string(&event["session_id"]);
                transcript.outcome = Some(outcome(event));
                transcript.usage = turn_usage(event, so_far);
            }
        }
        transcript
    }

    fn base(&self, url: Url) -> Url {
        with_path(url, |path| path.trim_end_matches("/v1").into())
    }

    fn route(&self, method: &str, path: &str) -> Option<Route> {
        match (method, path) {
            ("POST", "/v1/messages") => Some(Route::Generate),
            ("POST", "/v1/messages/count_tokens") | ("GET", "/v1/models") => Some(Route::Aside),
            _ => None,
        }
    }

    fn observe(&self, event: &Value, reply: &mut Generation) {
        match event["type"].as_str() {
            Some(kind @ ("message_start" | "message")) => {
                reply.is_complete = kind == "message";
                let message = if reply.is_complete {
                    event
                } else {
                    &event["message"]
                };
                (reply.model, reply.usage) = (string(&message["model"]), usage(&message["usage"]));
            }
            Some("message_delta") => {
                reply.is_truncated = event["delta"]["stop_reason"] == "max_tokens";
                reply.usage.iter_mut().for_each(|usage| {
                    usage.output_tokens = count(&event["usage"]["output_tokens"])
                });
            }
            Some("message_stop") => reply.is_complete = true,
            Some("error") => {
                let status = match event["error"]["type"].as_str() {
                    Some("rate_limit_error") => 429,
                    Some("authentication_error" | "permission_error") => 401,
                    Some("invalid_request_error") => 400,
                    _ => 500,
                };
                reply.error = Some((status, event.to_string()));
            }
            _ => {}
        }
    }
}

fn tool_call(block: &Value) -> ToolCall {
    let name = string(&block["name"]).unwrap_or_default();
    let kind = match name.as_str() {
        "Bash" | "Monitor" => Some("shell"),
        "Read" | "Glob" | "Grep" => Some("read"),
        "Write" | "Edit" | "NotebookEdit" => Some("write"),
        "Skill" => Some("skill"),
        _ => None,
    };
    ToolCall {
        name,
        kind: kind.map(Into::into),
        input: block["input"].clone(),
        output: Value::Null,
    }
}

/// After an API error the subtype is still `success`, and the error's text sits where the answer would.
fn outcome(result: &Value) -> Result<String, Fault> {
    let subtype = result["subtype"].as_str().unwrap_or_default();
    let text = string(&result["result"]);
    if subtype == "success" && result["is_error"] != true {
        return text
            .ok_or_else(|| Fault::new(FaultClass::Parser, "the result of `claude` has no text"));
    }
    let said = text.unwrap_or_else(|| format!("{subtype} {}", result["errors"]));
    Err(
        match result["api_error_status"]
            .as_u64()
            .and_then(|status| u16::try_from(status).ok())
        {
            Some(status) => status_fault(status, &format!("`claude` got HTTP {status}"), &said),
            None if subtype.starts_with("error_max") => {
                Fault::new(FaultClass::Resource, format!("`claude`: {said}"))
            }
            None => guess(&format!("`claude` failed: {}", excerpt(&said))),
        },
    )
}

/// `modelUsage` counts subagents too. Like the cost, it runs on from earlier turns.
fn turn_usage(result: &Value, so_far: &Usage) -> Option<Usage> {
    let cost = result["total_cost_usd"]
        .as_f64()
        .map(|total| (total - so_far.cost.unwrap_or(0.0)).max(0.0));
    let Some(models) = result["modelUsage"]
        .as_object()
        .filter(|models| !models.is_empty())
    else {
        return usage(&result["usage"]).map(|usage| Usage { cost, ..usage });
    };
    let sum = |keys: &[&str]| {
        let counts = models
            .values()
            .flat_map(|model| keys.iter().map(|key| count(&model[*key])));
        counts.fold(0, u64::saturating_add)
    };
    let input = sum(&[
        "inputTokens",
        "cacheReadInputTokens",
        "cacheCreationInputTokens",
    ]);
    Some(Usage {
        input_tokens: input.saturating_sub(so_far.input_tokens),
        cached_tokens: sum(&["cacheReadInputTokens"]).saturating_sub(so_far.cached_tokens),
        output_tokens: sum(&["outputTokens"]).saturating_sub(so_far.output_tokens),
        cost,
    })
}

/// Anthropic counts cached input apart.
fn usage(counts: &Value) -> Option<Usage> {
    let cached_tokens = count(&counts["cache_read_input_tokens"]);
    let fresh = counts["input_tokens"]
        .as_u64()?
        .saturating_add(count(&counts["cache_creation_input_tokens"]));
    let input_tokens = fresh.saturating_add(cached_tokens);
    Some(Usage {
        input_tokens,
        cached_tokens,
        output_tokens: count(&counts["output_tokens"]),
        cost: None,
    })
}
