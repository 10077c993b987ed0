//! Turns scored trials into measures, and holds those to the suite's thresholds.
//!
//! A trial that ended in a fault, or never started, is neither a pass nor a zero. Values come from
//! the other trials, and no threshold is met while any trial is unmeasured.
//!
//! On a live suite some cases get more trials than others, because of their results. Averaging those in would favour
//! whichever result ends the sampling, so each measure takes only the trials that leave it unbiased.

mod estimate;
mod metrics;
mod noise;
mod pass_rates;
mod threshold;

use std::collections::BTreeMap;

use self::estimate::{CaseTrials, MeasureEstimate};
pub use self::threshold::meets;
use super::{
    metric_table::{MetricKind, MetricTable},
    score::{Outcome, TrialScore},
    sequential,
    tally::Contribution,
};
use crate::format::{Comparator, Conformance, Measure, Measured, Statistic, Suite, Threshold};

pub struct Measures {
    /// `pass_rate`, every metric and every measure that a threshold names.
    pub values: BTreeMap<String, Measured>,
    /// The worst decision of any threshold. It is at best `Unmeasured` if a trial is.
    pub conformance: Conformance,
    /// The thresholds on averages that noise could well have decided, by name.
    pub close: Vec<String>,
}

/// `cases` holds one entry for each planned trial of each case. `None` was never launched.
pub fn measure_suite(
    suite: &Suite,
    metrics: &MetricTable,
    cases: &[Vec<Option<&TrialScore>>],
) -> Measures {
    let trials = SuiteTrials::new(metrics, cases, suite.repetitions as usize);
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
        let estimate = trials.estimate(&measure, None);
        // Most programs print no score.
        if estimate.value.is_some() || !metrics.is_program_score(name) {
            values.insert(name.into(), estimate.into());
        }
    }

    let mut conformance = if trials.unmeasured > 0 || trials.planned == 0 {
        Conformance::Unmeasured
    } else {
        Conformance::Meets
    };
    let mut close = Vec::new();
    for threshold in &suite.thresholds {
        let (decision, estimate) = trials.decide(threshold);
        if trials.is_close(threshold, &estimate) {
            close.push(threshold.name.clone());
        }
        conformance = conformance.or_worse(decision);
        let measured = Measured {
            threshold: Some(threshold.to_string()),
            decision: Some(decision),
            ..estimate.into()
        };
        values.insert(threshold.name.clone(), measured);
    }
    Measures {
        values,
        conformance,
        close,
    }
}

/// Whether the threshold is about a true rate or mean, which more trials make clearer. One such as `>= 1` is about the
/// trials themselves: a single failure misses it for good.
pub fn tolerates_noise(threshold: &Threshold, metrics: &MetricTable) -> bool {
    let has_no_top = match metrics.behind(&threshold.measure) {
        Some((metric, Statistic::Overall)) => metric.kind == MetricKind::Mean,
        None if matches!(threshold.measure, Measure::PassRate | Measure::MinCaseRate) => false,
        _ => return false,
    };
    threshold.comparison != Comparator::Exactly
        && threshold.bound != 0.0
        && (has_no_top || threshold.bound != 1.0)
}

/// Whether one trial failed, or its own metrics miss a threshold. It is `None` if a fault hides that.
pub fn trial_goes_wrong(
    thresholds: &[Threshold],
    metrics: &MetricTable,
    trial: &TrialScore,
) -> Option<bool> {
    match trial.outcome {
        Outcome::Fault(_) => None,
        Outcome::Failed(_) => Some(true),
        Outcome::Passed => misses_threshold(thresholds, metrics, trial),
    }
}

/// Whether one trial's own metrics miss a threshold. It is `None` if a fault hides that.
pub fn misses_threshold(
    thresholds: &[Threshold],
    metrics: &MetricTable,
    trial: &TrialScore,
) -> Option<bool> {
    let mut all_measured = true;
    for threshold in thresholds {
        let Some((metric, statistic)) = metrics.behind(&threshold.measure) else {
            continue;
        };
        // One trial has no deviation, and its assertions have already passed or failed it.
        if metrics::is_deviation(statistic) || metric.kind == MetricKind::Assertions {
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

struct SuiteTrials<'a> {
    metrics: &'a MetricTable<'a>,
    cases: &'a [Vec<Option<&'a TrialScore>>],
    repetitions: usize,
    /// How many trials every case has.
    rounds: usize,
    planned: usize,
    unmeasured: usize,
}

impl<'a> SuiteTrials<'a> {
    fn new(
        metrics: &'a MetricTable<'a>,
        cases: &'a [Vec<Option<&'a TrialScore>>],
        repetitions: usize,
    ) -> Self {
        let unmeasured = cases.iter().map(|case| CaseTrials::new(case).unmeasured());
        Self {
            metrics,
            cases,
            repetitions,
            rounds: cases.iter().map(Vec::len).min().unwrap_or(0),
            planned: cases.iter().map(Vec::len).sum(),
            unmeasured: unmeasured.sum(),
        }
    }

    /// The trials that a measure is taken over.
    fn cases_for(&self, measure: &Measure, threshold: Option<&Threshold>) -> Vec<CaseTrials<'a>> {
        let statistic = self.metrics.behind(measure).map(|(_, statistic)| statistic);
        let is_absolute =
            threshold.is_some_and(|threshold| !tolerates_noise(threshold, self.metrics));
        let depth = match measure {
            // These grow or shrink with the number of trials.
            Measure::Stability => self.repetitions,
            _ if statistic.is_some_and(metrics::is_deviation) => self.repetitions,
            Measure::PassAny(_) | Measure::PassAll(_) => self.rounds,
            Measure::MinCaseRate => usize::MAX,
            _ if is_absolute => usize::MAX,
            _ => self.rounds,
        };
        let first_trials = self.cases.iter().map(|case| &case[..depth.min(case.len())]);
        first_trials.map(CaseTrials::new).collect()
    }

    fn is_close(&self, threshold: &Threshold, estimate: &MeasureEstimate) -> bool {
        let (Some(value), Some(error), None) = (estimate.value, estimate.noise, &estimate.doubt)
        else {
            return false;
        };
        tolerates_noise(threshold, self.metrics)
            && sequential::is_close(value, threshold.bound, error)
    }

    /// A threshold, if there is one, says which result is the worst for an uncountable answer.
    fn estimate(&self, measure: &Measure, threshold: Option<&Threshold>) -> MeasureEstimate {
        let cases = self.cases_for(measure, threshold);
        let mut estimate = match self.metrics.behind(measure) {
            Some((metric, statistic)) => metrics::estimate(metric, statistic, threshold, &cases),
            None if *measure == Measure::Stability => pass_rates::stability(&cases),
            None => pass_rates::estimate(measure, &cases),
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
            let cases = self.cases_for(&threshold.measure, Some(threshold));
            if pass_rates::is_out_of_reach(threshold, &cases) {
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
