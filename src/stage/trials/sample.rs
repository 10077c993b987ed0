//! How many trials each case gets.
//!
//! A live suite starts with its `repetitions`, and goes on where noise leaves something undecided:
//!
//! 1. While an average is close to its bound, or two arms cannot be told apart, every case gets more *rounds*.
//! 2. Then a case gets *follow-ups*, one at a time, while its own rate is close to the bound on `min_case_rate`, or its
//!    two arms seem to differ.
//!
//! The rule keeps no state, and reads only the trials that it has asked for. So it gives the same answer however they
//! came in. A shard cannot see the averages, so it launches all that the rule could ask of its cases, and `merge` takes
//! those that it does ask for.

use std::collections::BTreeMap;

use super::ArmComparison;
use crate::{
    format::{CaseIndex, ChangeOutcome, Conformance, Measure, Sampling, Threshold},
    ledger::{Arm, Decided, EvaluationState, ScoredTrial, TrialKey, TrialScores},
    oracle::{
        Measures, Outcome, TrialScore,
        sequential::{self, CaseDifference, Count},
        stats::at_least,
    },
};

pub struct Sample {
    /// The trials that every case gets in each arm.
    pub rounds: u32,
    /// The cases that get more, each with its whole number.
    followed_up: BTreeMap<CaseIndex, u32>,
    /// The trials that are needed before the rule can go on.
    pub missing: Vec<TrialKey>,
    /// The thresholds that are still open at the limit, by name.
    pub too_close: Vec<String>,
}

impl Sample {
    pub fn of(state: &EvaluationState, scores: &TrialScores) -> Self {
        let mut sample = Self {
            rounds: state.evaluation.suite.repetitions,
            followed_up: BTreeMap::new(),
            missing: Vec::new(),
            too_close: Vec::new(),
        };
        if let Some(limits) = state.evaluation.sampling {
            let mut sampler = Sampler {
                state,
                scores,
                limits,
                sample: &mut sample,
            };
            let sampled = sampler.add_rounds().and_then(|()| sampler.add_follow_ups());
            sample.missing = sampled.err().unwrap_or_default();
        }
        sample
    }

    /// The number of trials that a case is due in each arm.
    pub fn trials(&self, case: CaseIndex) -> u32 {
        self.followed_up.get(&case).copied().unwrap_or(self.rounds)
    }

    pub fn keys(
        &self,
        arm: Arm,
        case: CaseIndex,
    ) -> impl Iterator<Item = TrialKey> + Clone + use<> {
        TrialKey::up_to(arm, case, self.trials(case))
    }

    /// The score of each trial that a case is due, or `None` for one that was never started.
    pub fn scores<'s>(
        &self,
        scores: &'s TrialScores,
        arm: Arm,
        case: CaseIndex,
    ) -> Vec<Option<&'s TrialScore>> {
        let trials = self.keys(arm, case).map(|key| scores.get(key));
        trials.map(|trial| Some(&trial?.score)).collect()
    }

    /// Both arms over the whole rounds, and what those show.
    pub fn pooled<'a>(
        &self,
        state: &'a EvaluationState,
        scores: &TrialScores,
    ) -> (ArmComparison<'a>, ChangeOutcome) {
        let arms = ArmComparison::new(state, scores, state.own_cases(), |_| self.rounds);
        let outcome = arms.pooled_outcome(looks(state).count());
        (arms, outcome)
    }

    /// The fewest trials of a case that a plan will launch in each arm, and the most.
    pub fn range(state: &EvaluationState) -> (u32, u32) {
        let least = state.evaluation.suite.repetitions;
        let Some(limits) = state.evaluation.sampling else {
            return (least, least);
        };
        let rounds = if may_need_rounds(state) {
            limits.max_rounds
        } else {
            least
        };
        let may_follow_up =
            case_threshold(state).is_some() || state.evaluation.suite.against.is_some();
        (
            if state.plan.request.shard.is_some() {
                rounds
            } else {
                least
            },
            if may_follow_up {
                limits.max_repetitions
            } else {
                rounds
            },
        )
    }
}

/// The numbers of rounds at which the averages are looked at. Each is about a third more than the last.
fn looks(state: &EvaluationState) -> impl Iterator<Item = u32> + use<> {
    let least = state.evaluation.suite.repetitions;
    let most = state
        .evaluation
        .sampling
        .map_or(least, |limits| limits.max_rounds);
    std::iter::successors(Some(least), move |&rounds| {
        (rounds < most).then(|| most.min(rounds + rounds.div_ceil(3)))
    })
}

fn may_need_rounds(state: &EvaluationState) -> bool {
    let mut thresholds = state.scorer.noisy_thresholds();
    state.evaluation.suite.against.is_some()
        || thresholds.any(|threshold| threshold.measure != Measure::MinCaseRate)
}

fn case_threshold<'a>(state: &EvaluationState<'a>) -> Option<&'a Threshold> {
    let mut thresholds = state.scorer.noisy_thresholds();
    thresholds.find(|threshold| threshold.measure == Measure::MinCaseRate)
}

struct Sampler<'a> {
    state: &'a EvaluationState<'a>,
    scores: &'a TrialScores,
    limits: Sampling,
    sample: &'a mut Sample,
}

impl Sampler<'_> {
    fn is_shard(&self) -> bool {
        self.state.plan.request.shard.is_some()
    }

    /// A waived case gets its rounds, and has no say in them.
    fn gating_cases(&self) -> impl Iterator<Item = CaseIndex> + Clone {
        let state = self.state;
        state
            .own_cases()
            .filter(|&case| !state.evaluation.waives_case(state.case(case)))
    }

    /// The trials that a case is due, with the arms taking turns.
    fn due(&self, case: CaseIndex) -> impl Iterator<Item = TrialKey> + Clone {
        let clean = self.sample.keys(Arm::Clean, case);
        clean.flat_map(|key| self.state.in_compared_arms(key))
    }

    /// After a fault no verdict is to be had from more trials, until `--resume` has made up for it.
    fn is_measured(&self, case: CaseIndex) -> bool {
        self.due(case)
            .all(|key| self.scores.get(key).is_some_and(ScoredTrial::is_measured))
    }

    fn add_rounds(&mut self) -> Decided<()> {
        for rounds in looks(self.state) {
            self.sample.rounds = rounds;
            self.sample.too_close.clear();
            self.scores
                .require(self.state.own_cases().flat_map(|case| self.due(case)))?;
            if !self.gating_cases().all(|case| self.is_measured(case)) || !self.needs_rounds() {
                break;
            }
        }
        Ok(())
    }

    /// Notes the thresholds that are open.
    fn needs_rounds(&mut self) -> bool {
        if self.is_shard() {
            return may_need_rounds(self.state);
        }
        let measures = self.measures();
        if !self.has_clear_miss(&measures) {
            self.sample.too_close = measures.close;
        }
        let suite = &self.state.evaluation.suite;
        let mut is_undecided = false;
        if suite.against.is_some() {
            let (arms, outcome) = self.sample.pooled(self.state, self.scores);
            is_undecided = arms.lift().is_some() && outcome == ChangeOutcome::Undecided;
            for (lift, threshold) in [
                (arms.lift(), &suite.lift),
                (arms.assertion_lift(), &suite.assertion_lift),
            ] {
                if let (Some(lift), Some(threshold)) = (lift, threshold)
                    && sequential::is_close(lift.value, threshold.bound, lift.noise)
                {
                    self.sample.too_close.push(threshold.name.clone());
                }
            }
        }
        is_undecided || !self.sample.too_close.is_empty()
    }

    fn measures(&self) -> Measures {
        let cases = self
            .gating_cases()
            .map(|case| self.sample.scores(self.scores, Arm::Clean, case));
        self.state.scorer.measures(&cases.collect::<Vec<_>>())
    }

    /// Whether some threshold is missed beyond doubt, so that no more trials are owed to the others.
    fn has_clear_miss(&self, measures: &Measures) -> bool {
        let by_case = case_threshold(self.state);
        let mut others = measures.values.iter().filter(|(name, _)| {
            !measures.close.contains(name)
                && by_case.is_none_or(|threshold| threshold.name != **name)
        });
        if others.any(|(_, measured)| measured.decision == Some(Conformance::DoesNotMeet)) {
            return true;
        }
        let Some(threshold) = by_case else {
            return false;
        };
        let passes: Vec<_> = self.gating_cases().map(|case| self.passes(case)).collect();
        sequential::is_any_case_under(&passes, threshold.bound, self.state.evaluation.cases.len())
    }

    fn passes(&self, case: CaseIndex) -> Count {
        let scores = self
            .sample
            .scores(self.scores, Arm::Clean, case)
            .into_iter()
            .flatten();
        let outcomes = scores.filter_map(|score| match score.outcome {
            Outcome::Passed => Some(true),
            Outcome::Failed(_) => Some(false),
            Outcome::Fault(_) => None,
        });
        outcomes.collect()
    }

    fn add_follow_ups(&mut self) -> Decided<()> {
        let state = self.state;
        let threshold = case_threshold(state)
            .filter(|_| self.is_shard() || !self.has_clear_miss(&self.measures()));
        let pooled = state.evaluation.suite.against.as_ref().map(|_| {
            if self.is_shard() {
                ChangeOutcome::Undecided
            } else {
                self.sample.pooled(state, self.scores).1
            }
        });
        let mut missing = Vec::new();
        for case in self.gating_cases().collect::<Vec<_>>() {
            while self.is_measured(case)
                && self.sample.trials(case) < self.limits.max_repetitions
                && (self.is_close(case, threshold) || self.seems_to_differ(case, pooled))
            {
                self.sample
                    .followed_up
                    .insert(case, self.sample.trials(case) + 1);
            }
            missing.extend(self.due(case).filter(|&key| self.scores.get(key).is_none()));
        }
        if !missing.is_empty() {
            return Err(missing);
        }
        if let Some(threshold) = threshold
            && self.is_lowest_rate_close(threshold)
        {
            self.sample.too_close.push(threshold.name.clone());
        }
        Ok(())
    }

    fn is_close(&self, case: CaseIndex, threshold: Option<&Threshold>) -> bool {
        let cases = self.state.evaluation.cases.len();
        threshold.is_some_and(|threshold| {
            sequential::is_case_close(self.passes(case), threshold.bound, cases)
        })
    }

    fn seems_to_differ(&self, case: CaseIndex, pooled: Option<ChangeOutcome>) -> bool {
        let Some(pooled) = pooled else {
            return false;
        };
        let arms = ArmComparison::new(self.state, self.scores, [case].into_iter(), |case| {
            self.sample.trials(case)
        });
        let mut compared = arms.cases.iter();
        compared
            .any(|&case| case.difference == CaseDifference::Suspected && arms.matters(case, pooled))
    }

    /// Whether some case is still close to the bound, and none is clearly under it.
    fn is_lowest_rate_close(&self, threshold: &Threshold) -> bool {
        let measured = self.gating_cases().filter(|&case| self.is_measured(case));
        let (close, clear): (Vec<_>, Vec<_>) =
            measured.partition(|&case| self.is_close(case, Some(threshold)));
        let mut clear_rates = clear.into_iter().map(|case| self.passes(case).rate());
        !close.is_empty() && clear_rates.all(|rate| at_least(rate, threshold.bound))
    }
}
