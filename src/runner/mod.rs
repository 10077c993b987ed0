//! Runners: whatever is evaluated, or judges. A runner turns a prompt into an `Answer`, or into the `Fault` that
//! prevented one.
//!
//! [`Runner::prepare`] builds a runner from its `[runner.NAME]` table, once for a run. [`Runner::open`] then starts a
//! [`Conversation`] for each trial.
//!
//! | Where | What |
//! |---|---|
//! | `target.rs` | The two traits that an adapter implements. |
//! | `adapters/` | The adapters, one file or folder each, and the `match` that builds them. |
//! | `support/` | What adapters share: the HTTP client, the environment, finding and starting programs, retries. |
//! | `prepared.rs`, `conversation.rs` | What is done around every adapter, such as timing and pricing. |
//! | `identity.rs`, `settings_digest.rs` | The digest that decides whether a stored trial may be reused. |
//! | `checkers/` | The `verify` and oracle programs that a contract runs on an answer. |
//! | `prompt.rs` | What each turn of a case sends. |
//!
//! # Adding an adapter
//!
//! 1. Add a variant to `format::Adapter`, and say in the manifest's reader which keys it takes and needs. A new key
//!    goes into `RunnerSettings`, and `settings_digest.rs` does not compile until it is hashed or left out on purpose.
//! 2. Implement `Target` and `Session` in a new file in `adapters/`. `command.rs` is the example for a program, and
//!    `chat.rs` for a remote API.
//! 3. Add an arm to `adapters::build`.
//! 4. Describe it in `docs/runners.md`, and test it against a stand-in in `tests/e2e/adapters/`.
//!
//! # Adding an agent CLI
//!
//! The agent CLIs share one adapter, which keeps the API key from the agent, installs skills and resumes sessions.
//!
//! 1. Add a variant to `format::Adapter` as above, and to `Adapter::is_agent` and the choices of `init --agent`.
//! 2. Implement `AgentCli` and `ModelApi` in a new file in `adapters/agent/clis/`.
//! 3. Return it from `clis::cli_for`, and add the variant to the agents' arm of `adapters::build`.

mod adapters;
mod checkers;
mod context;
mod conversation;
mod identity;
mod prepared;
pub mod prompt;
mod settings_digest;
mod support;
mod target;

pub use self::{
    adapters::agent_requirements,
    checkers::{run_oracle, verify},
    context::TrialSetup,
    conversation::Conversation,
    prepared::Runner,
    settings_digest::HashedSettings,
    support::{process_output::describe_exit, program_lookup::is_template},
};
