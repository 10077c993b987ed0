//! The suites that run the `claude plugin eval` cases of a project's plugins.

use std::{collections::BTreeSet, path::Path};

use super::{
    agent_runner::AgentChoice,
    behavior_contract::judge_table,
    pending_files::PendingFiles,
    skill_runners::SkillRunners,
    skills::{ProjectSkill, slug},
    summary::{FoundSkill, InitSummary},
    text::{first_available_name, toml_string},
};
use crate::{
    format::Adapter,
    manifest::{SCHEMA, plugin_eval_suites_among},
};

/// Each plugin's folder, which is empty for the root, with the folder of its cases.
pub struct PluginSuites(Vec<(String, String)>);

impl PluginSuites {
    /// Only Claude Code can run them, so for any other agent they are noted and left out.
    pub fn find(
        root: &Path,
        files: &BTreeSet<String>,
        agent: Option<&AgentChoice>,
        notes: &mut Vec<String>,
    ) -> Self {
        let mut found = plugin_eval_suites_among(root, files);
        if agent.is_none_or(|agent| agent.cli != Adapter::Claude) {
            for (_, cases) in found.drain(..) {
                notes.push(format!(
                    "{cases} is left out: it is a suite of `claude plugin eval`, which needs `--agent claude`"
                ));
            }
        }
        Self(found)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the skill is in one of these plugins, and has no cases of its own.
    pub fn covers(&self, root: &Path, skill: &ProjectSkill) -> bool {
        let mut plugins = self.0.iter();
        plugins.any(|(plugin, _)| Path::new(&skill.folder).starts_with(plugin))
            && !root.join(skill.path("evals/evals.json")).exists()
    }

    /// Adds their contracts, and returns their part of the manifest.
    pub fn add(
        &self,
        runners: &SkillRunners,
        pending: &mut PendingFiles,
        summary: &mut InitSummary,
    ) -> String {
        let mut tables = String::new();
        for (plugin, cases) in &self.0 {
            let subject = if plugin.is_empty() { "." } else { plugin };
            let name = slug(&format!(
                "{} plugin",
                plugin.rsplit('/').next().unwrap_or_default()
            ));
            let id = first_available_name(&name, |id| {
                summary.skills.iter().all(|other| other.id != id)
            });
            let text = format!(
                "# The plugin's cases, as `claude plugin eval` has them.\nschema = {SCHEMA}\ncases = [{}]\n{}",
                toml_string(cases),
                judge_table(&runners.judge)
            );
            let contract = pending.add_contract(&format!("suites/{id}"), text);
            tables += &format!(
                "
[[suite]]
id = \"{id}\"
subject = {}
contract = {}
runner = {}
# This is the `--threshold` of `claude plugin eval`, at its default.
thresholds = {{ \"assertion_rate.min_case\" = \">= 1\" }}
",
                toml_string(subject),
                toml_string(&contract),
                toml_string(&runners.agent)
            );
            summary.skills.push(FoundSkill {
                id,
                subject: subject.into(),
                cases: format!("a suite of `claude plugin eval` in {cases}"),
                loads: true,
            });
        }
        tables
    }
}
