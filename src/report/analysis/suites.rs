//! One suite in a line: its name, its counts and measures, and its rank among the others.

use std::cmp::Reverse;

use super::{changes, skill};
use crate::{
    figures::{figure, interval},
    format::{
        Conformance, Measured,
        result::{ProbeState, SuiteResult, Verdict},
    },
    report::input::Report,
    text::{count, inert},
};

/// The suite's id, with its runner where the id alone is ambiguous. It is not yet inert.
pub fn display_name(report: &Report, suite: &SuiteResult) -> String {
    if report.has_several_runners(suite) {
        name_with_runner(suite)
    } else {
        suite.id.clone()
    }
}

pub fn name_with_runner(suite: &SuiteResult) -> String {
    format!("{} on {}", suite.id, suite.runner.name)
}

/// Whether the suite has anything to tell beyond its counts.
pub fn is_notable(report: &Report, suite: &SuiteResult) -> bool {
    !matches!(suite.verdict, Verdict::Pass | Verdict::Unscored)
        || suite.against.is_some()
        || suite.cases.iter().any(|case| case.failed > 0)
        || suite
            .probes
            .iter()
            .any(|probe| probe.state == ProbeState::Missed)
        || report
            .pair(suite)
            .is_some_and(|pair| pair.verdict != Verdict::Pass)
}

/// All suites, with the notable ones first and the gravest of those first. Ties keep the manifest's order.
pub fn gravest_first<'a>(report: &Report<'a>) -> Vec<&'a SuiteResult> {
    let mut suites: Vec<_> = report.result.suites.iter().collect();
    suites.sort_by_cached_key(|suite| Reverse((is_notable(report, suite), suite.verdict)));
    suites
}

/// The suite's trials, measures, catches and faults, as one inert line.
pub fn counts(report: &Report, suite: &SuiteResult) -> String {
    if report.only_checked() {
        return count(suite.cases.len(), "case");
    }
    let mut phrases = vec![describe_trials(suite)];
    if suite.verdict != Verdict::Invalid {
        phrases.extend(gated_measures(suite));
    }
    phrases.extend(skill::phrase(suite));
    if suite
        .probes
        .iter()
        .any(|probe| probe.state != ProbeState::Unmeasured)
    {
        phrases.push(format!("{} planted defects caught", catch_ratio(suite)));
    }
    if let Some(agreement) = describe_judge_agreement(suite) {
        phrases.push(agreement);
    }
    for (class, &number) in &suite.faults {
        phrases.push(count(number, &format!("{class} fault")));
    }
    if report.gate().is_none()
        && let Some(pair) = report.pair(suite)
        && changes::is_unchanged(pair)
        && pair.added.is_empty()
    {
        phrases.push("same results as the baseline".into());
    }
    if suite.trials.reused > 0 {
        phrases.push(format!("{} reused", suite.trials.reused));
    }
    phrases.join(", ")
}

/// Where trials went unmeasured, the passes are counted out of the others, so that a fault does not read as a failure.
fn describe_trials(suite: &SuiteResult) -> String {
    let expected = suite.trials.expected;
    let completed = suite.trials.completed;
    let passed = passed_trials(suite);
    if completed == 0 {
        format!("{} unmeasured", count(expected, "trial"))
    } else if completed < expected {
        format!(
            "{passed}/{completed} trials passed, {} unmeasured",
            expected - completed
        )
    } else {
        format!("{passed}/{expected} trials passed")
    }
}

fn describe_judge_agreement(suite: &SuiteResult) -> Option<String> {
    let calibration = suite.calibration.as_ref()?;
    let agreement = figure(calibration.agreement?, Some(calibration.min_agreement));
    let mut text = format!("judge agreement {agreement}");
    if let Some(kappa) = calibration.kappa {
        text += &format!(" (kappa {kappa:.2})");
    }
    Some(text)
}

/// The name and estimate of each measure that has a value, and a threshold unless it is about triggers.
pub fn gated_measures(suite: &SuiteResult) -> Vec<String> {
    let mut phrases = Vec::new();
    for (name, measured) in &suite.measures {
        if (measured.threshold.is_some() || skill::is_trigger_measure(name))
            && let Some(estimate) = estimate(measured)
        {
            phrases.push(format!("{} {estimate}", inert(name)));
        }
    }
    phrases
}

/// A measure's value with its interval, such as `0.75 [0.30, 0.95]`.
pub fn estimate(measured: &Measured) -> Option<String> {
    let threshold = measured.threshold.as_deref();
    let bound = threshold.and_then(|text| text.split_once(' ')?.1.parse().ok());
    let mut text = figure(measured.value?, bound);
    if let Some((low, high)) = measured.low.zip(measured.high) {
        text += &format!(" {}", interval(low, high));
    }
    Some(text)
}

/// How many of the trials without a planted defect passed.
pub fn passed_trials(suite: &SuiteResult) -> usize {
    suite.cases.iter().map(|case| case.passed as usize).sum()
}

pub fn caught_probes(suite: &SuiteResult) -> usize {
    suite
        .probes
        .iter()
        .filter(|probe| probe.state == ProbeState::Caught)
        .count()
}

/// The caught probes out of all, such as `2/3`.
pub fn catch_ratio(suite: &SuiteResult) -> String {
    format!("{}/{}", caught_probes(suite), suite.probes.len())
}

/// Whether the suite's judge agreed too seldom with the labelled examples.
pub fn is_judge_miscalibrated(suite: &SuiteResult) -> bool {
    suite
        .calibration
        .as_ref()
        .is_some_and(|calibration| calibration.decision == Conformance::DoesNotMeet)
}
