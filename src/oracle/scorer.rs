//! The facade through which other modules score a suite.

use super::{
    assertions::{Assertion, assertions_of},
    attribution::{PromisedArtifact, unexpected_status},
    calibration,
    conditions::surely_applies,
    diagnostics,
    measures::{Measures, measure_suite, misses_threshold, tolerates_noise, trial_goes_wrong},
    metric_table::{MetricKind, MetricTable},
    question::Question,
    score::{Outcome, TrialScore},
    subject_checks::{is_left_out_of_lift, thresholds_for_lift},
    trial::CaseScorer,
    verify::check_solution,
};
use crate::{
    digest::Digest,
    format::{
        Answer, Calibration, Case, Check, Contract, Fault, Observation, Oracle, Redaction, Suite,
        Threshold,
    },
    manifest::Diagnostic,
};

/// Scores the trials of one suite. It never changes, so threads can share it.
pub struct Scorer<'a> {
    pub suite: &'a Suite,
    pub contract: &'a Contract,
    metrics: MetricTable<'a>,
    artifacts: Vec<PromisedArtifact<'a>>,
    /// The thresholds that one trial is held to when the arms are compared.
    lift_thresholds: Vec<Threshold>,
}

impl<'a> Scorer<'a> {
    pub fn new(suite: &'a Suite, contract: &'a Contract) -> Self {
        Self {
            suite,
            contract,
            metrics: MetricTable::new(suite, contract),
            artifacts: contract
                .artifacts
                .iter()
                .map(PromisedArtifact::new)
                .collect(),
            lift_thresholds: thresholds_for_lift(suite, contract),
        }
    }

    /// One trial's own value of the metric behind a measure. A measure of passes has none.
    pub fn metric_value(
        &self,
        measure: &crate::format::Measure,
        scored: &TrialScore,
    ) -> Option<f64> {
        let (metric, _) = self.metrics.behind(measure)?;
        scored.contribution(metric.id)?.value()
    }

    /// Scores one trial by the crash rules, `output`, `artifacts`, `fail_on` and every oracle. A
    /// question with no reply is a `judge` fault.
    pub fn score_trial(&self, case: &Case, evidence: Result<&Observation, &Fault>) -> TrialScore {
        self.for_case(case).score(evidence)
    }

    /// Scores a case's `solution`. It never fails: a `verify` that rejects it is broken, and that is a fault.
    pub fn score_solution(
        &self,
        case: &Case,
        evidence: Result<&Observation, &Fault>,
    ) -> TrialScore {
        let checked = evidence
            .map_err(Fault::clone)
            .and_then(|observation| check_solution(self.contract, case, observation));
        let outcome = match checked {
            Ok(()) => Outcome::Passed,
            Err(fault) => Outcome::Fault(Box::new(fault)),
        };
        TrialScore::of_outcome(outcome)
    }

    /// The fault of an HTTP status that the case did not ask for, which may be worth a retry.
    pub fn unexpected_status<'t>(&self, case: &Case, turns: &'t [Answer]) -> Option<&'t Fault> {
        unexpected_status(self.contract, case, turns)
    }

    /// What must be kept of a trial's score when secrets are redacted from it. `contract` is the contract's digest.
    pub fn before_redaction(
        &self,
        case: &Case,
        original: &Observation,
        contract: Digest,
    ) -> Redaction {
        self.for_case(case).before_redaction(original, contract)
    }

    /// Every check of a trial, for reports.
    pub fn checks(&self, case: &Case, observation: &Observation) -> Vec<Check> {
        self.for_case(case).checks(observation)
    }

    /// What must still be asked before [`Self::score_trial`] can decide, and [`Self::holds`] for the `extra`
    /// oracles. Nothing is asked that cannot change the result, so call this again once the replies
    /// are stored, until it returns nothing.
    pub fn questions(
        &self,
        case: &Case,
        observation: &Observation,
        extra: &[&Oracle],
    ) -> Vec<Question> {
        self.for_case(case).questions(observation, extra, false)
    }

    /// As [`Self::questions`], for a trial in which every assertion is to be decided, even after one has failed.
    pub fn all_questions(&self, case: &Case, observation: &Observation) -> Vec<Question> {
        self.for_case(case).questions(observation, &[], true)
    }

    /// The case's gating oracles and `verify` programs.
    pub fn assertions(&self, case: &Case) -> Vec<Assertion> {
        assertions_of(self.suite, self.contract, case)
    }

    pub fn has_assertion_threshold(&self) -> bool {
        let rate = self.metrics.assertion_rate();
        rate.is_some_and(|rate| rate.has_threshold || self.suite.assertion_lift.is_some())
    }

    /// Whether the share of assertions that held is wanted, for a threshold or for a second arm.
    pub fn measures_assertions(&self) -> bool {
        self.suite.against.is_some() || self.has_assertion_threshold()
    }

    /// Whether one oracle holds by itself, such as a probe's `signature`.
    pub fn holds(
        &self,
        oracle: &Oracle,
        case: &Case,
        observation: &Observation,
    ) -> Result<bool, Fault> {
        let outcome = self.for_case(case).evaluate_alone(oracle, observation);
        match outcome.fault() {
            Some(fault) => Err(fault),
            None => Ok(outcome.held()),
        }
    }

    /// Computes the suite's measures, and holds them to its thresholds. `cases` has an entry
    /// for each trial that a case is due, in order, in which `None` is a trial that was never launched.
    pub fn measures(&self, cases: &[Vec<Option<&TrialScore>>]) -> Measures {
        measure_suite(self.suite, &self.metrics, cases)
    }

    /// The thresholds that more trials can make clearer.
    pub fn noisy_thresholds(&self) -> impl Iterator<Item = &'a Threshold> {
        let thresholds = self.suite.thresholds.iter();
        thresholds.filter(|threshold| tolerates_noise(threshold, &self.metrics))
    }

    /// Whether a trial counts as passed when the arms are compared: it does not go wrong, the checks that are about the
    /// subject itself aside. It is `None` if a fault hides that.
    pub fn passes_for_lift(&self, scored: &TrialScore) -> Option<bool> {
        if !scored.assertions.as_ref()?.passes_for_lift? {
            return Some(false);
        }
        Some(!misses_threshold(
            &self.lift_thresholds,
            &self.metrics,
            scored,
        )?)
    }

    /// Whether anything is asked of this case that both arms could give.
    pub fn counts_in_lift(&self, case: &Case) -> bool {
        let oracles = self.contract.oracles_for(case).map(|(_, oracle)| oracle);
        let mut gating = oracles.filter(|oracle| oracle.gate && surely_applies(oracle, case));
        let mut measures = self
            .lift_thresholds
            .iter()
            .map(|threshold| &threshold.measure);
        gating.any(|oracle| !is_left_out_of_lift(self.suite, oracle))
            || self.contract.verify_for(case).next().is_some()
            || measures.any(|measure| {
                let metric = self.metrics.behind(measure);
                metric.is_some_and(|(metric, _)| metric.kind != MetricKind::Assertions)
            })
    }

    /// Whether a probe's trial failed, or its own metrics or findings miss a threshold. It is `None`
    /// if a fault hides that.
    pub fn goes_wrong(&self, scored: &TrialScore) -> Option<bool> {
        trial_goes_wrong(&self.suite.thresholds, &self.metrics, scored)
    }

    /// The case and the observation that calibration example `index` stands for.
    pub fn example(&self, index: usize) -> (Case, Observation) {
        let case = calibration::example_case(self.contract, index);
        let observation = calibration::example_observation(self.contract, index);
        (case, observation)
    }

    /// Every question that the label of calibration example `index` is about.
    pub fn example_questions(&self, index: usize, observation: &Observation) -> Vec<Question> {
        calibration::example_questions(self.contract, index, observation)
    }

    /// Every question that the judge would be asked if calibration example `index` were a trial.
    pub fn example_trial_questions(
        &self,
        index: usize,
        observation: &Observation,
    ) -> Vec<Question> {
        calibration::trial_questions(self.contract, index, observation)
    }

    /// Decides whether the judge qualifies. `judged` has an example's index, with its observation and
    /// replies, once for each attempt.
    pub fn calibration(&self, judged: &[(usize, &Observation)]) -> Calibration {
        calibration::calibrate(self.contract, judged)
    }

    /// Finds what would let this case pass unchecked, or fail it whatever the target does.
    pub fn case_diagnostics(&self, case: &Case) -> Vec<Diagnostic> {
        diagnostics::case_diagnostics(self.contract, &self.metrics, case)
    }

    /// Finds the calibration examples about which the judge would be asked nothing.
    pub fn example_diagnostics(&self) -> Vec<Diagnostic> {
        diagnostics::example_diagnostics(self.contract)
    }

    fn for_case<'s>(&'s self, case: &'s Case) -> CaseScorer<'s> {
        CaseScorer {
            suite: self.suite,
            contract: self.contract,
            metrics: &self.metrics,
            artifacts: &self.artifacts,
            case,
        }
    }
}
