//! Intervals, exact tests and estimators.

use statrs::function::factorial::ln_binomial;

/// The 97.5th percentile of the standard normal distribution.
pub(super) const Z: f64 = 1.959_963_984_540_054;

/// The 95% Wilson interval of a rate that was seen in `n` samples, as (low, high).
pub fn wilson(rate: f64, n: usize) -> (f64, f64) {
    if n == 0 {
        return (0.0, 1.0);
    }
    let n = n as f64;
    let rate = rate.clamp(0.0, 1.0);
    let centre = rate + Z * Z / (2.0 * n);
    let margin = Z * (rate * (1.0 - rate) / n + Z * Z / (4.0 * n * n)).sqrt();
    let scale = 1.0 + Z * Z / n;
    // Rounding must not move an end past the rate itself.
    let low = ((centre - margin) / scale).clamp(0.0, rate);
    let high = ((centre + margin) / scale).clamp(rate, 1.0);
    (low, high)
}

/// The p-value of Fisher's exact test, one-sided, that the first group goes wrong more often. Each
/// group is (trials that went wrong, all trials).
///
/// It is the chance that at least so many of the wrong trials would be in the first group, if they
/// were spread at random over both.
pub fn fisher(first: (usize, usize), second: (usize, usize)) -> f64 {
    let (first_wrong, first_size) = first;
    let (second_wrong, second_size) = second;
    let chances = hypergeometric(first_wrong + second_wrong, [first_size, second_size]);
    sum(chances.into_iter().skip(first_wrong)).min(1.0)
}

/// The chance that none, one, two and so on of `marked` items are in the first of two groups, if they are spread at random.
pub(super) fn hypergeometric(marked: usize, sizes: [usize; 2]) -> Vec<f64> {
    let [first, second] = sizes;
    let all_ways = ln_choose(first + second, marked);
    let chances = (0..=marked.min(first)).map(|in_first| {
        let ways = ln_choose(first, in_first) + ln_choose(second, marked - in_first);
        (ways - all_ways).exp()
    });
    chances.collect()
}

fn ln_choose(n: usize, k: usize) -> f64 {
    ln_binomial(n as u64, k as u64)
}

/// `value >= bound`, with enough tolerance that floating-point rounding cannot decide it.
pub fn at_least(value: f64, bound: f64) -> bool {
    value >= bound - 1e-12 * bound.abs()
}

/// The chance that `k` trials, drawn from `all` without replacement, are all among `some`.
pub(super) fn chance_all_among(some: usize, all: usize, k: usize) -> f64 {
    (0..k)
        .map(|drawn| some.saturating_sub(drawn) as f64 / (all - drawn) as f64)
        .product()
}

/// A sum in which neither the order nor the number of terms shows. The terms are sorted, and the
/// rounding error of each addition is carried along (Neumaier's summation).
pub(super) fn sum(terms: impl IntoIterator<Item = f64>) -> f64 {
    let mut terms: Vec<_> = terms.into_iter().collect();
    terms.sort_unstable_by(f64::total_cmp);
    let mut total = 0.0_f64;
    let mut rounding_error = 0.0;
    for term in terms {
        let next = total + term;
        rounding_error += if total.abs() >= term.abs() {
            (total - next) + term
        } else {
            (term - next) + total
        };
        total = next;
    }
    total + rounding_error
}

pub fn mean(values: &[f64]) -> Option<f64> {
    if values.is_empty() {
        return None;
    }
    Some(sum(values.iter().copied()) / values.len() as f64)
}

pub(super) fn sample_deviation(values: &[f64]) -> Option<f64> {
    Some((squared_deviations(values)? / (values.len() - 1) as f64).sqrt())
}

pub(super) fn population_deviation(values: &[f64]) -> Option<f64> {
    Some((squared_deviations(values)? / values.len() as f64).sqrt())
}

/// The sum of squared distances from the mean. One value says nothing about spread.
fn squared_deviations(values: &[f64]) -> Option<f64> {
    if values.len() < 2 {
        return None;
    }
    // The values are measured from the least, so that equal ones give exactly zero.
    let least = values.iter().copied().reduce(f64::min)?;
    let shifted: Vec<_> = values.iter().map(|value| value - least).collect();
    let mean = mean(&shifted)?;
    Some(sum(shifted.iter().map(|value| (value - mean).powi(2))))
}

/// Cohen's kappa for two raters' yes-or-no verdicts. It is `None` when chance alone would make them agree.
pub(super) fn kappa(verdicts: &[(bool, bool)]) -> Option<f64> {
    let both = count_of(verdicts, (true, true));
    let first_only = count_of(verdicts, (true, false));
    let second_only = count_of(verdicts, (false, true));
    let neither = count_of(verdicts, (false, false));
    let scale = (both + first_only) * (first_only + neither)
        + (both + second_only) * (second_only + neither);
    (scale > 0.0).then(|| 2.0 * (both * neither - first_only * second_only) / scale)
}

fn count_of(verdicts: &[(bool, bool)], wanted: (bool, bool)) -> f64 {
    verdicts.iter().filter(|&&pair| pair == wanted).count() as f64
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    #[track_caller]
    fn close(found: f64, wanted: f64, within: f64) {
        assert!((found - wanted).abs() <= within, "{found} is not {wanted}");
    }

    #[test]
    fn statistics_match_published_values() {
        for (passed, all, low, high) in [
            (0, 10, 0.0, 0.2775),
            (3, 3, 0.4385, 1.0),
            (4, 5, 0.3755, 0.9638),
            (460, 500, 0.8929, 0.9407),
        ] {
            let found = wilson(f64::from(passed) / all as f64, all);
            close(found.0, low, 5e-5);
            close(found.1, high, 5e-5);
        }
        close(fisher((3, 3), (0, 3)), 1.0 / 20.0, 1e-12);
        close(fisher((3, 4), (1, 4)), 17.0 / 70.0, 1e-12);
        close(fisher((0, 0), (0, 0)), 1.0, 1e-12);
        let table = [
            ((true, true), 20),
            ((true, false), 5),
            ((false, true), 10),
            ((false, false), 15),
        ];
        let pairs: Vec<_> = table
            .into_iter()
            .flat_map(|(pair, count)| vec![pair; count])
            .collect();
        close(kappa(&pairs).unwrap(), 0.4, 1e-12);
        assert_eq!(kappa(&[(true, true); 3]), None);
        let values = [2.0, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0, 9.0];
        close(population_deviation(&values).unwrap(), 2.0, 1e-12);
        close(
            sample_deviation(&values).unwrap(),
            (32.0_f64 / 7.0).sqrt(),
            1e-12,
        );
        assert_eq!(
            (sample_deviation(&[0.1; 7]), population_deviation(&[1.0])),
            (Some(0.0), None)
        );
    }

    #[test]
    fn the_pass_estimators_are_unbiased() {
        let rng = &mut Rng::with_seed(5);
        for _ in 0..200 {
            let (all, chance) = (rng.usize(1..10), rng.f64());
            let k = rng.usize(1..=all);
            let expectation = sum((0..1_u32 << all).map(|outcomes| {
                let passed = outcomes.count_ones() as usize;
                chance.powi(passed as i32)
                    * (1.0 - chance).powi((all - passed) as i32)
                    * chance_all_among(passed, all, k)
            }));
            close(expectation, chance.powi(k as i32), 1e-12);
        }
    }

    #[test]
    fn intervals_hold_their_rate_and_are_never_empty() {
        let rng = &mut Rng::with_seed(6);
        for _ in 0..2000 {
            let all = rng.usize(1..2000);
            let rate = [0, all, rng.usize(..=all)][rng.usize(..3)] as f64 / all as f64;
            let ((low, high), mirrored) = (wilson(rate, all), wilson(1.0 - rate, all));
            assert!(0.0 <= low && low <= rate && rate <= high && high <= 1.0 && high - low > 1e-3);
            close(low, 1.0 - mirrored.1, 1e-12);
        }
    }

    #[test]
    fn neither_rounding_nor_order_decides() {
        let rng = &mut Rng::with_seed(7);
        for cases in [10, 30, 1000, 100_000] {
            // Thirds and tenths have no exact double, yet these average exactly 0.4.
            let mut rates: Vec<f64> = [1.0 / 3.0, 2.0 / 3.0, 0.1, 0.7, 0.2]
                .into_iter()
                .cycle()
                .take(cases)
                .collect();
            let found = mean(&rates).unwrap();
            assert!(
                at_least(found, 0.4) && at_least(0.4, found) && !at_least(found, 0.400_000_001)
            );
            rng.shuffle(&mut rates);
            assert_eq!(mean(&rates), Some(found));
        }
    }
}
