//! Every trial's score, kept small. The evidence itself stays in the log.

mod book;
mod sheet;

use std::collections::HashMap;

pub use book::{Arm, Book, Entry, Needs, TrialKey};
pub use sheet::Sheet;

use super::Plan;
use crate::{
    error::Error,
    format::Observation,
    store::{Evidence, LogReader, Record, Tail, TrialName, TrialRecord},
};

/// How the last invocation ended.
#[derive(Clone, Copy)]
pub struct Closing {
    pub interrupted: bool,
    pub duration_ms: u64,
}

pub struct Ledger<'p> {
    pub plan: &'p Plan,
    /// One for each of the plan's evaluations.
    pub sheets: Vec<Sheet<'p>>,
    pub log: Option<LogReader>,
    positions: HashMap<(&'p str, &'p str), usize>,
}

impl<'p> Ledger<'p> {
    pub fn new(plan: &'p Plan, log: Option<LogReader>) -> Self {
        let names = plan
            .evaluations
            .iter()
            .map(|evaluation| (&*evaluation.suite.id, &*evaluation.runner.name));
        let sheets = plan
            .evaluations
            .iter()
            .map(|evaluation| Sheet::new(plan, evaluation))
            .collect();
        Self {
            plan,
            sheets,
            log,
            positions: names.zip(0..).collect(),
        }
    }

    pub fn locate(&self, name: &TrialName) -> Option<(&Sheet<'p>, TrialKey)> {
        let sheet = &self.sheets[*self
            .positions
            .get(&(name.suite.as_str(), name.runner.as_str()))?];
        Some((sheet, sheet.key(name)?))
    }

    /// Scores the whole log. `adapt` may change a record first, or leave it out.
    pub fn replay(
        &self,
        adapt: impl Fn(&mut TrialRecord) -> bool + Sync,
    ) -> Result<(Tail, Option<Closing>), Error> {
        let score = |offset, mut record| {
            let scored = match &mut record {
                Record::Trial(trial) => adapt(trial).then(|| {
                    self.locate(&trial.name)
                        .map(|(sheet, key)| (sheet, key, sheet.score(key, &trial.evidence)))
                }),
                _ => None,
            };
            (offset, record, scored)
        };
        let mut closing = None;
        let tail = self
            .log
            .as_ref()
            .expect("only a stored run is replayed")
            .read(score, |(offset, record, scored)| {
                closing = None;
                match (record, scored) {
                    (Record::Opened { .. }, _) => self.begin_invocation(),
                    (
                        Record::Closed {
                            interrupted,
                            duration_ms,
                        },
                        _,
                    ) => {
                        closing = Some(Closing {
                            interrupted,
                            duration_ms,
                        })
                    }
                    (Record::Trial(trial), Some(Some((sheet, key, entry)))) => {
                        sheet.enter(key, entry, &trial, offset)
                    }
                    (Record::Trial(trial), Some(None)) => {
                        return Err(Error::Invalid(format!(
                            "the plan has no trial {}",
                            trial.name
                        )));
                    }
                    (Record::Trial(_), None) => {}
                }
                Ok(())
            })?;
        Ok((tail, closing))
    }

    pub fn begin_invocation(&self) {
        self.sheets
            .iter()
            .for_each(|sheet| sheet.update(|book| (book.launches, book.span_ms) = (0, None)));
    }

    /// Makes what was not measured due again.
    pub fn forget_unmeasured(&self) {
        for sheet in &self.sheets {
            sheet.update(|book| {
                book.others.retain(|_, entry| entry.is_measured());
                book.clean
                    .iter_mut()
                    .for_each(|slot| _ = slot.take_if(|entry| !entry.is_measured()));
            });
        }
    }

    pub fn record(&self, entry: &Entry) -> Option<Box<TrialRecord>> {
        match self.log.as_ref()?.at(entry.offset).ok()? {
            Record::Trial(trial) => Some(trial),
            _ => None,
        }
    }

    pub fn observation(&self, entry: &Entry) -> Option<Observation> {
        match self.record(entry)?.evidence {
            Evidence::Observed(observation) => Some(observation),
            Evidence::Fault(_) => None,
        }
    }
}
