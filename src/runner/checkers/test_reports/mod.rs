//! Gets from a `verify` program the evidence that its tests ran, which its exit code is not.
//!
//! The audit shows which test runners it started, through however many scripts. pytest is asked for JUnit XML, and the
//! others are read by the summaries that they print.

mod junit;
mod recognise;
mod summaries;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    slice,
};

use self::recognise::{commands_in_script, runner_of};
use crate::{
    command_line::script_of,
    format::{Answer, Fault, TestCounts, TestReport, TestRunner, Verify},
    globs::{normalize_path, path_glob_set},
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

    /// The variables that make test runners report each test.
    pub fn variables(&self, workspace: &Workspace) -> BTreeMap<String, String> {
        let mut variables = BTreeMap::new();
        if self.verify.junit.is_none() {
            let flag = format!(
                "--junitxml={}",
                workspace.home().join(PYTEST_REPORT).display()
            );
            let flag = shlex::try_quote(&flag).unwrap_or_default();
            variables.insert("PYTEST_ADDOPTS".into(), flag.into_owned());
            // Unlike `-v`, this spelling means nothing to `go build`.
            variables.insert("GOFLAGS".into(), "-test.v=true".into());
        }
        variables
    }

    /// The report of each test runner that the program started in `workspace`.
    pub fn collect(
        &self,
        workspace: &mut Workspace,
        ended: &Answer,
    ) -> Result<Vec<TestReport>, Fault> {
        if let Some(pattern) = &self.verify.junit {
            let counts = read_junit_files(workspace, pattern)?;
            return Ok(vec![TestReport {
                runner: TestRunner::Junit,
                counts,
                is_relayed: false,
            }]);
        }
        let mut commands = workspace
            .commands()
            .unwrap_or_else(|| commands_in_script(self.command));
        commands.push(self.command.to_vec());
        let runners: BTreeSet<_> = commands
            .iter()
            .filter_map(|command| started_runner(workspace, command))
            .collect();
        let names_own_report = commands
            .iter()
            .flatten()
            .any(|argument| argument.starts_with("--junit"));
        let printed = format!("{}\n{}", ended.stdout, ended.stderr);

        let mut reports = Vec::new();
        for runner in runners {
            if runner == TestRunner::Pytest && !names_own_report {
                let counts = workspace
                    .take_home(PYTEST_REPORT)?
                    .and_then(|xml| junit::count(&xml));
                reports.push(TestReport {
                    runner,
                    counts,
                    is_relayed: false,
                });
            } else {
                let counts = summaries::count(runner, &printed, |path| {
                    has_text(workspace, path, "node:test")
                });
                let is_relayed = started_runner(workspace, self.command) != Some(runner);
                reports.push(TestReport {
                    runner,
                    counts,
                    is_relayed,
                });
            }
        }
        Ok(reports)
    }
}

/// The runner that a command is, or that its Python script calls.
fn started_runner(workspace: &Workspace, command: &[String]) -> Option<TestRunner> {
    runner_of(command).or_else(|| {
        let script = script_of(command).filter(|script| script.ends_with(".py"))?;
        has_text(workspace, script, "unittest.main(").then_some(TestRunner::Unittest)
    })
}

/// Whether the workspace's file at a path, as a program wrote that, has this text in it.
fn has_text(workspace: &Workspace, path: &str, text: &str) -> bool {
    let relative = Path::new(path)
        .strip_prefix(workspace.path())
        .unwrap_or(Path::new(path));
    match workspace.read(&normalize_path(&relative.to_string_lossy())) {
        Ok(Some(FileChange::Write { bytes, .. })) => String::from_utf8_lossy(&bytes).contains(text),
        _ => false,
    }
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
