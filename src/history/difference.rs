//! What is not the same in the set-up of two runs.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::format::Outline;

/// One part of the set-up that has changed. It is shown and serialised as the name of that part.
#[derive(Clone, Debug, PartialEq)]
pub enum SetupDifference {
    Contract,
    Fixtures,
    Prompts,
    Subject,
    Workspace,
    Runner,
    Model {
        before: String,
        after: String,
    },
    /// The judge's settings, or the oracle programs.
    Referee,
    /// The thresholds, or the floors of catch rates.
    Thresholds,
    Repetitions,
    Mode,
    ScorerVersion,
    /// The set of cases. Only a trend names it, since a comparison lists the cases themselves.
    Cases,
}

impl fmt::Display for SetupDifference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let name = match self {
            Self::Contract => "contract",
            Self::Fixtures => "fixtures",
            Self::Prompts => "prompts",
            Self::Subject => "subject",
            Self::Workspace => "workspace",
            Self::Runner => "runner",
            Self::Model { before, after } => {
                return write!(formatter, "model ({before} to {after})");
            }
            Self::Referee => "judge or oracle programs",
            Self::Thresholds => "thresholds",
            Self::Repetitions => "repetitions",
            Self::Mode => "mode",
            Self::ScorerVersion => "scorer version",
            Self::Cases => "cases",
        };
        formatter.write_str(name)
    }
}

impl Serialize for SetupDifference {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The parts that differ, in the order in which reports name them.
pub fn differences(before: &Outline, after: &Outline) -> Vec<SetupDifference> {
    let old = &before.digests;
    let new = &after.digests;
    let model = SetupDifference::Model {
        before: model_name(before).into(),
        after: model_name(after).into(),
    };
    let same_bounds = before.thresholds == after.thresholds && before.floors == after.floors;
    let parts = [
        (SetupDifference::Contract, old.contract == new.contract),
        (SetupDifference::Fixtures, old.fixtures == new.fixtures),
        (SetupDifference::Prompts, old.prompts == new.prompts),
        (SetupDifference::Subject, old.subject == new.subject),
        (SetupDifference::Workspace, old.workspace == new.workspace),
        (SetupDifference::Runner, is_same_runner(before, after)),
        (model, model_name(before) == model_name(after)),
        (SetupDifference::Referee, old.referee == new.referee),
        (SetupDifference::Thresholds, same_bounds),
        (
            SetupDifference::Repetitions,
            before.repetitions == after.repetitions,
        ),
        (SetupDifference::Mode, before.mode == after.mode),
        (
            SetupDifference::ScorerVersion,
            before.scorer_version == after.scorer_version,
        ),
    ];
    parts
        .into_iter()
        .filter(|(_, is_same)| !is_same)
        .map(|(part, _)| part)
        .collect()
}

pub fn names(differences: &[SetupDifference]) -> Vec<String> {
    differences.iter().map(ToString::to_string).collect()
}

fn model_name(outline: &Outline) -> &str {
    outline.runner.model.as_deref().unwrap_or("none")
}

/// A runner's digest covers its model, so it tells of other changes only while the model is the same.
fn is_same_runner(before: &Outline, after: &Outline) -> bool {
    before.runner.name == after.runner.name
        && before.runner.version == after.runner.version
        && (before.runner.digest == after.runner.digest || model_name(before) != model_name(after))
}
