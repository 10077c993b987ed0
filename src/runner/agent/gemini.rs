//! Gemini CLI, and Google's Gemini API.

use std::collections::HashMap;

use serde_json::{Value, json};
use url::Url;

use super::cli::{
    self, Cli, Facts, Generation, Route, Setup, Transcript, count, default_env, guess, string,
    with_path,
};
use crate::{
    format::{Fault, ToolCall, Usage},
    runner::{excerpt, list},
    sandbox::{Launch, Workspace},
};

pub struct Gemini;

const SETTINGS: &str = ".gemini/settings.json";
const POLICY: &str = ".gemini/policies/trialrun.toml";

impl Cli for Gemini {
    fn facts(&self) -> &'static Facts {
        &Facts {
            program: "gemini",
            package: "@google/gemini-cli",
            url: "https://generativelanguage.googleapis.com",
            keys: &["GEMINI_API_KEY"],
            header: ("x-goog-api-key", ""),
            login_file: ".gemini/oauth_creds.json",
            login_variables: &["GOOGLE_GENAI_USE_VERTEXAI"],
            login_hosts: &[
                "cloudcode-pa.googleapis.com",
                "generativelanguage.googleapis.com",
                "oauth2.googleapis.com",
                "www.googleapis.com",
            ],
            skill_folders: &[".agents/skills", ".gemini/skills"],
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
        workspace: &mut Workspace,
    ) -> Result<(), Fault> {
        // Otherwise it starts itself a second time, only to raise its heap limit.
        default_env(launch, &[("GEMINI_CLI_NO_RELAUNCH", "true")]);
        launch.env.extend(
            setup
                .url
                .clone()
                .map(|url| ("GOOGLE_GEMINI_BASE_URL".into(), url)),
        );
        let ours = json!({
            "general": {"maxAttempts": 1, "enableAutoUpdate": false, "enableAutoUpdateNotification": false},
            "privacy": {"usageStatisticsEnabled": false},
            "telemetry": {"enabled": false},
        });
        let parse = |bytes: &[u8]| serde_json::from_slice(bytes).map_err(|error| error.to_string());
        let mut settings = cli::settings(workspace, SETTINGS, parse, ours, setup)?;
        let has_method = settings["security"]["auth"]["selectedType"].is_string();
        if setup.has_key || !(has_method || launch.env.contains_key("GOOGLE_GENAI_USE_VERTEXAI")) {
            let method = if setup.has_key {
                "gemini-api-key"
            } else {
                "oauth-personal"
            };
            cli::merge(
                &mut settings,
                json!({"security": {"auth": {"selectedType": method}}}),
            );
        }
        workspace.write_home(SETTINGS, settings.to_string().as_bytes())?;

        // The vendor's side does the searching and fetching, where `egress` has no say. Leaving plan
        // mode would lift the other rules.
        let mut refused = vec![
            "google_web_search",
            "web_fetch",
            "enter_plan_mode",
            "exit_plan_mode",
        ];
        refused.extend(
            ["write_file", "replace"]
                .iter()
                .filter(|_| !setup.may_write),
        );
        refused.extend((!setup.may_exec).then_some("run_shell_command"));
        let rule =
            format!("[[rule]]\ntoolName = {refused:?}\ndecision = \"deny\"\npriority = 999\n");
        workspace.write_home(POLICY, rule.as_bytes())?;
        launch.argv.extend(
            [
                "-o",
                "stream-json",
                "--skip-trust",
                "--approval-mode",
                "yolo",
            ]
            .map(Into::into),
        );
        launch.argv.extend(
            setup
                .settings
                .model
                .iter()
                .flat_map(|model| ["-m".into(), model.clone()]),
        );
        Ok(())
    }

    fn read(&self, events: &[Value], _so_far: &Usage) -> Transcript {
        let mut transcript = Transcript::default();
        let mut positions = HashMap::new();
        let (mut text, mut complaint) = (String::new(), None);
        for event in events {
            match event["type"].as_str() {
                Some("init") => transcript.id = string(&event["session_id"]),
                Some("message") if event["role"] == "assistant" => {
                    text.extend(event["content"].as_str())
                }
                Some("tool_use") => {
                    // As with the other agents, what was said before a tool call is not the final answer.
                    text.clear();
                    positions.insert(&event["tool_id"], transcript.tools.len());
                    transcript.tools.push(tool_call(event));
                }
                Some("tool_result") => {
                    if let Some(&position) = positions.get(&event["tool_id"]) {
                        transcript.tools[position].output =
                            event.get("output").unwrap_or(&event["error"]).clone();
                    }
                }
                Some("error") => complaint = event["message"].as_str(),
                Some("result") => {
                    let said = event["error"]["message"]
                        .as_str()
                        .or(complaint)
                        .unwrap_or_default();
                    transcript.outcome = Some(match event["status"].as_str() {
                        Some("success") => Ok(std::mem::take(&mut text)),
                        _ => Err(guess(&format!("`gemini` failed: {}", excerpt(said)))),
                    });
                    let stats = &event["stats"];
                    transcript.usage = usage(
                        stats,
                        ["input_tokens", "cached", "output_tokens", "total_tokens"],
                    );
                    let models = stats["models"].as_object().into_iter().flatten();
                    let busiest = models.max_by_key(|(_, counts)| count(&counts["total_tokens"]));
                    transcript.model = busiest.map(|(name, _)| name.clone());
                }
                _ => {}
            }
        }
        transcript
    }

    fn base(&self, url: Url) -> Url {
        with_path(url, |path| {
            path.trim_end_matches("/v1beta")
                .trim_end_matches("/v1")
                .into()
        })
    }

    fn route(&self, method: &str, path: &str) -> Option<Route> {
        let (model, action) = path.strip_prefix("/v1beta/models/")?.rsplit_once(':')?;
        match (method, action) {
            _ if model.contains("..") || model.contains(['%', '\\']) => None,
            ("POST", "streamGenerateContent" | "generateContent") => Some(Route::Generate),
            ("POST", "countTokens" | "embedContent" | "batchEmbedContents") => Some(Route::Aside),
            _ => None,
        }
    }

    fn observe(&self, event: &Value, reply: &mut Generation) {
        reply.model = string(&event["modelVersion"]).or(reply.model.take());
        let keys = [
            "promptTokenCount",
            "cachedContentTokenCount",
            "candidatesTokenCount",
            "totalTokenCount",
        ];
        reply.usage = usage(&event["usageMetadata"], keys).or(reply.usage);
        reply.is_complete |= event["promptFeedback"]["blockReason"].is_string()
            || list(&event["candidates"])
                .iter()
                .any(|candidate| candidate["finishReason"].is_string());
        reply.is_truncated |= event["candidates"][0]["finishReason"] == "MAX_TOKENS";
        if event["error"].is_object() {
            let status = u16::try_from(count(&event["error"]["code"]))
                .ok()
                .filter(|status| *status >= 400);
            reply.error = Some((status.unwrap_or(500), event.to_string()));
        }
    }
}

fn tool_call(event: &Value) -> ToolCall {
    let name = string(&event["tool_name"]).unwrap_or_default();
    let kind = match name.as_str() {
        "run_shell_command" => Some("shell"),
        "read_file" | "read_many_files" | "list_directory" | "glob" | "grep_search" => Some("read"),
        "write_file" | "replace" => Some("write"),
        "activate_skill" => Some("skill"),
        _ => None,
    };
    ToolCall {
        name,
        kind: kind.map(Into::into),
        input: event["parameters"].clone(),
        output: Value::Null,
    }
}

/// Thinking is billed as output, but shows only in the total.
fn usage(counts: &Value, [input, cached, output, total]: [&str; 4]) -> Option<Usage> {
    let input_tokens = counts[input].as_u64()?;
    let output_tokens =
        count(&counts[output]).max(count(&counts[total]).saturating_sub(input_tokens));
    Some(Usage {
        input_tokens,
        cached_tokens: count(&counts[cached]),
        output_tokens,
        cost: None,
    })
}
