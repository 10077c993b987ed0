//! Words for how a suite did against its second arm.

use std::collections::HashMap;

use super::changes::{case_lines, push_list};
use crate::{
    figures::{figure, interval},
    format::{Against, AgainstResult, ChangeOutcome, Measured, result::SuiteResult},
};

const METRICS_COUNT: &str =
    "here a trial counts as failed if its own metrics miss their thresholds";

/// The outcome and the lift, such as `better than without its subject: lift +0.40 [0.21, 0.59]`.
pub fn headline(suite: &SuiteResult, against: &AgainstResult) -> String {
    let other = Against::from(against.what.clone()).describe();
    let outcome = match against.outcome {
        ChangeOutcome::Better => "better than",
        ChangeOutcome::Worse => "worse than",
        ChangeOutcome::Same => "the same as",
        ChangeOutcome::Undecided => "too few trials to tell it from",
    };
    let Some(of_passes) = lift(&against.lift, suite.live) else {
        return format!("not compared with `{}`", against.what);
    };
    let mut headline = format!("{outcome} {other}: lift {of_passes}");
    if against.assertions_held.is_some()
        && let Some(of_assertions) = lift(&against.assertion_lift, suite.live)
    {
        headline += &format!(", in assertions {of_assertions}");
    }
    headline
}

/// The headings of the target's column and the other arm's.
pub fn arm_names(against: &AgainstResult) -> [&'static str; 2] {
    match Against::from(against.what.clone()) {
        Against::NoSubject => ["with", "without"],
        Against::Baseline | Against::Revision(_) => ["now", "then"],
    }
}

/// The interval is about noise, so only a live suite shows it.
pub fn lift(measured: &Measured, is_live: bool) -> Option<String> {
    let value = measured.value?;
    let sign = if value > 0.0 { "+" } else { "" };
    let threshold = measured.threshold.as_deref();
    let bound = threshold.and_then(|text| text.split_once(' ')?.1.parse().ok());
    let mut text = format!("{sign}{}", figure(value, bound));
    if is_live {
        text += &format!(" {}", interval(measured.low?, measured.high?));
    }
    Some(text)
}

/// The headline, and under it the cases that differ. The lines are not yet inert.
pub fn lines(suite: &SuiteResult) -> Vec<String> {
    let Some(against) = &suite.against else {
        return Vec::new();
    };
    let mut details = case_lines(&against.differ);
    if has_lost_by_a_metric(suite, against) {
        details.push(METRICS_COUNT.into());
    }
    push_list(&mut details, "pass either way", &against.pass_either_way);
    let mut lines = vec![headline(suite, against)];
    lines.extend(details.iter().map(|line| format!("  {line}")));
    lines
}

/// Whether a case passed more trials than the comparison gives it.
pub fn has_lost_by_a_metric(suite: &SuiteResult, against: &AgainstResult) -> bool {
    let lost = against.differ.iter().filter(|change| change.lost);
    let passed: HashMap<_, _> = lost.map(|change| (&change.case, change.after[0])).collect();
    let mut cases = suite.cases.iter();
    cases.any(|case| {
        passed
            .get(&case.id)
            .is_some_and(|&passed| passed < case.passed)
    })
}
