use std::os::unix::fs::symlink;

use crate::{
    project::Project,
    setup::{modules, with_tools},
};

#[test]
#[ignore = "needs the MCP SDK: run .ci/agents"]
fn a_server_on_the_official_sdk_is_scored_and_its_defect_is_caught() {
    let runner = "adapter = \"mcp\"\ncommand = [\"node\", \"ledger.mjs\"]\ntools = [\"deposit\", \"statement\"]";
    let contract = r#"
        [[case]]
        id = "deposits"
        step = [
            { input = { tool = "deposit", arguments = { amount = 2 } }, expect = [{ that = "json.balance == 2" }] },
            { input = { tool = "deposit", arguments = { amount = -1 } }, expect = [{ that = "status == 'failed'" }] },
            { input = { tool = "deposit", arguments = { amount = "x" } }, expect = [{ that = "status == 'failed'" }] },
            { input = { tool = "deposit", arguments = { amount = 3 } }, expect = [{ that = "json.balance == 5" }] },
            { input = { tool = "statement" }, expect = [{ equals = "The balance is 5." }] },
        ]
        [[probe]]
        id = "forgets"
        file = "ledger.mjs"
        replace = "+="
        with = "=""#;
    let project = Project::with_runner(
        &format!("{runner}\nread = [{:?}]", modules()),
        "repetitions = 1",
        contract,
    );
    symlink(modules(), project.path("node_modules")).unwrap();
    let suite = with_tools(project.file("ledger.mjs", include_str!("ledger.mjs"))).suite(0);
    assert_eq!(suite["probes"][0]["state"], "caught");
}
