//! The adapters, one for each value of a runner's `adapter` key, and the one place that chooses between them.

mod agent;
mod chat;
mod command;
mod http;
mod mcp;
mod records;
mod self_report;

use std::path::Path;

use self::{
    agent::{AcpTarget, AgentTarget},
    chat::ChatTarget,
    command::CommandTarget,
    http::{LocalHttpTarget, RemoteHttpTarget},
    mcp::McpTarget,
    records::RecordsTarget,
};
pub use self::{
    agent::{PLUGIN_FILE, TrialSkills, agent_requirements},
    chat::{unsendable_file, unsendable_input},
};
use super::{support::environment::RunnerEnvironment, target::Target};
use crate::{
    format::{Adapter, Fault},
    manifest::{ApiKind, RunnerSettings},
    sandbox::Sandbox,
};

/// Builds the target that `settings` describe. An adapter may move a variable of `environment` into its secrets.
pub fn build(
    settings: &RunnerSettings,
    root: &Path,
    environment: &mut RunnerEnvironment,
    sandbox: &Sandbox,
) -> Result<Box<dyn Target>, Fault> {
    Ok(match settings.adapter {
        Adapter::Command => Box::new(CommandTarget::new(settings, root, environment)?),
        Adapter::Claude | Adapter::Codex | Adapter::Gemini => {
            Box::new(AgentTarget::new(settings, root, environment, sandbox)?)
        }
        Adapter::Acp => Box::new(AcpTarget::new(settings, root, environment)?),
        Adapter::Chat => Box::new(ChatTarget::new(settings, environment)?),
        Adapter::Http if settings.command.is_empty() => {
            Box::new(RemoteHttpTarget::new(settings, environment)?)
        }
        Adapter::Http => Box::new(LocalHttpTarget::new(settings, root, environment)?),
        Adapter::Mcp => Box::new(McpTarget::new(settings, root, environment)?),
        Adapter::Records => Box::new(RecordsTarget::load(settings, root)?),
    })
}

/// Whether an answer may come with its cost. The vendors' own APIs give none, but gateways that speak OpenAI's do.
pub fn may_report_cost(settings: &RunnerSettings) -> bool {
    match settings.adapter {
        Adapter::Command | Adapter::Records | Adapter::Claude | Adapter::Acp => true,
        Adapter::Chat => !matches!(settings.api, Some(ApiKind::Anthropic)),
        Adapter::Codex => settings.url.is_some(),
        Adapter::Gemini | Adapter::Http | Adapter::Mcp => false,
    }
}
