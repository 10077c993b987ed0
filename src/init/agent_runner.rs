//! The agent that live suites run in, and the manifest's text for it.

use super::text::toml_string;
use crate::format::Adapter;

/// The agent that `--agent` and `--model` chose.
pub struct AgentChoice {
    pub cli: Adapter,
    pub model: Option<String>,
}

/// Models are noisy, so a live suite must say how much may fail.
pub const LIVE_THRESHOLDS: &str =
    "thresholds = { pass_rate = \">= 0.8\", min_case_rate = \">= 0.5\" }\n";

/// The table `[runner.NAME]`. It is for Claude if no agent was chosen.
pub fn runner_table(name: &str, agent: Option<&AgentChoice>) -> String {
    let cli = agent.map_or(Adapter::Claude, |agent| agent.cli);
    let model = match agent.and_then(|agent| agent.model.as_ref()) {
        Some(model) => format!("model = {}", toml_string(model)),
        None => "# Name a `model`, so that results stay comparable when the CLI's default changes."
            .into(),
    };
    format!(
        "
# The agent CLI that live suites start, with the skill installed: \"claude\", \"codex\" or \"gemini\".
[runner.{name}]
adapter = \"{cli}\"
{model}
"
    )
}
