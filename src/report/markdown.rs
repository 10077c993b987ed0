//! A summary for a pull request. Whatever a user or a target wrote stands in a code span or block, where it is only text.

use super::{
    Report,
    remarks::{self, WIDTH},
    standing::passed_trials,
};
use crate::{
    format::{
        Conformance,
        result::{SuiteResult, Verdict},
    },
    text::{brief, count},
};

/// GitHub refuses a comment of more than 65,536 characters. These are bytes, with room left for the headings.
const FOR_TABLE: usize = 12_000;
const FOR_DETAILS: usize = 20_000;
const FOR_EACH_LIST: usize = 6_000;

pub fn render(report: &Report) -> String {
    let result = report.result;
    let verdict = report
        .gate()
        .map_or(result.verdict, |change| change.verdict);
    let sign = if report.exit() != 0 && verdict.exit() == 0 {
        sign(Verdict::Weak)
    } else {
        sign(verdict)
    };
    let mut page = format!("## {sign} trialrun: {}\n\n", report.headline());
    if result.run.is_some() {
        for answer in report.answers() {
            page += &format!(
                "- {} **{}**: {}\n",
                answer.question, answer.word, answer.basis
            );
        }
        page += "\n";
    }
    if let Some(gap) = report.gap().filter(|_| report.gate().is_none()) {
        let lines = [
            format!("gap     {}", brief(&gap.finding, WIDTH)),
            format!("repair  {}", brief(&gap.repair, WIDTH)),
            format!("rerun   {}", brief(&gap.rerun, WIDTH)),
        ];
        page += &format!("**Next: {}.**\n\n{}", gap.advice(), block(&lines));
    }
    let suites = report.by_gravity();
    if !suites.is_empty() {
        page += "| Suite | Verdict | Trials passed | Measures, 95% interval | Defects caught | Change |\n|---|---|---|---|---|---|\n";
        page += &within(
            FOR_TABLE,
            "suite",
            suites.iter().map(|suite| row(report, suite)),
        );
    }
    let notable: Vec<_> = suites
        .into_iter()
        .filter(|suite| report.is_notable(suite))
        .collect();
    let details = notable.iter().enumerate().map(|(rank, suite)| {
        let open = if rank == 0 && report.exit() != 0 {
            " open"
        } else {
            ""
        };
        let summary = format!("Details of {}", span(&report.name(suite)));
        format!(
            "<details{open}><summary>\n\n{summary}\n\n</summary>\n\n{}</details>\n\n",
            block(&report.remarks(suite, true))
        )
    });
    page += &within(FOR_DETAILS, "suite", details);
    let problems = result.problems.iter().map(|problem| {
        let place = problem
            .place
            .as_ref()
            .map(|place| format!("{place}: "))
            .unwrap_or_default();
        (
            format!("{place}{}", problem.message),
            problem.help.iter().cloned().collect(),
        )
    });
    page += &list("Problems", "problem", problems);
    page += &list(
        "Skipped",
        "suite",
        result.skipped.iter().map(remarks::skipped),
    );
    page += &list(
        "Deferred",
        "deferral",
        result.deferred.iter().map(remarks::deferral),
    );
    let mut facts = vec![format!(
        "{} (exit {})",
        report.word(result.verdict),
        result.exit
    )];
    facts.extend(report.facts());
    facts.extend(result.run.iter().map(|run| format!("run {}", span(run))));
    page + &format!("<sub>{}</sub>\n", facts.join(" · "))
}

fn sign(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "✅",
        Verdict::Waived | Verdict::Concerns => "🟡",
        Verdict::Unscored => "⚪",
        Verdict::Inconclusive | Verdict::Interrupted => "❔",
        Verdict::Weak => "🟣",
        Verdict::Fail | Verdict::Invalid | Verdict::Defective => "❌",
    }
}

fn row(report: &Report, suite: &SuiteResult) -> String {
    let gated = suite
        .measures
        .iter()
        .filter(|(_, measured)| measured.threshold.is_some())
        .take(8);
    let measures = gated.map(|(name, measured)| {
        let value = remarks::estimate(measured).unwrap_or("unmeasured".into());
        let short = measured
            .threshold
            .as_deref()
            .filter(|_| measured.decision == Some(Conformance::DoesNotMeet));
        format!(
            "{} {value}{}",
            span(name),
            short
                .map(|bound| format!(", needs {}", span(bound)))
                .unwrap_or_default()
        )
    });
    let cells = [
        span(&report.name(suite)),
        format!("{} {}", sign(suite.verdict), report.word(suite.verdict)),
        if report.only_checked() {
            String::new()
        } else {
            format!("{}/{}", passed_trials(suite), suite.trials.expected)
        },
        measures.collect::<Vec<_>>().join("<br>"),
        remarks::catches(suite).unwrap_or_default(),
        report
            .pair(suite)
            .map(super::history::headline)
            .unwrap_or_default(),
    ];
    format!(
        "| {} |\n",
        cells.map(|cell| cell.replace('|', "\\|")).join(" | ")
    )
}

fn list(
    title: &str,
    noun: &str,
    items: impl ExactSizeIterator<Item = (String, Vec<String>)>,
) -> String {
    if items.len() == 0 {
        return String::new();
    }
    let item = |(heading, details): (String, Vec<String>)| {
        format!(
            "- {}\n{}",
            span(&heading),
            details
                .iter()
                .map(|line| format!("  - {}\n", span(line)))
                .collect::<String>()
        )
    };
    format!(
        "### {title}\n\n{}",
        within(FOR_EACH_LIST, noun, items.map(item))
    )
}

/// As many whole pieces as fit in `room` bytes, and a count of the rest.
fn within(room: usize, noun: &str, pieces: impl ExactSizeIterator<Item = String>) -> String {
    let (mut text, mut left_out) = (String::new(), pieces.len());
    for piece in pieces {
        if text.len() + piece.len() > room {
            return text
                + &format!(
                    "\nLeft out for size: {}. The HTML report has all.\n\n",
                    count(left_out, noun)
                );
        }
        (text, left_out) = (text + &piece, left_out - 1);
    }
    if text.is_empty() || text.ends_with("\n\n") {
        text
    } else {
        text + "\n"
    }
}

/// More backticks in a row than `text` has.
fn fence(text: &str, least: usize) -> String {
    let longest = text
        .split(|letter| letter != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn span(text: &str) -> String {
    let text = brief(text, WIDTH);
    let (fence, pad) = (
        fence(&text, 1),
        if text.contains('`') || text.is_empty() {
            " "
        } else {
            ""
        },
    );
    format!("{fence}{pad}{text}{pad}{fence}")
}

fn block(lines: &[String]) -> String {
    let text = lines.join("\n");
    let fence = fence(&text, 3);
    format!("{fence}text\n{text}\n{fence}\n\n")
}
