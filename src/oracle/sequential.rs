//! When noisy trials have said enough. Each rule may be asked again after every trial.
//!
//! The constants trade wrong verdicts against launches. `tests/e2e/strength/noise.rs` measures both.

use super::stats::at_least;

/// A mean is clear of its bound from this many standard errors on.
const CLEAR_ERRORS: f64 = 1.1;
/// A case is clear of a bound from this log likelihood ratio on, which is that of one standard error.
const CLEAR_RATIO: f64 = 0.5;
/// The most that chance alone may confirm a change in any one case of a suite.
const CASE_ALPHA: f64 = 0.01;
/// How often a trial is expected to side with a change in its case: to pass in the better arm, and fail in the worse.
const SIDES_WITH_CHANGE: f64 = 0.8;

/// How often a sound case is expected to go wrong, and one with a defect.
const SOUND: f64 = 0.1;
const DEFECTIVE: [f64; 2] = [0.6, 0.9];
/// How often a case may go wrong whatever is planted, each with the share of cases that are expected to.
const NOISE: [(f64, f64); 3] = [(SOUND, 0.7), (0.5, 0.2), (0.9, 0.1)];

/// How many trials had some result, out of how many.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Count {
    pub hits: u32,
    pub of: u32,
}

impl Count {
    pub fn add(&mut self, is_hit: bool) {
        self.hits += u32::from(is_hit);
        self.of += 1;
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            hits: self.hits + other.hits,
            of: self.of + other.of,
        }
    }

    pub fn rate(self) -> f64 {
        f64::from(self.hits) / f64::from(self.of)
    }

    /// The log likelihood of these results, if each trial is a hit with this chance.
    fn fit(self, chance: f64) -> f64 {
        let mut fit = 0.0;
        for (trials, chance) in [(self.hits, chance), (self.of - self.hits, 1.0 - chance)] {
            if trials > 0 {
                fit += f64::from(trials) * chance.ln();
            }
        }
        fit
    }

    /// How much better its own rate fits than `bound` does.
    fn evidence_against(self, bound: f64) -> f64 {
        self.fit(self.rate()) - self.fit(bound)
    }
}

impl FromIterator<bool> for Count {
    fn from_iter<I: IntoIterator<Item = bool>>(trials: I) -> Self {
        let mut count = Self::default();
        for is_hit in trials {
            count.add(is_hit);
        }
        count
    }
}

/// Whether noise could well have put a mean on the wrong side of its bound.
pub fn is_close(value: f64, bound: f64, standard_error: f64) -> bool {
    (value - bound).abs() < CLEAR_ERRORS * standard_error
}

/// Whether one case's passes leave it open on which side of `bound` its rate lies.
///
/// Any one of the suite's `cases` can take the lowest rate under the bound. So a case that is under it needs that many
/// times the evidence, and a suite is then no likelier to fail by chance than to pass by it.
pub fn is_case_close(passes: Count, bound: f64, cases: usize) -> bool {
    let mut needed = CLEAR_RATIO;
    if !at_least(passes.rate(), bound) {
        needed += (cases as f64).ln();
    }
    passes.evidence_against(bound) < needed
}

/// Whether the cases that are under `bound` show together that at least one of them is so for good.
pub fn is_any_case_under(passes: &[Count], bound: f64, cases: usize) -> bool {
    let under = passes.iter().filter(|case| !at_least(case.rate(), bound));
    let ratios: f64 = under.map(|case| case.evidence_against(bound).exp()).sum();
    ratios.ln() >= CLEAR_RATIO + (cases as f64).ln()
}

/// What one case's own trials say of a difference between two arms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CaseDifference {
    NotSeen,
    Suspected,
    Confirmed,
}

/// Both arms have the same number of trials.
///
/// The evidence is a bet on each trial siding with the change. If the arms are alike, whatever their rate, the chance
/// that the bet ever multiplies its stake by x is at most 1/x. So it may be looked at after every pair of trials.
pub fn case_difference(before: Count, after: Count, cases: usize) -> CaseDifference {
    let siding = Count {
        hits: before.of + before.hits.abs_diff(after.hits),
        of: 2 * before.of,
    };
    let evidence = siding.fit(SIDES_WITH_CHANGE) - siding.fit(0.5);
    if evidence >= (cases as f64 / CASE_ALPHA).ln() {
        CaseDifference::Confirmed
    } else if evidence > 0.0 {
        CaseDifference::Suspected
    } else {
        CaseDifference::NotSeen
    }
}

/// How often one case went wrong with a planted defect, and without.
#[derive(Clone, Copy, Debug, Default)]
pub struct DefectEvidence {
    pub with: Count,
    pub without: Count,
}

impl DefectEvidence {
    /// How much likelier the trials are if the defect breaks this case than under the usual kinds of noise.
    /// It says where launches are best spent.
    pub fn promise(self) -> f64 {
        let all = self.with.plus(self.without);
        let noise = NOISE.map(|(chance, share)| all.fit(chance) + share.ln());
        (self.fit_as_broken() - log_of_sum(&noise)).exp()
    }

    /// The same against the one rate that fits both arms best. If the defect changes nothing, however noisy the case,
    /// the chance that this ever reaches x is at most 1/x.
    pub fn proof(self) -> f64 {
        let all = self.with.plus(self.without);
        (self.fit_as_broken() - all.fit(all.rate())).exp()
    }

    fn fit_as_broken(self) -> f64 {
        let share = -(DEFECTIVE.len() as f64).ln();
        let with = DEFECTIVE.map(|chance| self.with.fit(chance) + share);
        log_of_sum(&with) + self.without.fit(SOUND)
    }
}

/// Adds numbers that are given as logarithms, without their getting too small to hold.
fn log_of_sum(logs: &[f64]) -> f64 {
    let largest = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let scaled: f64 = logs.iter().map(|log| (log - largest).exp()).sum();
    largest + scaled.ln()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn count(hits: u32, of: u32) -> Count {
        Count { hits, of }
    }

    #[test]
    fn alone_a_case_is_judged_alike_whether_it_passes_or_fails() {
        for of in 1..30 {
            for hits in 0..=of {
                assert_eq!(
                    is_case_close(count(hits, of), 0.3, 1),
                    is_case_close(count(of - hits, of), 0.7, 1),
                    "{hits} of {of}"
                );
            }
        }
    }

    #[test]
    fn among_many_cases_one_needs_more_failures_to_be_under() {
        assert!(!is_case_close(count(3, 3), 0.5, 20));
        assert!(is_case_close(count(0, 3), 0.5, 20));
        assert!(!is_case_close(count(0, 6), 0.5, 20));
        assert!(!is_any_case_under(&[count(0, 3); 2], 0.5, 20));
        assert!(is_any_case_under(&[count(0, 3); 5], 0.5, 20));
    }

    #[test]
    fn looking_after_every_trial_keeps_the_stated_chances() {
        let rng = &mut Rng::with_seed(3);
        for rate in [0.1, 0.3, 0.5, 0.8] {
            let mut changes = 0;
            let mut defects = 0;
            for _ in 0..2000 {
                let mut arms = DefectEvidence::default();
                let mut is_changed = false;
                let mut is_defective = false;
                for _ in 0..30 {
                    arms.with.add(rng.f64() < rate);
                    arms.without.add(rng.f64() < rate);
                    is_changed |= arms.with.hits > arms.without.hits
                        && case_difference(arms.without, arms.with, 1) == CaseDifference::Confirmed;
                    is_defective |= arms.proof() >= 100.0;
                }
                changes += u32::from(is_changed);
                defects += u32::from(is_defective);
            }
            assert!(
                changes <= 20 && defects <= 20,
                "{rate}: {changes}, {defects}"
            );
        }
    }

    #[test]
    fn long_records_give_numbers() {
        let evidence = DefectEvidence {
            with: count(1, 1),
            without: count(2000, 20_000),
        };
        assert!((evidence.promise() - 7.5 / 0.7).abs() < 1e-6);
    }
}
