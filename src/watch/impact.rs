//! Finds the suites that an edit could change, from what their last trials read.
//!
//! A suite must run again if its definition has changed, which its digests tell. A change to its workspace is less
//! clear, since that is usually most of the project. It counts only if a trial of the suite's last run opened one of the
//! edited files. Wherever that is not known, the suite runs: a needless run is better than a stale verdict.

use std::collections::{BTreeSet, HashMap};

use super::changes::FileChanges;
use crate::{
    digest::Digest,
    error::Error,
    exit::Exit,
    format::{
        Evaluation, Evidence, Plan, Record, Request,
        result::{Digests, RunResult},
    },
    manifest::Project,
    store::RunFolder,
};

/// What the last run of each suite, on each of its runners, depended on.
#[derive(Default)]
pub struct SuiteDependencies {
    last_runs: HashMap<SuiteOnRunner, LastRun>,
}

#[derive(PartialEq, Eq, Hash)]
struct SuiteOnRunner {
    suite: String,
    runner: String,
}

impl SuiteOnRunner {
    fn of(evaluation: &Evaluation) -> Self {
        Self {
            suite: evaluation.suite.id.clone(),
            runner: evaluation.runner.name.clone(),
        }
    }
}

struct LastRun {
    definition: Digest,
    workspace: Digest,
    /// The files that its trials opened, or `None` if some trial's reading was not recorded.
    opened: Option<BTreeSet<String>>,
    passed: bool,
}

/// The files that one trial opened, if that was recorded.
struct TrialReads {
    owner: SuiteOnRunner,
    opened: Option<Vec<String>>,
}

impl SuiteDependencies {
    /// Whether no suite can be ruled out, so that there is no use in planning for [`SuiteDependencies::narrow`].
    pub fn must_run_all(&self, changes: &FileChanges) -> bool {
        self.last_runs.is_empty() || changes.manifest_changed
    }

    /// Narrows `request`, whose plan is `plan`, to the suites that `changes` could affect. Gives `None` if there are none.
    pub fn narrow(
        &self,
        mut request: Request,
        project: &Project,
        plan: &Plan,
        changes: &FileChanges,
    ) -> Option<Request> {
        let mut affected = Vec::new();
        for evaluation in &plan.evaluations {
            if self.is_affected(project, evaluation, changes) {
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
        let (plan, log) = folder.plan()?;
        for (evaluation, suite) in plan.evaluations.iter().zip(&result.suites) {
            let last_run = LastRun {
                definition: definition_digest(evaluation),
                workspace: evaluation.digests.workspace,
                opened: records_all_reads(&plan, evaluation).then(BTreeSet::new),
                passed: suite.verdict.exit_status() == Exit::Success,
            };
            self.last_runs
                .insert(SuiteOnRunner::of(evaluation), last_run);
        }
        log.read(
            |_, record| trial_reads(record),
            |reads| {
                if let Some(reads) = reads {
                    self.add_reads(reads);
                }
                Ok(())
            },
        )?;
        Ok(())
    }

    fn add_reads(&mut self, reads: TrialReads) {
        let Some(last_run) = self.last_runs.get_mut(&reads.owner) else {
            return;
        };
        match (&mut last_run.opened, reads.opened) {
            (Some(so_far), Some(opened)) => so_far.extend(opened),
            _ => last_run.opened = None,
        }
    }

    fn is_affected(
        &self,
        project: &Project,
        evaluation: &Evaluation,
        changes: &FileChanges,
    ) -> bool {
        let Some(last_run) = self.last_runs.get(&SuiteOnRunner::of(evaluation)) else {
            return true;
        };
        if has_new_records(project, evaluation, changes)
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

/// Whether the runner reads its answers from a file of records, and that file was edited.
fn has_new_records(project: &Project, evaluation: &Evaluation, changes: &FileChanges) -> bool {
    let Some(path) = &project.manifest.runners[&evaluation.runner.name].path else {
        return false;
    };
    let Ok(records_file) = project.root.join(path).canonicalize() else {
        return false;
    };
    changes
        .paths
        .iter()
        .any(|path| project.root.join(path) == records_file)
}

/// Nothing records what `verify` programs read, or that a patch is read.
fn records_all_reads(plan: &Plan, evaluation: &Evaluation) -> bool {
    let contract = plan.contract(evaluation);
    let mut verify_programs = contract
        .cases
        .iter()
        .flat_map(|case| contract.verify_for(case));
    verify_programs.next().is_none() && plan.request.patch.is_none()
}

/// Gives `None` for a record that cannot have read anything.
fn trial_reads(record: Record) -> Option<TrialReads> {
    let Record::Trial(trial) = record else {
        return None;
    };
    let opened = match trial.evidence {
        Evidence::Observed(observation) if observation.replies.is_empty() => observation.opened,
        _ => None,
    };
    // A hollow answer launches nothing.
    if trial.launches == 0 && opened.is_none() {
        return None;
    }
    let owner = SuiteOnRunner {
        suite: trial.name.suite,
        runner: trial.name.runner,
    };
    Some(TrialReads { owner, opened })
}

/// One digest of a suite's contract, prompts, fixtures, subject and programs: all that it has but the workspace.
fn definition_digest(evaluation: &Evaluation) -> Digest {
    Digest::of_json(&Digests {
        workspace: Digest::default(),
        ..evaluation.digests
    })
}
