//! JUnit XML. A failure is what gated, an error what could not be measured, and the rest that did not pass is skipped.

use std::{io, time::Duration};

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{Report, gap, history, remarks};
use crate::{
    format::{
        Conformance,
        result::{CaseResult, ProbeResult, ProbeState, SuiteResult, Verdict},
    },
    history::Pair,
    text::inert,
};

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Success,
    Failure,
    Error,
    Skipped,
}

impl From<Verdict> for Status {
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

pub fn write(report: &Report, sink: &mut dyn io::Write) -> io::Result<()> {
    let result = report.result;
    let mut xml = quick_junit::Report::new("trialrun");
    xml.set_time(Duration::from_millis(result.duration_ms));
    match report.gate() {
        Some(change) => xml.add_test_suites(change.suites.iter().map(compared)),
        None => xml.add_test_suites(result.suites.iter().map(|one| suite(report, one))),
    };
    let mut rest = Group::new("trialrun");
    for name in report.gate().iter().flat_map(|change| &change.unpaired) {
        rest.add(
            name,
            Status::Skipped,
            "unpaired",
            vec!["there is nothing to compare it with".into()],
        );
    }
    for problem in result.problems.iter().filter(|problem| problem.blocking) {
        let name = problem
            .place
            .as_ref()
            .map_or("start".into(), ToString::to_string);
        rest.add(
            &name,
            Status::Error,
            result.verdict,
            [&problem.message]
                .into_iter()
                .chain(&problem.help)
                .cloned()
                .collect(),
        );
    }
    for skipped in result.skipped.iter().filter(|_| report.gate().is_none()) {
        let verdict = skipped
            .replay
            .as_ref()
            .map(|replay| replay.verdict)
            .filter(|verdict| verdict.exit() != 0);
        let (heading, details) = remarks::skipped(skipped);
        let name = format!("{} on {}", skipped.suite, skipped.runner);
        rest.add(
            &name,
            verdict.map_or(Status::Skipped, Status::from),
            "tier",
            [vec![heading], details].concat(),
        );
    }
    for deferral in &result.deferred {
        let (heading, details) = remarks::deferral(deferral);
        let lines = [vec![format!("deferred {heading}")], details].concat();
        rest.add(
            &format!("deferred {}", deferral.name()),
            Status::Skipped,
            "deferred",
            lines,
        );
    }
    let interrupted = result.verdict == Verdict::Interrupted;
    if report.exit() != 0
        && (interrupted || xml.failures + xml.errors + rest.0.failures + rest.0.errors == 0)
    {
        let status = if matches!(report.exit(), 1 | 11) {
            Status::Failure
        } else {
            Status::Error
        };
        rest.add(
            "verdict",
            status,
            result.verdict,
            vec![format!("{} (exit {})", report.headline(), report.exit())],
        );
    }
    xml.add_test_suites((rest.0.tests > 0).then_some(rest.0));
    // Written to memory first, so that a closed pipe stays recognisable as that.
    sink.write_all(xml.to_string().map_err(io::Error::other)?.as_bytes())
}

struct Group(TestSuite);

impl Group {
    fn new(name: &str) -> Self {
        Self(TestSuite::new(text(name)))
    }

    /// The first of `lines` is the message.
    fn add(&mut self, name: &str, status: Status, kind: impl ToString, lines: Vec<String>) {
        let lines: Vec<_> = lines.iter().map(|line| text(line)).collect();
        let mut outcome = match status {
            Status::Success => TestCaseStatus::success(),
            Status::Failure => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
            Status::Skipped => TestCaseStatus::skipped(),
        };
        outcome
            .set_message(lines.first().map_or("", String::as_str))
            .set_description(lines.join("\n"));
        if status != Status::Skipped {
            outcome.set_type(kind.to_string());
        }
        let mut case = TestCase::new(text(name), outcome);
        case.set_classname(self.0.name.clone());
        if status == Status::Success && !lines.is_empty() {
            case.set_system_out(lines.join("\n"));
        }
        self.0.add_test_case(case);
    }
}

/// XML has no way to write these two characters.
fn text(raw: &str) -> String {
    inert(raw).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn suite(report: &Report, suite: &SuiteResult) -> TestSuite {
    let mut group = Group::new(&report.name(suite));
    group.0.set_time(Duration::from_millis(suite.duration_ms));
    group.0.add_properties([
        ("runner", &*text(&suite.runner.name)),
        ("verdict", &*suite.verdict.to_string()),
    ]);
    group
        .0
        .add_properties(suite.measures.iter().filter_map(|(name, measured)| {
            Some(quick_junit::Property::new(
                text(name),
                measured.value?.to_string(),
            ))
        }));
    suite
        .cases
        .iter()
        .filter(|_| !report.only_checked())
        .for_each(|one| case(&mut group, suite, one));
    suite
        .probes
        .iter()
        .for_each(|one| probe(&mut group, suite, one));
    let strictly = report.result.exit == 11
        && suite.verdict == Verdict::Concerns
        && report.result.verdict == suite.verdict;
    let status = match suite.verdict {
        _ if strictly => Status::Failure,
        Verdict::Unscored if report.only_checked() => Status::Success,
        verdict => verdict.into(),
    };
    let told = match status {
        Status::Failure => group.0.failures > 0,
        Status::Error => group.0.errors > 0 && suite.verdict != Verdict::Invalid,
        _ => !report.only_checked(),
    };
    if !told {
        group.add(
            "verdict",
            status,
            suite.verdict,
            suite
                .reasons
                .iter()
                .map(|reason| reason.message.clone())
                .collect(),
        );
    }
    group.0
}

fn case(group: &mut Group, suite: &SuiteResult, case: &CaseResult) {
    let failed = || remarks::failing_case(case, suite.repetitions);
    let ungated = |why: &str| {
        let mut lines = failed();
        lines[0] += why;
        lines
    };
    let (status, kind, lines) = match suite.target {
        Conformance::DoesNotMeet if case.failed > 0 && !case.waived => {
            (Status::Failure, "fail".into(), failed())
        }
        _ if case.faults > 0 && !case.waived => match &case.fault {
            Some(fault) => (
                Status::Error,
                fault.class.to_string(),
                vec![fault.to_string()],
            ),
            None => (
                Status::Error,
                "fault".into(),
                vec!["a fault on a held-out case".into()],
            ),
        },
        Conformance::Meets if case.failed > 0 && !case.waived => (
            Status::Skipped,
            String::new(),
            ungated(", which the thresholds allow"),
        ),
        _ if case.failed > 0 => (
            Status::Skipped,
            String::new(),
            ungated(", and no threshold was applied to it"),
        ),
        _ if case.passed < suite.repetitions => {
            let open = suite.repetitions - case.passed;
            (
                Status::Skipped,
                String::new(),
                vec![format!(
                    "{open} of {} trials were not measured",
                    suite.repetitions
                )],
            )
        }
        _ => (Status::Success, String::new(), Vec::new()),
    };
    group.add(&case.id, status, kind, lines);
}

fn probe(group: &mut Group, suite: &SuiteResult, probe: &ProbeResult) {
    let status = match probe.state {
        ProbeState::Caught => Status::Success,
        ProbeState::Unmeasured
            if suite.target != Conformance::Unmeasured && gap::gates(suite, probe) =>
        {
            Status::Error
        }
        ProbeState::Unmeasured => Status::Skipped,
        _ if gap::gates(suite, probe)
            && suite.verdict.exit() != 0
            && !crate::stage::score::is_blocked(suite, probe) =>
        {
            Status::Failure
        }
        _ => Status::Skipped,
    };
    group.add(
        &format!("probe {}", probe.id),
        status,
        probe.state,
        remarks::loose_probe(probe),
    );
}

fn compared(pair: &Pair) -> TestSuite {
    let mut group = Group::new(&format!("{} on {}", pair.id, pair.runner));
    let lines = [vec![history::headline(pair)], history::details(pair)].concat();
    group.add(
        "comparison",
        pair.verdict.into(),
        history::outcome(pair.verdict),
        lines,
    );
    group.0
}
