//! Labels: what a person thinks of an answer, on its way from the HTML page to a judge's examples.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Answer, Case, Example, ExampleTurn, FileState, Observation};
use crate::digest::Digest;

/// One line of the file that the page saves.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedLabel {
    pub suite: String,
    /// The [`question_digest`] of the case when it was answered.
    pub question: Digest,
    pub example: JudgedAnswer,
    pub pass: bool,
    #[serde(default)]
    pub note: String,
}

/// Tells whether a case still asks what it did. Its id does not, since a row number shifts.
pub fn question_digest(case: &Case) -> Digest {
    Digest::of(case.input.value().to_string())
}

/// All that a judge sees of what a target did. Its keys are those of a calibration example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JudgedAnswer {
    pub case: String,
    pub answer: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<ExampleTurn>,
}

impl JudgedAnswer {
    /// It is `None` for a trial that an example cannot stand for: one that crashed, stopped early, deleted a file, or
    /// left one that is not text.
    pub fn of_trial(case: &Case, observation: &Observation) -> Option<Self> {
        if observation.turns.iter().any(Answer::crashed)
            || observation.turns.len() < case.steps.len()
            || !observation.deleted.is_empty()
        {
            return None;
        }
        let mut files = BTreeMap::new();
        for (path, state) in &observation.files {
            let FileState::Text(text) = state else {
                return None;
            };
            files.insert(path.clone(), text.clone());
        }
        let mut turns: Vec<_> = observation.turns.iter().map(ExampleTurn::of).collect();
        let answer = std::mem::take(&mut turns.last_mut()?.answer);
        if turns == [ExampleTurn::default()] {
            turns.clear();
        }
        Some(Self {
            case: case.id.clone(),
            answer,
            files,
            turns,
        })
    }

    /// Whether the example labels this very answer, for all judge oracles together.
    pub fn is_labelled_by(&self, example: &Example) -> bool {
        example.case.as_ref() == Some(&self.case)
            && example.oracle.is_none()
            && example.answer == self.answer
            && example.files == self.files
            && example.turns == self.turns
    }
}
