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
//! | `model_apis/` | The vendors' APIs, for `chat` and for the agents' relay. |
//! | `support/` | What adapters share: the HTTP client, the environment, finding and starting programs, retries. |
//! | `prepared.rs`, `conversation.rs` | What is done around every adapter, such as timing and pricing. |
//! | `identity.rs`, `settings_digest.rs` | The digest that decides whether a stored trial may be reused. |
//! | `checkers/` | The `verify` and oracle programs that a contract runs on an answer. |
//! | `prompt.rs` | What each turn of a case sends. |
//!
//! # Adding an adapter
//!
//! 1. Add a variant to `format::Adapter`, and its name to `ADAPTERS` in `manifest/grammar/runner_keys.rs`.
//! 2. Say which keys it takes and what it supplies to oracles, in `manifest/read/adapter_rules.rs`. The keys that it
//!    needs, and the schemes that `url` may have, are in `runner_checks.rs` beside it.
//! 3. Put any new key into the grammar's `RUNNER`, `RunnerSettings` and `manifest/read/runners.rs`.
//!    `settings_digest.rs` then does not compile until the key is hashed or left out on purpose.
//! 4. Implement `Target` and `Session` in a new file in `adapters/`. `command.rs` is the example for a program, and
//!    `chat.rs` for a remote API.
//! 5. Build it in `adapters::build`. The compiler lists the other places that must decide about it.
//! 6. Describe it in `docs/runners.md` and `docs/manifest.md`, and test it against a stand-in in `tests/e2e/adapters/`.
//!
//! # Adding an agent CLI
//!
//! An agent that speaks ACP needs no code. The other agent CLIs share one adapter, which keeps the API key from the agent, installs skills and resumes sessions.
//!
//! 1. Add a variant to `format::Adapter` and its name to `ADAPTERS`, and put it beside the other agents wherever the
//!    compiler asks.
//! 2. Implement `AgentCli` in a new file in `adapters/agent/clis/`, and return it from `clis::cli_for`. If it speaks
//!    another API, implement `RelayedApi` in `model_apis/`.
//! 3. Add its login file to `CREDENTIALS` in `sandbox/system_paths.rs`, which hides it from targets.
//! 4. Offer it in `init --agent`: `cli/commands/init.rs` and `init/agent_runner.rs`.
//! 5. Describe it in `docs/runners.md`, and test the real CLI in `tests/agents/`.

mod adapters;
mod checkers;
mod context;
mod conversation;
mod identity;
mod model_apis;
mod prepared;
pub mod prompt;
mod secret_marks;
mod settings_digest;
mod support;
mod target;

pub use self::{
    adapters::{
        PLUGIN_FILE, TrialSkills, agent_requirements, may_report_cost, unsendable_file,
        unsendable_input,
    },
    checkers::{
        CheckerSetting, StartedPrograms, VerifyLaunch, VerifyOutcome, run_oracle, run_scaffold,
        run_setup, scaffold_policy, verify, with_control,
    },
    context::{AnswersQuestions, TrialSetup},
    conversation::Conversation,
    prepared::{Runner, RunnerRole},
    secret_marks::secret_marks,
    settings_digest::HashedSettings,
    support::{
        credentials::holds_credential, env_file::EnvFile, fingerprint::fingerprint,
        process_output::describe_exit, program_lookup::is_template,
        program_lookup::source_files_in, retry::FEWEST_RETRIES,
    },
};
