//! The measures that need no metric: `pass_rate`, `min_case_rate`, `pass@K`, `pass^K` and `stability`.

use super::{
    estimate::{CaseTrials, MeasureEstimate, NEEDS_TWO_REPETITIONS},
    noise::standard_error,
    threshold::meets,
};
use crate::{
    format::{Measure, Threshold},
    oracle::{
        score::NO_STABLE_VALUE,
        stats::{chance_all_among, mean},
    },
};

/// How many trials of one case passed.
struct CasePasses {
    passed: usize,
    of: usize,
}

/// Estimates a pass-based measure from the measured trials. Any other measure gets no value.
pub fn estimate(measure: &Measure, cases: &[CaseTrials]) -> MeasureEstimate {
    let counts = cases.iter().map(|case| CasePasses {
        passed: case.passed(),
        of: case.measured.len(),
    });
    MeasureEstimate {
        noise: (*measure == Measure::PassRate).then(|| noise_in_pass_rate(cases)),
        ..estimate_from_counts(measure, counts)
    }
}

fn noise_in_pass_rate(cases: &[CaseTrials]) -> f64 {
    let passes = cases.iter().map(|case| {
        let passed = case.passed();
        let trials = 0..case.measured.len();
        trials
            .map(|trial| (f64::from(trial < passed), 1.0))
            .collect()
    });
    standard_error(&passes.collect::<Vec<_>>())
}

/// Whether a pass-based threshold is missed however the unmeasured trials would have ended.
///
/// These measures never fall when a trial passes. So the value lies between that with all unmeasured
/// trials failing and that with all passing. If any value in that range meets the threshold, then so
/// does one of its ends, or the point nearest to the bound.
pub fn is_out_of_reach(threshold: &Threshold, cases: &[CaseTrials]) -> bool {
    let all_fail = cases.iter().map(|case| CasePasses {
        passed: case.passed(),
        of: case.planned,
    });
    let all_pass = cases.iter().map(|case| CasePasses {
        passed: case.passed() + case.unmeasured(),
        of: case.planned,
    });
    let Some(least) = estimate_from_counts(&threshold.measure, all_fail).value else {
        return false;
    };
    let Some(most) = estimate_from_counts(&threshold.measure, all_pass).value else {
        return false;
    };
    let nearest = threshold.bound.clamp(least, most.max(least));
    [least, most, nearest]
        .into_iter()
        .all(|value| !meets(threshold, value))
}

/// Each measure is a chance about `k` trials drawn from a case, with `k` = 1 for the plain rates.
/// A case with fewer trials than that is left out.
fn estimate_from_counts(
    measure: &Measure,
    cases: impl Iterator<Item = CasePasses>,
) -> MeasureEstimate {
    let k = match *measure {
        Measure::PassRate | Measure::MinCaseRate => 1,
        Measure::PassAny(k) | Measure::PassAll(k) => (k as usize).max(1),
        _ => return MeasureEstimate::default(),
    };
    let rates: Vec<f64> = cases
        .filter(|case| case.of >= k)
        .map(|CasePasses { passed, of }| match measure {
            Measure::PassAny(_) => 1.0 - chance_all_among(of - passed, of, k),
            _ => chance_all_among(passed, of, k),
        })
        .collect();
    let value = match measure {
        Measure::MinCaseRate => rates.iter().copied().reduce(f64::min),
        _ => mean(&rates),
    };
    let has_too_few = rates.is_empty() && k > 1;
    MeasureEstimate {
        value,
        sample_size: Some(rates.len()),
        doubt: has_too_few.then(|| format!("it needs at least {k} repetitions")),
        ..MeasureEstimate::default()
    }
}

/// The share of cases whose trials all agree.
pub fn stability(cases: &[CaseTrials]) -> MeasureEstimate {
    let mut agreements = Vec::new();
    for case in cases {
        if let [first, others @ ..] = &case.measured[..]
            && !others.is_empty()
        {
            let agree = first.stable != NO_STABLE_VALUE
                && others.iter().all(|other| other.stable == first.stable);
            agreements.push(f64::from(agree));
        }
    }
    let has_too_few = agreements.len() < cases.len();
    MeasureEstimate {
        value: mean(&agreements),
        sample_size: Some(agreements.len()),
        doubt: has_too_few.then(|| NEEDS_TWO_REPETITIONS.into()),
        ..MeasureEstimate::default()
    }
}
