//! Intervals, exact tests and estimators.

use statrs::{
    distribution::{Binomial, DiscreteCDF},
    function::factorial::ln_binomial,
};

/// The 97.5th percentile of the standard normal distribution.
const Z: f64 = 1.959_963_984_540_054;

/// The 95% Wilson interval.
pub fn wilson(rate: f64, n: usize) -> (f64, f64) {
    if n == 0 {
        return (0.0, 1.0);
    }
    let (n, rate) = (n as f64, rate.clamp(0.0, 1.0));
    let centre = rate + Z * Z / (2.0 * n);
    let reach = Z * (rate * (1.0 - rate) / n + Z * Z / (4.0 * n * n)).sqrt();
    let scale = 1.0 + Z * Z / n;
    (
        ((centre - reach) / scale).clamp(0.0, rate),
        ((centre + reach) / scale).clamp(rate, 1.0),
    )
}

/// One-sided: that the first group goes wrong more often. Each is (wrong, all).
pub fn fisher(first: (usize, usize), second: (usize, usize)) -> f64 {
    let ways = |all: usize, chosen: usize| ln_binomial(all as u64, chosen as u64);
    let wrong = first.0 + second.0;
    let every_way = ways(first.1 + second.1, wrong);
    let chance = |here| (ways(first.1, here) + ways(second.1, wrong - here) - every_way).exp();
    sum((first.0..=wrong.min(first.1)).map(chance)).min(1.0)
}

/// The exact chance of at least `lost` of `lost + gained` fair coin flips.
pub fn sign_test(lost: usize, gained: usize) -> f64 {
    // By symmetry, that is the chance of at most `gained`.
    Binomial::new(0.5, (lost + gained) as u64)
        .expect("a half is a probability")
        .cdf(gained as u64)
}

/// A comparison that floating-point rounding cannot decide.
pub fn at_least(value: f64, bound: f64) -> bool {
    value >= bound - 1e-12 * bound.abs()
}

/// The chance that `k` trials drawn from `all` without replacement are all among `some`.
pub fn all_among(some: usize, all: usize, k: usize) -> f64 {
    (0..k)
        .map(|drawn| some.saturating_sub(drawn) as f64 / (all - drawn) as f64)
        .product()
}

/// Sorted and compensated, so that neither the order nor the number of terms shows in the result.
pub fn sum(terms: impl IntoIterator<Item = f64>) -> f64 {
    let mut terms: Vec<_> = terms.into_iter().collect();
    terms.sort_unstable_by(f64::total_cmp);
    let (mut total, mut lost) = (0.0_f64, 0.0);
    for term in terms {
        let next = total + term;
        lost += if total.abs() >= term.abs() {
            (total - next) + term
        } else {
            (term - next) + total
        };
        total = next;
    }
    total + lost
}

pub fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| sum(values.iter().copied()) / values.len() as f64)
}

/// The sample or population deviation. One value says nothing about either.
pub fn deviation(values: &[f64], sample: bool) -> Option<f64> {
    // Measured from the least, so that equal values give exactly zero.
    let least = values
        .iter()
        .copied()
        .reduce(f64::min)
        .filter(|_| values.len() > 1)?;
    let values: Vec<_> = values.iter().map(|value| value - least).collect();
    let mean = mean(&values)?;
    let squares = sum(values.iter().map(|value| (value - mean).powi(2)));
    Some((squares / (values.len() - usize::from(sample)) as f64).sqrt())
}

/// Cohen's kappa for two raters' yes-or-no verdicts. `None` when chance alone would make them agree.
pub fn kappa(pairs: &[(bool, bool)]) -> Option<f64> {
    let count = |pair| pairs.iter().filter(|&&other| other == pair).count() as f64;
    let [both, first, second, neither] =
        [(true, true), (true, false), (false, true), (false, false)].map(count);
    let scale = (both + first) * (first + neither) + (both + second) * (second + neither);
    (scale > 0.0).then(|| 2.0 * (both * neither - first * second) / scale)
}
