//! The manifest that a project has already, which `init` only adds to.

use std::{collections::BTreeSet, fs, path::Path};

use super::agent_runner::AgentChoice;
use crate::{
    error::Error,
    format::{Adapter, SuiteKind},
    manifest::{self, Project, Severity},
};

pub struct ExistingManifest {
    pub project: Project,
    text: String,
}

impl ExistingManifest {
    /// It fails on an authoring error, since what the manifest covers is then not known.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let unreadable = |error| Error::Usage(format!("cannot add to {}: {error}", path.display()));
        let project = manifest::load(path).map_err(unreadable)?;
        let text = fs::read_to_string(path).map_err(unreadable)?;
        let mut defects = project.diagnostics.clone();
        defects.retain(|defect| {
            defect.severity == Severity::Error && defect.message != manifest::NO_SUITE
        });
        if !defects.is_empty() {
            let root = project.root;
            return Err(Error::Defects { root, defects });
        }
        Ok(Self { project, text })
    }

    /// Whether a behavioral suite or a deferral speaks of the skill in `folder`, or of a part of it.
    pub fn covers(&self, folder: &str, subject: &str) -> bool {
        let manifest = &self.project.manifest;
        let suites = manifest.suites.iter();
        let evaluated = suites
            .filter(|suite| suite.kind == SuiteKind::Behavioral)
            .flat_map(|suite| &suite.subjects);
        let deferred = manifest.deferred.iter().flat_map(|owed| &owed.subject);
        evaluated.chain(deferred).any(|named| {
            let is_part = !folder.is_empty() && Path::new(named).starts_with(folder);
            is_part || named == "." || Path::new(subject).starts_with(named)
        })
    }

    /// Takes out of `files` the trigger sets that some suite has already.
    pub fn remove_trigger_sets(&self, files: &mut BTreeSet<String>) {
        for loaded in self.project.contracts.values() {
            for case in &loaded.contract.cases {
                if case
                    .trigger
                    .as_ref()
                    .is_some_and(|trigger| trigger.is_whole_case)
                {
                    files.remove(&*case.place.file);
                }
            }
        }
    }

    pub fn suite_ids(&self) -> BTreeSet<String> {
        let suites = self.project.manifest.suites.iter();
        suites.map(|suite| suite.id.clone()).collect()
    }

    pub fn has_runner(&self, name: &str) -> bool {
        self.project.manifest.runners.contains_key(name)
    }

    /// A runner that is the chosen agent, or any agent if none was chosen.
    pub fn agent_runner(&self, choice: Option<&AgentChoice>) -> Option<&String> {
        let mut runners = self.project.manifest.runners.values();
        let found = runners.find(|runner| match choice {
            Some(AgentChoice { cli, model }) => {
                runner.adapter == *cli && (model.is_none() || runner.model == *model)
            }
            None => runner.adapter.is_agent(),
        });
        found.map(|runner| &runner.name)
    }

    /// The `chat` judge that an earlier `init` wrote beside `agent`.
    pub fn api_judge_of(&self, agent: &str) -> Option<&String> {
        let runners = &self.project.manifest.runners;
        let agent = &runners[agent];
        let judge = runners.get("judge")?;
        let follows_agent = agent.url.is_none() || judge.url == agent.url;
        (agent.adapter == Adapter::Claude && judge.adapter == Adapter::Chat && follows_agent)
            .then_some(&judge.name)
    }

    /// `tables` as they must be appended, with the manifest's own line endings.
    pub fn addition(&self, tables: &str) -> Result<String, Error> {
        let separator = if self.text.ends_with('\n') { "" } else { "\n" };
        let mut addition = format!("{separator}{tables}");
        if self.text.contains("\r\n") {
            addition = addition.replace('\n', "\r\n");
        }
        // TOML cannot add a table to a list or a table that is written inline.
        match (self.text.clone() + &addition).parse::<toml::Table>() {
            Ok(_) => Ok(addition),
            Err(error) => Err(Error::Usage(format!(
                "cannot add to {}: {}; write its suites as [[suite]] and its runners as [runner.NAME]",
                self.project.manifest_path.display(),
                error.message()
            ))),
        }
    }
}
