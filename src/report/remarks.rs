//! What there is to say about one suite, as inert lines that the terminal, Markdown and JUnit share.

use super::{Report, history, standing::passed_trials};
use crate::{
    format::{
        Check, Conformance, Deferral, Measured,
        result::{
            CaseResult, ProbeResult, ProbeState, Reason, Skipped, SuiteResult, TrialCounts, Verdict,
        },
    },
    text::{brief, count, inert},
};

/// Reasons, cases and probes listed for each suite; the HTML report has the rest.
const LISTED: usize = 5;
pub const WIDTH: usize = 300;

impl Report<'_> {
    pub(super) fn counts(&self, suite: &SuiteResult) -> String {
        if self.only_checked() {
            return count(suite.cases.len(), "case");
        }
        let TrialCounts {
            expected,
            completed,
            ..
        } = suite.trials;
        let mut facts = vec![match completed {
            0 => format!("{} unmeasured", count(expected, "trial")),
            _ if completed < expected => {
                format!(
                    "{}/{completed} trials passed, {} unmeasured",
                    passed_trials(suite),
                    expected - completed
                )
            }
            _ => format!("{}/{expected} trials passed", passed_trials(suite)),
        }];
        facts.extend(gated_measures(suite).filter(|_| suite.verdict != Verdict::Invalid));
        let tried = suite
            .probes
            .iter()
            .any(|probe| probe.state != ProbeState::Unmeasured);
        facts.extend(
            catches(suite)
                .filter(|_| tried)
                .map(|catches| format!("{catches} planted defects caught")),
        );
        if let Some((agreement, kappa)) = suite
            .calibration
            .as_ref()
            .and_then(|found| Some((found.agreement?, found.kappa)))
        {
            let kappa = kappa
                .map(|kappa| format!(" (kappa {kappa:.2})"))
                .unwrap_or_default();
            facts.push(format!("judge agreement {agreement:.2}{kappa}"));
        }
        facts.extend(
            suite
                .faults
                .iter()
                .map(|(class, number)| count(*number, &format!("{class} fault"))),
        );
        facts.extend(
            self.pair(suite)
                .filter(|pair| self.gate().is_none() && history::is_unchanged(pair))
                .map(|_| "same results as the baseline".into()),
        );
        facts.extend((suite.trials.reused > 0).then(|| format!("{} reused", suite.trials.reused)));
        facts.join(", ")
    }

    /// Without `probes`, for a view that shows those in its own way.
    pub(super) fn remarks(&self, suite: &SuiteResult, probes: bool) -> Vec<String> {
        let reasons = reasons(suite).filter(|reason| reason.verdict != Verdict::Unscored);
        let mut lines = some_of(reasons.collect(), "more reason", |reason| {
            vec![format!("- {}", brief(&reason.message, WIDTH))]
        });
        let mut failing: Vec<_> = suite.cases.iter().filter(|case| case.failed > 0).collect();
        failing.sort_by_key(|case| (case.waived, case.passed));
        let mut told = Vec::new();
        lines.extend(some_of(failing, "more failing case", |case| {
            let mut lines = failing_case(case, suite.repetitions);
            let evidence = lines.split_off(1);
            if evidence != told || evidence.is_empty() {
                lines.extend_from_slice(&evidence);
                told = evidence;
            } else {
                lines[0] += ", in the same way";
            }
            lines
        }));
        let is_news = |probe: &&ProbeResult| match probe.state {
            _ if !probes => false,
            ProbeState::Caught => false,
            ProbeState::Unmeasured => suite.target != Conformance::Unmeasured,
            _ => !crate::stage::score::is_blocked(suite, probe),
        };
        lines.extend(some_of(
            suite.probes.iter().filter(is_news).collect(),
            "more uncaught probe",
            loose_probe,
        ));
        if let Some(pair) = self
            .pair(suite)
            .filter(|pair| !history::is_unchanged(pair) && pair.paired > 0)
        {
            let label = if self.gate().is_some() {
                "compared"
            } else {
                "baseline"
            };
            lines.push(format!("{label}: {}", history::headline(pair)));
            lines.extend(
                history::details(pair)
                    .iter()
                    .map(|line| format!("  {}", brief(line, 2 * WIDTH))),
            );
        }
        lines
    }
}

fn some_of<T>(items: Vec<&T>, rest: &str, lines: impl FnMut(&T) -> Vec<String>) -> Vec<String> {
    let more = (items.len() > LISTED).then(|| format!("and {}", count(items.len() - LISTED, rest)));
    items
        .into_iter()
        .take(LISTED)
        .flat_map(lines)
        .chain(more)
        .collect()
}

/// Without the missed floors that only echo a failing target, and with each fault told once.
pub fn reasons(suite: &SuiteResult) -> impl Iterator<Item = &Reason> {
    let echoes = crate::stage::score::has_only_blocked_probes(suite);
    let (fault, mut told) = (suite.first_fault.as_ref().map(ToString::to_string), false);
    suite.reasons.iter().filter(move |reason| {
        let of_fault = fault
            .as_ref()
            .is_some_and(|fault| reason.message.ends_with(fault));
        let repeats = of_fault && std::mem::replace(&mut told, true);
        !(repeats || (echoes && reason.verdict == Verdict::Weak))
    })
}

pub fn gated_measures(suite: &SuiteResult) -> impl Iterator<Item = String> {
    let gated = suite
        .measures
        .iter()
        .filter(|(_, measured)| measured.threshold.is_some());
    gated.filter_map(|(name, measured)| Some(format!("{} {}", inert(name), estimate(measured)?)))
}

pub fn estimate(measured: &Measured) -> Option<String> {
    let interval = measured
        .low
        .zip(measured.high)
        .map(|(low, high)| format!(" [{low:.2}, {high:.2}]"));
    let value = measured.value?;
    // One failure in a thousand must not read as 1.00.
    let digits = (2..9).find(|&digits| {
        value.fract() == 0.0
            || !format!("{value:.digits$}").ends_with(&format!(".{}", "0".repeat(digits)))
    });
    Some(format!(
        "{value:.*}{}",
        digits.unwrap_or(2),
        interval.unwrap_or_default()
    ))
}

/// Such as `2/3`.
pub fn catches(suite: &SuiteResult) -> Option<String> {
    let caught = suite
        .probes
        .iter()
        .filter(|probe| probe.state == ProbeState::Caught)
        .count();
    (!suite.probes.is_empty()).then(|| format!("{caught}/{}", suite.probes.len()))
}

pub fn failing_case(case: &CaseResult, repetitions: u32) -> Vec<String> {
    let waived = if case.waived { " (waived)" } else { "" };
    let head = format!(
        "case {}{waived} failed {} of {repetitions}",
        brief(&case.id, WIDTH),
        case.failed
    );
    match &case.failure {
        Some(check) => vec![
            format!("{head} ({})", inert(&check.place.to_string())),
            format!("  wanted  {}", wanted(check)),
            format!("  saw     {}", brief(&check.saw, 2 * WIDTH)),
        ],
        None => vec![format!("{head} (held out)")],
    }
}

pub fn wanted(check: &Check) -> String {
    format!(
        "`{}` {}",
        brief(&check.oracle, WIDTH),
        brief(&check.expected, WIDTH)
    )
}

pub fn loose_probe(probe: &ProbeResult) -> Vec<String> {
    let reason = probe
        .reason
        .map(|reason| format!(" ({reason})"))
        .unwrap_or_default();
    let waived = if probe.waived { " (waived)" } else { "" };
    let message = probe
        .detail
        .message
        .as_deref()
        .map_or(" (held out)".into(), |message| {
            format!(": {}", brief(message, WIDTH))
        });
    let mut lines = vec![format!(
        "probe {} [{}] {}{reason}{waived}{message}",
        brief(&probe.id, WIDTH),
        probe.class,
        probe.state
    )];
    if let Some(answers) = &probe.detail.answers {
        lines.push(format!(
            "  clean  {}: {}",
            brief(&answers.part, WIDTH),
            brief(&answers.clean, WIDTH)
        ));
        lines.push(format!(
            "  edited {}: {}",
            brief(&answers.part, WIDTH),
            brief(&answers.edited, WIDTH)
        ));
    }
    lines
}

/// Its heading, then its details.
pub fn skipped(skipped: &Skipped) -> (String, Vec<String>) {
    let details = match &skipped.replay {
        None => vec!["it has no baseline to replay".into()],
        Some(replay) => {
            let stale = format!(
                "the baseline is stale: changed since are its {}",
                replay.stale.join(", ")
            );
            [brief(&replay.message, WIDTH)]
                .into_iter()
                .chain((!replay.stale.is_empty()).then_some(stale))
                .collect()
        }
    };
    (
        inert(&format!(
            "{} on {}: {}",
            skipped.suite, skipped.runner, skipped.reason
        )),
        details,
    )
}

/// Its heading, then its details.
pub fn deferral(deferral: &Deferral) -> (String, Vec<String>) {
    let expiry = deferral
        .expires
        .map(|date| format!(", expires {date}"))
        .unwrap_or_default();
    let details = vec![
        format!("missing: {}", brief(&deferral.missing_evidence, WIDTH)),
        format!("until: {}", brief(&deferral.exit_condition, WIDTH)),
    ];
    (
        format!(
            "{} (owner: {}{expiry})",
            brief(deferral.name(), WIDTH),
            brief(&deferral.owner, WIDTH)
        ),
        details,
    )
}
