//! Mocked commands and MCP tools, as each CLI meets them.

use serde_json::json;

use crate::{
    model::{Move, Vendor},
    project::Project,
    server::Server,
    setup::{done_and, faults, for_each_cli, project, scripted},
};

pub const MOCKS: &str = r#"
[[mock]]
command = "gh"
args = ["pr", "view"]
sequence = [{ error = "rate limited" }, { reply = "state: MERGED" }]

[[mock]]
server = "tracker"
tool = "close_issue"
description = "Closes a tracked issue."
input_schema = { type = "object", properties = { id = { type = "integer" } } }
args = { id = 7 }
reply = "Issue 7 is closed."
"#;

fn close_issue(vendor: Vendor, id: u32) -> Move {
    let tool = match vendor {
        Vendor::Claude => "mcp__tracker__close_issue",
        Vendor::Codex => "mcp__tracker.close_issue",
        Vendor::Gemini => "mcp_tracker_close_issue",
    };
    Move::Call(tool, json!({ "id": id }))
}

fn mocked(vendor: Vendor, model: &Server, suite: &str, names: &str) -> Project {
    let contract = done_and(&format!(
        "{{ that = 'mock_calls.map(c, c.name)', equals = {names} }}"
    ));
    project(vendor, model, "", suite, &format!("{contract}\n{MOCKS}"))
}

fn a_command_and_a_tool_are_answered_on_both_tiers(vendor: Vendor) {
    for (tier, suite) in [
        ("namespaces", "capabilities.exec = ['ls']"),
        ("landlock", ""),
    ] {
        let model = scripted(vendor, move || {
            vec![
                Move::Shell("gh pr view 12 || gh pr view 12".into()),
                close_issue(vendor, 7),
            ]
        });
        let project = mocked(vendor, &model, suite, "['gh', 'gh', 'close_issue']");
        project
            .trialrun(&format!("run --confinement {tier}"))
            .exits(0);
        let seen = model.seen();
        // Claude Code tells the model only the name, until it searches for the tool.
        assert!(seen[0].body.contains("close_issue"));
        assert!(vendor == Vendor::Claude || seen[0].body.contains("Closes a tracked issue."));
        assert!(!seen[0].body.contains("MERGED"));
        assert!(seen[1].body.contains("rate limited") && seen[1].body.contains("state: MERGED"));
        assert!(seen[2].body.contains("Issue 7 is closed."));
    }
}

fn an_unmatched_call_fails_the_trial(vendor: Vendor) {
    let model = scripted(vendor, move || vec![close_issue(vendor, 8)]);
    mocked(vendor, &model, "", "['close_issue']")
        .trialrun("run")
        .exits(1)
        .says("no mock matches the call `close_issue {\"id\":8}`");
}

fn the_clis_own_calls_of_git_are_not_the_models(vendor: Vendor) {
    let model = scripted(vendor, || vec![Move::Shell("git push".into())]);
    let contract = done_and("{ that = 'mock_calls.map(c, c.args)', equals = [['push']] }");
    let mock = "[[mock]]\ncommand = 'git'\nargs = ['push']\nreply = 'pushed to nowhere'";
    let project = project(vendor, &model, "", "", &format!("{contract}\n{mock}"));
    project.git("init");
    project.git("add .");
    project.git("commit -m first");
    project.suite(0);
    assert!(model.seen()[1].body.contains("pushed to nowhere"));
}

fn a_mock_replaces_the_projects_server_of_its_name(vendor: Vendor) {
    let model = scripted(vendor, move || vec![close_issue(vendor, 7)]);
    let dead = json!({"mcpServers": {"tracker": {"command": "false", "args": ["x"]}}}).to_string();
    mocked(vendor, &model, "", "['close_issue']")
        .file(".mcp.json", &dead)
        .file(".gemini/settings.json", &dead)
        .file(
            ".codex/config.toml",
            "mcp_servers.tracker.url = 'http://127.0.0.1:1'",
        )
        .suite(0);
}

fn a_server_that_is_kept_from_the_model_is_a_fault(vendor: Vendor) {
    let model = scripted(vendor, Vec::new);
    let contract = format!(
        "{}\n{MOCKS}",
        done_and("{ that = 'size(mock_calls) == 0' }")
    );
    let runner = match vendor {
        Vendor::Claude => "parameters.disallowedTools = 'mcp__tracker'",
        Vendor::Codex => "parameters.mcp_servers.tracker.enabled = false",
        Vendor::Gemini => "parameters.mcp.excluded = ['tracker']",
    };
    let suite = faults(&project(vendor, &model, runner, "", &contract), "launch");
    assert!(suite.to_string().contains("MCP server `tracker`"));
}

for_each_cli!(
    a_command_and_a_tool_are_answered_on_both_tiers,
    an_unmatched_call_fails_the_trial,
    the_clis_own_calls_of_git_are_not_the_models,
    a_mock_replaces_the_projects_server_of_its_name,
    a_server_that_is_kept_from_the_model_is_a_fault
);
