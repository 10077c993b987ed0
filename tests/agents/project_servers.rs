//! The MCP servers that a project sets up for its agent.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::{
    model::{Move, Vendor},
    project::Project,
    server::Server,
    setup::{SAYS_DONE, done_and, faults, for_each_cli, modules, project, scripted},
};

/// A project whose settings, in the CLI's own file, have one server `name`, which is the shell command `command`.
fn with_server(
    vendor: Vendor,
    model: &Server,
    name: &str,
    command: &str,
    contract: &str,
) -> Project {
    let arguments = json!(["-c", command]);
    let as_json = json!({"mcpServers": {name: {"command": "sh", "args": arguments}}}).to_string();
    let (path, settings) = match vendor {
        Vendor::Claude => (".mcp.json", as_json),
        Vendor::Codex => (
            ".codex/config.toml",
            format!("[mcp_servers.{name}]\ncommand = \"sh\"\nargs = {arguments}\n"),
        ),
        Vendor::Gemini => (".gemini/settings.json", as_json),
    };
    let project = project(
        vendor,
        model,
        &format!("read = [{:?}]", modules()),
        "",
        contract,
    );
    symlink(modules(), project.path("node_modules")).unwrap();
    project
        .file(path, settings)
        .file("ledger.mjs", include_str!("ledger.mjs"))
}

fn a_slow_server_is_waited_for_and_its_tool_can_be_called(vendor: Vendor) {
    let tool = match vendor {
        Vendor::Claude => "mcp__ledger__statement",
        Vendor::Codex => "mcp__ledger.statement",
        Vendor::Gemini => "mcp_ledger_statement",
    };
    let model = scripted(vendor, move || vec![Move::Call(tool, json!({}))]);
    let contract =
        done_and(r#"{ that = "size(tools) == 1 && tools[0].name.endsWith('statement')" }"#);
    with_server(
        vendor,
        &model,
        "ledger",
        "sleep 3; exec node ledger.mjs",
        &contract,
    )
    .suite(0);
    let seen = model.seen();
    let offer = tool.replace("mcp__ledger.statement", "\"name\":\"statement\"");
    assert!(seen[0].body.contains(&offer));
    assert!(seen[1].body.contains("The balance is 0."));
}

fn a_dead_server_is_a_fault(vendor: Vendor) {
    let model = scripted(vendor, Vec::new);
    let suite = faults(
        &with_server(vendor, &model, "ledger", "exit 1", SAYS_DONE),
        "launch",
    );
    assert!(
        suite
            .to_string()
            .contains("the MCP server `ledger` did not start")
    );
}

for_each_cli!(
    a_slow_server_is_waited_for_and_its_tool_can_be_called,
    a_dead_server_is_a_fault
);

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_server_whose_name_gemini_changes_is_not_taken_for_dead() {
    for name in [
        "mcp_ledger",
        "the ledger of every account that this company has ever opened",
    ] {
        let model = scripted(Vendor::Gemini, Vec::new);
        with_server(
            Vendor::Gemini,
            &model,
            name,
            "exec node ledger.mjs",
            SAYS_DONE,
        )
        .suite(0);
    }
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_server_whose_tools_gemini_never_offers_is_a_fault() {
    let model = scripted(Vendor::Gemini, Vec::new);
    let project = with_server(
        Vendor::Gemini,
        &model,
        "ledger",
        "exec node ledger.mjs",
        SAYS_DONE,
    );
    project.replace(
        ".gemini/settings.json",
        "\"command\"",
        "\"includeTools\":[\"withdraw\"],\"command\"",
    );
    faults(&project, "launch");
}

fn a_server_that_the_project_turns_off_is_not_missed(vendor: Vendor) {
    let model = scripted(vendor, Vec::new);
    let project = with_server(vendor, &model, "ledger", "exit 1", SAYS_DONE);
    match vendor {
        Vendor::Claude => project.write(
            ".claude/settings.json",
            r#"{"disabledMcpjsonServers": ["ledger"]}"#,
        ),
        Vendor::Codex => project.replace(
            ".codex/config.toml",
            "command =",
            "enabled = false\ncommand =",
        ),
        Vendor::Gemini => project.replace(
            ".gemini/settings.json",
            "\"mcpServers\"",
            r#""mcp": {"allowed": ["another"]}, "mcpServers""#,
        ),
    }
    project.suite(0);
}

for_each_cli!(a_server_that_the_project_turns_off_is_not_missed);
