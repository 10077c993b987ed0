//! How `check` reports authoring errors.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use trialrun::{Diagnostic, Error, Severity};

use crate::project::Project;

/// A sound case.
const CASE: &str = "[[case]]\nid = \"a\"\ninput = \"hi\"\nexpect = [{ equals = \"hi\" }]\n";
/// The keys of a runner that echoes its prompt.
const ECHO: &str = "command = [\"cat\"]";

/// Makes a project whose cases are the rows of one file.
fn with_rows(name: &str, content: impl AsRef<[u8]>) -> Project {
    let contract = format!("cases = ['{name}']\n[[expect]]\nthat = \"text == input\"\n");
    Project::with_runner(ECHO, "", &contract).file(name, content)
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// Gives the diagnostics with which the library's `check` refuses a project.
#[track_caller]
fn diagnostics(project: &Project) -> Vec<Diagnostic> {
    let loaded = trialrun::load(project.path("evals.toml")).unwrap();
    match trialrun::check(loaded) {
        Err(Error::Defects { defects, .. }) => defects,
        other => panic!("wanted authoring defects, got {other:?}"),
    }
}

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
    let contract = "version = one\nprompt = \"\\d\"\n[[case]]\nid = a";
    let found = diagnostics(&Project::with_runner(ECHO, "", contract));
    let places: Vec<_> = found.iter().map(|error| error.place.to_string()).collect();
    assert_eq!(places, ["suite.toml:2", "suite.toml:3", "suite.toml:5"]);
    assert!(found.iter().all(|error| error.severity == Severity::Error));
}

#[test]
fn authors_text_cannot_drive_the_terminal() {
    let project = with_rows(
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
    let ran = with_rows("c.jsonl.gz", gzip(&format!("\n{row}")))
        .trialrun("check")
        .exits(10);
    assert!(ran.says("c.jsonl.gz:2:").says("oops}").stderr.len() < 2000);
}

#[test]
fn a_slip_in_every_row_is_shown_once() {
    let rows = "{\"input\": 1, \"tag\": \"x\"}\n".repeat(1000);
    let found = diagnostics(&with_rows("c.jsonl", rows));
    let [only] = &found[..] else {
        panic!("wanted one diagnostic, got {found:#?}");
    };
    assert_eq!(only.place.to_string(), "c.jsonl:1");
    assert!(
        only.message.ends_with("(and 999 more in this file)"),
        "{only:?}"
    );
    assert_eq!(only.help, "did you mean `tags`?");
}

#[test]
fn a_stale_edit_is_an_authoring_defect() {
    let probe = "[[probe]]\nid = 'p'\nfile = 'target.sh'\nreplace = 'gone'\nwith = ''";
    let ran = Project::shell("cat", &format!("{CASE}{probe}"))
        .trialrun("check")
        .exits(10);
    ran.says("suite.toml:6")
        .says("`gone` does not occur in `target.sh`");
}

#[test]
fn a_pipe_is_not_waited_for() {
    for contract in [
        "cases = ['pipe.csv']".into(),
        format!("{CASE}files = {{ x = 'pipe.csv' }}"),
    ] {
        let project = Project::with_runner(ECHO, "", &contract);
        nix::unistd::mkfifo(&project.path("pipe.csv"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        let found = diagnostics(&project);
        assert_eq!(found.len(), 1, "{found:#?}");
        assert!(
            found[0].message.contains("not a regular file"),
            "{found:#?}"
        );
    }
}
