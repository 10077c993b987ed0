//! The state of every evaluation of one run, and the way back from a score to its evidence.

use std::collections::HashMap;

use super::{Arm, EvaluationState, ScoredTrial, TrialKey};
use crate::{
    digest::Digest,
    error::Error,
    format::{
        Case, Check, EvaluationIndex, Evidence, Observation, Plan, Record, TrialName, TrialRecord,
    },
    oracle::Outcome,
    store::{LogOffset, LogReader, LogTail},
};

pub struct Ledger<'p> {
    pub plan: &'p Plan,
    /// One state for each of the plan's evaluations, in their order.
    pub evaluations: Vec<EvaluationState<'p>>,
    /// Absent for a plan that launches nothing.
    log: Option<LogReader>,
    /// Each evaluation's position, by its suite and runner.
    positions: HashMap<(&'p str, &'p str), usize>,
}

/// How an invocation ended.
#[derive(Clone, Copy)]
pub struct Closing {
    pub interrupted: bool,
    pub duration_ms: u64,
}

/// One trial in full, as reports show it.
pub struct TrialDetail<'a> {
    pub case: &'a Case,
    pub record: TrialRecord,
    pub outcome: Outcome,
    /// Empty for a trial that left no answer.
    pub checks: Vec<Check>,
}

/// A record of the log, scored and waiting to be entered in its turn.
enum ReplayedRecord<'l, 'p> {
    Opened,
    Closed(Closing),
    Trial {
        state: &'l EvaluationState<'p>,
        key: TrialKey,
        trial: ScoredTrial,
        record: Box<TrialRecord>,
        offset: LogOffset,
    },
    NotInPlan(TrialName),
    LeftOut,
}

impl<'p> Ledger<'p> {
    /// A ledger with no trials, for a plan that has no log.
    pub fn empty(plan: &'p Plan) -> Self {
        let mut evaluations = Vec::new();
        let mut positions = HashMap::new();
        for (position, evaluation) in plan.evaluations.iter().enumerate() {
            evaluations.push(EvaluationState::new(plan, evaluation));
            positions.insert(
                (
                    evaluation.suite.id.as_str(),
                    evaluation.runner.name.as_str(),
                ),
                position,
            );
        }
        Self {
            plan,
            evaluations,
            log: None,
            positions,
        }
    }

    /// A ledger whose evidence is in `log`. It has no trials until they are entered or replayed.
    pub fn with_log(plan: &'p Plan, log: LogReader) -> Self {
        Self {
            log: Some(log),
            ..Self::empty(plan)
        }
    }

    pub fn evaluation(&self, index: EvaluationIndex) -> &EvaluationState<'p> {
        &self.evaluations[index.position()]
    }

    /// The evaluation and key of a stored trial, if the plan has it.
    pub fn locate(&self, name: &TrialName) -> Option<(&EvaluationState<'p>, TrialKey)> {
        let position = self
            .positions
            .get(&(name.suite.as_str(), name.runner.as_str()))?;
        let state = &self.evaluations[*position];
        Some((state, state.key(name)?))
    }

    /// Verifies the log, and scores and enters its trials. `keep` may change a record first, or leave it out.
    ///
    /// Returns where the log ends, and how its last invocation did, unless that was cut short.
    pub fn replay(
        &self,
        keep: impl Fn(&mut TrialRecord) -> bool + Sync,
    ) -> Result<(LogTail, Option<Closing>), Error> {
        let log = self.log.as_ref().expect("only a stored run is replayed");
        let mut closing = None;
        let tail = log.read(
            |offset, record| self.score_record(offset, record, &keep),
            |replayed| {
                closing = self.enter_record(replayed)?;
                Ok(())
            },
        )?;
        Ok((tail, closing))
    }

    fn score_record(
        &self,
        offset: LogOffset,
        record: Record,
        keep: impl Fn(&mut TrialRecord) -> bool,
    ) -> ReplayedRecord<'_, 'p> {
        let mut record = match record {
            Record::Opened { .. } => return ReplayedRecord::Opened,
            Record::Closed {
                interrupted,
                duration_ms,
            } => {
                return ReplayedRecord::Closed(Closing {
                    interrupted,
                    duration_ms,
                });
            }
            Record::Trial(record) => record,
        };
        if !keep(&mut record) {
            return ReplayedRecord::LeftOut;
        }
        let Some((state, key)) = self.locate(&record.name) else {
            return ReplayedRecord::NotInPlan(record.name);
        };
        let trial = state.score(key, &record.evidence);
        ReplayedRecord::Trial {
            state,
            key,
            trial,
            record,
            offset,
        }
    }

    /// Returns the closing, if that is what the record is.
    fn enter_record(&self, replayed: ReplayedRecord) -> Result<Option<Closing>, Error> {
        match replayed {
            ReplayedRecord::Opened => self.begin_invocation(),
            ReplayedRecord::Closed(closing) => return Ok(Some(closing)),
            ReplayedRecord::Trial {
                state,
                key,
                trial,
                record,
                offset,
            } => state.enter(key, trial, &record, offset),
            ReplayedRecord::NotInPlan(name) => {
                return Err(Error::Invalid(format!("the plan has no trial {name}")));
            }
            ReplayedRecord::LeftOut => {}
        }
        Ok(None)
    }

    /// Resets the totals that count one invocation alone. A resumed run has several.
    pub fn begin_invocation(&self) {
        for state in &self.evaluations {
            state.scores_mut().begin_invocation();
        }
    }

    /// Drops the trials that ended in a fault, so that a resumed run asks for them again.
    pub fn forget_unmeasured(&self) {
        for state in &self.evaluations {
            state.scores_mut().forget_unmeasured();
        }
    }

    /// Reads a trial's record from the log.
    pub fn record(&self, trial: &ScoredTrial) -> Option<Box<TrialRecord>> {
        match self.log.as_ref()?.at(trial.offset).ok()? {
            Record::Trial(record) => Some(record),
            _ => None,
        }
    }

    /// Reads a binary file that a target made, if the run kept it.
    pub fn binary_file(&self, digest: Digest) -> Option<Vec<u8>> {
        self.log.as_ref()?.binary_files().read(digest)
    }

    /// Reads what a trial observed from the log. `None` for a fault.
    pub fn observation(&self, trial: &ScoredTrial) -> Option<Observation> {
        match self.record(trial)?.evidence {
            Evidence::Observed(observation) => Some(observation),
            Evidence::Fault(_) => None,
        }
    }

    /// Reads one trial in full. `None` for calibration, and for a trial that was not made.
    pub fn detail(
        &'p self,
        state: &'p EvaluationState<'p>,
        key: TrialKey,
    ) -> Option<TrialDetail<'p>> {
        if key.arm == Arm::Calibration {
            return None;
        }
        let scores = state.scores();
        let trial = scores.get(key)?;
        let record = *self.record(trial)?;
        let case = state.case(key.case);
        let checks = match &record.evidence {
            Evidence::Observed(observation) => state.scorer.checks(case, observation),
            Evidence::Fault(_) => Vec::new(),
        };
        Some(TrialDetail {
            case,
            record,
            outcome: trial.score.outcome.clone(),
            checks,
        })
    }

    /// How long the digest and check stages took in the first invocation, in milliseconds.
    pub fn opening_ms(&self) -> Option<(u64, u64)> {
        match self.log.as_ref()?.at(LogOffset::default()).ok()? {
            Record::Opened {
                digest_ms,
                check_ms,
            } => Some((digest_ms, check_ms)),
            _ => None,
        }
    }
}
