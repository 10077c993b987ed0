//! JUnit XML. A failure is what gated, an error what could not be measured, and the rest that did not pass is skipped.

use std::{io, time::Duration};

use quick_junit::{NonSuccessKind, Property, TestCase, TestCaseStatus, TestSuite};

use crate::{
    exit::Exit,
    format::{
        Conformance, Deferral,
        result::{CaseResult, ProbeResult, ProbeState, Problem, Skipped, SuiteResult, Verdict},
    },
    history::SuiteComparison,
    report::{
        analysis::{changes, first_gap::counts_against_suite, overview, remarks, suites},
        input::{Report, is_red_verdict},
    },
    stage::score::is_blocked,
    text::inert,
};

pub fn write(report: &Report, sink: &mut dyn io::Write) -> io::Result<()> {
    let result = report.result;
    let mut xml = quick_junit::Report::new("trialrun");
    xml.set_time(Duration::from_millis(result.duration_ms));
    match report.gate() {
        Some(comparison) => xml.add_test_suites(comparison.suites.iter().map(compared_suite)),
        None => xml.add_test_suites(
            result
                .suites
                .iter()
                .map(|suite| measured_suite(report, suite)),
        ),
    };

    let mut run_suite = run_level_suite(report);
    // A red exit code must never stand beside a green test view.
    let red_tests = xml.failures + xml.errors + run_suite.failures + run_suite.errors;
    if report.is_red() && (red_tests == 0 || result.verdict == Verdict::Interrupted) {
        add_test(&mut run_suite, "verdict", run_verdict_outcome(report));
    }
    if run_suite.tests > 0 {
        xml.add_test_suite(run_suite);
    }

    // It is written to memory first, so that a closed pipe stays recognisable as that.
    let text = xml.to_string().map_err(io::Error::other)?;
    sink.write_all(text.as_bytes())
}

/// The four ways in which JUnit lets a test end.
#[derive(Clone, Copy, PartialEq)]
enum JunitStatus {
    Success,
    Failure,
    Error,
    Skipped,
}

impl From<Verdict> for JunitStatus {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass | Verdict::Waived | Verdict::Concerns => Self::Success,
            Verdict::Unscored => Self::Skipped,
            Verdict::Fail | Verdict::Weak => Self::Failure,
            Verdict::Inconclusive
            | Verdict::Invalid
            | Verdict::Defective
            | Verdict::Interrupted => Self::Error,
        }
    }
}

/// What one `testcase` says.
struct JunitOutcome {
    status: JunitStatus,
    /// The `type` attribute of a failure or an error.
    kind: String,
    /// The description. Its first line is also the message.
    lines: Vec<String>,
    time: Option<Duration>,
}

impl JunitOutcome {
    fn new(status: JunitStatus, kind: impl ToString, lines: Vec<String>) -> Self {
        Self {
            status,
            kind: kind.to_string(),
            lines,
            time: None,
        }
    }

    fn skipped(lines: Vec<String>) -> Self {
        Self::new(JunitStatus::Skipped, "", lines)
    }
}

fn add_test(test_suite: &mut TestSuite, name: &str, outcome: JunitOutcome) {
    let lines: Vec<_> = outcome.lines.iter().map(|line| xml_text(line)).collect();
    let mut status = match outcome.status {
        JunitStatus::Success => TestCaseStatus::success(),
        JunitStatus::Failure => TestCaseStatus::non_success(NonSuccessKind::Failure),
        JunitStatus::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        JunitStatus::Skipped => TestCaseStatus::skipped(),
    };
    status.set_message(lines.first().map_or("", String::as_str));
    status.set_description(lines.join("\n"));
    if outcome.status != JunitStatus::Skipped {
        status.set_type(outcome.kind);
    }
    let mut test = TestCase::new(xml_text(name), status);
    test.set_classname(test_suite.name.clone());
    test.time = outcome.time;
    // A success has no element for a description.
    if outcome.status == JunitStatus::Success && !lines.is_empty() {
        test.set_system_out(lines.join("\n"));
    }
    test_suite.add_test_case(test);
}

/// Makes text inert, and replaces the two other characters that XML has no way to write.
fn xml_text(raw: &str) -> String {
    inert(raw).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// The `testsuite` for all that belongs to no measured suite.
fn run_level_suite(report: &Report) -> TestSuite {
    let result = report.result;
    let mut test_suite = TestSuite::new("trialrun");
    if let Some(comparison) = report.gate() {
        for name in &comparison.unpaired {
            let lines = vec!["there is nothing to compare it with".into()];
            add_test(&mut test_suite, name, JunitOutcome::skipped(lines));
        }
    }
    for problem in result.problems.iter().filter(|problem| problem.blocking) {
        add_problem(&mut test_suite, problem, result.verdict);
    }
    if report.gate().is_none() {
        for skipped in &result.skipped {
            add_skipped_suite(&mut test_suite, skipped);
        }
    }
    for deferral in &result.deferred {
        add_deferral(&mut test_suite, deferral);
    }
    test_suite
}

fn add_problem(test_suite: &mut TestSuite, problem: &Problem, verdict: Verdict) {
    let name = match &problem.place {
        Some(place) => place.to_string(),
        None => "start".into(),
    };
    let mut lines = vec![problem.message.clone()];
    lines.extend(problem.help.clone());
    add_test(
        test_suite,
        &name,
        JunitOutcome::new(JunitStatus::Error, verdict, lines),
    );
}

/// A skipped suite is red only if the replay of its baseline was.
fn add_skipped_suite(test_suite: &mut TestSuite, skipped: &Skipped) {
    let status = match &skipped.replay {
        Some(replay) if is_red_verdict(replay.verdict) => replay.verdict.into(),
        _ => JunitStatus::Skipped,
    };
    let name = format!("{} on {}", skipped.suite, skipped.runner);
    let lines = remarks::skipped_suite(skipped).into_lines();
    add_test(test_suite, &name, JunitOutcome::new(status, "tier", lines));
}

fn add_deferral(test_suite: &mut TestSuite, deferral: &Deferral) {
    let mut remark = remarks::deferral(deferral);
    remark.heading.insert_str(0, "deferred ");
    let name = format!("deferred {}", deferral.name());
    add_test(
        test_suite,
        &name,
        JunitOutcome::skipped(remark.into_lines()),
    );
}

/// A target or an evaluation that fell short is a failure. Any other red exit code is an error.
fn run_verdict_outcome(report: &Report) -> JunitOutcome {
    let exit = report.exit_code();
    let status = if exit == Exit::Fail.code() || exit == Exit::Weak.code() {
        JunitStatus::Failure
    } else {
        JunitStatus::Error
    };
    let line = format!("{} (exit {exit})", overview::headline(report));
    JunitOutcome::new(status, report.result.verdict, vec![line])
}

/// The `testsuite` of one suite on one runner, with a test for each case and probe.
fn measured_suite(report: &Report, suite: &SuiteResult) -> TestSuite {
    let mut test_suite = TestSuite::new(xml_text(&suites::display_name(report, suite)));
    test_suite.set_time(Duration::from_millis(suite.duration_ms));
    test_suite.add_property(Property::new("runner", xml_text(&suite.runner.name)));
    test_suite.add_property(Property::new("verdict", suite.verdict.to_string()));
    for (name, measured) in &suite.measures {
        if let Some(value) = measured.value {
            test_suite.add_property(Property::new(xml_text(name), value.to_string()));
        }
    }
    if !report.only_checked() {
        for case in &suite.cases {
            let outcome = JunitOutcome {
                time: case.duration_ms.map(Duration::from_millis),
                ..case_outcome(suite, case)
            };
            add_test(&mut test_suite, &case.id, outcome);
        }
    }
    for probe in &suite.probes {
        let lines = remarks::probe_outcome(probe).into_lines();
        let outcome = JunitOutcome::new(probe_status(suite, probe), probe.state, lines);
        add_test(&mut test_suite, &format!("probe {}", probe.id), outcome);
    }
    add_verdict_if_unexplained(&mut test_suite, report, suite);
    test_suite
}

/// Adds a test named `verdict`, unless the suite's cases and probes already show why it has its verdict.
fn add_verdict_if_unexplained(test_suite: &mut TestSuite, report: &Report, suite: &SuiteResult) {
    let result = report.result;
    let concerns_fail_the_run =
        result.verdict == Verdict::Concerns && result.exit == Exit::Weak.code();
    let status = match suite.verdict {
        Verdict::Concerns if concerns_fail_the_run => JunitStatus::Failure,
        Verdict::Unscored if report.only_checked() => JunitStatus::Success,
        verdict => verdict.into(),
    };
    let is_explained = match status {
        JunitStatus::Failure => test_suite.failures > 0,
        JunitStatus::Error => test_suite.errors > 0 && suite.verdict != Verdict::Invalid,
        JunitStatus::Success | JunitStatus::Skipped => !report.only_checked(),
    };
    if !is_explained {
        let reasons = suite
            .reasons
            .iter()
            .map(|reason| reason.message.clone())
            .collect();
        add_test(
            test_suite,
            "verdict",
            JunitOutcome::new(status, suite.verdict, reasons),
        );
    }
}

/// A failing case is a failure only in a suite that missed a threshold, so that the tests agree with the exit code.
fn case_outcome(suite: &SuiteResult, case: &CaseResult) -> JunitOutcome {
    let failure_counts = case.failed > 0 && !case.waived;
    if failure_counts && suite.target == Conformance::DoesNotMeet {
        let lines = remarks::failing_case(case).into_lines();
        return JunitOutcome::new(JunitStatus::Failure, "fail", lines);
    }
    if case.faults > 0 && !case.waived {
        return match &case.fault {
            Some(fault) => {
                JunitOutcome::new(JunitStatus::Error, fault.class, vec![fault.to_string()])
            }
            None => {
                let lines = vec!["a fault on a held-out case".into()];
                JunitOutcome::new(JunitStatus::Error, "fault", lines)
            }
        };
    }
    if case.failed > 0 {
        let mut remark = remarks::failing_case(case);
        if failure_counts && suite.target == Conformance::Meets {
            remark.heading += ", which the thresholds allow";
        } else {
            remark.heading += ", and no threshold was applied to it";
        }
        return JunitOutcome::skipped(remark.into_lines());
    }
    if case.passed < case.trials() {
        let unmeasured = case.trials() - case.passed;
        let line = format!("{unmeasured} of {} trials were not measured", case.trials());
        return JunitOutcome::skipped(vec![line]);
    }
    JunitOutcome::new(JunitStatus::Success, "", Vec::new())
}

/// An uncaught probe is red only if it gates, and does not merely follow from a failing or unmeasured target.
fn probe_status(suite: &SuiteResult, probe: &ProbeResult) -> JunitStatus {
    let gates = counts_against_suite(suite, probe);
    match probe.state {
        ProbeState::Caught => JunitStatus::Success,
        ProbeState::Unmeasured if gates && suite.target != Conformance::Unmeasured => {
            JunitStatus::Error
        }
        ProbeState::Missed | ProbeState::Unqualified
            if gates && is_red_verdict(suite.verdict) && !is_blocked(suite, probe) =>
        {
            JunitStatus::Failure
        }
        _ => JunitStatus::Skipped,
    }
}

/// Under `compare` a suite has one test, since only its change decides the exit code.
fn compared_suite(pair: &SuiteComparison) -> TestSuite {
    let mut test_suite = TestSuite::new(xml_text(&format!("{} on {}", pair.id, pair.runner)));
    let mut lines = vec![changes::headline(pair)];
    lines.extend(changes::details(pair));
    let outcome = JunitOutcome::new(pair.verdict.into(), changes::outcome(pair.verdict), lines);
    add_test(&mut test_suite, "comparison", outcome);
    test_suite
}
