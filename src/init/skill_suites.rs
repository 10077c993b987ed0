//! The suites that run skills in an agent, in as few entries as can be, or the deferrals that stand in their place.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use super::{
    agent_runner::LIVE_THRESHOLDS,
    behavior_contract,
    case_file::SkillCaseFile,
    pending_files::PendingFiles,
    skill_runners::SkillRunners,
    skills::ProjectSkill,
    subjects::glob_of_skills,
    summary::{FoundSkill, InitSummary},
    text::{commented_out, suite_table, toml_string, toml_strings},
};
use crate::text::count;

const OWN_CONTRACT: &str = "suites/{name}.toml";

/// A skill, and the cases that it came with.
pub struct SkillWithCases<'a> {
    pub skill: &'a ProjectSkill,
    pub case_file: Option<SkillCaseFile>,
}

/// The tables so far. Skills whose entries would differ only in the subject share one.
pub struct SkillSuites<'a> {
    runners: &'a SkillRunners,
    /// The skills whose id is their folder's name, by the `contract` of their entry.
    shared_entries: BTreeMap<String, Vec<&'a ProjectSkill>>,
    own_entries: String,
    /// The subjects that have an entry.
    subjects: Vec<String>,
    /// The subjects whose case file does not load.
    broken: Vec<String>,
    /// The path of the contract for all skills that have the usual case file.
    shared_contract: Option<String>,
}

impl<'a> SkillSuites<'a> {
    pub fn new(runners: &'a SkillRunners) -> Self {
        Self {
            runners,
            shared_entries: BTreeMap::new(),
            own_entries: String::new(),
            subjects: Vec::new(),
            broken: Vec::new(),
            shared_contract: None,
        }
    }

    pub fn add(
        &mut self,
        found: &'a SkillWithCases,
        pending: &mut PendingFiles,
        summary: &mut InitSummary,
    ) {
        let skill = found.skill;
        let contract = self.add_contract(found, pending);
        let (cases, loads) = describe_cases(found, &mut summary.notes);
        summary.skills.push(FoundSkill {
            id: skill.id.clone(),
            subject: skill.subject(),
            cases,
            loads,
        });
        if loads {
            self.subjects.push(skill.subject());
        } else {
            self.broken.push(skill.subject());
        }
        if skill.has_plain_name() {
            let is_own = contract == OWN_CONTRACT.replace("{name}", &skill.id);
            let contract = if is_own {
                OWN_CONTRACT.into()
            } else {
                contract
            };
            self.shared_entries.entry(contract).or_default().push(skill);
        } else {
            let id = format!("id = \"{}\"\n", skill.id);
            let entry = self.suite_table(&id, &[skill.subject()], &contract);
            self.own_entries += &if loads { entry } else { commented_out(&entry) };
        }
    }

    fn add_contract(&mut self, found: &SkillWithCases, pending: &mut PendingFiles) -> String {
        let skill = found.skill;
        let judge = &self.runners.judge;
        let own_stem = format!("suites/{}", skill.id);
        let Some(file) = &found.case_file else {
            return pending.add_contract(
                &own_stem,
                behavior_contract::with_starter_case(skill, judge),
            );
        };
        let own_text = behavior_contract::with_case_file(skill, &file.path, judge);
        let usual_path = "evals/evals.json";
        if file.path != skill.path(usual_path) || pending.has_contract(&own_stem, &own_text) {
            return pending.add_contract(&own_stem, own_text);
        }
        let add = || {
            pending.add_contract(
                "suites/skills",
                behavior_contract::shared(usual_path, judge),
            )
        };
        self.shared_contract.get_or_insert_with(add).clone()
    }

    /// The deferral of the skills whose cases do not load.
    pub fn deferral_of_broken(&self, owner: &str) -> String {
        if self.broken.is_empty() {
            return String::new();
        }
        deferral_table(
            &self.broken,
            owner,
            "Its case file loads, and those cases run in an agent.",
        )
    }

    /// One deferral for all the others, with the suites that will replace it in comments.
    pub fn deferred_tables(
        &self,
        root: &Path,
        may_be_globbed: &[ProjectSkill],
        owner: &str,
    ) -> String {
        if self.subjects.is_empty() {
            return String::new();
        }
        let condition = "Its suite runs in an agent and catches a planted defect.";
        format!(
            "\n# To measure what the skills do, delete this deferral and uncomment what is below it.{}{}",
            deferral_table(&self.subjects, owner, condition),
            commented_out(self.live_tables(root, may_be_globbed).trim_start())
        )
    }

    pub fn live_tables(&self, root: &Path, may_be_globbed: &[ProjectSkill]) -> String {
        let mut entries: Vec<_> = self.shared_entries.iter().collect();
        entries.sort_by_key(|(_, skills)| std::cmp::Reverse(skills.len()));
        let mut globbed = BTreeSet::new();
        let mut tables = String::new();
        for (contract, skills) in entries {
            let is_general =
                contract == OWN_CONTRACT || self.shared_contract.as_ref() == Some(contract);
            let mut subjects = Vec::new();
            let mut own_globs = BTreeSet::new();
            for skill in skills {
                let parent = skill.parent();
                // Only the largest entry gets a folder's glob. The others name their skills, and so win over it.
                if is_general
                    && globbed.insert(parent)
                    && let Some(glob) = glob_of_skills(root, parent, may_be_globbed)
                {
                    own_globs.insert(parent);
                    subjects.push(glob);
                }
                let is_broken = self.broken.contains(&skill.subject());
                if !own_globs.contains(parent) && !is_broken {
                    subjects.push(skill.subject());
                }
            }
            if !subjects.is_empty() {
                tables += &self.suite_table("", &subjects, contract);
            }
        }
        tables + &self.own_entries
    }

    fn suite_table(&self, id_line: &str, subjects: &[String], contract: &str) -> String {
        suite_table(
            id_line,
            subjects,
            contract,
            &self.runners.agent,
            LIVE_THRESHOLDS,
        )
    }
}

/// A phrase about the skill's cases, and whether they load. If they do not, `notes` gains a line.
fn describe_cases(found: &SkillWithCases, notes: &mut Vec<String>) -> (String, bool) {
    let Some(SkillCaseFile { path, case_count }) = &found.case_file else {
        return ("no case file".into(), true);
    };
    match case_count {
        Ok(cases) => (format!("{} in {path}", count(*cases, "case")), true),
        Err(error) => {
            let id = &found.skill.id;
            notes.push(format!(
                "`{id}` stays deferred until {path} is mended: {error}"
            ));
            ("its case file does not load".into(), false)
        }
    }
}

fn deferral_table(subjects: &[String], owner: &str, condition: &str) -> String {
    let subject = toml_strings(subjects);
    let owner = toml_string(owner);
    let exit_condition = toml_string(condition);
    format!(
        "
[[deferred]]
subject = {subject}
owner = {owner}
missing_evidence = \"No agent has been run with this skill.\"
exit_condition = {exit_condition}
"
    )
}
