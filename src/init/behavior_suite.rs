//! The suite that runs one skill in an agent, or the deferral that stands in its place.

use std::{collections::BTreeSet, path::Path};

use super::{
    agent_runner::{AgentChoice, LIVE_THRESHOLDS},
    behavior_contract,
    case_file::{SkillCaseFile, find_case_file},
    pending_files::PendingFiles,
    skills::ProjectSkill,
    summary::{FoundSkill, InitSummary},
    text::{commented_out, toml_string},
};
use crate::{error::Error, text::count};

/// One skill's suite, before any of it is written.
pub struct BehaviorSuite<'a> {
    skill: &'a ProjectSkill,
    case_file: Option<SkillCaseFile>,
}

impl<'a> BehaviorSuite<'a> {
    /// Looks for the skill's cases. This is the slow part, and it changes nothing, so it can run in parallel.
    pub fn plan(
        root: &Path,
        files: &BTreeSet<String>,
        skill: &'a ProjectSkill,
    ) -> Result<Self, Error> {
        let case_file = find_case_file(root, files, skill)?;
        Ok(Self { skill, case_file })
    }

    /// Adds the contract, and returns the suite's part of the manifest. The suite is live if an agent was chosen and
    /// its cases load, and is otherwise deferred.
    pub fn add(
        &self,
        pending: &mut PendingFiles,
        agent: Option<&AgentChoice>,
        owner: &str,
        summary: &mut InitSummary,
    ) -> String {
        let id = &self.skill.id;
        let contract_text = match &self.case_file {
            Some(file) => behavior_contract::with_case_file(self.skill, &file.path),
            None => behavior_contract::with_starter_case(self.skill),
        };
        let contract = pending.add_contract(&format!("suites/{id}"), contract_text);
        let load_error = self.load_error();
        if let Some((path, error)) = load_error {
            let note = format!("`{id}` stays deferred until {path} is mended: {error}");
            summary.notes.push(note);
        }
        let is_live = agent.is_some() && load_error.is_none();
        summary.skills.push(FoundSkill {
            subject: self.skill.subject(),
            cases: self.describe_cases(),
            is_live,
        });
        if is_live {
            format!("\n{}", self.suite_table(&contract))
        } else {
            self.deferral_table(&contract, owner)
        }
    }

    /// The case file's path and what is wrong with it, if it does not load.
    fn load_error(&self) -> Option<(&str, &str)> {
        let file = self.case_file.as_ref()?;
        let error = file.case_count.as_ref().err()?;
        Some((&file.path, error))
    }

    fn describe_cases(&self) -> String {
        let Some(file) = &self.case_file else {
            return "no case file".into();
        };
        match file.case_count {
            Ok(cases) => format!("{} in {}", count(cases, "case"), file.path),
            Err(_) => "its case file does not load".into(),
        }
    }

    fn suite_table(&self, contract: &str) -> String {
        let id = &self.skill.id;
        let subject = toml_string(&self.skill.subject());
        format!(
            "[[suite]]
id = \"{id}\"
subject = {subject}
contract = \"{contract}\"
runner = \"agent\"
{LIVE_THRESHOLDS}"
        )
    }

    /// The deferral, with the suite that will replace it in a comment below.
    fn deferral_table(&self, contract: &str, owner: &str) -> String {
        let mut condition = format!("{contract} runs in an agent and catches a planted defect.");
        if let Some((path, _)) = self.load_error() {
            condition = format!("{path} loads, and {condition}");
        }
        let subject = toml_string(&self.skill.subject());
        let owner = toml_string(owner);
        let exit_condition = toml_string(&condition);
        let suite = commented_out(&self.suite_table(contract));
        format!(
            "
# To measure what this skill does, delete the deferral and uncomment the suite.
[[deferred]]
subject = {subject}
owner = {owner}
missing_evidence = \"No agent has been run with this skill.\"
exit_condition = {exit_condition}
{suite}"
        )
    }
}
