//! What `init` tells its user: what it found, what it wrote, and what to do next.

use super::{agent_runner::AgentChoice, pending_files::InitFile};
use crate::{
    format::Adapter,
    runner::agent_requirements,
    text::{count, inert, word},
};

/// How many skills or files get a line. The rest are counted.
const MAX_LISTED: usize = 10;

/// All that `init` has to say, gathered while it works.
pub struct InitSummary {
    manifest: String,
    agent: Option<Adapter>,
    pub(super) skills: Vec<FoundSkill>,
    /// The path of each, with the id of its suite.
    pub(super) trigger_sets: Vec<(String, String)>,
    pub(super) program: Option<FoundProgram>,
    pub(super) files: Vec<InitFile>,
    pub(super) notes: Vec<String>,
}

pub(super) struct FoundSkill {
    pub id: String,
    pub subject: String,
    /// A phrase about its cases, such as `3 cases in evals.json`.
    pub cases: String,
    /// Whether its cases load, so that it can have a suite.
    pub loads: bool,
}

pub(super) struct FoundProgram {
    pub language: &'static str,
    pub test_command: Option<String>,
    /// The contract for the program's answers.
    pub contract: String,
}

impl InitSummary {
    pub(super) fn new(manifest: &str, agent: Option<&AgentChoice>) -> Self {
        Self {
            manifest: manifest.into(),
            agent: agent.map(|agent| agent.cli),
            skills: Vec::new(),
            trigger_sets: Vec::new(),
            program: None,
            files: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// The text to print. `trialrun` is how a command for this manifest begins, and `path` is how it names the manifest.
    pub fn render(&self, trialrun: &str, path: &str) -> String {
        if self.files.is_empty() {
            let manifest = inert(&self.manifest);
            return format!(
                "{manifest} has a suite or a deferral for every skill, so nothing was added\n"
            );
        }
        let mut lines = Vec::new();
        if self.is_sample() {
            lines.push("found no SKILL.md, so this is a sample".into());
        }
        if let Some(program) = &self.program {
            lines.push(format!(
                "found a {} project, and no SKILL.md",
                program.language
            ));
        }
        let skills = self
            .skills
            .iter()
            .map(|skill| format!("found {}: {}", skill.subject, skill.cases));
        lines.extend(first_few(skills, "found", "more skill"));
        let sets = self.trigger_sets.iter();
        let sets = sets.map(|(path, suite)| format!("found {path}: a trigger set, for `{suite}`"));
        lines.extend(first_few(sets, "found", "more trigger set"));
        let files = self.files.iter().map(|file| match file {
            InitFile::Written(path) => format!("wrote {path}"),
            InitFile::Kept(path) => format!("kept  {path}"),
            InitFile::AddedTo(path) => format!("added to {path}"),
        });
        lines.extend(first_few(files, "and", "more file"));
        let notes = self.notes.iter().map(|note| format!("note: {note}"));
        lines.extend(first_few(notes, "and", "more note"));
        lines.push(String::new());
        lines.extend(self.next_steps(trialrun, path));
        // Paths and messages come from the project, and may hold control characters.
        lines.iter().map(|line| inert(line) + "\n").collect()
    }

    fn is_sample(&self) -> bool {
        self.skills.is_empty() && self.trigger_sets.is_empty() && self.program.is_none()
    }

    fn next_steps(&self, trialrun: &str, path: &str) -> Vec<String> {
        if let Some(agent) = self.agent.and_then(agent_requirements)
            && let Some(selection) = self.first_selection()
        {
            let key = agent.key_variable;
            let package = agent.npm_package;
            return vec![
                format!("next: `{trialrun} plan{selection}` counts the calls to a model"),
                format!(
                    "then: `{trialrun} run{selection}`, with {key} set and npm's {package} installed"
                ),
            ];
        }
        if let Some(program) = &self.program {
            return self.steps_for_program(program, trialrun);
        }
        if self.is_sample() {
            return vec![
                format!("next: `{trialrun} run`, which needs no key"),
                "then: change a fee in the sample's SKILL.md, and run again to see it fail".into(),
            ];
        }
        self.steps_for_deferred_skills(trialrun, path)
    }

    /// The arguments of a first live run, if there is anything to run.
    fn first_selection(&self) -> Option<String> {
        if self.is_sample() {
            return Some(String::new());
        }
        let skills = self.skills.iter().filter(|skill| skill.loads);
        match skills.min_by_key(|skill| skill.subject.matches('/').count().max(1)) {
            Some(skill) => Some(format!(" {} --against none", skill.id)),
            None => self.trigger_sets.first().map(|(_, id)| format!(" {id}")),
        }
    }

    fn steps_for_program(&self, program: &FoundProgram, trialrun: &str) -> Vec<String> {
        let write_cases = format!(
            "write a case in {}, and swap the deferral in {} for the suite below it",
            program.contract, self.manifest
        );
        match &program.test_command {
            Some(command) => vec![
                format!("next: `{trialrun} run` runs `{command}` in a confined copy"),
                format!("then: {write_cases}"),
            ],
            None => vec![
                format!("next: {write_cases}"),
                format!("then: `{trialrun} run`"),
            ],
        }
    }

    fn steps_for_deferred_skills(&self, trialrun: &str, manifest: &str) -> Vec<String> {
        let mut steps = vec![
            format!("next: `{trialrun} check` lints the skills, and needs no key"),
            format!(
                "then: to measure what they make an agent do, swap the deferral in {manifest} for what is below it"
            ),
        ];
        if self.agent.is_none() && matches!(self.files[0], InitFile::Written(_)) {
            steps.push(format!(
                "      or start again with all of them live: `rm {} && {trialrun} init --agent claude`",
                word(manifest)
            ));
        }
        steps
    }
}

fn first_few(lines: impl ExactSizeIterator<Item = String>, label: &str, noun: &str) -> Vec<String> {
    let left_out = lines.len().saturating_sub(MAX_LISTED);
    let mut shown: Vec<_> = lines.take(MAX_LISTED).collect();
    if left_out > 0 {
        shown.push(format!("{label} {}", count(left_out, noun)));
    }
    shown
}
