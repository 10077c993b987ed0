//! Which of a suite's evaluations is better than which, case by case.
//!
//! Each evaluation adds trials for reasons of its own, and stops when its own results look clear. So only the first
//! `repetitions` are compared. Those were fixed in advance, and are looked at once.

use std::cmp::{Ordering, Reverse};

use crate::{
    format::{ChangeOutcome, Measured, PairOutcome},
    ledger::{Arm, EvaluationState, Ledger},
    oracle::paired_trials::{PairedTrials, exact_test, outcome_under_noise, rate_change},
};

/// The most that chance may make any of a suite's equal evaluations look better than another.
const ALPHA: f64 = 0.05;

/// The trials of one evaluation that are compared.
struct FirstTrials {
    position: usize,
    /// The passed and the measured trials of each case that is not waived.
    cases: Vec<[u32; 2]>,
    unmeasured: u32,
    /// Whether another run could well give other answers.
    is_noisy: bool,
}

impl FirstTrials {
    fn of(state: &EvaluationState, position: usize) -> Self {
        let evaluation = state.evaluation;
        let scores = state.scores();
        let mut first = Self {
            position,
            cases: Vec::new(),
            unmeasured: 0,
            // Recorded answers are a sample too.
            is_noisy: evaluation.live || !evaluation.launches_target(),
        };
        for case in state.own_cases() {
            let mut passed = 0;
            let mut measured = 0;
            if !evaluation.waives_case(state.case(case)) {
                for key in state.repetitions(Arm::Clean, case) {
                    let trial = scores.get(key);
                    match trial.and_then(|trial| state.scorer.goes_wrong(&trial.score)) {
                        Some(is_wrong) => {
                            passed += u32::from(!is_wrong);
                            measured += 1;
                        }
                        None => first.unmeasured += 1,
                    }
                }
            }
            first.is_noisy |= 0 < passed && passed < measured;
            first.cases.push([passed, measured]);
        }
        first
    }

    fn passed(&self) -> u32 {
        self.cases.iter().map(|[passed, _]| passed).sum()
    }
}

/// Compares every pair of the evaluations at `positions`, which have the same cases.
pub fn compare(ledger: &Ledger, positions: &[usize]) -> Vec<PairOutcome> {
    let evaluations = positions
        .iter()
        .map(|&position| FirstTrials::of(&ledger.evaluations[position], position));
    compare_all(evaluations.collect())
}

fn compare_all(mut evaluations: Vec<FirstTrials>) -> Vec<PairOutcome> {
    evaluations.sort_by_key(|evaluation| Reverse(evaluation.passed()));
    // Either of a pair could have come out ahead, so each is two one-sided tests. They share the risk equally.
    let tests = evaluations.len() * (evaluations.len() - 1);
    let mut pairs = Vec::new();
    for (rank, ahead) in evaluations.iter().enumerate() {
        for behind in &evaluations[rank + 1..] {
            pairs.push(compare_pair(ahead, behind, ALPHA / tests as f64));
        }
    }
    pairs
}

fn compare_pair(ahead: &FirstTrials, behind: &FirstTrials, alpha: f64) -> PairOutcome {
    let mut pair = PairOutcome {
        ahead: ahead.position,
        behind: behind.position,
        outcome: ChangeOutcome::Undecided,
        lift: Measured::default(),
    };
    // The trials that met a fault may be just the hard ones.
    if ahead.unmeasured + behind.unmeasured > 0 {
        pair.lift.basis = Some("some trials were not measured".into());
        return pair;
    }
    let both = ahead.cases.iter().zip(&behind.cases);
    let cases: Vec<_> = both
        .filter(|(after, before)| after[1] > 0 && before[1] > 0)
        .map(|(&after, &before)| PairedTrials { before, after })
        .collect();
    if cases.is_empty() {
        pair.lift.basis = Some("every case is waived".into());
        return pair;
    }
    let change = rate_change(&cases);
    pair.lift.value = Some(change.value);
    if ahead.is_noisy || behind.is_noisy {
        pair.lift.low = Some(change.low);
        pair.lift.high = Some(change.high);
        pair.outcome = outcome_under_noise(&cases, &exact_test(&cases), alpha);
    } else {
        // Both have as many trials of each case, so the totals order the rates with no rounding.
        let after: u32 = cases.iter().map(|case| case.after[0]).sum();
        let before: u32 = cases.iter().map(|case| case.before[0]).sum();
        pair.outcome = match after.cmp(&before) {
            Ordering::Greater => ChangeOutcome::Better,
            Ordering::Less => ChangeOutcome::Worse,
            Ordering::Equal => ChangeOutcome::Same,
        };
    }
    pair
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// Of 1,000 runs of 20 cases with 3 trials each, those in which some pair has a winner.
    fn runs_with_a_winner(rates: &[f64]) -> usize {
        let mut rng = Rng::with_seed(21);
        let mut draw = |(position, rate): (usize, &f64)| FirstTrials {
            position,
            cases: (0..20)
                .map(|_| [(0..3).filter(|_| rng.f64() < *rate).count() as u32, 3])
                .collect(),
            unmeasured: 0,
            is_noisy: true,
        };
        let runs =
            (0..1000).map(|_| compare_all(rates.iter().enumerate().map(&mut draw).collect()));
        runs.filter(|pairs| {
            pairs
                .iter()
                .any(|pair| pair.outcome == ChangeOutcome::Better)
        })
        .count()
    }

    #[test]
    fn equal_runners_seldom_have_a_winner_however_many_they_are() {
        for runners in [2, 6] {
            let winners = runs_with_a_winner(&vec![0.6; runners]);
            assert!(winners <= 50, "{winners} among {runners} runners");
        }
        let found = runs_with_a_winner(&[0.9, 0.6]);
        assert!(found >= 900, "{found}");
    }
}
