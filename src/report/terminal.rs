//! The summary: in a few lines, what passed, what did not, and what to do next.

use std::fmt::Write;

use console::{Style, StyledObject};

use super::text::{brief, count, deferral_name, duration, inert, word};
use crate::{
    manifest::{Deferral, Split},
    score::Standing,
    stage::{
        Stage,
        result::{CaseResult, ProbeResult, ProbeState, RunResult, Skipped, SuiteResult, Verdict},
    },
};

/// Cases and probes listed for each suite; the reports have the rest.
const LISTED: usize = 5;
const WIDTH: usize = 300;
const INDENT: &str = "    ";

pub struct Summary<'a> {
    pub result: &'a RunResult,
    pub colour: bool,
}

impl Summary<'_> {
    pub fn render(&self) -> String {
        let (result, mut out) = (self.result, String::new());
        let width = result.suites.iter().map(|suite| self.name(suite).chars().count()).max().unwrap_or(0);
        for suite in &result.suites {
            self.suite(&mut out, suite, width);
        }
        result.skipped.iter().for_each(|skipped| self.skipped(&mut out, skipped));
        result.deferred.iter().for_each(|deferral| self.deferral(&mut out, deferral));
        let _ = writeln!(out, "{}{}", if out.is_empty() { "" } else { "\n" }, self.last_line());
        if let Some(step) = next_step(result) {
            let _ = writeln!(out, "{} {step}", self.paint(Style::new().bold(), "next:"));
        }
        out
    }

    pub fn last_line(&self) -> String {
        let result = self.result;
        let mut facts = vec![count(result.suites.len(), "suite")];
        if result.run.is_some() {
            facts.push(count(result.suites.iter().map(|suite| suite.launches as usize).sum(), "launch"));
        }
        let cost = result.suites.iter().filter_map(|suite| suite.usage?.cost).reduce(|a, b| a + b);
        facts.extend(cost.map(|cost| format!("${cost:.2}")));
        facts.extend((!result.deferred.is_empty()).then(|| format!("{} deferred", result.deferred.len())));
        facts.extend(result.confinement.map(|confinement| format!("confinement {confinement}")));
        facts.extend(result.shard.map(|shard| format!("shard {}/{}", shard.index, shard.count)));
        facts.extend(result.patched.then(|| "patched".into()));
        facts.extend((result.partial && result.run.is_some()).then(|| "partial".into()));
        facts.push(duration(result.duration_ms));
        format!("{} (exit {}): {}", self.verdict(result.verdict, 0), result.exit, facts.join(", "))
    }

    fn only_checked(&self) -> bool {
        self.result.until.is_some_and(|stage| stage <= Stage::Check)
    }

    fn paint<T>(&self, style: Style, text: T) -> StyledObject<T> {
        style.force_styling(self.colour).apply_to(text)
    }

    fn verdict(&self, verdict: Verdict, width: usize) -> StyledObject<String> {
        let style = match verdict {
            Verdict::Pass => Style::new().green(),
            Verdict::Unscored => Style::new(),
            Verdict::Waived | Verdict::Concerns | Verdict::Inconclusive | Verdict::Interrupted => Style::new().yellow(),
            Verdict::Weak => Style::new().magenta(),
            Verdict::Fail | Verdict::Invalid | Verdict::Defective => Style::new().red(),
        };
        let word =
            if verdict == Verdict::Unscored && self.only_checked() { "checked".into() } else { verdict.to_string() };
        self.paint(style.bold(), format!("{word:width$}"))
    }

    fn name(&self, suite: &SuiteResult) -> String {
        let several = self.result.suites.iter().filter(|other| other.id == suite.id).nth(1).is_some();
        inert(&if several { format!("{} on {}", suite.id, suite.runner.name) } else { suite.id.clone() })
    }

    fn suite(&self, out: &mut String, suite: &SuiteResult, width: usize) {
        let facts = if self.only_checked() { count(suite.cases.len(), "case") } else { facts(suite) };
        let _ = writeln!(out, "{} {:width$}  {facts}", self.verdict(suite.verdict, 8), self.name(suite));
        let mut line = |text: String| _ = writeln!(out, "{INDENT}{text}");
        // A failing target disqualifies its probes, which is no news.
        let echo = |verdict| verdict == Verdict::Weak && suite.verdict == Verdict::Fail;
        for reason in suite.reasons.iter().filter(|reason| reason.verdict != Verdict::Unscored && !echo(reason.verdict))
        {
            line(format!("- {}", brief(&reason.message, WIDTH)));
        }
        let mut failing: Vec<_> = suite.cases.iter().filter(|case| case.failed > 0).collect();
        failing.sort_by_key(|case| (case.waived, case.passed));
        failing.iter().take(LISTED).for_each(|case| line(failing_case(case, suite.repetitions)));
        if failing.len() > LISTED {
            line(format!("and {} more failing", count(failing.len() - LISTED, "case")));
        }
        let is_news = |probe: &&ProbeResult| match probe.state {
            ProbeState::Caught => false,
            ProbeState::Missed => true,
            ProbeState::Unqualified => suite.verdict != Verdict::Fail,
            ProbeState::Unmeasured => suite.target != Standing::Unmeasured,
        };
        let loose: Vec<_> = suite.probes.iter().filter(is_news).collect();
        loose.iter().take(LISTED).flat_map(|probe| loose_probe(probe)).for_each(&mut line);
        if loose.len() > LISTED {
            line(format!("and {} more not caught", count(loose.len() - LISTED, "probe")));
        }
        for hint in suite.hints.iter().filter(|_| suite.verdict != Verdict::Fail) {
            line(
                self.paint(Style::new().dim(), format!("hint {}: {}", hint.code, brief(&hint.message, WIDTH)))
                    .to_string(),
            );
        }
    }

    fn skipped(&self, out: &mut String, skipped: &Skipped) {
        let label = self.paint(Style::new().dim(), "skipped ");
        let _ = writeln!(out, "{label} {} on {}: {}", inert(&skipped.suite), inert(&skipped.runner), skipped.reason);
        if skipped.replay.is_none() {
            let _ = writeln!(out, "{INDENT}- it has no baseline to replay");
        }
        if let Some(replay) = &skipped.replay {
            let _ = writeln!(out, "{INDENT}- {}", brief(&replay.message, WIDTH));
            if !replay.stale.is_empty() {
                let _ =
                    writeln!(out, "{INDENT}- the baseline is stale: changed since are its {}", replay.stale.join(", "));
            }
        }
    }

    fn deferral(&self, out: &mut String, deferral: &Deferral) {
        let what = deferral_name(deferral);
        let expiry = deferral.expires.map(|date| format!(", expires {date}")).unwrap_or_default();
        let label = self.paint(Style::new().yellow(), "deferred");
        let _ = writeln!(out, "{label} {} (owner: {}{expiry})", inert(what), inert(&deferral.owner));
        let _ = writeln!(out, "{INDENT}missing: {}", brief(&deferral.missing_evidence, WIDTH));
        let _ = writeln!(out, "{INDENT}until: {}", brief(&deferral.exit_condition, WIDTH));
    }
}

fn facts(suite: &SuiteResult) -> String {
    let passed: u32 = suite.cases.iter().map(|case| case.passed).sum();
    let mut facts = vec![format!("{passed}/{} trials passed", suite.trials.expected)];
    for (name, measured) in suite.measures.iter().filter(|(_, measured)| measured.threshold.is_some()) {
        let interval = measured.low.zip(measured.high).map(|(low, high)| format!(" [{low:.2}, {high:.2}]"));
        facts.extend(measured.value.map(|value| format!("{} {value:.2}{}", inert(name), interval.unwrap_or_default())));
    }
    if !suite.probes.is_empty() {
        let caught = suite.probes.iter().filter(|probe| probe.state == ProbeState::Caught).count();
        facts.push(format!("{caught}/{} planted defects caught", suite.probes.len()));
    }
    let calibration = suite.calibration.as_ref().and_then(|found| Some((found.agreement?, found.kappa)));
    facts.extend(calibration.map(|(agreement, kappa)| {
        format!(
            "judge agreement {agreement:.2}{}",
            kappa.map(|kappa| format!(" (kappa {kappa:.2})")).unwrap_or_default()
        )
    }));
    facts.extend(suite.faults.iter().map(|(class, number)| count(*number, &format!("{class} fault"))));
    facts.extend((suite.trials.reused > 0).then(|| format!("{} reused", suite.trials.reused)));
    facts.join(", ")
}

fn failing_case(case: &CaseResult, repetitions: u32) -> String {
    let waived = if case.waived { " (waived)" } else { "" };
    let head = format!("case {}{waived} failed {} of {repetitions}", inert(&case.id), case.failed);
    match &case.failure {
        Some(check) => format!(
            "{head}: `{}` {}, saw {} ({}:{})",
            brief(&check.oracle, 80),
            brief(&check.expected, 120),
            brief(&check.saw, 2 * WIDTH),
            inert(&check.place.file),
            check.place.line
        ),
        None => format!("{head} (held out)"),
    }
}

fn loose_probe(probe: &ProbeResult) -> Vec<String> {
    let reason = probe.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    let message =
        probe.detail.message.as_deref().map_or(" (held out)".into(), |message| format!(": {}", brief(message, WIDTH)));
    let mut lines = vec![format!("probe {} [{}] {}{reason}{message}", inert(&probe.id), probe.class, probe.state)];
    if let Some(answers) = &probe.detail.answers {
        lines.push(format!("  clean  {}: {}", inert(&answers.part), brief(&answers.clean, WIDTH)));
        lines.push(format!("  edited {}: {}", inert(&answers.part), brief(&answers.edited, WIDTH)));
    }
    lines
}

/// Whose turn it is: the target's, the evaluation's or the environment's.
pub fn next_step(result: &RunResult) -> Option<String> {
    let suite = result.suites.iter().find(|suite| suite.verdict == result.verdict);
    let rerun = |flag: &str, id: &str, split| {
        let split = if split == Split::HeldOut { " --split held-out" } else { "" };
        suite.map(|suite| format!("`trialrun run {} --{flag}={}{split}`", word(&suite.id), word(id)))
    };
    let case = suite.and_then(|suite| suite.cases.iter().find(|case| case.failed > 0 && !case.waived));
    let probe =
        suite.and_then(|suite| suite.probes.iter().find(|probe| probe.state != ProbeState::Caught && !probe.waived));
    let then = |command: Option<String>| command.map(|command| format!(", then {command}")).unwrap_or_default();
    let explain = if result.run.is_some() { "; `trialrun explain` shows the evidence" } else { "" };
    Some(match result.verdict {
        Verdict::Fail => {
            format!("fix the target{}{explain}", then(case.and_then(|case| rerun("case", &case.id, case.split))))
        }
        Verdict::Weak => format!(
            "strengthen the evaluation{}{explain}",
            then(probe.and_then(|probe| rerun("probe", &probe.id, probe.split)))
        ),
        Verdict::Inconclusive if suite.is_some_and(|suite| suite.faults.is_empty()) => {
            "give the thresholds something to measure; the target is not at fault".into()
        }
        Verdict::Inconclusive => "fix the environment, then `trialrun run --resume`; the target is not at fault".into(),
        Verdict::Interrupted => "finished trials are kept; go on with `trialrun run --resume`".into(),
        Verdict::Invalid => format!("trust nothing in this run, and mend the set-up{explain}"),
        _ if result.exit != 0 => "settle the concerns, or waive them; `--strict` does not let them pass".into(),
        Verdict::Unscored if result.shard.is_some() => "join every shard's run folder with `trialrun merge`".into(),
        _ => return None,
    })
}
