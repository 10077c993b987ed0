//! Which suites an edit could change, from what their last trials read.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
};

use super::edits::Edits;
use crate::{
    cli::options::find_run,
    digest::Digest,
    error::Error,
    format::{
        Evaluation, Evidence, Plan, Record, Request,
        result::{Digests, RunResult},
    },
    manifest::Project,
};

/// What each suite's last run depended on, by suite and runner.
#[derive(Default)]
pub struct Known(HashMap<(String, String), Dependencies>);

struct Dependencies {
    definition: Digest,
    workspace: Digest,
    /// `None` if some trial's reading was not recorded.
    opened: Option<BTreeSet<String>>,
    passed: bool,
}

impl Known {
    /// `request`, narrowed to the suites that `edits` could change; `None` if there are none.
    pub fn affected(
        &self,
        project: &Project,
        mut request: Request,
        edits: &Edits,
    ) -> Result<Option<Request>, Error> {
        if self.0.is_empty() || edits.of_manifest {
            return Ok(Some(request));
        }
        let evaluations = crate::driver::plan(project.clone(), &request)?
            .plan
            .evaluations;
        let is_affected = |now: &&Evaluation| {
            let Some(then) = self.0.get(&key(now)) else {
                return true;
            };
            let was_read = || {
                then.opened
                    .as_ref()
                    .is_none_or(|opened| !opened.is_disjoint(&edits.paths))
            };
            // A red suite may have been waiting for just the file that has come.
            let is_news = || was_read() || (edits.of_layout && !then.passed);
            let records = project.manifest.runners[&now.runner.name].path.as_ref();
            let records = records.and_then(|path| project.root.join(path).canonicalize().ok());
            let has_new_records = records.is_some_and(|file| {
                edits
                    .paths
                    .iter()
                    .any(|path| project.root.join(path) == file)
            });
            has_new_records
                || then.definition != definition(now)
                || (then.workspace != now.digests.workspace && is_news())
        };
        let mut suites: Vec<_> = evaluations
            .iter()
            .filter(is_affected)
            .map(|now| now.suite.id.clone())
            .collect();
        let (any, all) = (!suites.is_empty(), suites.len() == evaluations.len());
        suites.dedup();
        if !all {
            request.suites = suites;
        }
        Ok(any.then_some(request))
    }

    pub fn learn(&mut self, root: &Path, result: &RunResult) -> Result<(), Error> {
        let Some(run) = &result.run else {
            return Ok(());
        };
        let (plan, log): (Plan, _) = find_run(root, Some(run))?.plan()?;
        for (evaluation, suite) in plan.evaluations.iter().zip(&result.suites) {
            // Nothing records what `verify` programs read, or that a patch is read.
            let contract = plan.contract(evaluation);
            let is_audited = contract.verify.is_empty()
                && contract.cases.iter().all(|case| case.verify.is_empty())
                && plan.request.patch.is_none();
            let dependencies = Dependencies {
                definition: definition(evaluation),
                workspace: evaluation.digests.workspace,
                opened: is_audited.then(BTreeSet::new),
                passed: suite.verdict.exit() == 0,
            };
            self.0.insert(key(evaluation), dependencies);
        }
        let reading = |_, record| {
            let Record::Trial(trial) = record else {
                return None;
            };
            let opened = match trial.evidence {
                Evidence::Observed(seen) if seen.replies.is_empty() => seen.opened,
                _ => None,
            };
            // A hollow answer launches nothing.
            (trial.launches > 0 || opened.is_some())
                .then_some(((trial.name.suite, trial.name.runner), opened))
        };
        log.read(reading, |reading| {
            if let Some((known, opened)) =
                reading.and_then(|(key, opened)| Some((self.0.get_mut(&key)?, opened)))
            {
                known.opened = known.opened.take().zip(opened).map(|(mut all, more)| {
                    all.extend(more);
                    all
                });
            }
            Ok(())
        })?;
        Ok(())
    }
}

fn key(evaluation: &Evaluation) -> (String, String) {
    (evaluation.suite.id.clone(), evaluation.runner.name.clone())
}

/// Of its contract, prompts, fixtures, subject and programs.
fn definition(evaluation: &Evaluation) -> Digest {
    Digest::of_json(&Digests {
        workspace: Digest::default(),
        ..evaluation.digests
    })
}
