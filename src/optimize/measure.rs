//! Measures one text on one split, within a budget that holds across all rounds.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Tally;
use crate::{
    error::Error,
    format::{
        Conformance, Request, Split, SplitChoice, Usage,
        result::{SuiteResult, Verdict},
    },
    history::StoredRun,
    ledger::{Arm, Ledger, TrialDetail},
    run::{self, Observer, Options},
    stage::{
        check::{self, PlannedRun},
        digest,
    },
    store::Store,
};

/// The most characters of one value that a proposer is shown.
const QUOTED: usize = 2_000;

/// A run in which every trial was measured.
pub struct Measurement {
    run: String,
    repetitions: u32,
    pub cases: Vec<CaseScore>,
    /// The thresholds that it meets.
    met: BTreeSet<String>,
}

pub struct CaseScore {
    pub id: String,
    /// Trials that did not go wrong.
    pub passed: u32,
    /// A trial that went wrong, as a proposer may see it. Never of a held-out case.
    pub failure: Option<Value>,
}

/// Why there is no measurement.
pub enum Void {
    /// The text is at fault.
    Unfit(String),
    Unmeasured(String),
    Weak(String),
    Interrupted,
    Error(Error),
}

impl From<Error> for Void {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl Measurement {
    pub fn tally(&self) -> Tally {
        Tally {
            run: self.run.clone(),
            passing: self
                .cases
                .iter()
                .filter(|case| case.passed == self.repetitions)
                .count(),
            cases: self.cases.len(),
            passed_trials: self.cases.iter().map(|case| case.passed).sum(),
            trials: self.cases.len() as u32 * self.repetitions,
        }
    }

    /// The cases that did better than in `earlier`, and those that did worse.
    pub fn against(&self, earlier: &Self) -> (Vec<String>, Vec<String>) {
        let ids = |order| {
            let pairs = self
                .cases
                .iter()
                .zip(&earlier.cases)
                .filter(|(now, then)| now.passed.cmp(&then.passed) == order);
            pairs.map(|(now, _)| now.id.clone()).collect()
        };
        (
            ids(std::cmp::Ordering::Greater),
            ids(std::cmp::Ordering::Less),
        )
    }

    pub fn thresholds_lost_since(&self, earlier: &Self) -> Vec<String> {
        earlier.met.difference(&self.met).cloned().collect()
    }
}

pub struct Meter<'a> {
    base: &'a PlannedRun,
    options: &'a Options,
    observer: Observer<'a>,
    /// Launches of one development run, and of the two held-out runs for which every round leaves room.
    round: u64,
    reserve: u64,
    launches: u64,
    run_cost: f64,
    proposal_cost: f64,
    dearest_proposal: f64,
    /// A live proposer answered without a cost.
    unpriced: bool,
}

impl<'a> Meter<'a> {
    pub fn new(
        base: &'a PlannedRun,
        options: &'a Options,
        observer: Observer<'a>,
    ) -> Result<Self, Error> {
        let launches = |checked: &PlannedRun| {
            crate::run::forecast(&Ledger::empty(&checked.plan).evaluations[0]).most as u64
        };
        let (round, reserve) = (
            launches(base),
            2 * launches(&replan(base, None, Split::HeldOut)?),
        );
        let least = 2 * round + reserve;
        if options.max_launches.is_some_and(|most| most < least) {
            return Err(Error::Usage(format!(
                "--max-launches must be at least {least}: {round} for the original, {round} for each round, and \
                 {reserve} for the held-out cases"
            )));
        }
        let (launches, run_cost, proposal_cost, dearest_proposal) = (0, 0.0, 0.0, 0.0);
        Ok(Self {
            base,
            options,
            observer,
            round,
            reserve,
            launches,
            run_cost,
            proposal_cost,
            dearest_proposal,
            unpriced: false,
        })
    }

    pub fn spent(&self) -> (u64, Option<f64>) {
        (
            self.launches,
            Some(self.run_cost + self.proposal_cost).filter(|cost| *cost > 0.0),
        )
    }

    pub fn charge_proposal(&mut self, usage: Option<Usage>, must_have_cost: bool) {
        let cost = usage.and_then(|usage| usage.cost);
        self.unpriced |= must_have_cost && cost.is_none();
        self.proposal_cost += cost.unwrap_or(0.0);
        self.dearest_proposal = self.dearest_proposal.max(cost.unwrap_or(0.0));
    }

    pub fn affords_round(&self) -> bool {
        let needed = self.round + self.reserve;
        let (launches, dollars) = self.left_after(needed);
        let dollars_last =
            dollars.is_none_or(|left| left > self.dearest_proposal && !self.unpriced);
        launches.is_none_or(|left| left >= 0) && dollars_last
    }

    /// The launches and dollars that would be left after `more` launches at the price seen so far.
    fn left_after(&self, more: u64) -> (Option<i128>, Option<f64>) {
        let price = self.run_cost / self.launches.max(1) as f64;
        let dollars = self.run_cost + self.proposal_cost + price * more as f64;
        let launches = i128::from(self.launches + more);
        (
            self.options
                .max_launches
                .map(|most| i128::from(most) - launches),
            self.options.max_cost.map(|most| most - dollars),
        )
    }

    pub fn measure(&mut self, patch: Option<&str>, split: Split) -> Result<Measurement, Void> {
        let checked = replan(self.base, patch, split).map_err(|error| match error {
            // The defect itself is not passed on, since it could quote a held-out probe.
            Error::Defects { defects, .. } => {
                let blocking = defects
                    .iter()
                    .filter(|defect| defect.severity == crate::manifest::Severity::Error);
                let places: Vec<_> = blocking.map(|defect| defect.place.to_string()).collect();
                Void::Unfit(format!(
                    "it removes or repeats text that the evaluation relies on ({})",
                    places.join(", ")
                ))
            }
            other => other.into(),
        })?;
        let (launches, dollars) =
            self.left_after(if split == Split::Dev { self.reserve } else { 0 });
        let options = Options {
            max_launches: launches.map(|left| left.max(0) as u64),
            max_cost: dollars.map(|left| left.max(0.0)),
            ..self.options.clone()
        };
        let mut result = run::execute(checked, &options, self.observer)?;
        let (suite, run) = (
            result.suites.remove(0),
            result.run.expect("a launched run is stored"),
        );
        self.launches += suite.launches;
        self.run_cost += suite.usage.and_then(|usage| usage.cost).unwrap_or(0.0);
        let reason = || {
            suite
                .reasons
                .first()
                .map(|reason| reason.message.clone())
                .unwrap_or_default()
        };
        match result.verdict {
            Verdict::Interrupted => Err(Void::Interrupted),
            Verdict::Invalid => Err(Void::Unfit(reason())),
            _ if suite
                .calibration
                .as_ref()
                .is_some_and(|judge| judge.decision == Conformance::DoesNotMeet) =>
            {
                Err(Void::Weak(reason()))
            }
            _ => self.read_back(run, &suite, split),
        }
    }

    fn read_back(
        &self,
        run: String,
        suite: &SuiteResult,
        split: Split,
    ) -> Result<Measurement, Void> {
        let folder = Store::at(&self.base.checked.project.root).run(&run);
        let stored = StoredRun::open(folder)?;
        let ledger = stored.read()?.ledger;
        let state = &ledger.evaluations[0];
        let of_case = |case| {
            let wrong = |key| {
                Some((
                    key,
                    state.scorer.goes_wrong(&state.scores().get(key)?.score)?,
                ))
            };
            let trials: Vec<_> = state
                .repetitions(Arm::Clean, case)
                .map(wrong)
                .collect::<Option<_>>()?;
            let shown = trials
                .iter()
                .find(|(_, wrong)| *wrong && split == Split::Dev);
            Some(CaseScore {
                id: state.case(case).id.clone(),
                passed: trials.iter().filter(|(_, wrong)| !wrong).count() as u32,
                failure: shown
                    .and_then(|(key, _)| ledger.detail(state, *key))
                    .map(|trial| failure(&trial)),
            })
        };
        let Some(cases) = state.own_cases().map(of_case).collect() else {
            let cause = suite
                .first_fault
                .as_ref()
                .map(|fault| format!(": {fault}"))
                .unwrap_or_default();
            return Err(Void::Unmeasured(format!(
                "{split} trials went unmeasured in run {run}{cause}"
            )));
        };
        let met = suite
            .measures
            .iter()
            .filter(|(_, measured)| measured.decision == Some(Conformance::Meets));
        Ok(Measurement {
            run,
            repetitions: suite.repetitions,
            cases,
            met: met.map(|(name, _)| name.clone()).collect(),
        })
    }
}

fn replan(base: &PlannedRun, patch: Option<&str>, split: Split) -> Result<PlannedRun, Error> {
    let split = Some(if split == Split::Dev {
        SplitChoice::Dev
    } else {
        SplitChoice::HeldOut
    });
    let request = Request {
        patch: patch.map(String::from),
        split,
        ..base.plan.request.clone()
    };
    let digested = digest::run_on(
        base.checked.project.clone(),
        &request,
        base.checked.tree.snapshot.clone(),
        base.checked.revision.clone(),
    )?;
    check::plan(check::validate(digested, &request)?, &request)
}

fn failure(trial: &TrialDetail) -> Value {
    let cut = |text: &str| text.chars().take(QUOTED).collect::<String>();
    let short = |value: &Value| {
        Some(value.to_string())
            .filter(|text| text.len() > QUOTED)
            .map_or(value.clone(), |text| cut(&text).into())
    };
    let turns = trial
        .record
        .evidence
        .as_result()
        .map(|seen| &seen.turns[..])
        .unwrap_or_default();
    let turns = turns.iter().map(|turn| {
        let input = short(
            &turn
                .input
                .clone()
                .unwrap_or_else(|| trial.case.input.value()),
        );
        json!({ "input": input, "answer": cut(turn.text()), "status": turn.status() })
    });
    let failed = trial.checks.iter().filter(|check| !check.passed);
    let failed = failed.map(
        |check| json!({ "check": check.oracle, "expected": check.expected, "saw": check.saw }),
    );
    json!({
        "case": trial.case.id,
        "turns": turns.collect::<Vec<_>>(),
        "ground_truth": short(&trial.case.data.value()),
        "failed_checks": failed.collect::<Vec<_>>(),
    })
}
