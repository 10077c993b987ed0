//! Which files the trials of a stored run opened.

use std::collections::{BTreeSet, HashMap};

use crate::{
    error::Error,
    format::{Evaluation, Evidence, Plan, Record},
    store::RunFolder,
};

/// The files that an evaluation's trials opened, or `None` if some trial's reading was not recorded.
pub type OpenedFiles = Option<BTreeSet<String>>;

/// The files that one trial opened, if that was recorded.
struct TrialReads {
    suite_and_runner: (String, String),
    opened: Option<Vec<String>>,
}

/// The run's evaluations in their order, each with the files that it opened.
pub fn opened_files(folder: &RunFolder) -> Result<Vec<(Evaluation, OpenedFiles)>, Error> {
    let (plan, log) = folder.plan()?;
    let mut opened = HashMap::new();
    for evaluation in &plan.evaluations {
        let so_far = records_all_reads(&plan, evaluation).then(BTreeSet::new);
        opened.insert(names_of(evaluation), so_far);
    }
    log.read(
        |_, record| trial_reads(record),
        |reads| {
            if let Some(reads) = reads
                && let Some(so_far) = opened.get_mut(&reads.suite_and_runner)
            {
                match (so_far.as_mut(), reads.opened) {
                    (Some(files), Some(more)) => files.extend(more),
                    _ => *so_far = None,
                }
            }
            Ok(())
        },
    )?;
    let evaluations = plan.evaluations.into_iter().map(|evaluation| {
        let files = opened.remove(&names_of(&evaluation)).flatten();
        (evaluation, files)
    });
    Ok(evaluations.collect())
}

pub fn names_of(evaluation: &Evaluation) -> (String, String) {
    (evaluation.suite.id.clone(), evaluation.runner.name.clone())
}

/// Nothing records what `verify` programs read, or that a patch is read.
fn records_all_reads(plan: &Plan, evaluation: &Evaluation) -> bool {
    !plan.contract(evaluation).has_verify() && plan.request.patch.is_none()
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
    Some(TrialReads {
        suite_and_runner: (trial.name.suite, trial.name.runner),
        opened,
    })
}
