//! What `init` tells its user: what it found, what it wrote, and what to do next.

use super::{Agent, draft::Written};
use crate::{
    format::Adapter,
    report::text::{inert, word},
    runner::agent_needs,
};

pub struct Account {
    manifest: String,
    agent: Option<Adapter>,
    pub skills: Vec<Found>,
    pub files: Written,
    pub notes: Vec<String>,
}

pub struct Found {
    pub subject: String,
    pub cases: String,
    pub live: bool,
}

impl Account {
    pub fn new(manifest: &str, agent: Option<&Agent>) -> Self {
        let agent = agent.map(|agent| agent.cli);
        Self {
            manifest: manifest.into(),
            agent,
            skills: Vec::new(),
            files: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// `trialrun` is how a command for this manifest begins.
    pub fn render(&self, trialrun: &str) -> String {
        let mut lines = Vec::new();
        if self.skills.is_empty() {
            lines.push("found no SKILL.md, so this is a sample".into());
        }
        lines.extend(
            self.skills
                .iter()
                .map(|skill| format!("found {}: {}", skill.subject, skill.cases)),
        );
        lines.extend(
            self.files
                .iter()
                .map(|(path, new)| format!("{} {path}", if *new { "wrote" } else { "kept " })),
        );
        lines.extend(self.notes.iter().map(|note| format!("note: {note}")));
        lines.push(String::new());
        lines.extend(self.next_steps(trialrun));
        lines.iter().map(|line| inert(line) + "\n").collect()
    }

    fn next_steps(&self, trialrun: &str) -> Vec<String> {
        let (manifest, is_sample) = (&self.manifest, self.skills.is_empty());
        let swap = format!("swap its deferral in {manifest} for the suite below it");
        match self.agent.and_then(agent_needs) {
            Some((key, package)) if is_sample || self.skills.iter().any(|skill| skill.live) => {
                vec![
                    format!(
                        "next: `{trialrun} plan` counts the launches, each of which calls a model"
                    ),
                    format!("then: `{trialrun} run`, with {key} set and npm's {package} installed"),
                ]
            }
            _ if is_sample => vec![
                format!("next: `{trialrun} run`, which needs no key"),
                "then: change a fee in the sample's SKILL.md, and run again to see it fail".into(),
            ],
            agent => {
                let all = format!(
                    "      or start again with all of them live: `rm {} && {trialrun} init --agent claude`",
                    word(manifest)
                );
                let steps = [
                    format!(
                        "next: `{trialrun} run` checks front matter and file references, and needs no key"
                    ),
                    format!("then: to measure what a skill makes an agent do, {swap}"),
                ];
                steps
                    .into_iter()
                    .chain(agent.is_none().then_some(all))
                    .collect()
            }
        }
    }
}
