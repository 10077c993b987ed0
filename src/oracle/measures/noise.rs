//! How far an average would move if the same cases were tried again.

use crate::oracle::stats::{sample_deviation, sum};

/// The standard error of all counts over all denominators. Each case has a `(count, of)` for each of its trials.
///
/// Only the spread within a case is noise. Where a case has one trial, its distance from the average stands in for that.
pub fn standard_error(cases: &[Vec<(f64, f64)>]) -> f64 {
    let total = sum(cases.iter().flatten().map(|&(_, of)| of));
    let average = sum(cases.iter().flatten().map(|&(count, _)| count)) / total;
    let variances = cases.iter().map(|trials| {
        let errors: Vec<_> = trials
            .iter()
            .map(|(count, of)| count - average * of)
            .collect();
        let deviation = sample_deviation(&errors).or(errors.first().copied());
        errors.len() as f64 * deviation.unwrap_or(0.0).powi(2)
    });
    sum(variances).sqrt() / total
}
