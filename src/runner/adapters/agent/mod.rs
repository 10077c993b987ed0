//! The adapter for agent CLIs: `claude`, `codex` and `gemini`.
//!
//! What differs between them is behind `AgentCli` in `cli.rs`, which `clis/` implements in one file for each.
//!
//! The agent never holds the real API key. It gets a made-up one, and talks to the `relay`, which adds the real key.
//! The relay sees every call, sub-agents' too, so it is the record of tool calls, usage and endings.

mod api_key;
mod cli;
mod clis;
mod failure;
mod installation;
mod relay;
mod session;
mod skill_watch;
mod skills;
mod target;
mod tool_calls;

pub use self::{
    clis::agent_requirements,
    skills::{PLUGIN_FILE, TrialSkills},
    target::AgentTarget,
};
