//! A run as it lies in its folder: verified, scored again, and read back for reports.

use super::{
    Arm, Ledger, Plan, Sheet, TrialKey, aggregate,
    ledger::Closing,
    result::{RunResult, SuiteResult},
};
use crate::{
    error::Error,
    format::{Case, Check},
    oracle::{self, Outcome},
    store::{LogReader, Record, RunFolder, TrialRecord},
};

pub struct Stored {
    pub folder: RunFolder,
    pub plan: Plan,
    pub(super) log: LogReader,
}

/// One trial in full.
pub struct Transcript<'a> {
    pub sheet: &'a Sheet<'a>,
    pub key: TrialKey,
    pub case: &'a Case,
    pub record: TrialRecord,
    pub outcome: Outcome,
    /// Empty for a trial that left no answer.
    pub checks: Vec<Check>,
}

impl Stored {
    pub fn open(folder: RunFolder) -> Result<Self, Error> {
        let (plan, log) = folder.plan()?;
        Ok(Self { folder, plan, log })
    }

    /// Verifies the evidence and scores it afresh, launching nothing. Held-out details are still in the result.
    pub fn score(&self) -> Result<(Ledger<'_>, RunResult), Error> {
        let ledger = Ledger::new(&self.plan, Some(self.log.clone()));
        let (closing, stored) = self.replay_into(&ledger, |_| true)?;
        let (seal, same_scorer, scores) = (
            stored.seal,
            stored.scorer_version == oracle::VERSION,
            scores_of(&stored),
        );
        drop(stored);
        let result = aggregate::of_ledger(&ledger, closing, seal);
        if same_scorer && scores != scores_of(&result) {
            return Err(self.invalid("has a result.json that does not follow from its evidence"));
        }
        Ok((ledger, result))
    }

    /// Fills `ledger` from a log that must be whole, and be the one that the stored result was made from.
    pub(super) fn replay_into(
        &self,
        ledger: &Ledger,
        adapt: impl Fn(&mut TrialRecord) -> bool + Sync,
    ) -> Result<(Closing, RunResult), Error> {
        let (tail, closing) = ledger.replay(adapt)?;
        if !self.folder.has_result() {
            return Err(
                self.invalid("has no result: it is still going, or was cut short and needs `trialrun run --resume`")
            );
        }
        let stored: RunResult = self.folder.result()?;
        match closing {
            Some(closing) if !tail.torn && stored.seal == Some(tail.chain) => Ok((closing, stored)),
            _ => Err(self.invalid("has lost or gained evidence since its result was written")),
        }
    }

    fn invalid(&self, what: &str) -> Error {
        Error::Invalid(format!("run {} {what}", self.folder.id()))
    }
}

/// What must not change while `scorer_version` stays. Wording is free to.
fn scores_of(result: &RunResult) -> crate::digest::Digest {
    let of_suite = |suite: &SuiteResult| {
        let cases: Vec<_> = suite
            .cases
            .iter()
            .map(|case| (&case.id, case.passed, case.failed, case.faults))
            .collect();
        let probes: Vec<_> = suite
            .probes
            .iter()
            .map(|probe| (&probe.id, probe.state))
            .collect();
        // The last digits of an interval may differ between machines' maths libraries.
        let rounded = |value: Option<f64>| value.map(|value| format!("{value:.9e}"));
        let measures: Vec<_> = suite
            .measures
            .iter()
            .map(|(name, measured)| (name, rounded(measured.value)))
            .collect();
        crate::digest::Digest::of_json(&(
            &suite.id,
            suite.verdict,
            suite.trials,
            &suite.faults,
            cases,
            probes,
            measures,
        ))
    };
    crate::digest::Digest::of_json(&(
        result.exit,
        result.verdict,
        result.suites.iter().map(of_suite).collect::<Vec<_>>(),
    ))
}

impl<'a> Ledger<'a> {
    /// One trial, read from the log. `None` for calibration, and for a trial that was not made.
    pub fn transcript(&'a self, sheet: &'a Sheet<'a>, key: TrialKey) -> Option<Transcript<'a>> {
        let book = sheet.book();
        let entry = book.get(key).filter(|_| key.arm != Arm::Calibration)?;
        let (record, case) = (*self.record(entry)?, sheet.case(key.case));
        let checks = record
            .evidence
            .as_result()
            .map(|seen| sheet.scorer.checks(case, seen))
            .unwrap_or_default();
        Some(Transcript {
            sheet,
            key,
            case,
            record,
            outcome: entry.scored.outcome.clone(),
            checks,
        })
    }

    /// How long the digest and check stages took in the first invocation, in milliseconds.
    pub fn opening_ms(&self) -> Option<(u64, u64)> {
        match self.log.as_ref()?.at(0).ok()? {
            Record::Opened {
                digest_ms,
                check_ms,
            } => Some((digest_ms, check_ms)),
            _ => None,
        }
    }
}
