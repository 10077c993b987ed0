//! A summary for a pull request. Whatever a user or a target wrote stands in a code span or block, where it is only text.

use super::lineup::{MOST_TAGS, unlisted_tags};
use crate::{
    format::{
        Conformance, Measured,
        result::{Problem, SuiteResult, Verdict},
    },
    report::{
        analysis::{
            answers, changes, first_gap,
            gap::Gap,
            lineup::{self, LineupTable},
            overview,
            remarks::{self, ProbeRemarks, QUOTE_WIDTH, Remark},
            second_arm, suites,
        },
        input::{Report, is_red_verdict},
    },
    text::{brief, count},
};

// GitHub refuses a comment of more than 65,536 characters. These budgets leave room for the headings.
const TABLE_BYTES: usize = 12_000;
const DETAILS_BYTES: usize = 20_000;
const LINEUP_BYTES: usize = 10_000;
const BYTES_PER_LIST: usize = 6_000;

const MAX_MEASURES_PER_ROW: usize = 8;
const TABLE_HEADER: &str = "| Suite | Verdict | Trials passed | Measures, 95% interval | Defects caught | Change |\n\
                            |---|---|---|---|---|---|\n";

pub fn render(report: &Report) -> String {
    let result = report.result;
    let mut page = title(report);
    if result.run.is_some() {
        for answer in answers::both(report) {
            let basis = if answer.quotes_names {
                code_span(&answer.basis)
            } else {
                answer.basis
            };
            page += &format!("- {} **{}**: {basis}\n", answer.question, answer.word);
        }
        page += "\n";
    }
    if let Some(gap) = first_gap::behind_exit_code(report) {
        page += &next_step(&gap);
    }

    let mut suites = suites::gravest_first(report);
    if !suites.is_empty() {
        page += TABLE_HEADER;
        let rows = suites.iter().map(|suite| table_row(report, suite));
        page += &join_within(TABLE_BYTES, "suite", rows);
    }
    let lineups = lineup::tables(report).map(|table| lineup_section(&table));
    page += &join_within(LINEUP_BYTES, "table", lineups);
    suites.retain(|suite| suites::is_notable(report, suite));
    let details = suites
        .iter()
        .enumerate()
        .map(|(rank, suite)| suite_details(report, suite, rank));
    page += &join_within(DETAILS_BYTES, "suite", details);

    page += &list(
        "Problems",
        "problem",
        result.problems.iter().map(problem_remark),
    );
    page += &list(
        "Skipped",
        "suite",
        result.skipped.iter().map(remarks::skipped_suite),
    );
    page += &list(
        "Deferred",
        "deferral",
        result.deferred.iter().map(remarks::deferral),
    );
    page + &footer(report)
}

fn title(report: &Report) -> String {
    let mut verdict = match report.gate() {
        Some(comparison) => comparison.verdict,
        None => report.result.verdict,
    };
    // `--strict` fails a run whose verdict is otherwise green, with the exit code of a weak one.
    if report.is_red() && !is_red_verdict(verdict) {
        verdict = Verdict::Weak;
    }
    format!(
        "## {} trialrun: {}\n\n",
        emoji(verdict),
        overview::headline(report)
    )
}

fn emoji(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "✅",
        Verdict::Waived | Verdict::Concerns => "🟡",
        Verdict::Unscored => "⚪",
        Verdict::Inconclusive | Verdict::Interrupted => "❔",
        Verdict::Weak => "🟣",
        Verdict::Fail | Verdict::Invalid | Verdict::Defective => "❌",
    }
}

fn next_step(gap: &Gap) -> String {
    let lines = [
        format!("gap     {}", brief(&gap.finding, QUOTE_WIDTH)),
        format!("repair  {}", brief(&gap.repair, QUOTE_WIDTH)),
        format!("rerun   {}", brief(&gap.rerun, QUOTE_WIDTH)),
    ];
    format!("**Next: {}.**\n\n{}", gap.advice(), code_block(&lines))
}

/// One suite's cells, in the order of [`TABLE_HEADER`].
fn table_row(report: &Report, suite: &SuiteResult) -> String {
    let name = code_span(&suites::display_name(report, suite));
    let word = overview::verdict_word(report, suite.verdict);
    let verdict = format!("{} {word}", emoji(suite.verdict));
    let trials = if report.only_checked() {
        String::new()
    } else {
        format!("{}/{}", suites::passed_trials(suite), suite.trials.expected)
    };
    let measures: Vec<_> = suite
        .measures
        .iter()
        .filter(|(_, measured)| measured.threshold.is_some())
        .take(MAX_MEASURES_PER_ROW)
        .map(|(name, measured)| describe_measure(name, measured))
        .collect();
    let catches = if suite.probes.is_empty() {
        String::new()
    } else {
        suites::catch_ratio(suite)
    };
    let change = match &suite.against {
        Some(against) => code_span(&second_arm::headline(suite, against)),
        None => report
            .pair(suite)
            .map(changes::headline)
            .unwrap_or_default(),
    };

    let cells = [
        name,
        verdict,
        trials,
        measures.join("<br>"),
        catches,
        change,
    ];
    table_line(cells)
}

fn table_line(cells: impl IntoIterator<Item = String>) -> String {
    // A bar ends a cell even inside a code span.
    let cells = cells.into_iter().map(|cell| cell.replace('|', "\\|"));
    format!("| {} |\n", Vec::from_iter(cells).join(" | "))
}

fn lineup_section(table: &LineupTable) -> String {
    let mut text = format!("### {}, side by side\n\n", code_span(&table.suite));
    let headings = table.columns.iter().map(|name| code_span(name));
    text += &table_line([String::new()].into_iter().chain(headings));
    text += &format!("|{}\n", "---|".repeat(table.columns.len() + 1));
    let rows = table.rows.iter().map(|row| ("", row));
    let tags = table.tags.iter().take(MOST_TAGS).map(|row| ("tag ", row));
    for (prefix, row) in rows.chain(tags) {
        let label = format!("{prefix}{}", code_span(&row.label));
        let cells = row.cells.iter().map(|cell| cell.text.clone());
        text += &table_line([label].into_iter().chain(cells));
    }
    text.push('\n');
    let findings = table.findings.iter().map(|text| brief(text, QUOTE_WIDTH));
    let notes = Vec::from_iter(unlisted_tags(table).into_iter().chain(findings));
    if !notes.is_empty() {
        text += &code_block(&notes);
    }
    text
}

/// A measure with its estimate, and with its threshold if it missed that.
fn describe_measure(name: &str, measured: &Measured) -> String {
    let value = suites::estimate(measured).unwrap_or("unmeasured".into());
    let mut text = format!("{} {value}", code_span(name));
    if measured.decision == Some(Conformance::DoesNotMeet)
        && let Some(threshold) = &measured.threshold
    {
        text += &format!(", needs {}", code_span(threshold));
    }
    text
}

/// A suite's remarks in a block that folds. Only that of the gravest suite of a red run starts open.
fn suite_details(report: &Report, suite: &SuiteResult, rank: usize) -> String {
    let open = if rank == 0 && report.is_red() {
        " open"
    } else {
        ""
    };
    let name = code_span(&suites::display_name(report, suite));
    let body = code_block(&remarks::for_suite(report, suite, ProbeRemarks::Listed));
    format!("<details{open}><summary>\n\nDetails of {name}\n\n</summary>\n\n{body}</details>\n\n")
}

fn problem_remark(problem: &Problem) -> Remark {
    let heading = match &problem.place {
        Some(place) => format!("{place}: {}", problem.message),
        None => problem.message.clone(),
    };
    Remark {
        heading,
        details: problem.help.iter().cloned().collect(),
    }
}

fn footer(report: &Report) -> String {
    let result = report.result;
    let word = overview::verdict_word(report, result.verdict);
    let mut facts = vec![format!("{word} (exit {})", result.exit)];
    facts.extend(overview::facts(report));
    if let Some(run) = &result.run {
        facts.push(format!("run {}", code_span(run)));
    }
    format!("<sub>{}</sub>\n", facts.join(" · "))
}

/// A section with a bullet for each remark, or nothing if there are none.
fn list(title: &str, noun: &str, remarks: impl ExactSizeIterator<Item = Remark>) -> String {
    if remarks.len() == 0 {
        return String::new();
    }
    let bullets = join_within(BYTES_PER_LIST, noun, remarks.map(bullet));
    format!("### {title}\n\n{bullets}")
}

fn bullet(remark: Remark) -> String {
    let mut text = format!("- {}\n", code_span(&remark.heading));
    for detail in &remark.details {
        text += &format!("  - {}\n", code_span(detail));
    }
    text
}

/// Joins as many whole pieces as fit in `max_bytes`, counts the rest, and ends with a blank line.
fn join_within(
    max_bytes: usize,
    noun: &str,
    pieces: impl ExactSizeIterator<Item = String>,
) -> String {
    let total = pieces.len();
    let mut text = String::new();
    for (joined, piece) in pieces.enumerate() {
        if text.len() + piece.len() > max_bytes {
            let left_out = count(total - joined, noun);
            return format!("{text}\nLeft out for size: {left_out}. The HTML report has all.\n\n");
        }
        text += &piece;
    }
    if !text.is_empty() && !text.ends_with("\n\n") {
        text.push('\n');
    }
    text
}

/// More backticks in a row than `text` has, so that it cannot close its own span or block.
fn fence_for(text: &str, min_length: usize) -> String {
    let backtick_runs = text.split(|character| character != '`');
    let longest = backtick_runs.map(str::len).max().unwrap_or(0);
    "`".repeat(min_length.max(longest + 1))
}

/// Shows untrusted text within a line, cut and made inert.
fn code_span(text: &str) -> String {
    let text = brief(text, QUOTE_WIDTH);
    let fence = fence_for(&text, 1);
    // Without the spaces, the fence could run into a backtick of the text, or into the other fence.
    if text.contains('`') || text.is_empty() {
        format!("{fence} {text} {fence}")
    } else {
        format!("{fence}{text}{fence}")
    }
}

/// Shows lines that are already inert.
fn code_block(lines: &[String]) -> String {
    let text = lines.join("\n");
    let fence = fence_for(&text, 3);
    format!("{fence}text\n{text}\n{fence}\n\n")
}
