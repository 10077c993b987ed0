//! The adapters for agents: `claude`, `codex`, `gemini` and `acp`.
//!
//! What differs between the three CLIs is behind `AgentCli` in `cli.rs`, which `clis/` implements in one file for each.
//! `acp/` drives any other agent through the Agent Client Protocol.
//!
//! The agent never holds the real API key. It gets a made-up one, and talks to the `relay`, which adds the real key.
//! The relay sees every call, sub-agents' too, so it is the record of tool calls, usage and endings.

mod acp;
mod api_key;
mod cli;
mod clis;
mod ending;
mod failure;
mod installation;
mod relay;
mod session;
mod skill_watch;
mod skills;
mod target;
mod tool_calls;

pub use self::{
    acp::AcpTarget,
    clis::agent_requirements,
    skills::{PLUGIN_FILE, TrialSkills, install_in_folder},
    target::AgentTarget,
};
