//! What `check` prints.

use super::*;

#[test]
fn every_defect_is_shown_in_one_pass_at_its_line() {
    let contract = format!(
        "{CASE}covers = [\"r\"]\n[[case]]\nid = \"é\"\nexpect = [{{ that = \"'é'\", equal = 1 }}]"
    );
    let project = Project::with_runner(ECHO, "repetitons = 2\ntimeout = \"soon\"", &contract);
    let ran = project.trialrun("check").exits(10);
    let ran = ran
        .says("evals.toml:8:1")
        .says("did you mean `repetitions`?")
        .says("evals.toml:9:11");
    ran.says("suite.toml:6:11")
        .says("suite.toml:9:27")
        .says(" 9 │ expect = [{ that");
    assert!(project.runs().is_empty());
}

#[test]
fn separate_syntax_errors_are_each_shown() {
    let found = defects(&echoing(
        "version = one\nprompt = \"\\d\"\n[[case]]\nid = a",
    ));
    let lines: Vec<_> = found.iter().map(|defect| &defect[..18]).collect();
    assert_eq!(
        lines,
        [
            "Error suite.toml:2",
            "Error suite.toml:3",
            "Error suite.toml:5"
        ]
    );
}

#[test]
fn authors_text_cannot_drive_the_terminal() {
    let project = with_rows(
        "\"c.csv\"",
        "c.csv",
        "input,\"\u{1b}[2J\n::error::x\u{202e}\"\na,\u{1b}]0;title\u{7}\n",
    );
    let ran = project.trialrun("check").exits(10).says("c.csv:3");
    ran.never_says("\u{1b}")
        .never_says("\u{7}")
        .never_says("\u{202e}")
        .never_says("\n::error");
}

#[test]
fn a_long_line_is_cut_around_its_defect() {
    let row = format!("{{\"input\": \"{}\" oops}}", "long ".repeat(100_000));
    let ran = with_rows("\"c.jsonl.gz\"", "c.jsonl.gz", gzip(format!("\n{row}")))
        .trialrun("check")
        .exits(10);
    assert!(ran.says("c.jsonl.gz:2:").says("oops}").stderr.len() < 2000);
}

#[test]
fn a_slip_in_every_row_is_shown_once() {
    let rows = "{\"input\": 1, \"tag\": \"x\"}\n".repeat(1000);
    has_only(
        &with_rows("\"c.jsonl\"", "c.jsonl", rows),
        "c.jsonl:1…(and 999 more in this file)…did you mean `tags`?",
    );
}
