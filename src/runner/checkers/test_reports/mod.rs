//! Gets from a `verify` program the evidence that its tests ran, which its exit code is not.
//!
//! The audit shows which test runners it started, through however many scripts. pytest is asked for JUnit XML, and the
//! others are read by the summaries that they print.

mod control;
mod junit;
mod recognise;
mod started;
mod summaries;

use std::{collections::BTreeMap, slice};

use self::started::{is_node_test, started_runner};
pub use self::{control::with_control, started::StartedPrograms};
use crate::{
    format::{Answer, Fault, TestCounts, TestReport, TestRunner, Verify},
    globs::path_glob_set,
    layer::FileChange,
    sandbox::Workspace,
};

/// Where pytest writes its report, below `HOME`.
const PYTEST_REPORT: &str = ".trialrun-junit.xml";

pub struct ReportCollector<'a> {
    verify: &'a Verify,
    command: &'a [String],
}

impl<'a> ReportCollector<'a> {
    pub fn new(verify: &'a Verify, command: &'a [String]) -> Self {
        Self { verify, command }
    }

    /// Adds the flags that make test runners report each test to the variables that they read flags from.
    pub fn ask_for_reports(&self, workspace: &Workspace, variables: &mut BTreeMap<String, String>) {
        if self.verify.junit.is_some() {
            return;
        }
        let xml = format!(
            "--junitxml={}",
            workspace.home().join(PYTEST_REPORT).display()
        );
        let xml = shlex::try_quote(&xml).unwrap_or_default();
        // Unlike `-v`, this spelling means nothing to `go build`.
        for (name, flag) in [("PYTEST_ADDOPTS", &*xml), ("GOFLAGS", "-test.v=true")] {
            let flags = variables.entry(name.into()).or_default();
            *flags = format!("{flag} {flags}").trim_end().to_owned();
        }
    }

    /// The report of each test runner that the program started in `workspace`.
    pub fn collect(
        &self,
        workspace: &mut Workspace,
        started: &StartedPrograms,
        ended: &Answer,
    ) -> Result<Vec<TestReport>, Fault> {
        if let Some(pattern) = &self.verify.junit {
            let counts = read_junit_files(workspace, pattern)?;
            return Ok(vec![TestReport::direct(TestRunner::Junit, counts)]);
        }
        let printed = format!("{}\n{}", ended.stdout, ended.stderr);
        let printed = console::strip_ansi_codes(&printed);
        let mut reports = Vec::new();
        for runner in started.runners() {
            let summaries = summaries::number_of(runner, &printed);
            let summed = TestReport {
                runner,
                counts: summaries::count(runner, &printed, |path| is_node_test(workspace, path)),
                is_relayed: started_runner(workspace, self.command) != Some(runner),
                is_partial: summaries.is_some_and(|found| found < started.runs_of(runner)),
            };
            reports.push(match runner {
                TestRunner::Pytest => pytest_report(workspace, started, summed)?,
                _ => summed,
            });
        }
        Ok(reports)
    }
}

/// The XML comes through whatever a script does with pytest's output. But each run writes over the last one's, and a
/// command may send it elsewhere, or drop the variable that asks for it.
fn pytest_report(
    workspace: &mut Workspace,
    started: &StartedPrograms,
    summed: TestReport,
) -> Result<TestReport, Fault> {
    let written = workspace
        .take_home(PYTEST_REPORT)?
        .and_then(|xml| junit::count(&xml));
    let is_whole = written.is_some() && started.runs_of(TestRunner::Pytest) == 1;
    let names_own_report = started.words.iter().any(|word| word.starts_with("--junit"));
    if names_own_report || (summed.counts.is_some() && !is_whole) {
        return Ok(summed);
    }
    Ok(TestReport::direct(TestRunner::Pytest, written))
}

/// Whether pytest stopped at the flag that asks for its report, as it does under `-p no:junitxml`.
pub fn was_request_refused(ended: &Answer) -> bool {
    let mut lines = ended.stderr.lines().chain(ended.stdout.lines());
    lines.any(|line| line.contains("unrecognized arguments") && line.contains(PYTEST_REPORT))
}

/// Adds up the files that match. One that cannot be read leaves the whole unknown.
fn read_junit_files(workspace: &Workspace, pattern: &String) -> Result<Option<TestCounts>, Fault> {
    let matching = path_glob_set(slice::from_ref(pattern)).unwrap_or_default();
    let mut total = None::<TestCounts>;
    for path in workspace.written_paths()? {
        // A folder of reports holds logs too.
        let is_report = path == *pattern || (matching.is_match(&path) && path.ends_with(".xml"));
        if is_report && let Some(FileChange::Write { bytes, .. }) = workspace.read(&path)? {
            let Some(counts) = junit::count(&bytes) else {
                return Ok(None);
            };
            total = Some(total.unwrap_or_default().plus(counts));
        }
    }
    Ok(total)
}
