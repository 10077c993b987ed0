//! The real agent CLIs and the official MCP SDK, against servers on loopback. `.ci/agents` installs them
//! and runs these tests.

mod acp;
mod clis;
mod context_window;
mod endings;
mod first_run;
mod lift;
mod mcp;
mod model;
mod plugin_evals;
#[path = "../e2e/project.rs"]
mod project;
mod project_servers;
mod prompts;
mod retries;
#[path = "../e2e/adapters/server.rs"]
#[expect(dead_code)]
mod server;
mod setup;
mod skills;
mod thinking;
mod tool_calls;
mod triggers;
mod user;
mod without_relay;
mod writes;
