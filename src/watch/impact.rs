//! Finds the suites that an edit could change, from what their last trials read.
//!
//! A suite must run again if its definition has changed, which its digests tell. A change to its workspace is less
//! clear, since that is usually most of the project. It counts only if a trial of the suite's last run opened one of the
//! edited files. Wherever that is not known, the suite runs: a needless run is better than a stale verdict.

use std::collections::HashMap;

use super::changes::FileChanges;
use crate::{
    digest::Digest,
    error::Error,
    exit::Exit,
    format::{
        Evaluation, Request,
        result::{Digests, RunResult},
    },
    history::{NamedInputs, OpenedFiles, names_of, opened_files},
    stage::check::{CheckedProject, PlannedRun},
    store::RunFolder,
};

/// What the last run of each suite, on each of its runners, depended on.
#[derive(Default)]
pub struct SuiteDependencies {
    last_runs: HashMap<(String, String), LastRun>,
}

struct LastRun {
    definition: Digest,
    workspace: Digest,
    opened: OpenedFiles,
    passed: bool,
}

impl SuiteDependencies {
    /// Whether no suite can be ruled out, so that there is no use in planning for [`SuiteDependencies::narrow`].
    pub fn must_run_all(&self, changes: &FileChanges) -> bool {
        self.last_runs.is_empty() || changes.manifest_changed
    }

    /// Narrows `request`, whose plan is `planned`, to the suites that `changes` could affect. Gives `None` if there are none.
    pub fn narrow(
        &self,
        mut request: Request,
        planned: &PlannedRun,
        changes: &FileChanges,
    ) -> Option<Request> {
        let plan = &planned.plan;
        let mut affected = Vec::new();
        for evaluation in &plan.evaluations {
            if self.is_affected(&planned.checked, evaluation, changes) {
                affected.push(evaluation.suite.id.clone());
            }
        }
        if affected.is_empty() {
            return None;
        }
        // A request that loses nothing stays as the user made it.
        if affected.len() < plan.evaluations.len() {
            affected.dedup();
            request.suites = affected;
        }
        Some(request)
    }

    /// Remembers what the run in `folder` depended on, in place of its suites' earlier runs.
    pub fn record_run(&mut self, folder: &RunFolder, result: &RunResult) -> Result<(), Error> {
        for ((evaluation, opened), suite) in opened_files(folder)?.into_iter().zip(&result.suites) {
            let last_run = LastRun {
                definition: definition_digest(&evaluation),
                workspace: evaluation.digests.workspace,
                opened,
                passed: suite.verdict.exit_status() == Exit::Success,
            };
            self.last_runs.insert(names_of(&evaluation), last_run);
        }
        Ok(())
    }

    fn is_affected(
        &self,
        checked: &CheckedProject,
        evaluation: &Evaluation,
        changes: &FileChanges,
    ) -> bool {
        let Some(last_run) = self.last_runs.get(&names_of(evaluation)) else {
            return true;
        };
        // The records of a `records` runner are in no digest.
        let named = NamedInputs::of(&checked.project, &checked.tree, evaluation);
        let has_records = !evaluation.launches_target();
        if (has_records && changes.paths.iter().any(|path| named.include(path)))
            || last_run.definition != definition_digest(evaluation)
        {
            return true;
        }
        if last_run.workspace == evaluation.digests.workspace {
            return false;
        }
        let may_have_read_edit = match &last_run.opened {
            Some(opened) => !opened.is_disjoint(&changes.paths),
            None => true,
        };
        // A red suite may have been waiting for just the file that has come.
        may_have_read_edit || (changes.added_or_removed && !last_run.passed)
    }
}

/// One digest of a suite's contract, prompts, fixtures, subject and programs: all that it has but the workspace.
fn definition_digest(evaluation: &Evaluation) -> Digest {
    Digest::of_json(&Digests {
        workspace: Digest::default(),
        ..evaluation.digests
    })
}
