//! Whether one arm passes more often than another, from the trials of the cases that both have.
//!
//! Each case is compared only with itself, so that easy and hard cases add no noise.

use super::stats::{Z, at_least, hypergeometric, sum};
use crate::format::ChangeOutcome;

/// A chance this small cannot show in a p-value that is printed, or held to a bound.
const NEGLIGIBLE: f64 = 1e-30;

/// Noisy arms are the same if their pass rates are known to differ by less than this.
const SMALLEST_CHANGE: f64 = 0.1;

/// One case's passed and measured trials in each arm. Each arm has at least one.
#[derive(Clone, Copy)]
pub struct PairedTrials {
    pub before: [u32; 2],
    pub after: [u32; 2],
}

/// One-sided p-values.
pub struct ExactTest {
    pub worse: f64,
    pub better: f64,
}

/// The mean change in the cases' pass rates, with its 95% interval.
pub struct RateChange {
    pub value: f64,
    pub low: f64,
    pub high: f64,
    /// The standard error that the noise within each arm gives the value.
    pub noise: f64,
    /// The standard error that it would have if the arms were alike.
    spread: f64,
}

impl RateChange {
    fn same_or_undecided(&self) -> ChangeOutcome {
        if self.low > -SMALLEST_CHANGE && self.high < SMALLEST_CHANGE {
            ChangeOutcome::Same
        } else {
            ChangeOutcome::Undecided
        }
    }
}

impl PairedTrials {
    /// Whether the later arm's rate is the lower, or `None` if the rates are equal.
    pub fn is_lower(self) -> Option<bool> {
        // Both rates are brought to one denominator, so that they compare exactly.
        let before = u64::from(self.before[0]) * u64::from(self.after[1]);
        let after = u64::from(self.after[0]) * u64::from(self.before[1]);
        (after != before).then_some(after < before)
    }

    /// Whether a case that never failed now does, or one that passed at times no longer does.
    pub fn has_broken(self) -> bool {
        let [passed_before, before] = self.before;
        let [passed_after, after] = self.after;
        (passed_before == before && passed_after < after)
            || (passed_before > 0 && passed_after == 0)
    }
}

/// What noisy trials show, where `alpha` is the chance of calling equal arms worse. `cases` is not empty.
pub fn outcome_under_noise(cases: &[PairedTrials], test: &ExactTest, alpha: f64) -> ChangeOutcome {
    let change = rate_change(cases);
    if at_least(alpha, test.worse) {
        ChangeOutcome::Worse
    } else if at_least(alpha, test.better) {
        ChangeOutcome::Better
    } else {
        change.same_or_undecided()
    }
}

/// The exact form of the Cochran-Mantel-Haenszel test.
///
/// If nothing has changed, each case's passes are spread over its two arms at random. This gives the chance that the
/// later arms then get so few of them in all, or so many. For single trials that is the sign test.
pub fn exact_test(cases: &[PairedTrials]) -> ExactTest {
    // `chances[i]` is that of `fewest + i` passes.
    let mut chances = vec![1.0];
    let mut fewest = 0;
    let mut seen = 0;
    for case in cases {
        let passed = (case.before[0] + case.after[0]) as usize;
        let sizes = [case.after[1] as usize, case.before[1] as usize];
        if passed == 0 || passed == sizes[0] + sizes[1] {
            continue;
        }
        seen += case.after[0] as usize;
        chances = convolve(&chances, &hypergeometric(passed, sizes));
        fewest += trim(&mut chances);
    }
    let by_total = || (fewest..).zip(chances.iter().copied());
    let at_most = by_total().filter(|&(total, _)| total <= seen);
    let at_least = by_total().filter(|&(total, _)| total >= seen);
    ExactTest {
        worse: sum(at_most.map(|(_, chance)| chance)).min(1.0),
        better: sum(at_least.map(|(_, chance)| chance)).min(1.0),
    }
}

/// The distribution of the sum of two independent counts.
fn convolve(first: &[f64], second: &[f64]) -> Vec<f64> {
    let mut chances = vec![0.0; first.len() + second.len() - 1];
    for (shift, factor) in second.iter().enumerate() {
        for (chance, other) in chances[shift..].iter_mut().zip(first) {
            *chance += factor * other;
        }
    }
    chances
}

/// Drops both tails, which keeps large suites quick. Returns how many went from the start.
fn trim(chances: &mut Vec<f64>) -> usize {
    while chances.pop_if(|chance| *chance < NEGLIGIBLE).is_some() {}
    let dropped = chances
        .iter()
        .take_while(|&&chance| chance < NEGLIGIBLE)
        .count();
    chances.drain(..dropped);
    dropped
}

/// `cases` is not empty.
pub fn rate_change(cases: &[PairedTrials]) -> RateChange {
    let arms = cases.iter().map(|case| {
        [case.before, case.after].map(|[passed, measured]| ArmSums {
            trials: f64::from(measured),
            sum: f64::from(passed),
            squares: f64::from(passed),
        })
    });
    mean_change(arms)
}

/// The results of one case in one arm, each from 0 to 1.
#[derive(Clone, Copy, Default)]
pub struct ArmSums {
    trials: f64,
    sum: f64,
    squares: f64,
}

impl ArmSums {
    pub fn of(results: impl Iterator<Item = f64>) -> Self {
        let mut sums = Self::default();
        for result in results {
            sums.trials += 1.0;
            sums.sum += result;
            sums.squares += result * result;
        }
        sums
    }

    fn with(self, other: Self) -> Self {
        Self {
            trials: self.trials + other.trials,
            sum: self.sum + other.sum,
            squares: self.squares + other.squares,
        }
    }

    fn mean(self) -> f64 {
        self.sum / self.trials
    }

    /// One trial cannot show its noise, and is taken to have the most that it could.
    fn variance(self) -> f64 {
        if self.trials == 1.0 {
            return 0.25;
        }
        (self.squares - self.sum * self.mean()).max(0.0) / (self.trials - 1.0)
    }
}

/// There is at least one case, with at least one trial before and one after. The trial is the unit, since the checks
/// of one answer tend to fail together.
///
/// As in Wilson's interval, a term for the number of trials keeps unanimous ones from proving that nothing could have
/// changed.
pub fn mean_change(cases: impl Iterator<Item = [ArmSums; 2]>) -> RateChange {
    let mut changes = Vec::new();
    let mut variances = Vec::new();
    let mut weights = Vec::new();
    let mut noises = Vec::new();
    for [before, after] in cases {
        let weight = 1.0 / before.trials + 1.0 / after.trials;
        changes.push(after.mean() - before.mean());
        variances.push(weight * before.with(after).variance());
        weights.push(weight);
        noises.extend([before, after].map(|arm| arm.variance() / arm.trials));
    }
    let count = changes.len() as f64;
    let change = sum(changes) / count;
    let scarcity = Z * sum(weights) / (2.0 * count * count);
    let spread = sum(variances).sqrt() / count;
    let margin = Z * spread.hypot(scarcity);
    RateChange {
        value: change,
        low: (change - margin).max(-1.0),
        high: (change + margin).min(1.0),
        noise: sum(noises).sqrt() / count,
        spread,
    }
}

/// As [`outcome_under_noise`], for results that are shares, which have no exact test.
///
/// The change must be outside its interval's reach of zero, and beyond the sub-Gaussian bound for `alpha`.
pub fn outcome_of_shares(change: &RateChange, alpha: f64) -> ChangeOutcome {
    let by_chance = (-2.0 * alpha.ln()).sqrt() * change.spread;
    if change.high < 0.0 && change.value < -by_chance {
        ChangeOutcome::Worse
    } else if change.low > 0.0 && change.value > by_chance {
        ChangeOutcome::Better
    } else {
        change.same_or_undecided()
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn cases(count: usize, before: [u32; 2], after: [u32; 2]) -> Vec<PairedTrials> {
        vec![PairedTrials { before, after }; count]
    }

    fn draw(rng: &mut Rng, trials: u32, rate: f64) -> [u32; 2] {
        [
            (0..trials).filter(|_| rng.f64() < rate).count() as u32,
            trials,
        ]
    }

    #[test]
    fn it_is_fishers_test_for_one_case_and_the_sign_test_for_single_trials() {
        let single = [cases(209, [1, 1], [0, 1]), cases(152, [0, 1], [1, 1])].concat();
        for (cases, worse) in [
            (cases(1, [3, 4], [1, 4]), 17.0 / 70.0),
            (cases(2, [3, 3], [0, 3]), 1.0 / 400.0),
            (cases(9, [3, 3], [3, 3]), 1.0),
            (cases(4, [80, 80], [0, 80]), 0.0),
            (single, 0.003151 / 2.0),
        ] {
            let found = exact_test(&cases).worse;
            assert!((found - worse).abs() < 1e-6, "{found} is not {worse}");
        }
        assert!((exact_test(&cases(1, [0, 3], [3, 3])).better - 0.05).abs() < 1e-12);
    }

    /// The shares of five assertions. Those of one trial are tied: with the chance `lapse`, all fail together.
    fn draw_shares(rng: &mut Rng, trials: u32, rate: f64, lapse: f64) -> ArmSums {
        ArmSums::of((0..trials).map(|_| {
            let held = f64::from(draw(rng, 5, rate)[0]);
            if rng.f64() < lapse { 0.0 } else { held / 5.0 }
        }))
    }

    #[test]
    fn shares_have_the_stated_false_alarms_and_coverage() {
        let rng = &mut Rng::with_seed(12);
        for (count, trials, lapse, gain) in [
            (20, 1, 0.3, 0.0),
            (5, 2, 0.1, 0.0),
            (40, 3, 0.5, 0.0),
            (1, 30, 0.3, 0.0),
            (5, 2, 0.3, 0.3),
            (20, 3, 0.0, 0.2),
        ] {
            let mut outcomes = Vec::new();
            let mut covered = 0;
            for _ in 0..1000 {
                let cases = (0..count)
                    .map(|_| [0.6, 0.6 + gain].map(|rate| draw_shares(rng, trials, rate, lapse)));
                let change = mean_change(cases);
                outcomes.push(outcome_of_shares(&change, 0.025));
                covered += u32::from((change.low..=change.high).contains(&(gain * (1.0 - lapse))));
            }
            let times = |wanted| outcomes.iter().filter(|&&found| found == wanted).count();
            assert!(times(ChangeOutcome::Worse) <= 10, "with {count} cases");
            assert!(gain != 0.2 || times(ChangeOutcome::Better) >= 950);
            assert!(covered >= 940, "{covered} covered, with {count} cases");
        }
    }

    #[test]
    fn false_alarms_and_coverage_are_as_stated() {
        let rng = &mut Rng::with_seed(11);
        for (count, trials, drop) in [
            (20, 3, 0.0),
            (20, 1, 0.0),
            (5, 20, 0.0),
            (20, 3, 0.2),
            (3, 2, 0.3),
        ] {
            let mut alarms = 0;
            let mut covered = 0;
            for _ in 0..2000 {
                let rates = [0.5, 0.9, 0.9, 0.9, 1.0].into_iter().cycle().take(count);
                let drawn = rates.map(|rate| PairedTrials {
                    before: draw(rng, trials, rate),
                    after: draw(rng, trials + 1, rate - drop),
                });
                let cases: Vec<_> = drawn.collect();
                alarms += u32::from(exact_test(&cases).worse <= 0.025);
                let change = rate_change(&cases);
                covered += u32::from((change.low..=change.high).contains(&-drop));
            }
            assert!(drop > 0.0 || alarms <= 50, "{alarms} false alarms");
            assert!(
                covered >= 1880,
                "{covered} of 2000 covered, with {count} cases"
            );
        }
    }
}
