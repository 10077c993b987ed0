//! Sets the clean arm against the second one, case by case.

use crate::{
    format::{Against, CaseIndex, ChangeOutcome, HeldAssertions},
    ledger::{Arm, EvaluationState, TrialKey, TrialScores},
    oracle::{
        AssertionCount,
        paired_trials::{self, ArmSums, PairedTrials, RateChange},
        sequential::{self, CaseDifference, Count},
        stats::at_least,
    },
};

/// The most that chance may make the pooled trials of equal arms look worse, over all looks at them.
const ALPHA: f64 = 0.025;

/// One case in both arms, each with its passed and its measured trials.
#[derive(Clone, Copy)]
pub struct ComparedCase {
    pub index: CaseIndex,
    pub trials: PairedTrials,
    pub difference: CaseDifference,
}

impl ComparedCase {
    pub fn is_lost(self) -> bool {
        self.trials.is_lower() == Some(true)
    }
}

/// Both arms, over the first trials of each case.
pub struct ArmComparison<'a> {
    state: &'a EvaluationState<'a>,
    /// The cases that count in the lift, and that both arms measured.
    pub cases: Vec<ComparedCase>,
    /// The trials of either arm that were due, and gave no result.
    pub unmeasured: u32,
    /// For each case with assertions that both arms measured, the shares that held: before, then after.
    shares: Vec<[ArmSums; 2]>,
    /// The assertions behind those shares.
    pub held: HeldAssertions,
    /// Some case has several assertions, so their share can say more than its passes.
    pub has_several_assertions: bool,
}

impl<'a> ArmComparison<'a> {
    /// `due` gives the number of trials that a case has in each arm.
    pub fn new(
        state: &'a EvaluationState<'a>,
        scores: &TrialScores,
        cases: impl Iterator<Item = CaseIndex>,
        due: impl Fn(CaseIndex) -> u32,
    ) -> Self {
        let mut comparison = Self {
            state,
            cases: Vec::new(),
            unmeasured: 0,
            shares: Vec::new(),
            held: HeldAssertions::default(),
            has_several_assertions: false,
        };
        for index in cases {
            let case = state.case(index);
            if !state.evaluation.waives_case(case) && state.scorer.counts_in_lift(case) {
                comparison.add(scores, index, due(index));
            }
        }
        comparison
    }

    fn add(&mut self, scores: &TrialScores, index: CaseIndex, due: u32) {
        let state = self.state;
        let arms = [Arm::Against, Arm::Clean].map(|arm| {
            let trials = TrialKey::up_to(arm, index, due).filter_map(|key| scores.get(key));
            let results = trials.filter_map(|trial| {
                let assertions = trial.score.assertions.as_ref()?.for_lift?;
                Some((state.scorer.passes_for_lift(&trial.score)?, assertions))
            });
            results.unzip::<_, _, Vec<_>, Vec<_>>()
        });
        let [before, after]: [Count; 2] = arms
            .each_ref()
            .map(|(passes, _)| passes.iter().copied().collect());
        let unmeasured = 2 * due - before.of - after.of;
        self.unmeasured += unmeasured;
        if before.of == 0 || after.of == 0 {
            return;
        }
        self.add_assertions(arms.map(|(_, assertions)| assertions));
        let mut difference = CaseDifference::NotSeen;
        if state.evaluation.live && unmeasured == 0 {
            difference = sequential::case_difference(before, after, state.evaluation.cases.len());
        }
        self.cases.push(ComparedCase {
            index,
            trials: PairedTrials {
                before: [before.hits, before.of],
                after: [after.hits, after.of],
            },
            difference,
        });
    }

    /// Takes a case's trials in each arm.
    fn add_assertions(&mut self, arms: [Vec<AssertionCount>; 2]) {
        let assertions = arms[0][0].of;
        if assertions == 0 {
            return;
        }
        self.has_several_assertions |= assertions > 1;
        for (total, trials) in [&mut self.held.before, &mut self.held.after]
            .into_iter()
            .zip(&arms)
        {
            for AssertionCount { held, of, .. } in trials {
                total[0] += held;
                total[1] += of;
            }
        }
        self.shares
            .push(arms.map(|trials| ArmSums::of(trials.iter().map(|counted| counted.share()))));
    }

    fn trials(&self) -> Vec<PairedTrials> {
        self.cases.iter().map(|case| case.trials).collect()
    }

    pub fn lift(&self) -> Option<RateChange> {
        (!self.cases.is_empty()).then(|| paired_trials::rate_change(&self.trials()))
    }

    pub fn assertion_lift(&self) -> Option<RateChange> {
        (!self.shares.is_empty()).then(|| paired_trials::mean_change(self.shares.iter().copied()))
    }

    /// What the cases show together. The evidence is looked at `looks` times at most, and each look takes its share of the risk.
    ///
    /// Where the passes show no difference the assertions may, as when every trial fails in both arms. They never
    /// decide against the way that the passes lean.
    pub fn pooled_outcome(&self, looks: usize) -> ChangeOutcome {
        let Some(lift) = self.lift() else {
            return ChangeOutcome::Undecided;
        };
        let alpha = ALPHA / looks as f64;
        let by_passes = self.outcome_of_passes(&lift, alpha);
        match (by_passes, self.outcome_of_assertions(alpha)) {
            (ChangeOutcome::Better | ChangeOutcome::Worse, _) | (_, ChangeOutcome::Same) => {
                by_passes
            }
            (_, ChangeOutcome::Better) if at_least(lift.value, 0.0) => ChangeOutcome::Better,
            (_, ChangeOutcome::Worse) if at_least(0.0, lift.value) => ChangeOutcome::Worse,
            (_, ChangeOutcome::Undecided) => ChangeOutcome::Undecided,
            _ => by_passes,
        }
    }

    /// It is `Same` wherever the assertions add nothing to the passes.
    fn outcome_of_assertions(&self, alpha: f64) -> ChangeOutcome {
        match self.assertion_lift() {
            Some(_) if !self.has_several_assertions => ChangeOutcome::Same,
            Some(lift) if self.state.evaluation.live => {
                paired_trials::outcome_of_shares(&lift, alpha)
            }
            Some(lift) if !at_least(0.0, lift.value) => ChangeOutcome::Better,
            Some(lift) if !at_least(lift.value, 0.0) => ChangeOutcome::Worse,
            _ => ChangeOutcome::Same,
        }
    }

    fn outcome_of_passes(&self, lift: &RateChange, alpha: f64) -> ChangeOutcome {
        let trials = self.trials();
        if self.state.evaluation.live {
            let test = paired_trials::exact_test(&trials);
            return paired_trials::outcome_under_noise(&trials, &test, alpha);
        }
        let has_gained = trials.iter().any(|case| case.is_lower() == Some(false));
        if has_gained && lift.value > 0.0 {
            ChangeOutcome::Better
        } else {
            ChangeOutcome::Same
        }
    }

    /// Whether a case's own change could still overturn what the cases show together.
    ///
    /// Against an earlier version a broken case is a regression, whatever else has improved. Against no subject at all,
    /// the question is whether the subject helps on the whole.
    pub fn matters(&self, case: ComparedCase, pooled: ChangeOutcome) -> bool {
        match pooled {
            ChangeOutcome::Worse => false,
            ChangeOutcome::Better => {
                case.is_lost() && self.state.evaluation.suite.against != Some(Against::NoSubject)
            }
            ChangeOutcome::Same | ChangeOutcome::Undecided => true,
        }
    }

    /// The pooled outcome, corrected by what single cases show.
    pub fn outcome(&self, pooled: ChangeOutcome) -> ChangeOutcome {
        let is_live = self.state.evaluation.live;
        let mut outcome = pooled;
        for &case in self
            .cases
            .iter()
            .filter(|&&case| self.matters(case, pooled))
        {
            match case.difference {
                _ if !is_live && case.trials.has_broken() => return ChangeOutcome::Worse,
                CaseDifference::Confirmed if case.is_lost() => return ChangeOutcome::Worse,
                CaseDifference::Confirmed => outcome = ChangeOutcome::Better,
                CaseDifference::Suspected if outcome == ChangeOutcome::Same => {
                    outcome = ChangeOutcome::Undecided
                }
                CaseDifference::Suspected | CaseDifference::NotSeen => {}
            }
        }
        if self.unmeasured > 0 && outcome != ChangeOutcome::Worse {
            return ChangeOutcome::Undecided;
        }
        outcome
    }
}
