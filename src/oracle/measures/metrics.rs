//! Estimates a statistic of a metric over all trials.
//!
//! An answer that a metric cannot read never drops out unnoticed. If its denominator is known, it is
//! charged the worst result. Otherwise it is left out, and the estimate cannot decide a threshold.

use super::{
    estimate::{CaseTrials, MeasureEstimate, NEEDS_TWO_REPETITIONS},
    noise::standard_error,
    threshold::worst_share,
};
use crate::{
    format::{Statistic, Threshold},
    oracle::{
        metric_table::{MetricId, MetricKind, TrackedMetric},
        stats::{population_deviation, sample_deviation, sum},
        tally::Contribution,
    },
};

pub fn is_deviation(statistic: Statistic) -> bool {
    matches!(statistic, Statistic::Stdev | Statistic::Pstdev)
}

pub fn estimate(
    metric: TrackedMetric,
    statistic: Statistic,
    threshold: Option<&Threshold>,
    cases: &[CaseTrials],
) -> MeasureEstimate {
    let worst = match threshold {
        // No single value is the worst for a deviation.
        _ if is_deviation(statistic) => None,
        Some(threshold) => worst_share(threshold),
        None => Some(0.0),
    };
    let mut samples = MetricSamples::default();
    for case in cases {
        samples.add_case(case, metric.id, worst);
    }

    let is_rate = metric.kind != MetricKind::Mean && statistic == Statistic::Overall;
    let charged = samples.charged;
    MeasureEstimate {
        value: samples.value(statistic).filter(|value| value.is_finite()),
        sample_size: is_rate.then_some(samples.shares_by_case.len()),
        noise: (statistic == Statistic::Overall).then(|| standard_error(&samples.counts_by_case)),
        doubt: samples.doubt(statistic),
        remark: (charged > 0).then(|| {
            format!("{charged} trial(s) gave nothing to count, and count as the worst result")
        }),
    }
}

#[derive(Default)]
struct MetricSamples {
    /// The numerator and the denominator of each trial that counts.
    counts_by_case: Vec<Vec<(f64, f64)>>,
    /// The quotient of each such trial whose denominator is above zero. Cases with none are left out.
    shares_by_case: Vec<Vec<f64>>,
    /// How many trials count as the worst result.
    charged: usize,
    /// How many trials could not be counted at all.
    left_out: usize,
}

impl MetricSamples {
    fn add_case(&mut self, case: &CaseTrials, metric: MetricId, worst_share: Option<f64>) {
        let mut counts = Vec::new();
        let mut shares = Vec::new();
        for trial in &case.measured {
            let (count, of) = match (trial.contribution(metric), worst_share) {
                (None, _) => continue,
                (Some(Contribution::Counted { count, of }), _) => (count, of),
                (Some(Contribution::Uncountable { of: Some(of) }), Some(share)) => {
                    self.charged += 1;
                    (share * of, of)
                }
                _ => {
                    self.left_out += 1;
                    continue;
                }
            };
            counts.push((count, of));
            if of > 0.0 {
                shares.push(count / of);
            }
        }
        if !counts.is_empty() {
            self.counts_by_case.push(counts);
        }
        if !shares.is_empty() {
            self.shares_by_case.push(shares);
        }
    }

    fn value(&self, statistic: Statistic) -> Option<f64> {
        let shares = self.shares_by_case.iter().flatten().copied();
        match statistic {
            Statistic::Overall => {
                let counts = self.counts_by_case.iter().flatten();
                Some(sum(counts.clone().map(|&(count, _)| count)) / sum(counts.map(|&(_, of)| of)))
            }
            Statistic::Min => shares.reduce(f64::min),
            Statistic::MinCase => {
                let cases = self.shares_by_case.iter();
                let means = cases.map(|shares| sum(shares.iter().copied()) / shares.len() as f64);
                means.reduce(f64::min)
            }
            Statistic::Max => shares.reduce(f64::max),
            Statistic::Stdev => self.largest_in_a_case(sample_deviation),
            Statistic::Pstdev => self.largest_in_a_case(population_deviation),
        }
    }

    fn largest_in_a_case(&self, deviation: fn(&[f64]) -> Option<f64>) -> Option<f64> {
        self.shares_by_case
            .iter()
            .filter_map(|shares| deviation(shares))
            .reduce(f64::max)
    }

    fn doubt(&self, statistic: Statistic) -> Option<String> {
        if self.left_out > 0 {
            return Some(format!(
                "it could not be evaluated on {} trial(s)",
                self.left_out
            ));
        }
        if self.shares_by_case.is_empty() && !self.counts_by_case.is_empty() {
            return Some("its denominator is zero".into());
        }
        if is_deviation(statistic) && self.shares_by_case.iter().any(|shares| shares.len() < 2) {
            return Some(NEEDS_TWO_REPETITIONS.into());
        }
        None
    }
}
