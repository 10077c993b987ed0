//! Scores one trial: first who is to blame if it has no answer, then every check and metric.

mod assertion_scores;
mod assessment;
mod assessor;
mod fingerprints;

use std::collections::{BTreeMap, BTreeSet};

use self::{
    assessment::{Assessment, CheckRecord},
    assessor::{Assessor, TargetState},
};
use super::{
    assertions::assertions_of,
    attribution::{
        Blame, PromisedArtifact, apply_fail_on, assign_blame, describe_crash, excuse_for_silence,
    },
    conditions::{reads_any, surely_applies},
    evaluate::{CheckOutcome, evaluate},
    findings::with_findings,
    metric_table::MetricTable,
    question::{Question, QuestionKind},
    score::{AssertionScores, Outcome, TrialScore},
    tally::Contribution,
    view::TrialView,
};
use crate::{
    digest::Digest,
    format::{Case, Check, Contract, Fault, Observation, Oracle, Redaction, Suite},
    secret::REDACTED,
};

/// Scores trials of one case.
pub struct CaseScorer<'a> {
    pub suite: &'a Suite,
    pub contract: &'a Contract,
    pub metrics: &'a MetricTable<'a>,
    pub artifacts: &'a [PromisedArtifact<'a>],
    pub case: &'a Case,
}

impl CaseScorer<'_> {
    pub fn score(&self, evidence: Result<&Observation, &Fault>) -> TrialScore {
        let (answer, denied) = match evidence {
            Ok(observation) => (fingerprints::of_answer(observation), &observation.denied),
            Err(fault) => (Digest::of_json(&fault.class), &fault.denied),
        };
        let mut assessed = self.assess(evidence);
        let assertions = match &mut assessed {
            Ok(assessment)
                if self.metrics.assertion_rate().is_some() || self.suite.against.is_some() =>
            {
                Some(Box::new(self.score_assertions(assessment)))
            }
            _ => None,
        };
        let (mut outcome, assessment) = match assessed {
            Ok(assessment) => (assessment.outcome(denied), assessment),
            Err(fault) => (Outcome::Fault(fault.into()), Assessment::default()),
        };
        if let Outcome::Fault(fault) = &mut outcome {
            fault.is_from_answer = evidence.is_ok();
        }
        TrialScore {
            answer,
            checks: fingerprints::of_checks(&assessment.checks),
            stable: assessment
                .stable
                .unwrap_or(fingerprints::of_outcome(&outcome)),
            outcome,
            undecided_measure: assessment.undecided_measure().map(Box::new),
            assertions,
            tallies: assessment.tallies.into(),
        }
    }

    /// Says which assertions held, and tallies their share.
    fn score_assertions(&self, assessment: &mut Assessment) -> AssertionScores {
        let assertions = assertions_of(self.suite, self.contract, self.case);
        let scores = assertion_scores::of_assessment(assessment, &assertions);
        if let Some(rate) = self.metrics.assertion_rate()
            && let Some(contribution) = assertion_scores::contribution(&scores, &assertions)
        {
            assessment.accumulate(rate.id, contribution);
        }
        scores
    }

    pub fn checks(&self, observation: &Observation) -> Vec<Check> {
        let Ok(assessment) = self.assess(Ok(observation)) else {
            return Vec::new();
        };
        assessment
            .checks
            .iter()
            .filter_map(|check| check.report(&observation.denied))
            .collect()
    }

    /// The open questions, in the order in which to ask them: programs before judges.
    ///
    /// Those of ungated and `extra` oracles are all needed. The gating ones are not once the trial has failed,
    /// unless it `needs_all` of its assertions.
    pub fn questions(
        &self,
        observation: &Observation,
        extra: &[&Oracle],
        needs_all: bool,
    ) -> Vec<Question> {
        let own = self
            .contract
            .oracles_for(self.case)
            .map(|(_, oracle)| oracle);
        if !own.chain(extra.iter().copied()).any(Oracle::needs_reply) {
            return Vec::new();
        }
        let Ok(assessment) = self.assess(Ok(observation)) else {
            return Vec::new();
        };
        let is_settled = !needs_all && assessment.first_failure().is_some();

        let mut questions = Vec::new();
        for check in assessment.checks {
            if let CheckOutcome::Pending(question) = check.outcome
                && !(check.gate && is_settled)
            {
                questions.push(question);
            }
        }
        for oracle in extra {
            // A probe's signature describes its defect, which the judge of the case must find unaided.
            if let CheckOutcome::Pending(question) = self.evaluate_alone(oracle, observation) {
                questions.push(question.kept_private());
            }
        }
        let mut keys = BTreeSet::new();
        questions.retain(|question| keys.insert(question.key));
        questions.sort_by_key(is_for_judge);
        questions
    }

    pub fn before_redaction(&self, original: &Observation, contract: Digest) -> Redaction {
        let mut redaction = Redaction {
            contract,
            passed: false,
            counts: BTreeMap::new(),
        };
        if self.looks_for_redaction_mark() {
            return redaction;
        }
        let Ok(assessment) = self.assess(Ok(original)) else {
            return redaction;
        };
        redaction.passed = assessment.gating_checks().all(|check| {
            matches!(
                check.outcome,
                CheckOutcome::Held(_) | CheckOutcome::Pending(_)
            )
        });
        for tally in &assessment.tallies {
            if let Contribution::Counted { count, of } = tally.contribution {
                redaction
                    .counts
                    .insert(self.metrics.name_of(tally.metric).to_owned(), (count, of));
            }
        }
        redaction
    }

    /// A contract that finds leaks by their mark is about the redacted answer.
    fn looks_for_redaction_mark(&self) -> bool {
        let oracles: Vec<_> = self.contract.oracles_for(self.case).collect();
        let checks = serde_json::json!([oracles, self.contract.metrics, self.case.data]);
        checks
            .to_string()
            .contains(REDACTED.trim_matches(['[', ']']))
    }

    /// Evaluates an oracle that is not one of the case's. It cannot hold for a crashed target unless
    /// it is about the crash.
    pub fn evaluate_alone(&self, oracle: &Oracle, observation: &Observation) -> CheckOutcome {
        if !surely_applies(oracle, self.case) {
            return CheckOutcome::Broken("its `when` does not hold".into());
        }
        if let Some(how) = observation.last().and_then(describe_crash)
            && !reads_any(oracle, &["exit", "status", "stderr"])
        {
            return CheckOutcome::Broken(how);
        }
        let view = TrialView::new(self.contract, self.case, observation);
        with_findings(&view, |view, _| evaluate(view, oracle))
    }

    /// An `Err` leaves the whole trial unmeasured, whatever its oracles would say.
    fn assess(&self, evidence: Result<&Observation, &Fault>) -> Result<Assessment, Fault> {
        let observed = evidence.map(|seen| TrialView::new(self.contract, self.case, seen));
        let observed = observed.as_ref().map_err(|&fault| fault);

        let mut assessment = Assessment::default();
        match assign_blame(self.suite, self.artifacts, observed) {
            Some(Blame::Environment(fault)) => return Err(fault),
            Some(Blame::Target { expected, saw }) => {
                let outcome = CheckOutcome::Broken(saw);
                let failure =
                    CheckRecord::gating(Check::THE_TARGET, &self.case.place, expected, outcome);
                assessment.checks.push(failure);
                assessment.is_unfinished = true;
                // What a failed target left earns nothing, so it is measured as if it gave no answer.
                let nothing = Observation::default();
                let empty = TrialView::new(self.contract, self.case, &nothing);
                let state = TargetState::Unfinished(observed.ok());
                self.add_all_checks(&mut assessment, &empty, state);
            }
            None => {
                let view = observed.map_err(Fault::clone)?;
                self.add_all_checks(&mut assessment, view, TargetState::Finished);
                if assessment.first_failure().is_some()
                    && let Some(fault) = excuse_for_silence(view)
                {
                    return Err(fault);
                }
            }
        }
        for check in &mut assessment.checks {
            apply_fail_on(self.suite, &mut check.outcome);
        }
        Ok(assessment)
    }

    fn add_all_checks(&self, assessment: &mut Assessment, view: &TrialView, state: TargetState) {
        with_findings(view, |view, findings| {
            let mut assessor = Assessor {
                suite: self.suite,
                metrics: self.metrics,
                view,
                state,
                assessment,
            };
            assessor.add_all(findings);
        });
    }
}

fn is_for_judge(question: &Question) -> bool {
    matches!(question.kind, QuestionKind::Judge)
}
