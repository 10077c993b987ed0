//! Finds the subjects and skills that no trial would get, so that a run would say nothing about them.

use std::{collections::BTreeSet, path::Path};

use super::own_workspace::fixture_folder;
use crate::{
    command_line::words_of,
    format::{Adapter, Contract, Suite},
    manifest::{Diagnostic, Project, RunnerSettings, SKILL_FILE},
    runner::TrialSkills,
    sandbox::FileTree,
    stage::digest::{inlined_files, matching_files},
};

/// A patch may well take the subject away, so this looks at the project without one.
pub fn diagnostics(
    project: &Project,
    tree: &FileTree,
    suite: &Suite,
    runner: &RunnerSettings,
) -> Vec<Diagnostic> {
    let reach = Reach {
        project,
        tree: &FileTree::new(tree.snapshot.clone()),
        suite,
        runner,
        contract: &project.contracts[&suite.contract].contract,
    };
    let mut found = Vec::from_iter(reach.empty_fixture());
    for subject in &suite.subjects {
        // One that does not exist has been reported already.
        if project.root.join(subject).exists() && !reach.is_copied_by_home(subject) {
            found.extend(
                reach
                    .left_out(subject)
                    .or_else(|| reach.outside_workspace(subject)),
            );
        }
    }
    if found.is_empty() && runner.adapter.is_agent() {
        found.extend(reach.unknown_skills());
    }
    found.extend(reach.runner_without_skills());
    found
}

struct Reach<'a> {
    project: &'a Project,
    tree: &'a FileTree,
    suite: &'a Suite,
    runner: &'a RunnerSettings,
    contract: &'a Contract,
}

impl Reach<'_> {
    fn empty_fixture(&self) -> Option<Diagnostic> {
        let folder = fixture_folder(self.suite)?;
        if !self.tree.files_below(folder).is_empty() {
            return None;
        }
        let message = format!("the workspace `{folder}` has no file that a trial may get");
        let help = "files that are ignored, excluded or withheld do not count; for none, write workspace = \"empty\"";
        Some(Diagnostic::new(&self.suite.place, message, help))
    }

    fn is_copied_by_home(&self, subject: &str) -> bool {
        let subject = self.project.root.join(subject);
        let mut sources = self.runner.home.values();
        sources.any(|source| subject.starts_with(source) || source.starts_with(&subject))
    }

    /// A program says so when it lacks a file, but an agent carries on without it.
    fn left_out(&self, subject: &str) -> Option<Diagnostic> {
        if !self.runner.installs_skills() {
            return None;
        }
        let skill_file = format!("{subject}/{SKILL_FILE}");
        if self.tree.file(&skill_file).is_some() {
            return None;
        }
        let lacks_skill = self.project.root.join(&skill_file).is_file();
        let mut provisioned = self.project.manifest.workspace.provision.iter();
        let may_come_later = self.suite.setup.is_some()
            || provisioned.any(|folder| Path::new(subject).starts_with(folder));
        let paths = [subject.into(), self.tree.real_path(subject)];
        if !lacks_skill && (may_come_later || !matching_files(self.tree, &paths).is_empty()) {
            return None;
        }
        let missing = if lacks_skill { &skill_file } else { subject };
        let message = format!(
            "the agent would never get the subject: `{missing}` is ignored, excluded, withheld or a link out of the project"
        );
        let help =
            "take it out of .gitignore or `workspace.exclude`, or name the copy that is tracked";
        Some(Diagnostic::new(&self.suite.place, message, help))
    }

    fn outside_workspace(&self, subject: &str) -> Option<Diagnostic> {
        self.suite.workspace.as_ref()?;
        if !self.runner.adapter.is_agent() && self.runner.command.is_empty() {
            return None;
        }
        let mut given = words_of(&self.runner.command);
        given.extend(
            self.suite
                .setup
                .iter()
                .flat_map(|setup| words_of(&setup.command)),
        );
        given.extend(inlined_files(self.contract).into_iter().cloned());
        given.extend(fixture_folder(self.suite).map(String::from));
        let overlaps = |path: &String| {
            subject == "."
                || Path::new(path).starts_with(subject)
                || Path::new(subject).starts_with(path)
        };
        let is_installed = self.runner.installs_skills()
            && TrialSkills::of(self.suite, self.tree, None).install_path(subject);
        if is_installed || given.iter().any(overlaps) {
            return None;
        }
        let message = format!(
            "`workspace` leaves out the subject `{subject}`, and runner `{}` does not install it",
            self.runner.name
        );
        let help = "remove `workspace`, or copy the subject with the runner's `home`";
        Some(Diagnostic::new(&self.suite.place, message, help))
    }

    fn runner_without_skills(&self) -> Option<Diagnostic> {
        if !matches!(self.runner.adapter, Adapter::Chat | Adapter::Mcp) {
            return None;
        }
        let mut cases = self.contract.cases.iter();
        let case = cases.find(|case| {
            case.trigger
                .as_ref()
                .is_some_and(|trigger| trigger.is_whole_case)
        })?;
        let message = format!(
            "this case asks whether a skill loads, and runner `{}` has none",
            self.runner.name
        );
        Some(Diagnostic::new(
            &case.place,
            message,
            "run it on `claude`, `codex`, `gemini` or `acp`",
        ))
    }

    /// A case that waits for a skill which is not there would fail, or pass, whatever the agent does.
    fn unknown_skills(&self) -> Vec<Diagnostic> {
        let mut names = BTreeSet::new();
        let mut found = Vec::new();
        for case in &self.contract.cases {
            let Some(trigger) = case
                .trigger
                .as_deref()
                .filter(|trigger| trigger.is_whole_case)
            else {
                continue;
            };
            if !names.insert(&trigger.skill) {
                continue;
            }
            let skills = TrialSkills::of(self.suite, self.tree, Some(trigger));
            let id = &self.suite.id;
            let message = match &trigger.skill {
                Some(name) if skills.called(name).is_none() => {
                    format!(
                        "this case is about the skill `{name}`, which suite `{id}` does not install"
                    )
                }
                None if skills.skills.is_empty() => {
                    format!("this case is about the suite's skill, and suite `{id}` has none")
                }
                _ => continue,
            };
            let help = "name the skill's folder in the suite's `subject`";
            found.push(Diagnostic::new(&case.place, message, help));
        }
        found
    }
}
