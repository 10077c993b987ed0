//! Puts back whatever the winner took from the original for no measured gain.
//!
//! No case fails when a line that no case tests is deleted, so the held-out cases cannot guard such lines. A line stays
//! lost only if the development cases do worse with it. All come back in one run if they can, and otherwise in halves.

use std::ops::Range;

use super::{
    losses::{Losses, Placement},
    measure::{MeasureError, Measurer},
    measurement::Measurement,
    patch::unified_diff,
    pool::Candidate,
};
use crate::format::Split;

/// Enough to find two lines that had to go among a hundred that did not.
const MOST_RUNS: usize = 30;

pub struct Restorer<'a, 'm> {
    pub file: &'a str,
    pub original: &'a Candidate,
    pub winner: &'a Candidate,
    pub is_live: bool,
    pub measurer: &'a mut Measurer<'m>,
}

/// The winner with its needless losses undone.
pub struct Restored {
    pub candidate: Candidate,
    pub lines: usize,
}

impl Restorer<'_, '_> {
    /// Gives `None` where nothing could come back. It is `Refused` if too many lines are in question.
    pub fn run(&mut self) -> Result<Option<Restored>, MeasureError> {
        let losses = Losses::between(&self.original.text, &self.winner.text);
        let mut kept = Vec::new();
        let mut best = None;
        let mut open: Vec<(Range<usize>, Placement)> = vec![(losses.all(), Placement::Instead)];
        let mut runs = 0;
        while let Some((group, placement)) = open.pop_if(|(group, _)| !Range::is_empty(group)) {
            runs += 1;
            self.require_room(runs, losses.all().len())?;
            let mut tried = kept.clone();
            tried.extend(group.clone().map(|number| (number, placement)));
            if let Some(candidate) = self.try_text(losses.text_with(&tried))? {
                kept = tried;
                best = Some(candidate);
            } else if group.len() > 1 {
                let middle = group.start + group.len() / 2;
                open.extend([
                    (middle..group.end, placement),
                    (group.start..middle, placement),
                ]);
            } else if placement == Placement::Instead && losses.fits_beside(group.start) {
                open.push((group, Placement::Beside));
            }
        }
        Ok(best.map(|candidate| Restored {
            candidate,
            lines: kept.len(),
        }))
    }

    fn require_room(&self, runs: usize, lost_lines: usize) -> Result<(), MeasureError> {
        let what =
            format!("which of the {lost_lines} line(s) that the winner drops or changes had to go");
        if runs > MOST_RUNS {
            return Err(MeasureError::Refused(format!(
                "{MOST_RUNS} runs do not show {what}"
            )));
        }
        if !self.measurer.budget.affords_run() {
            return Err(MeasureError::Unmeasured(format!(
                "the budget has no room to find out {what}"
            )));
        }
        Ok(())
    }

    /// Gives the candidate if it keeps the winner's gain.
    fn try_text(&mut self, text: String) -> Result<Option<Candidate>, MeasureError> {
        if text == self.original.text {
            return Ok(None);
        }
        let patch = unified_diff(self.file, &self.original.text, &text);
        let measured = match self.measurer.measure(Some(&patch), Split::Dev) {
            Ok(measured) => measured,
            Err(MeasureError::Refused(_)) => return Ok(None),
            Err(other) => return Err(other),
        };
        Ok(self.keeps_gain(&measured).then_some(Candidate {
            round: self.winner.round,
            text,
            measured,
        }))
    }

    /// A live winner owes part of its lead to luck, so there it is enough to beat the original.
    fn keeps_gain(&self, measured: &Measurement) -> bool {
        let original = &self.original.measured;
        let holds_up = if self.is_live {
            measured.passing_cases() > original.passing_cases()
        } else {
            self.winner.measured.cases_better_than(measured).is_empty()
        };
        holds_up && measured.thresholds_lost_since(original).is_empty()
    }
}
