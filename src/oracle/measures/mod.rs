//! Turns scored trials into measures, and holds those to the suite's thresholds.
//!
//! A trial that ended in a fault, or never started, is neither a pass nor a zero. Values come from
//! the other trials, and no threshold is met while any trial is unmeasured.

mod estimate;
mod metrics;
mod pass_rates;
mod threshold;

use std::collections::BTreeMap;

use self::{
    estimate::{CaseTrials, MeasureEstimate},
    threshold::meets,
};
use super::{
    metric_table::MetricTable,
    score::{Outcome, TrialScore},
    tally::Contribution,
};
use crate::format::{Conformance, Measure, Measured, Statistic, Threshold};

pub struct Measures {
    /// `pass_rate`, every metric and every measure that a threshold names.
    pub values: BTreeMap<String, Measured>,
    /// The worst decision of any threshold. It is at best `Unmeasured` if a trial is.
    pub conformance: Conformance,
}

/// `cases` holds one entry for each planned trial of each case. `None` was never launched.
pub fn measure_suite(
    thresholds: &[Threshold],
    metrics: &MetricTable,
    cases: &[Vec<Option<&TrialScore>>],
) -> Measures {
    let trials = SuiteTrials::new(metrics, cases);
    let mut values = BTreeMap::new();
    values.insert(
        "pass_rate".into(),
        trials.estimate(&Measure::PassRate, None).into(),
    );
    for name in metrics.names() {
        let measure = Measure::Metric {
            name: name.into(),
            statistic: Statistic::Overall,
        };
        values.insert(name.into(), trials.estimate(&measure, None).into());
    }

    let mut conformance = if trials.unmeasured > 0 || trials.planned == 0 {
        Conformance::Unmeasured
    } else {
        Conformance::Meets
    };
    for threshold in thresholds {
        let (decision, estimate) = trials.decide(threshold);
        conformance = worse(conformance, decision);
        let measured = Measured {
            threshold: Some(format!("{} {}", threshold.comparison, threshold.bound)),
            decision: Some(decision),
            ..estimate.into()
        };
        values.insert(threshold.name.clone(), measured);
    }
    Measures {
        values,
        conformance,
    }
}

/// Whether one trial failed, or its own metrics miss a threshold. It is `None` if a fault hides that.
pub fn trial_goes_wrong(
    thresholds: &[Threshold],
    metrics: &MetricTable,
    trial: &TrialScore,
) -> Option<bool> {
    match trial.outcome {
        Outcome::Fault(_) => return None,
        Outcome::Failed(_) => return Some(true),
        Outcome::Passed => {}
    }
    let mut all_measured = true;
    for threshold in thresholds {
        let Some((metric, statistic)) = metrics.behind(&threshold.measure) else {
            continue;
        };
        // One trial has no deviation.
        if metrics::is_deviation(statistic) {
            continue;
        }
        match trial.contribution(metric.id) {
            Some(Contribution::Counted { count, of })
                if of > 0.0 && !meets(threshold, count / of) =>
            {
                return Some(true);
            }
            Some(Contribution::Unmeasured) => all_measured = false,
            _ => {}
        }
    }
    all_measured.then_some(false)
}

fn worse(a: Conformance, b: Conformance) -> Conformance {
    match (a, b) {
        (Conformance::Meets, other) => other,
        (_, Conformance::DoesNotMeet) => Conformance::DoesNotMeet,
        _ => a,
    }
}

struct SuiteTrials<'a> {
    metrics: &'a MetricTable<'a>,
    cases: Vec<CaseTrials<'a>>,
    planned: usize,
    unmeasured: usize,
}

impl<'a> SuiteTrials<'a> {
    fn new(metrics: &'a MetricTable<'a>, cases: &[Vec<Option<&'a TrialScore>>]) -> Self {
        let cases: Vec<_> = cases.iter().map(|trials| CaseTrials::new(trials)).collect();
        Self {
            metrics,
            planned: cases.iter().map(|case| case.planned).sum(),
            unmeasured: cases.iter().map(CaseTrials::unmeasured).sum(),
            cases,
        }
    }

    /// A threshold, if there is one, says which result is the worst for an uncountable answer.
    fn estimate(&self, measure: &Measure, threshold: Option<&Threshold>) -> MeasureEstimate {
        let mut estimate = match self.metrics.behind(measure) {
            Some((metric, statistic)) => {
                metrics::estimate(metric, statistic, threshold, &self.cases)
            }
            None if *measure == Measure::Stability => pass_rates::stability(&self.cases),
            None => pass_rates::estimate(measure, &self.cases),
        };
        if estimate.value.is_none() && estimate.doubt.is_none() {
            estimate.doubt = Some("there was nothing to measure".into());
        }
        estimate
    }

    fn decide(&self, threshold: &Threshold) -> (Conformance, MeasureEstimate) {
        let mut estimate = self.estimate(&threshold.measure, Some(threshold));
        if self.unmeasured > 0 {
            let doubt = format!(
                "{} of {} trials were not measured",
                self.unmeasured, self.planned
            );
            if pass_rates::is_out_of_reach(threshold, &self.cases) {
                estimate.doubt = Some(format!("{doubt}, but no result of theirs would meet it"));
                return (Conformance::DoesNotMeet, estimate);
            }
            estimate.doubt = Some(doubt);
        }
        let decision = match (estimate.value, &estimate.doubt) {
            (Some(value), None) if meets(threshold, value) => Conformance::Meets,
            (Some(_), None) => Conformance::DoesNotMeet,
            _ => Conformance::Unmeasured,
        };
        (decision, estimate)
    }
}
