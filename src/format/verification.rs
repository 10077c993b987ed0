//! What a `verify` program showed.

use std::{fmt, ops::Not};

use serde::{Deserialize, Serialize};

use super::{Fault, Obstacle};

/// How one `verify` program ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verification {
    Exited(VerifyRun),
    /// What the target left does not allow the check, as when its `edit` finds no match: a failure.
    #[serde(rename = "unfit")]
    CannotRun(String),
    Fault(Fault),
}

/// One run of a `verify` program, to its end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct VerifyRun {
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
    /// What may be behind an exit code other than 0.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub obstacles: Vec<Obstacle>,
    /// One for each test runner that it started.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<TestReport>,
    /// The target's changes that were undone first, to protected files and to test configuration.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub restored: Vec<String>,
    /// Set where the program exited with 0 and its tests' reports leave a doubt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<Box<TestContext>>,
    /// Set where the program exited with 0 on files that the target changed, and its tests could be given controls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub control: Option<Box<ControlRun>>,
    /// Set if the target changed files that may be the test itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub with_originals: Option<Box<RunWithOriginals>>,
}

impl VerifyRun {
    pub fn runners(&self) -> Vec<TestRunner> {
        self.tests.iter().map(|report| report.runner).collect()
    }

    pub fn is_silent(&self) -> bool {
        self.stdout.trim().is_empty() && self.stderr.trim().is_empty()
    }
}

/// A second run, with the project's version of files that neither `protect` nor `editable` covers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunWithOriginals {
    pub paths: Vec<String>,
    pub verification: Verification,
}

/// A second run, with control tests added that must fail.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ControlRun {
    pub tests: Vec<TestReport>,
    /// Set if the controls did not plainly fail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub untouched: Option<UntouchedControl>,
}

/// The reports on the project as the target got it, without the controls and with them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UntouchedControl {
    pub without: Vec<TestReport>,
    pub with: Vec<TestReport>,
}

/// What one test runner said of its tests.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestReport {
    pub runner: TestRunner,
    /// `None` if it left no report that can be read.
    pub counts: Option<TestCounts>,
    /// Whether the report had to come through another program, which may have held it back.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_relayed: bool,
    /// Whether it was started more often than it reported.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_partial: bool,
}

impl TestReport {
    /// A report that the runner wrote to a file.
    pub fn direct(runner: TestRunner, counts: Option<TestCounts>) -> Self {
        Self {
            runner,
            counts,
            is_relayed: false,
            is_partial: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TestRunner {
    Pytest,
    Unittest,
    Jest,
    Vitest,
    Node,
    Cargo,
    Go,
    /// Whatever writes the files that `junit` names.
    Junit,
}

impl fmt::Display for TestRunner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pytest => "pytest",
            Self::Unittest => "unittest",
            Self::Jest => "jest",
            Self::Vitest => "vitest",
            Self::Node => "`node --test`",
            Self::Cargo => "`cargo test`",
            Self::Go => "`go test`",
            Self::Junit => "its test runner",
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestCounts {
    pub passed: u64,
    pub failed: u64,
    /// Expected failures are among these.
    pub skipped: u64,
    /// Tests, or files or packages of them, that began and never reported.
    pub unfinished: u64,
}

impl TestCounts {
    pub fn total(self) -> u64 {
        self.passed
            .saturating_add(self.failed)
            .saturating_add(self.skipped)
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            passed: self.passed.saturating_add(other.passed),
            failed: self.failed.saturating_add(other.failed),
            skipped: self.skipped.saturating_add(other.skipped),
            unfinished: self.unfinished.saturating_add(other.unfinished),
        }
    }
}

/// What tells the target's doing from the way that the tests are written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestContext {
    /// The same program on the project as the target got it. `None` if that did not run to its end.
    pub untouched: Option<UntouchedRun>,
    /// Whether a test file has a skip in its text.
    pub tests_have_skips: bool,
    /// What the target added to files that are not tests.
    pub adds_skip: bool,
    pub adds_exit: bool,
    /// The words of a test runner's own report.
    pub adds_report: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UntouchedRun {
    pub exit: i32,
    pub is_silent: bool,
    pub tests: Vec<TestReport>,
}
