//! Gives each evaluation that has an `against` the commit and the files of that arm.

use std::path::Path;

use super::baseline::{self, baseline_path};
use crate::{
    error::Error,
    format::{Against, Evaluation, Outline, Stage, result::Problem},
    git::Git,
    layer::Layer,
    manifest::{Diagnostic, Severity},
    oracle::Scorer,
    stage::{
        check::{CheckedProject, PlannedRun},
        digest::subject_digest_as_project,
        trials::second_arm,
    },
};

const ACCEPT_AGAIN: &str = "After a rename, run and accept the suite again";

struct SecondArm {
    commit: Option<String>,
    files: Layer,
}

enum NoSecondArm {
    /// The suite has nothing to be compared with, and runs alone.
    Absent(String),
    /// What was asked for cannot be done.
    Refused(String),
    Failed(Error),
}

/// A suite that has nothing to be compared with runs alone. It is an error if `--against` finds none that has.
pub fn add_second_arms(planned: &mut PlannedRun) -> Result<(), Error> {
    let PlannedRun {
        checked,
        plan,
        second_arms,
        ..
    } = planned;
    if !plan.request.reaches(Stage::Preflight) {
        return Ok(());
    }
    let mut warnings = Vec::new();
    for evaluation in &mut plan.evaluations {
        let Some(against) = evaluation.suite.against.clone() else {
            continue;
        };
        let suite = evaluation.suite.id.clone();
        let runner = evaluation.runner.name.clone();
        let failure =
            format!("suite `{suite}` on `{runner}` cannot be measured against `{against}`");
        match find(checked, evaluation, &against) {
            Ok(arm) => {
                evaluation.against_commit = arm.commit;
                second_arms.insert((suite, runner), arm.files);
            }
            Err(NoSecondArm::Absent(why)) => {
                evaluation.suite.against = None;
                // The first baseline must come from a run without one.
                if against == Against::Baseline {
                    evaluation.suite.lift = None;
                    evaluation.suite.assertion_lift = None;
                }
                warnings.push(Diagnostic {
                    severity: Severity::Warning,
                    ..Diagnostic::new(
                        &evaluation.suite.place,
                        format!("{failure}: {why}"),
                        "it runs with one arm",
                    )
                });
            }
            Err(NoSecondArm::Refused(why)) => {
                return Err(Error::Usage(format!("{failure}: {why}")));
            }
            Err(NoSecondArm::Failed(error)) => return Err(error),
        }
    }
    if plan.request.against.is_some() && second_arms.is_empty() && !plan.evaluations.is_empty() {
        return Err(Error::Usage(match warnings.pop() {
            Some(warning) => warning.message,
            None => "--against needs whole suites, and the smoke tier tries one case".into(),
        }));
    }
    plan.warnings.extend(warnings.iter().map(Problem::from));
    checked.warnings.append(&mut warnings);
    Ok(())
}

fn find(
    checked: &CheckedProject,
    evaluation: &Evaluation,
    against: &Against,
) -> Result<SecondArm, NoSecondArm> {
    if !evaluation.launches_target() {
        return Err(NoSecondArm::Absent("its answers are recorded".into()));
    }
    if *against == Against::NoSubject && asks_only_for_triggers(checked, evaluation) {
        return Err(NoSecondArm::Absent(
            "it asks only about the skill's own use".into(),
        ));
    }
    let arm = match against {
        Against::NoSubject => SecondArm {
            commit: None,
            files: second_arm::without_subject(checked, evaluation),
        },
        Against::Revision(revision) => {
            at_revision(checked, evaluation, revision).map_err(NoSecondArm::Refused)?
        }
        Against::Baseline => {
            let baseline = baseline::read(
                &checked.project,
                &evaluation.suite.id,
                &evaluation.runner.name,
            )
            .map_err(NoSecondArm::Failed)?
            .ok_or(NoSecondArm::Absent(
                "it has no baseline; `trialrun accept` makes one".into(),
            ))?;
            as_accepted(checked, evaluation, &baseline.outline).map_err(NoSecondArm::Refused)?
        }
    };
    if let Some(folder) = second_arm::first_provisioned(checked, evaluation) {
        return Err(NoSecondArm::Refused(format!(
            "`provision` would give that arm today's {folder}, which is part of the subject: build it in the suite's \
             `setup`, or narrow the subject"
        )));
    }
    if *against == Against::NoSubject {
        if arm.files.is_empty() {
            return Err(NoSecondArm::Absent(
                "it has no `subject` to take away".into(),
            ));
        }
    } else if let Some(path) = second_arm::first_missing(checked, evaluation, &arm.files) {
        let why = format!("that commit has no {path}");
        // A new skill has no past to compare with. A suite with a baseline has, and must not lose its gate.
        return Err(match against {
            Against::Baseline => NoSecondArm::Refused(format!("{why}. {ACCEPT_AGAIN}")),
            _ => NoSecondArm::Absent(why),
        });
    }
    if let Some(path) = second_arm::first_bypassed(checked, evaluation, &arm.files) {
        return Err(NoSecondArm::Refused(format!(
            "the runner's `read` or `home` would give that arm today's {path}: narrow it"
        )));
    }
    Ok(arm)
}

fn asks_only_for_triggers(checked: &CheckedProject, evaluation: &Evaluation) -> bool {
    let contract = &checked.project.contracts[&evaluation.suite.contract].contract;
    let scorer = Scorer::new(&evaluation.suite, contract);
    let mut cases = contract.cases.iter();
    cases.all(|case| case.trigger.is_some() && !scorer.counts_in_lift(case))
}

fn at_revision(
    checked: &CheckedProject,
    evaluation: &Evaluation,
    revision: &str,
) -> Result<SecondArm, String> {
    let commit = Git::in_project(&checked.project.root)
        .resolve_commit(revision)
        .map_err(|why| {
            format!("that is not `none`, `baseline` or a commit of this clone ({why}); a shallow one needs `git fetch --unshallow`")
        })?;
    Ok(SecondArm {
        files: second_arm::at_commit(checked, evaluation, &commit)?,
        commit: Some(commit),
    })
}

/// A run is often accepted before its edits are committed, and a squashed branch loses its commits. So where the run's
/// own commit lacks the subject that it measured, the one that stored the baseline stands in.
fn as_accepted(
    checked: &CheckedProject,
    evaluation: &Evaluation,
    baseline: &Outline,
) -> Result<SecondArm, String> {
    let project = &checked.project;
    let path = baseline_path(project, &baseline.suite, &baseline.runner.name);
    let subjects = &evaluation.suite.subjects;
    for commit in baseline
        .commit
        .clone()
        .into_iter()
        .chain(last_commit_of(&project.root, &path))
    {
        let Ok(arm) = at_revision(checked, evaluation, &commit) else {
            continue;
        };
        let tree = checked.tree.with_layer(&arm.files);
        if subject_digest_as_project(&tree, subjects) == baseline.digests.subject {
            return Ok(arm);
        }
    }
    Err(format!(
        "this clone has no commit with the subject that the baseline measured. Fetch the whole history, commit the \
         baseline with that subject, or name a revision. {ACCEPT_AGAIN}"
    ))
}

fn last_commit_of(root: &Path, file: &Path) -> Option<String> {
    let arguments = ["log", "-1", "--format=%H", "--", file.to_str()?];
    let commit = Git::in_project(root).line(&arguments).ok()?;
    (!commit.is_empty()).then_some(commit)
}
