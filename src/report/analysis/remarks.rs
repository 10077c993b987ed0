//! The details under a suite, a skipped suite or a deferral, as inert lines that the terminal, Markdown and JUnit share.

use super::{assertions, changes, second_arm};
use crate::{
    format::{
        Check, Conformance, Deferral,
        result::{CaseResult, ProbeResult, ProbeState, Reason, Skipped, SuiteResult, Verdict},
    },
    report::input::Report,
    stage::score::{has_only_blocked_probes, is_blocked},
    text::{brief, count, inert},
};

/// How many reasons, cases and probes are listed for each suite. The HTML report has the rest.
const MAX_LISTED: usize = 5;
/// How many characters of a user's or a target's text a line quotes.
pub const QUOTE_WIDTH: usize = 300;

/// A line about one thing, and the lines that belong under it.
pub struct Remark {
    pub heading: String,
    pub details: Vec<String>,
}

impl Remark {
    pub fn into_lines(self) -> Vec<String> {
        let mut lines = vec![self.heading];
        lines.extend(self.details);
        lines
    }
}

/// Whether a suite's remarks list its uncaught probes.
#[derive(Clone, Copy, PartialEq)]
pub enum ProbeRemarks {
    Listed,
    /// The view shows them in its own way.
    Omitted,
}

/// The suite's reasons, second arm, assertions, failing cases, uncaught probes and change from the baseline, in that order.
pub fn for_suite(report: &Report, suite: &SuiteResult, probes: ProbeRemarks) -> Vec<String> {
    let mut lines = reason_lines(suite);
    lines.extend(
        second_arm::lines(suite)
            .iter()
            .map(|line| brief(line, 2 * QUOTE_WIDTH)),
    );
    lines.extend(assertions::lines(suite));
    lines.extend(failing_case_lines(suite));
    if probes == ProbeRemarks::Listed {
        lines.extend(uncaught_probe_lines(suite));
    }
    lines.extend(comparison_lines(report, suite));
    lines
}

/// That no threshold was applied is not a shortfall, and is not listed.
fn reason_lines(suite: &SuiteResult) -> Vec<String> {
    let mut reasons = distinct_reasons(suite);
    reasons.retain(|reason| reason.verdict != Verdict::Unscored);
    let mut lines = Vec::new();
    for reason in reasons.iter().take(MAX_LISTED) {
        lines.push(format!("- {}", brief(&reason.message, QUOTE_WIDTH)));
    }
    push_unlisted_count(&mut lines, reasons.len(), "more reason");
    lines
}

/// Lists the worst cases first. Where one failed just as the one before it did, the evidence is not repeated.
fn failing_case_lines(suite: &SuiteResult) -> Vec<String> {
    let mut failing: Vec<_> = suite.cases.iter().filter(|case| case.failed > 0).collect();
    failing.sort_by_key(|case| (case.waived, case.passed));
    let mut lines = Vec::new();
    let mut previous_details = Vec::new();
    for case in failing.iter().take(MAX_LISTED) {
        let Remark { heading, details } = failing_case(case);
        if !details.is_empty() && details == previous_details {
            lines.push(heading + ", in the same way");
        } else {
            lines.push(heading);
            lines.extend_from_slice(&details);
            previous_details = details;
        }
    }
    push_unlisted_count(&mut lines, failing.len(), "more failing case");
    lines
}

fn uncaught_probe_lines(suite: &SuiteResult) -> Vec<String> {
    let probes: Vec<_> = suite
        .probes
        .iter()
        .filter(|probe| deserves_remark(suite, probe))
        .collect();
    let mut lines = Vec::new();
    for probe in probes.iter().take(MAX_LISTED) {
        lines.extend(probe_outcome(probe).into_lines());
    }
    push_unlisted_count(&mut lines, probes.len(), "more uncaught probe");
    lines
}

/// An uncaught probe is no news when it only follows from a target that failed or went unmeasured.
fn deserves_remark(suite: &SuiteResult, probe: &ProbeResult) -> bool {
    match probe.state {
        ProbeState::Caught => false,
        ProbeState::Unmeasured => suite.target != Conformance::Unmeasured,
        ProbeState::Missed | ProbeState::Unqualified => !is_blocked(suite, probe),
    }
}

/// There are none for a suite that is unchanged, or that has no case in common with the other side.
fn comparison_lines(report: &Report, suite: &SuiteResult) -> Vec<String> {
    let Some(pair) = report.pair(suite) else {
        return Vec::new();
    };
    if changes::is_unchanged(pair) || pair.paired == 0 {
        return Vec::new();
    }
    let label = if report.gate().is_some() {
        "compared"
    } else {
        "baseline"
    };
    let mut lines = vec![format!("{label}: {}", changes::headline(pair))];
    for detail in changes::details(pair) {
        lines.push(format!("  {}", brief(&detail, 2 * QUOTE_WIDTH)));
    }
    lines
}

/// Ends a list that was cut short with the number of items that it leaves out.
fn push_unlisted_count(lines: &mut Vec<String>, total: usize, noun: &str) {
    if total > MAX_LISTED {
        lines.push(format!("and {}", count(total - MAX_LISTED, noun)));
    }
}

/// The suite's reasons, without the missed floors that only echo a failing target, and with its fault told once.
pub fn distinct_reasons(suite: &SuiteResult) -> Vec<&Reason> {
    let floors_echo_target = has_only_blocked_probes(suite);
    let fault = suite.first_fault.as_ref().map(ToString::to_string);
    let mut fault_is_told = false;
    let mut reasons = Vec::new();
    for reason in &suite.reasons {
        // A stored reason has only a verdict and a message, so its text is the only sign that it cites the fault.
        if fault
            .as_ref()
            .is_some_and(|fault| reason.message.ends_with(fault))
        {
            if fault_is_told {
                continue;
            }
            fault_is_told = true;
        }
        if !(floors_echo_target && reason.verdict == Verdict::Weak) {
            reasons.push(reason);
        }
    }
    reasons
}

/// How often a case failed, with the first check that it failed.
pub fn failing_case(case: &CaseResult) -> Remark {
    let waived = if case.waived { " (waived)" } else { "" };
    let id = brief(&case.id, QUOTE_WIDTH);
    let failed = format!(
        "case {id}{waived} failed {} of {}",
        case.failed,
        case.trials()
    );
    match &case.failure {
        Some(check) => Remark {
            heading: format!("{failed} ({})", inert(&check.place.to_string())),
            details: vec![
                format!("  wanted  {}", expectation(check)),
                format!("  saw     {}", brief(&check.saw, 2 * QUOTE_WIDTH)),
            ],
        },
        None => Remark {
            heading: format!("{failed} (held out)"),
            details: Vec::new(),
        },
    }
}

/// The oracle of a check, and what it expects.
pub fn expectation(check: &Check) -> String {
    format!(
        "`{}` {}",
        brief(&check.oracle, QUOTE_WIDTH),
        brief(&check.expected, QUOTE_WIDTH)
    )
}

/// What became of a probe, with the two answers that the oracles could not tell apart if it was missed.
pub fn probe_outcome(probe: &ProbeResult) -> Remark {
    let id = brief(&probe.id, QUOTE_WIDTH);
    let mut heading = format!("probe {id} [{}] {}", probe.class, probe.state);
    if let Some(reason) = probe.reason {
        heading += &format!(" ({reason})");
    }
    if probe.waived {
        heading += " (waived)";
    }
    match &probe.detail.message {
        Some(message) => heading += &format!(": {}", brief(message, QUOTE_WIDTH)),
        None => heading += " (held out)",
    }
    let mut details = Vec::new();
    if let Some(answers) = &probe.detail.answers {
        let part = brief(&answers.part, QUOTE_WIDTH);
        details.push(format!(
            "  clean  {part}: {}",
            brief(&answers.clean, QUOTE_WIDTH)
        ));
        details.push(format!(
            "  edited {part}: {}",
            brief(&answers.edited, QUOTE_WIDTH)
        ));
    }
    Remark { heading, details }
}

/// Why a suite was skipped, and what the replay of its baseline showed.
pub fn skipped_suite(skipped: &Skipped) -> Remark {
    let heading = inert(&format!(
        "{} on {}: {}",
        skipped.suite, skipped.runner, skipped.reason
    ));
    let mut details = Vec::new();
    match &skipped.replay {
        None => details.push("it has no baseline to replay".into()),
        Some(replay) => {
            details.push(brief(&replay.message, QUOTE_WIDTH));
            if !replay.stale.is_empty() {
                let changed = replay.stale.join(", ");
                details.push(format!(
                    "the baseline is stale: changed since are its {changed}"
                ));
            }
        }
    }
    Remark { heading, details }
}

/// Who owns a deferral, and what would end it.
pub fn deferral(deferral: &Deferral) -> Remark {
    let name = brief(deferral.name(), QUOTE_WIDTH);
    let owner = brief(&deferral.owner, QUOTE_WIDTH);
    let heading = match deferral.expires {
        Some(date) => format!("{name} (owner: {owner}, expires {date})"),
        None => format!("{name} (owner: {owner})"),
    };
    let details = vec![
        format!(
            "missing: {}",
            brief(&deferral.missing_evidence, QUOTE_WIDTH)
        ),
        format!("until: {}", brief(&deferral.exit_condition, QUOTE_WIDTH)),
    ];
    Remark { heading, details }
}
