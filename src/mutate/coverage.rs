//! What the edits' outcomes say of each line of the source.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Mutant, Mutation};
use crate::stage::result::{ProbeResult, ProbeState, Unqualified};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileCoverage {
    pub file: String,
    pub caught: usize,
    /// All that were selected, whatever became of them.
    pub edits: usize,
    /// `caught` ÷ `edits`.
    pub score: f64,
    /// Every line of the file.
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Line {
    pub number: u32,
    pub text: String,
    /// Absent where no edit tests it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<LineStatus>,
    /// Those that start on it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<EditOutcome>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EditOutcome {
    /// Its probe's.
    pub id: String,
    pub status: LineStatus,
    pub change: String,
}

/// Where a line's edits disagree, the later variant wins: an edit that went unmeasured might have been a miss.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum LineStatus {
    Unread,
    NoEffect,
    Protected,
    Unmeasured,
    Unprotected,
}

crate::display_as_serialized!(LineStatus);

impl LineStatus {
    fn of(probe: &ProbeResult) -> Self {
        match (probe.state, probe.reason) {
            (ProbeState::Caught, _) => Self::Protected,
            (ProbeState::Missed, _) => Self::Unprotected,
            (_, Some(Unqualified::NoEffect)) => Self::NoEffect,
            (_, Some(Unqualified::Unread)) => Self::Unread,
            _ => Self::Unmeasured,
        }
    }
}

impl Mutation {
    /// Each file that has an edit among `probes`.
    pub fn coverage(&self, probes: &[ProbeResult]) -> Vec<FileCoverage> {
        let statuses: HashMap<_, _> = probes
            .iter()
            .map(|probe| (&probe.id, LineStatus::of(probe)))
            .collect();
        let judged: Vec<_> = self
            .mutants
            .iter()
            .filter_map(|mutant| Some((mutant, *statuses.get(&mutant.id)?)))
            .collect();
        let by_file = judged.chunk_by(|a, b| a.0.file == b.0.file);
        by_file
            .map(|edits| of_file(&self.sources[&edits[0].0.file], edits))
            .collect()
    }
}

fn of_file(source: &str, edits: &[(&Mutant, LineStatus)]) -> FileCoverage {
    let blank = |(number, text): (u32, &str)| Line {
        number,
        text: text.into(),
        status: None,
        edits: Vec::new(),
    };
    let mut lines: Vec<_> = (1..)
        .zip(source.trim_start_matches('\u{feff}').lines())
        .map(blank)
        .collect();
    // A broad edit may be caught for the text that it takes along, so its catch speaks only where nothing else does.
    let (borrowed, own): (Vec<_>, Vec<_>) = edits
        .iter()
        .partition(|(mutant, status)| mutant.broad && *status == LineStatus::Protected);
    for (edits, overrules) in [(own, true), (borrowed, false)] {
        for (mutant, status) in edits {
            let tested = lines
                .get_mut(mutant.line as usize - 1..mutant.last_line as usize)
                .into_iter()
                .flatten();
            for line in tested.filter(|line| overrules || line.status.is_none()) {
                line.status = line.status.max(Some(status));
            }
        }
    }
    for &(mutant, status) in edits {
        if let Some(line) = lines.get_mut(mutant.line as usize - 1) {
            line.edits.push(EditOutcome {
                id: mutant.id.clone(),
                status,
                change: mutant.change.clone(),
            });
        }
    }
    let caught = edits
        .iter()
        .filter(|(_, status)| *status == LineStatus::Protected)
        .count();
    let score = caught as f64 / edits.len() as f64;
    FileCoverage {
        file: edits[0].0.file.clone(),
        caught,
        edits: edits.len(),
        score,
        lines,
    }
}
