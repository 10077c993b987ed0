//! A run as it lies in its folder: verified, and read back for reports or scored again.
//!
//! A release has only its own scoring rules. So a run that was scored under other rules has two results, the one that
//! it stored and the one that its evidence gives today, and the caller says which it wants.

use super::outcomes::Outcomes;
use crate::{
    error::Error,
    format::{
        Plan, Split, TrialRecord,
        result::{Problem, RunResult, SuiteResult},
    },
    ledger::{Closing, Ledger},
    oracle,
    stage::aggregate,
    store::{BinaryFiles, LogReader, RunFolder},
};

pub struct StoredRun {
    pub folder: RunFolder,
    pub plan: Plan,
    pub(super) log: LogReader,
}

/// A result, with the trials behind it. Its held-out details are still there, for the caller to conceal.
pub struct ScoredRun<'p> {
    pub ledger: Ledger<'p>,
    pub result: RunResult,
}

impl StoredRun {
    pub fn open(folder: RunFolder) -> Result<Self, Error> {
        let (plan, log) = folder.plan()?;
        Ok(Self { folder, plan, log })
    }

    pub fn binary_files(&self) -> BinaryFiles {
        self.log.binary_files()
    }

    /// Verifies the evidence, and gives the result that the run stored.
    pub fn read(&self) -> Result<ScoredRun<'_>, Error> {
        let (mut scored, under_other_rules) = self.verify()?;
        if let Some(mut stored) = under_other_rules {
            for (suite, today) in stored.suites.iter_mut().zip(&scored.result.suites) {
                restore_unstored_details(suite, today);
            }
            scored.result = stored;
        }
        Ok(scored)
    }

    /// Verifies the evidence, and scores it under today's rules. Where that is not what was stored, a warning says so.
    pub fn score(&self) -> Result<ScoredRun<'_>, Error> {
        let (mut scored, under_other_rules) = self.verify()?;
        if let Some(stored) = under_other_rules {
            let changes = Outcomes::of(&stored).changes_to(&Outcomes::of(&scored.result));
            if !changes.is_empty() {
                scored
                    .result
                    .problems
                    .push(rescoring_warning(&stored, &changes));
            }
        }
        Ok(scored)
    }

    /// Scores the evidence under today's rules, and holds the stored result to that as far as the rules are the same.
    /// If they are not all the same, the stored result is returned too.
    fn verify(&self) -> Result<(ScoredRun<'_>, Option<RunResult>), Error> {
        let ledger = Ledger::with_log(&self.plan, self.log.clone());
        let (closing, stored) = self.replay_into(&ledger, |_| true)?;
        let seal = stored.seal;
        let version = stored.scorer_version;
        let stored_outcomes = Outcomes::of(&stored);
        // A large run's result is large too, so it is dropped where today's will stand for it.
        let under_other_rules = (version != oracle::VERSION).then_some(stored);
        let result = aggregate::of_ledger(&ledger, closing, seal);
        let outcomes = Outcomes::of(&result);
        let follows = if version == oracle::VERSION {
            stored_outcomes == outcomes
        } else if oracle::scores_like(version)
            && !stored_outcomes.has_faults()
            && !outcomes.has_faults()
        {
            stored_outcomes.has_same_scores(&outcomes)
        } else {
            version > 0 && stored_outcomes.has_same_items(&outcomes)
        };
        if !follows {
            return Err(self.invalid("has a result.json that does not follow from its evidence"));
        }
        Ok((ScoredRun { ledger, result }, under_other_rules))
    }

    /// Fills `ledger` from the log, which must be whole and be the one that the stored result was made from.
    /// `keep` is as for [`Ledger::replay`]. Returns how the run ended, and its stored result.
    pub(super) fn replay_into(
        &self,
        ledger: &Ledger,
        keep: impl Fn(&mut TrialRecord) -> bool + Sync,
    ) -> Result<(Closing, RunResult), Error> {
        let (tail, closing) = ledger.replay(keep)?;
        if !self.folder.has_result() {
            return Err(self.invalid("has no result: it is still going, or was cut short and needs `trialrun run --resume`"));
        }
        let mut stored = self.folder.result()?;
        mark_held_out_measures(&mut stored, &self.plan);
        match closing {
            Some(closing) if !tail.torn && stored.seal == Some(tail.chain) => Ok((closing, stored)),
            _ => Err(self.invalid("has lost or gained evidence since its result was written")),
        }
    }

    fn invalid(&self, what: &str) -> Error {
        Error::Invalid(format!("run {} {what}", self.folder.id()))
    }
}

/// An earlier release stored held-out measures, and nothing in its result says which they are.
pub(super) fn mark_held_out_measures(result: &mut RunResult, plan: &Plan) {
    for (suite, evaluation) in result.suites.iter_mut().zip(&plan.evaluations) {
        suite.held_out.measures =
            oracle::held_out_metrics(&evaluation.suite, plan.contract(evaluation));
    }
}

/// A stored result has neither held-out details nor the cases' times. They are taken from today's, wherever that has the same outcome.
fn restore_unstored_details(stored: &mut SuiteResult, today: &SuiteResult) {
    // An earlier release may have stored the text of a held-out fault.
    stored.held_out.first_fault = today.held_out.first_fault;
    for (case, now) in stored.cases.iter_mut().zip(&today.cases) {
        let is_same = case.passed == now.passed && case.failed == now.failed;
        if case.split == Split::HeldOut && is_same {
            *case = now.clone();
        }
        case.duration_ms = now.duration_ms;
    }
    for (probe, now) in stored.probes.iter_mut().zip(&today.probes) {
        if probe.split == Split::HeldOut && probe.state == now.state {
            *probe = now.clone();
        }
    }
}

fn rescoring_warning(stored: &RunResult, changes: &[String]) -> Problem {
    const MOST_LISTED: usize = 5;
    let mut listed = changes[..changes.len().min(MOST_LISTED)].join("; ");
    if changes.len() > MOST_LISTED {
        listed += &format!("; and {} more", changes.len() - MOST_LISTED);
    }
    Problem {
        blocking: false,
        place: None,
        message: format!(
            "this run was stored under version {} of the scoring rules, and version {} gives another result: {listed}",
            stored.scorer_version,
            oracle::VERSION
        ),
        help: Some("`trialrun report` shows what was stored".into()),
    }
}
