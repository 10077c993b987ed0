//! Whether a test runner that reported a pass could still have reported a failure.
//!
//! The program ran again with control tests, which must fail. What became of them shows in the counts of the two runs.

use crate::format::{TestCounts, TestReport, TestRunner, VerifyRun};

#[derive(Clone, Copy, PartialEq)]
enum ControlOutcome {
    Failed,
    Passed,
    Missing,
    Unknown,
}

/// The target is blamed only for what the untouched project's tests do not do as well.
pub fn objection(run: &VerifyRun) -> Option<String> {
    let control = run.control.as_ref()?;
    run.runners().into_iter().find_map(|runner| {
        let before = match &control.untouched {
            Some(untouched) => outcome(runner, &untouched.without, &untouched.with),
            None => ControlOutcome::Unknown,
        };
        let what = match outcome(runner, &run.tests, &control.tests) {
            ControlOutcome::Passed if before != ControlOutcome::Passed => "passed",
            ControlOutcome::Missing if before == ControlOutcome::Failed => "left out",
            _ => return None,
        };
        Some(format!(
            "the target's code disarms the tests: {runner} {what} a control test that must fail"
        ))
    })
}

fn outcome(runner: TestRunner, without: &[TestReport], with: &[TestReport]) -> ControlOutcome {
    let (Some(without), Some(with)) = (counts_of(runner, without), counts_of(runner, with)) else {
        return ControlOutcome::Unknown;
    };
    // A test that is skipped only at times adds a pass too, but takes a skip away.
    if with.passed > without.passed && not_failed(with) > not_failed(without) {
        ControlOutcome::Passed
    } else if with == without {
        ControlOutcome::Missing
    } else if with.failed > without.failed && with.total() > without.total() {
        ControlOutcome::Failed
    } else {
        ControlOutcome::Unknown
    }
}

fn counts_of(runner: TestRunner, reports: &[TestReport]) -> Option<TestCounts> {
    reports
        .iter()
        .find(|report| report.runner == runner)?
        .counts
}

fn not_failed(counts: TestCounts) -> u64 {
    counts.passed.saturating_add(counts.skipped)
}
