//! Starts Claude Code under the conditions of a `claude plugin eval` case.

use std::path::Path;

use serde_json::Value;

use crate::{
    format::PluginEval,
    manifest::{RunnerSettings, granted_tools, tool_of_rule},
    runner::{
        mocks::MockedMcpServer,
        support::json::{items, text_or_empty},
    },
    sandbox::Launch,
};

/// The tools that every case has. Any other must be granted.
const USUAL_TOOLS: &str = "Read,Glob,Grep,Skill,Agent,Task,TaskStop,ToolSearch";
/// Newer versions have these in the place of `TodoWrite`.
const TODO_TOOLS: &str = "TaskCreate,TaskGet,TaskList,TaskUpdate";

/// The CLI refuses what is not granted, so that a rule such as `Bash(git *)` allows no more than it says.
pub fn add_conditions(
    launch: &mut Launch,
    conditions: &PluginEval,
    settings: &RunnerSettings,
    home: &Path,
) {
    let granted = granted_tools(conditions, settings);
    let mut offered = vec![USUAL_TOOLS];
    offered.extend(granted.iter().map(|rule| tool_of_rule(rule)));
    if offered.contains(&"TodoWrite") {
        offered.push(TODO_TOOLS);
    }
    let argv = &mut launch.argv;
    argv.push("--permission-mode=dontAsk".into());
    argv.push(format!("--tools={}", offered.join(",")));
    argv.push(format!("--allowedTools={USUAL_TOOLS}"));
    argv.extend(granted.iter().map(|rule| format!("--allowedTools={rule}")));
    for tool in &conditions.disallowed_tools {
        argv.push(format!("--disallowedTools={tool}"));
    }
    argv.push(format!("--max-turns={}", conditions.max_turns));
    // Settings that a scaffold writes are material for the task, and must not widen the grant.
    argv.push("--setting-sources=user".into());
    if let Some(text) = &conditions.append_system_prompt {
        argv.push(format!("--append-system-prompt={text}"));
    }
    let files = home.join(PluginEval::HOME_FOLDER);
    for folder in &conditions.add_dirs {
        argv.push(format!("--add-dir={}", files.join(folder).display()));
    }
    if let Some(history) = &conditions.history_file {
        argv.push(format!("--resume={}", files.join(history).display()));
    }
    launch.env.extend(conditions.env.clone());
}

/// Keeps the plugin's real servers from starting. Mocked tools need no grant.
pub fn allow_only_mocked_servers(launch: &mut Launch, servers: &[MockedMcpServer]) {
    launch.argv.push("--strict-mcp-config".into());
    for server in servers {
        launch
            .argv
            .push(format!("--allowedTools=mcp__{}", server.name));
    }
}

/// What the agent said last, if it was stopped for having used up its turns.
pub fn words_at_turn_limit(events: &[Value]) -> Option<String> {
    events
        .iter()
        .find(|event| event["type"] == "result" && event["subtype"] == "error_max_turns")?;
    let last = events
        .iter()
        .filter(|event| event["type"] == "assistant" && event["parent_tool_use_id"].is_null())
        .flat_map(|event| items(&event["message"]["content"]))
        .rfind(|block| block["type"] == "text");
    Some(
        last.map_or("", |block| text_or_empty(&block["text"]))
            .into(),
    )
}
