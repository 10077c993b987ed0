//! What is to be optimized, and the checks that an honest verdict can come of it.

use super::description;
use crate::{
    error::Error,
    format::{Adapter, Evaluation, Split, Suite, SuiteKind},
    manifest::Project,
    stage::{
        check::{CheckedProject, PlannedRun},
        digest::{matching_files, text_of},
    },
};

pub struct Goal {
    /// The file to rewrite, as a path from the root.
    pub file: String,
    /// The name of the runner that proposes rewrites.
    pub proposer: String,
    pub max_rounds: Option<usize>,
    /// Whether the user has kept the proposer to a skill's description.
    pub description_only: bool,
    /// Whether the proposer's earlier replies are taken, and not paid for again.
    pub resume: bool,
}

impl Goal {
    /// Whether only a skill's description may change. A routing suite measures nothing else of a skill.
    pub(super) fn keeps_to_description(&self, suite: &Suite, text: &str) -> Result<bool, Error> {
        let has_description = description::entry(text).is_some();
        if self.description_only && !has_description {
            return Err(Error::Usage(format!(
                "--description-only needs a `description` in the front matter of {}",
                self.file
            )));
        }
        Ok(self.description_only || (has_description && suite.kind == SuiteKind::Routing))
    }

    /// Checks the goal against a plan, and gives the file's text. From then on the plan has exactly one evaluation.
    pub(super) fn original_text(&self, planned: &PlannedRun) -> Result<String, Error> {
        let [evaluation] = &planned.plan.evaluations[..] else {
            return Err(Error::Usage(
                "`optimize` takes one suite on one runner; choose the runner with --runner".into(),
            ));
        };
        let checked = &planned.checked;
        self.require_usable_runners(&checked.project, evaluation)?;
        require_held_out_case(&checked.project, &evaluation.suite)?;
        self.require_rewritable_file(checked, &evaluation.suite)?;
        text_of(&checked.tree, &self.file).ok_or_else(|| {
            Error::Usage(format!(
                "--file {} is not a UTF-8 text file that the target can see; paths start at the root",
                self.file
            ))
        })
    }

    fn require_usable_runners(
        &self,
        project: &Project,
        evaluation: &Evaluation,
    ) -> Result<(), Error> {
        let runners = &project.manifest.runners;
        if !runners.contains_key(&self.proposer) {
            let known: Vec<_> = runners.keys().map(String::as_str).collect();
            return Err(Error::Usage(format!(
                "--with `{}` is not a runner of the manifest, which has {}",
                self.proposer,
                known.join(", ")
            )));
        }
        for name in [&self.proposer, &evaluation.runner.name] {
            if runners[name].adapter == Adapter::Records {
                return Err(Error::Usage(format!(
                    "runner `{name}` only reads records, so it can neither write nor try a candidate"
                )));
            }
        }
        Ok(())
    }

    fn require_rewritable_file(
        &self,
        checked: &CheckedProject,
        suite: &Suite,
    ) -> Result<(), Error> {
        let file = &self.file;
        let path = checked.project.root.join(file);
        let fixtures = matching_files(&checked.tree, &suite.fixtures);
        let is_fixture = fixtures.iter().any(|(fixture, _)| fixture == file);
        if is_fixture || checked.project.withheld.contains(&path) {
            return Err(Error::Usage(format!(
                "{file} is part of the evaluation, which a proposer may not change"
            )));
        }
        // Under another name, a file of the evaluation would get past the check above.
        if path.canonicalize().is_ok_and(|real| real != path) {
            return Err(Error::Usage(format!(
                "{file} is not a plain path; name the file itself, without links or `..`"
            )));
        }
        Ok(())
    }
}

fn require_held_out_case(project: &Project, suite: &Suite) -> Result<(), Error> {
    let cases = &project.contracts[&suite.contract].contract.cases;
    if cases.iter().any(|case| case.split == Split::HeldOut) {
        return Ok(());
    }
    Err(Error::Usage(format!(
        "suite `{}` has no held-out case, so nothing could tell an improvement from overfitting; give some cases \
         split = \"held-out\"",
        suite.id
    )))
}
