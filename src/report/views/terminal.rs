//! The summary of a run: in a few lines, what passed, what did not, and what to do next.

use std::{cmp::Reverse, collections::BTreeMap};

use console::{Alignment, Style};

use super::{
    lineup, mutation,
    screen::{Colour, TerminalText, verdict_style},
};
use crate::{
    format::{
        Conformance, Deferral, Purpose,
        result::{Skipped, SuiteResult, Verdict},
    },
    report::{
        analysis::{
            answers, first_gap,
            gap::{Culprit, Gap},
            lineup::tables,
            overview,
            remarks::{self, ProbeRemarks, QUOTE_WIDTH},
            suites,
        },
        input::{Report, RunReference, is_red_run},
    },
    text::{brief, count, inert, word},
};

/// How many suites get a line. The rest are counted.
const MAX_LISTED: usize = 20;
/// How many suites get all of their remarks. The others get the first.
const MAX_DETAILED: usize = 5;
/// How many deferrals, or groups of like ones, are named. The rest are counted.
const MAX_DEFERRALS: usize = 3;
const INDENT: &str = "    ";
/// Names are padded to the longest, but no further than this.
const MAX_NAME_WIDTH: usize = 32;
/// The verdicts line up with the labels `skipped` and `deferred`.
const MIN_VERDICT_WIDTH: usize = "deferred".len();

/// The details come first and the verdict and next step last, where they stay on the screen.
pub fn summary(report: &Report, colour: Colour) -> String {
    let result = report.result;
    let mut out = TerminalText::new(colour);
    write_suites(&mut out, report);
    write_lineups(&mut out, report);
    write_skipped(&mut out, &result.skipped);
    write_deferrals(&mut out, report, DeferralLines::WithDetails);
    if !out.is_empty() {
        out.line("");
    }
    if result.run.is_some() && !result.suites.is_empty() {
        write_answers(&mut out, report);
    }
    write_verdict(&mut out, report);
    write_next_step(&mut out, report);
    out.finish()
}

/// The summary under `--quiet`: the deferrals, which are work that is still owed, and the verdict.
pub fn quiet_summary(report: &Report, colour: Colour) -> String {
    let mut out = TerminalText::new(colour);
    write_deferrals(&mut out, report, DeferralLines::HeadingOnly);
    write_verdict(&mut out, report);
    out.finish()
}

/// The deferrals alone, for a view that takes the place of the summary.
pub fn deferrals(report: &Report, colour: Colour) -> String {
    let mut out = TerminalText::new(colour);
    write_deferrals(&mut out, report, DeferralLines::HeadingOnly);
    out.finish()
}

/// Writes a line for each suite, the gravest first, with its remarks under it.
fn write_suites(out: &mut TerminalText, report: &Report) {
    let all = suites::gravest_first(report);
    // When there are too many to list, only those with something to tell get a line.
    let listed_count = if all.len() <= MAX_LISTED {
        all.len()
    } else {
        let notable = all
            .iter()
            .take_while(|suite| suites::is_notable(report, suite));
        notable.count().min(MAX_LISTED)
    };
    let (listed, unlisted) = all.split_at(listed_count);
    let columns = SuiteColumns::fit(report, listed, out.colour);

    for (rank, suite) in listed.iter().enumerate() {
        let verdict = columns.verdict(suite.verdict);
        let counts = suites::counts(report, suite);
        out.line(format!("{verdict} {}  {counts}", columns.name(suite)));

        let is_detailed = rank < MAX_DETAILED;
        let mut remarks = suite_remarks(report, suite);
        if !is_detailed {
            remarks.truncate(1);
        }
        write_indented(out, &remarks);
        out.append(&mutation::annotated_sources(suite, out.colour));
        // Hints would only bury what a red run has to say.
        if is_detailed && !is_red_run(report.result) {
            write_hints(out, suite);
        }
    }

    let noun = if listed.is_empty() {
        "suite"
    } else {
        "more suite"
    };
    for group in unlisted.chunk_by(|a, b| a.verdict == b.verdict) {
        let verdict = columns.verdict(group[0].verdict);
        out.line(format!("{verdict} {}", count(group.len(), noun)));
    }
}

fn write_lineups(out: &mut TerminalText, report: &Report) {
    let all = tables(report);
    let unlisted = all.len().saturating_sub(MAX_DETAILED);
    for table in all.take(MAX_DETAILED) {
        out.line("");
        let title = format!("{}, side by side", inert(&table.suite));
        out.line(out.paint(Style::new().bold(), title));
        write_indented(out, &lineup::lines(&table));
    }
    if unlisted > 0 {
        let tables = count(unlisted, "more table");
        out.line(format!("The HTML report has {tables}."));
    }
}

/// Pads the verdict and the name that start each suite's line.
struct SuiteColumns<'a> {
    report: &'a Report<'a>,
    colour: Colour,
    verdict_width: usize,
    name_width: usize,
}

impl<'a> SuiteColumns<'a> {
    fn fit(report: &'a Report<'a>, listed: &[&SuiteResult], colour: Colour) -> Self {
        // The suites that are only counted show their verdict too.
        let mut verdict_width = MIN_VERDICT_WIDTH;
        for suite in &report.result.suites {
            verdict_width = verdict_width.max(overview::verdict_word(report, suite.verdict).len());
        }
        let mut name_width = 0;
        for suite in listed {
            let name = inert(&suites::display_name(report, suite));
            name_width = name_width.max(console::measure_text_width(&name));
        }
        Self {
            report,
            colour,
            verdict_width,
            name_width: name_width.min(MAX_NAME_WIDTH),
        }
    }

    fn verdict(&self, verdict: Verdict) -> String {
        let word = overview::verdict_word(self.report, verdict);
        let width = self.verdict_width;
        self.colour
            .paint(verdict_style(verdict), format!("{word:width$}"))
    }

    fn name(&self, suite: &SuiteResult) -> String {
        let name = inert(&suites::display_name(self.report, suite));
        console::pad_str(&name, self.name_width, Alignment::Left, None).into_owned()
    }
}

/// After `mutate`, the missed edits are shown beside the source, and so are not listed as probes.
fn suite_remarks(report: &Report, suite: &SuiteResult) -> Vec<String> {
    let probes = if suite.mutation.is_empty() {
        ProbeRemarks::Listed
    } else {
        ProbeRemarks::Omitted
    };
    remarks::for_suite(report, suite, probes)
}

fn write_hints(out: &mut TerminalText, suite: &SuiteResult) {
    for hint in &suite.hints {
        let text = format!("hint {}: {}", hint.code, brief(&hint.message, QUOTE_WIDTH));
        out.line(format!("{INDENT}{}", out.paint(Style::new().dim(), text)));
    }
}

fn write_indented(out: &mut TerminalText, lines: &[String]) {
    for line in lines {
        out.line(format!("{INDENT}{line}"));
    }
}

/// Lists the suites with the gravest and stalest baselines first.
fn write_skipped(out: &mut TerminalText, skipped: &[Skipped]) {
    let mut sorted: Vec<_> = skipped.iter().collect();
    sorted.sort_by_key(|suite| {
        let replay = suite.replay.as_ref();
        Reverse(replay.map(|replay| (replay.verdict, replay.stale.len())))
    });
    let label = out.paint(Style::new().dim(), "skipped ");
    // Many suites that are skipped for one reason, with nothing to tell of their baselines, share a line.
    let mut by_reason = BTreeMap::<&str, Vec<&str>>::new();
    for suite in sorted.iter().filter(|suite| is_unremarkable(suite)) {
        by_reason
            .entry(&suite.reason)
            .or_default()
            .push(&suite.suite);
    }
    by_reason.retain(|_, names| names.len() > MAX_DETAILED);
    sorted.retain(|suite| !is_unremarkable(suite) || !by_reason.contains_key(&*suite.reason));
    for (reason, names) in by_reason {
        let text = inert(&format!("{}: {reason}", first_names(&names)));
        out.line(format!("{label} {text}"));
    }
    for suite in sorted.iter().take(MAX_LISTED) {
        let remark = remarks::skipped_suite(suite);
        out.line(format!("{label} {}", remark.heading));
        write_indented(out, &remark.details);
    }
    if sorted.len() > MAX_LISTED {
        out.line(format!(
            "{label} {}",
            count(sorted.len() - MAX_LISTED, "more suite")
        ));
    }
}

fn is_unremarkable(skipped: &Skipped) -> bool {
    let replay = skipped.replay.as_ref();
    replay.is_none_or(|replay| replay.verdict == Verdict::Pass && replay.stale.is_empty())
}

#[derive(Clone, Copy, PartialEq)]
enum DeferralLines {
    WithDetails,
    HeadingOnly,
}

fn write_deferrals(out: &mut TerminalText, report: &Report, lines: DeferralLines) {
    let label = out.paint(Style::new().yellow(), "deferred");
    let groups = group_deferrals(&report.result.deferred);
    for group in groups.iter().take(MAX_DEFERRALS) {
        let names: Vec<_> = group.iter().map(|deferral| deferral.name()).collect();
        let together = Deferral {
            subject: Some(first_names(&names)),
            ..group[0].clone()
        };
        let remark = remarks::deferral(&together);
        out.line(format!("{label} {}", remark.heading));
        if lines == DeferralLines::WithDetails && groups.len() <= MAX_DEFERRALS {
            write_indented(out, &remark.details);
        }
    }
    let unlisted: usize = groups.iter().skip(MAX_DEFERRALS).map(Vec::len).sum();
    if unlisted > 0 {
        out.line(format!(
            "{label} {unlisted} more, which the other reports list"
        ));
    }
}

/// Where there are many, those that differ only in their subject go together.
fn group_deferrals(deferred: &[Deferral]) -> Vec<Vec<&Deferral>> {
    let mut groups: Vec<Vec<&Deferral>> = Vec::new();
    for deferral in deferred {
        let alike = groups.iter_mut().find(|group| {
            let first = group[0];
            first.owner == deferral.owner
                && first.missing_evidence == deferral.missing_evidence
                && first.exit_condition == deferral.exit_condition
                && first.expires == deferral.expires
        });
        match alike {
            Some(group) if deferred.len() > MAX_DEFERRALS => group.push(deferral),
            _ => groups.push(vec![deferral]),
        }
    }
    groups
}

/// Such as `a, b and 44 more`.
fn first_names(names: &[&str]) -> String {
    match names {
        [first, second, rest @ ..] if rest.len() > 1 => {
            format!("{first}, {second} and {} more", rest.len())
        }
        _ => names.join(", "),
    }
}

fn write_answers(out: &mut TerminalText, report: &Report) {
    for answer in answers::both(report) {
        let style = verdict_style(match answer.conformance {
            Conformance::Meets => Verdict::Pass,
            Conformance::DoesNotMeet => Verdict::Fail,
            Conformance::Unmeasured => Verdict::Inconclusive,
        });
        let word = out.paint(style, answer.word);
        out.line(format!("{:32} {word}: {}", answer.question, answer.basis));
    }
}

fn write_verdict(out: &mut TerminalText, report: &Report) {
    let result = report.result;
    let word = overview::verdict_word(report, result.verdict);
    let word = out.paint(verdict_style(result.verdict), word);
    let facts = overview::facts(report).join(", ");
    out.line(format!("{word} (exit {}): {facts}", result.exit));
}

/// Says what to do now. A green run that is complete needs nothing.
fn write_next_step(out: &mut TerminalText, report: &Report) {
    let result = report.result;
    if result.purpose == Purpose::Mutation
        && let Some(step) = mutation::next_step(result)
    {
        write_next(out, &step);
        return;
    }
    match first_gap::of_run(report) {
        Some(gap) if result.verdict == Verdict::Interrupted => {
            write_next(
                out,
                &format!("finished trials are kept; go on with `{}`", gap.rerun),
            );
        }
        Some(gap) => write_gap(out, report, &gap),
        None if result.shard.is_some() => {
            write_next(out, "join every shard's run folder with `trialrun merge`");
        }
        None => {}
    }
}

fn write_next(out: &mut TerminalText, step: &str) {
    let label = out.paint(Style::new().bold(), "next:");
    out.line(format!("{label} {step}"));
}

/// The finding is not repeated here, since the lines of the suites already have it.
fn write_gap(out: &mut TerminalText, report: &Report, gap: &Gap) {
    let mut advice = out.paint(Style::new().bold(), gap.advice());
    match gap.culprit {
        Culprit::Environment => advice += "; the target is not at fault",
        Culprit::Unknown => advice += "; it may lie in the environment or in the target",
        Culprit::Target | Culprit::Evaluation => {}
    }
    write_next(out, &advice);
    out.line(format!("  repair    {}", brief(&gap.repair, QUOTE_WIDTH)));
    if let Some(command) = explain_command(report) {
        out.line(format!("  evidence  {command}"));
    }
    out.line(format!("  rerun     {}", gap.rerun));
}

/// The command that shows the gap's evidence, if a stored run has this result.
fn explain_command(report: &Report) -> Option<String> {
    let flags = &report.project_flags;
    match report.run_reference {
        RunReference::Named(run) => Some(format!("trialrun explain {}{flags}", word(run))),
        RunReference::Newest if report.result.run.is_some() => {
            Some(format!("trialrun explain{flags}"))
        }
        RunReference::Newest | RunReference::Rescored => None,
    }
}
