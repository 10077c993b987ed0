//! The runners that skills' suites need: the agent, and who judges it.

use std::env;

use super::{
    agent_runner::{AgentChoice, runner_table},
    existing_manifest::ExistingManifest,
    text::{first_available_name, toml_string},
};
use crate::format::Adapter;

const KEY_VARIABLE: &str = "ANTHROPIC_API_KEY";
/// The API knows none of the CLI's short names, such as `sonnet`.
const JUDGE_MODEL: &str = "claude-sonnet-4-6";

pub struct SkillRunners {
    pub agent: String,
    pub judge: String,
    /// The tables of those that the manifest lacks.
    pub tables: String,
}

impl SkillRunners {
    /// An agent that the manifest has is used again. Claude's judge is a plain API call if there is a key for one.
    pub fn choose(choice: Option<&AgentChoice>, existing: Option<&ExistingManifest>) -> Self {
        let free_name = |name| {
            first_available_name(name, |name| {
                !existing.is_some_and(|old| old.has_runner(name))
            })
        };
        if let Some(old) = existing
            && let Some(agent) = old.agent_runner(choice)
        {
            let judge = old.api_judge_of(agent).filter(|_| has_key());
            return Self {
                agent: agent.clone(),
                judge: judge.unwrap_or(agent).clone(),
                tables: String::new(),
            };
        }
        let agent = free_name("agent");
        let mut tables = runner_table(&agent, choice);
        let mut judge = agent.clone();
        if choice.is_none_or(|choice| choice.cli == Adapter::Claude) {
            let name = free_name("judge");
            tables += &judge_table(&name, &agent, choice);
            if has_key() {
                judge = name;
            }
        }
        Self {
            agent,
            judge,
            tables,
        }
    }
}

fn has_key() -> bool {
    env::var_os(KEY_VARIABLE).is_some_and(|key| !key.is_empty())
}

fn judge_table(name: &str, agent: &str, choice: Option<&AgentChoice>) -> String {
    let model = choice.and_then(|choice| choice.model.as_deref());
    let model = model.filter(|model| model.starts_with("claude-") && !model.contains('['));
    let model = toml_string(model.unwrap_or(JUDGE_MODEL));
    format!(
        "
# A contract whose [judge] names this makes one API call for a verdict, and does not start the agent for it.
[runner.{name}]
adapter = \"chat\"
api = \"anthropic\"
url_from = \"{agent}\"
model = {model}
secrets = [\"{KEY_VARIABLE}\"]
"
    )
}
