//! Turns scored trials into measures, and holds those to the thresholds.

use std::collections::BTreeMap;

use super::{
    Outcome, Scorer, TrialScore,
    stats::{all_among, at_least, deviation, mean, sum, wilson},
    tally::{Gauge, Part, gauge_name},
};
use crate::format::{Comparator, Conformance, Measure, Measured, Statistic, Threshold};

pub struct Measures {
    /// `pass_rate`, every metric and every measure that a threshold names.
    pub values: BTreeMap<String, Measured>,
    pub standing: Conformance,
}

/// A measure before any threshold is applied.
#[derive(Default)]
struct Estimate {
    value: Option<f64>,
    /// The N of its interval, if it is a rate.
    cases: Option<usize>,
    /// Why the value cannot decide a threshold.
    doubt: Option<String>,
    remark: Option<String>,
}

/// Each case's measured trials.
type Completed<'s> = [Vec<&'s TrialScore>];

impl Scorer<'_> {
    /// `cases` holds `repetitions` entries per case; `None` was never launched.
    pub fn measures(&self, cases: &[Vec<Option<&TrialScore>>]) -> Measures {
        let is_measured = |trial: &&TrialScore| !matches!(trial.outcome, Outcome::Fault(_));
        let completed: Vec<Vec<_>> = cases
            .iter()
            .map(|case| case.iter().flatten().copied().filter(is_measured).collect())
            .collect();
        let planned: usize = cases.iter().map(Vec::len).sum();
        let unmeasured = planned - completed.iter().map(Vec::len).sum::<usize>();

        let mut values = BTreeMap::from([(
            "pass_rate".into(),
            self.estimate(&Measure::PassRate, None, &completed).into(),
        )]);
        for &name in self.gauges.keys() {
            let measure = Measure::Metric {
                name: name.into(),
                statistic: Statistic::Overall,
            };
            values.insert(
                name.into(),
                self.estimate(&measure, None, &completed).into(),
            );
        }
        let mut decisions = Vec::new();
        for threshold in &self.suite.thresholds {
            let mut estimate = self.estimate(&threshold.measure, Some(threshold), &completed);
            if unmeasured > 0 {
                estimate.doubt = Some(format!(
                    "{unmeasured} of {planned} trials were not measured"
                ));
            }
            let decision = match estimate.value {
                _ if unmeasured > 0 && missed_regardless(threshold, cases, &completed) => {
                    estimate.doubt = estimate
                        .doubt
                        .map(|doubt| format!("{doubt}, but no result of theirs would meet it"));
                    Conformance::DoesNotMeet
                }
                Some(value) if estimate.doubt.is_none() && meets(threshold, value) => {
                    Conformance::Meets
                }
                Some(_) if estimate.doubt.is_none() => Conformance::DoesNotMeet,
                _ => Conformance::Unmeasured,
            };
            decisions.push(decision);
            let written = format!("{} {}", threshold.comparison, threshold.bound);
            values.insert(
                threshold.name.clone(),
                Measured {
                    threshold: Some(written),
                    decision: Some(decision),
                    ..estimate.into()
                },
            );
        }
        decisions.extend((unmeasured > 0 || planned == 0).then_some(Conformance::Unmeasured));
        let worst = [Conformance::DoesNotMeet, Conformance::Unmeasured]
            .into_iter()
            .find(|standing| decisions.contains(standing));
        Measures {
            values,
            standing: worst.unwrap_or(Conformance::Meets),
        }
    }

    /// Whether a probe's trial failed, or its own metrics or findings miss a threshold. `None` for a fault.
    pub fn goes_wrong(&self, scored: &TrialScore) -> Option<bool> {
        match scored.outcome {
            Outcome::Fault(_) => return None,
            Outcome::Failed(_) => return Some(true),
            Outcome::Passed => {}
        }
        let mut known = true;
        for threshold in &self.suite.thresholds {
            let Some((gauge, statistic)) = self.gauge_of(&threshold.measure) else {
                continue;
            };
            match part(scored, gauge) {
                _ if matches!(statistic, Statistic::Stdev | Statistic::Pstdev) => {}
                Some(Part::Known { count, of }) if of > 0.0 && !meets(threshold, count / of) => {
                    return Some(true);
                }
                Some(Part::Unmeasured) => known = false,
                _ => {}
            }
        }
        known.then_some(false)
    }

    fn gauge_of(&self, measure: &Measure) -> Option<(Gauge, Statistic)> {
        let statistic = if let Measure::Metric { statistic, .. } = measure {
            *statistic
        } else {
            Statistic::Overall
        };
        Some((*self.gauges.get(gauge_name(measure)?)?, statistic))
    }

    fn estimate(
        &self,
        measure: &Measure,
        threshold: Option<&Threshold>,
        completed: &Completed,
    ) -> Estimate {
        let mut estimate = match self.gauge_of(measure) {
            Some((gauge, statistic)) => graded(gauge, statistic, threshold, completed),
            None if *measure == Measure::Stability => stability(completed),
            None => of_passes(
                measure,
                completed
                    .iter()
                    .map(|trials| (passes(trials), trials.len())),
            ),
        };
        if estimate.value.is_none() {
            estimate
                .doubt
                .get_or_insert_with(|| "there was nothing to measure".into());
        }
        estimate
    }
}

impl From<Estimate> for Measured {
    fn from(
        Estimate {
            value,
            cases,
            doubt,
            remark,
        }: Estimate,
    ) -> Self {
        let rate = value.filter(|value| (0.0..=1.0).contains(value));
        let (low, high) = rate
            .zip(cases)
            .map(|(rate, cases)| wilson(rate, cases))
            .unzip();
        Self {
            value,
            low,
            high,
            basis: doubt.or(remark),
            ..Self::default()
        }
    }
}

fn meets(threshold: &Threshold, value: f64) -> bool {
    let (above, below) = (
        !at_least(threshold.bound, value),
        !at_least(value, threshold.bound),
    );
    match threshold.comparison {
        Comparator::AtLeast => !below,
        Comparator::Above => above,
        Comparator::AtMost => !above,
        Comparator::Below => below,
        Comparator::Exactly => !above && !below,
    }
}

fn passes(trials: &[&TrialScore]) -> usize {
    trials
        .iter()
        .filter(|trial| matches!(trial.outcome, Outcome::Passed))
        .count()
}

/// Whether a pass-based threshold is missed however the unmeasured trials would have ended.
fn missed_regardless(
    threshold: &Threshold,
    planned: &[Vec<Option<&TrialScore>>],
    completed: &Completed,
) -> bool {
    let supposing = |they_pass: bool| {
        let counts = planned.iter().zip(completed).map(|(planned, completed)| {
            (
                passes(completed) + usize::from(they_pass) * (planned.len() - completed.len()),
                planned.len(),
            )
        });
        of_passes(&threshold.measure, counts).value
    };
    let within_reach =
        |(least, most): (f64, f64)| [least, most, threshold.bound.clamp(least, most.max(least))];
    supposing(false).zip(supposing(true)).is_some_and(|range| {
        !within_reach(range)
            .iter()
            .any(|&value| meets(threshold, value))
    })
}

/// A pass-based measure, from each case's passed and completed trials.
fn of_passes(measure: &Measure, counts: impl Iterator<Item = (usize, usize)>) -> Estimate {
    let needed = match *measure {
        Measure::PassRate | Measure::MinCaseRate => 1,
        Measure::PassAny(k) | Measure::PassAll(k) => (k as usize).max(1),
        _ => return Estimate::default(),
    };
    let rate = |(passed, all): (usize, usize)| match measure {
        Measure::PassAny(_) => 1.0 - all_among(all - passed, all, needed),
        _ => all_among(passed, all, needed),
    };
    let rates: Vec<f64> = counts.filter(|&(_, all)| all >= needed).map(rate).collect();
    Estimate {
        value: if *measure == Measure::MinCaseRate {
            rates.iter().copied().reduce(f64::min)
        } else {
            mean(&rates)
        },
        cases: Some(rates.len()),
        doubt: (rates.is_empty() && needed > 1)
            .then(|| format!("it needs at least {needed} repetitions")),
        remark: None,
    }
}

const TOO_FEW: &str = "it needs at least 2 repetitions";

fn stability(completed: &Completed) -> Estimate {
    let agrees = |trials: &Vec<&TrialScore>| {
        trials
            .iter()
            .all(|trial| trial.stable != 0 && trial.stable == trials[0].stable)
    };
    let cases: Vec<f64> = completed
        .iter()
        .filter(|trials| trials.len() > 1)
        .map(|trials| agrees(trials).into())
        .collect();
    let doubt = (cases.len() < completed.len()).then(|| TOO_FEW.into());
    Estimate {
        value: mean(&cases),
        cases: Some(cases.len()),
        doubt,
        remark: None,
    }
}

fn part(trial: &TrialScore, gauge: Gauge) -> Option<Part> {
    trial
        .tallies
        .iter()
        .find(|tally| tally.gauge == gauge.index)
        .map(|tally| tally.part)
}

/// The share that is charged for an answer that could not be counted: the end of 0 to 1 that the threshold dislikes.
fn worst_share(threshold: Option<&Threshold>) -> Option<f64> {
    let Some(threshold) = threshold else {
        return Some(0.0);
    };
    [0.0, 1.0]
        .into_iter()
        .find(|&end| !meets(threshold, end) && meets(threshold, 1.0 - end))
}

fn graded(
    gauge: Gauge,
    statistic: Statistic,
    threshold: Option<&Threshold>,
    completed: &Completed,
) -> Estimate {
    let varies = matches!(statistic, Statistic::Stdev | Statistic::Pstdev);
    let worst = worst_share(threshold).filter(|_| !varies);
    let (mut charged, mut left_out) = (0, 0);
    let mut counted = |trial: &&TrialScore| match (part(trial, gauge)?, worst) {
        (Part::Known { count, of }, _) => Some((count, of)),
        (Part::Unfit { of: Some(of) }, Some(share)) => {
            charged += 1;
            Some((share * of, of))
        }
        _ => {
            left_out += 1;
            None
        }
    };
    let cases: Vec<Vec<(f64, f64)>> = completed
        .iter()
        .map(|trials| trials.iter().filter_map(&mut counted).collect())
        .collect();
    let shares = |parts: &Vec<(f64, f64)>| {
        parts
            .iter()
            .filter(|part| part.1 > 0.0)
            .map(|part| part.0 / part.1)
            .collect()
    };
    let shares: Vec<Vec<f64>> = cases
        .iter()
        .map(shares)
        .filter(|shares: &Vec<f64>| !shares.is_empty())
        .collect();
    let value = match statistic {
        Statistic::Overall => {
            let parts = || cases.iter().flatten();
            Some(sum(parts().map(|part| part.0)) / sum(parts().map(|part| part.1)))
        }
        Statistic::Min => shares.iter().flatten().copied().reduce(f64::min),
        Statistic::Max => shares.iter().flatten().copied().reduce(f64::max),
        _ => shares
            .iter()
            .filter_map(|case| deviation(case, statistic == Statistic::Stdev))
            .reduce(f64::max),
    };
    let doubt = if left_out > 0 {
        Some(format!("it could not be evaluated on {left_out} trial(s)"))
    } else if shares.is_empty() && cases.iter().any(|parts| !parts.is_empty()) {
        Some("its denominator is zero".into())
    } else {
        (varies && shares.iter().any(|case| case.len() < 2)).then(|| TOO_FEW.into())
    };
    Estimate {
        value: value.filter(|value| value.is_finite()),
        cases: (gauge.is_ratio && statistic == Statistic::Overall).then_some(shares.len()),
        doubt,
        remark: (charged > 0).then(|| {
            format!("{charged} trial(s) gave nothing to count, and count as the worst result")
        }),
    }
}
