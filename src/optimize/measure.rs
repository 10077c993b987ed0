//! Measures one version of the file on one split, by an ordinary run of its patch.

use super::{
    budget::SearchBudget,
    measurement::{MeasuredCase, Measurement},
    prompt::describe_failure,
};
use crate::{
    error::Error,
    format::{
        CaseIndex, Conformance, Request, Split, SplitChoice,
        result::{SuiteResult, Verdict},
    },
    history::StoredRun,
    ledger::{Arm, Ledger},
    manifest::Severity,
    run::{Observer, Options, execute, forecast},
    stage::{
        check::{self, PlannedRun},
        digest,
    },
    store::Store,
};

/// Why there is no measurement.
pub enum MeasureError {
    /// The text itself is at fault.
    Refused(String),
    /// A fault or the budget left trials without a score.
    Unmeasured(String),
    /// The judge is out of calibration, so the scores mean nothing.
    WeakJudge(String),
    Interrupted,
    /// The command ends with this error, and with no decision.
    Fatal(Error),
}

impl From<Error> for MeasureError {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

/// Runs versions of the file, and charges each run to one budget.
pub struct Measurer<'a> {
    /// The development run of the unchanged project, from which all others are planned.
    original: &'a PlannedRun,
    observer: Observer<'a>,
    pub budget: SearchBudget<'a>,
}

impl<'a> Measurer<'a> {
    pub fn new(
        original: &'a PlannedRun,
        options: &'a Options,
        observer: Observer<'a>,
    ) -> Result<Self, Error> {
        let held_out = replan(original, None, Split::HeldOut)?;
        let budget = SearchBudget::new(options, most_launches(original), most_launches(&held_out))?;
        Ok(Self {
            original,
            observer,
            budget,
        })
    }

    /// Runs the cases of `split` on the project with `patch` applied, or on the unchanged project.
    pub fn measure(
        &mut self,
        patch: Option<&str>,
        split: Split,
    ) -> Result<Measurement, MeasureError> {
        let planned = replan(self.original, patch, split).map_err(blame_text_for_diagnostics)?;
        let finished = execute(planned, &self.budget.options_for(split), self.observer)?;
        let mut result = finished.result;
        let suite = result.suites.remove(0);
        let run = result.run.expect("a launched run is stored");
        let cost = suite.total_cost();
        self.budget.charge_run(suite.launches, cost.unwrap_or(0.0));
        match result.verdict {
            Verdict::Interrupted => Err(MeasureError::Interrupted),
            Verdict::Invalid => Err(MeasureError::Refused(first_reason(&suite))),
            _ if has_weak_judge(&suite) => Err(MeasureError::WeakJudge(first_reason(&suite))),
            _ => self.read_back(run, &suite, split),
        }
    }

    /// Reads the trials from the stored run, since a result has no details of them.
    fn read_back(
        &self,
        run: String,
        suite: &SuiteResult,
        split: Split,
    ) -> Result<Measurement, MeasureError> {
        let stored = StoredRun::open(Store::at(&self.original.checked.project.root).run(&run))?;
        let ledger = stored.read()?.ledger;
        let mut cases = Vec::new();
        for index in ledger.evaluations[0].own_cases() {
            match measured_case(&ledger, index, split) {
                Some(case) => cases.push(case),
                None => return Err(unmeasured(&run, suite, split)),
            }
        }
        let thresholds_met = suite
            .measures
            .iter()
            .filter(|(_, measured)| measured.decision == Some(Conformance::Meets))
            .map(|(name, _)| name.clone())
            .collect();
        Ok(Measurement {
            run,
            repetitions: suite.repetitions,
            cases,
            thresholds_met,
        })
    }
}

fn most_launches(planned: &PlannedRun) -> u64 {
    forecast(&Ledger::empty(&planned.plan).evaluations[0]).most as u64
}

/// Plans another run on the snapshot of `original`, so that edits to the project meanwhile reach no run.
fn replan(original: &PlannedRun, patch: Option<&str>, split: Split) -> Result<PlannedRun, Error> {
    let split = match split {
        Split::Dev => SplitChoice::Dev,
        Split::HeldOut => SplitChoice::HeldOut,
    };
    let request = Request {
        patch: patch.map(String::from),
        split: Some(split),
        ..original.plan.request.clone()
    };
    let checked = &original.checked;
    let digested = digest::run_on(
        checked.project.clone(),
        &request,
        checked.tree.snapshot.clone(),
        checked.revision.clone(),
    )?;
    check::plan(check::validate(digested, &request)?, &request)
}

/// The original had no authoring errors, so any that there are now come of the new text.
fn blame_text_for_diagnostics(error: Error) -> MeasureError {
    let Error::Defects { defects, .. } = error else {
        return error.into();
    };
    // Only the places are passed on, since a message could quote a held-out probe.
    let places: Vec<_> = defects
        .iter()
        .filter(|diagnostic| diagnostic.severity == Severity::Error)
        .map(|diagnostic| diagnostic.place.to_string())
        .collect();
    MeasureError::Refused(format!(
        "it removes or repeats text that the evaluation relies on ({})",
        places.join(", ")
    ))
}

fn has_weak_judge(suite: &SuiteResult) -> bool {
    suite
        .calibration
        .as_ref()
        .is_some_and(|judge| judge.decision == Conformance::DoesNotMeet)
}

fn first_reason(suite: &SuiteResult) -> String {
    match suite.reasons.first() {
        Some(reason) => reason.message.clone(),
        None => String::new(),
    }
}

/// The score of one case, or `None` if any of its trials is unmeasured.
fn measured_case(ledger: &Ledger, index: CaseIndex, split: Split) -> Option<MeasuredCase> {
    let state = &ledger.evaluations[0];
    let mut passed = 0;
    let mut first_wrong = None;
    for key in state.repetitions(Arm::Clean, index) {
        if state.scorer.goes_wrong(&state.scores().get(key)?.score)? {
            first_wrong.get_or_insert(key);
        } else {
            passed += 1;
        }
    }
    let failure = match (split, first_wrong) {
        (Split::Dev, Some(key)) => ledger
            .detail(state, key)
            .map(|trial| describe_failure(&trial)),
        _ => None,
    };
    Some(MeasuredCase {
        id: state.case(index).id.clone(),
        passed,
        failure,
    })
}

fn unmeasured(run: &str, suite: &SuiteResult, split: Split) -> MeasureError {
    let cause = match &suite.first_fault {
        Some(fault) => format!(": {fault}"),
        None => String::new(),
    };
    MeasureError::Unmeasured(format!(
        "{split} trials went unmeasured in run {run}{cause}"
    ))
}
