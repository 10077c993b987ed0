//! The adapter for agent CLIs: `claude`, `codex` and `gemini`.
//!
//! What differs between them is behind two traits: `AgentCli` in `cli.rs` for the program, and `ModelApi` in
//! `model_api.rs` for its vendor's API. `clis/` implements both, in one file for each CLI.
//!
//! The agent never holds the real API key. It gets a made-up one, and talks to the `relay`, which adds the real key and
//! sees how each call of the model really went.

mod api_key;
mod cli;
mod clis;
mod failure;
mod installation;
mod model_api;
mod relay;
mod session;
mod skills;
mod target;

pub use self::{clis::agent_requirements, target::AgentTarget};
