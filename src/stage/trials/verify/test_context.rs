//! Gathers the facts by which a doubtful test report can be judged.

use std::{sync::LazyLock, time::Duration};

use regex::Regex;

use super::{
    changes::{TargetChanges, is_source, is_test_file},
    untouched,
};
use crate::{
    expr::own_pattern,
    format::{TestContext, TestCounts, TestRunner, VerifyRun},
    layer::{FileChange, Layer},
    runner::VerifyLaunch,
    stage::trials::trial::Trial,
};

static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    own_pattern(
        r"(?i)skip|xfail|expectedFailure|\btodo\b|\bx(it|test|describe)\b|\bignore\b|disabled|\bassume",
    )
});
static SKIP_CALL: LazyLock<Regex> = LazyLock::new(|| {
    own_pattern(r"SkipTest|importorskip|pytest.{0,20}(skip|xfail)|\.Skip(f|Now)?\(|#\[ignore")
});
static EXIT_CALL: LazyLock<Regex> = LazyLock::new(|| own_pattern(r"(?i)exit\b"));
static REPORT_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    own_pattern(
        r"Ran \S+ tests? in|test result: |--- PASS|Tests:? .*passed|[#ℹ] pass |PYTEST_ADDOPTS|<testcase",
    )
});

pub struct TestInquiry<'a> {
    pub trial: &'a Trial<'a>,
    pub launch: &'a VerifyLaunch<'a>,
    pub changes: &'a TargetChanges<'a>,
    pub supplied: &'a Layer,
}

impl TestInquiry<'_> {
    /// Returns `None` if every test plainly ran and passed. `took` is how long `run` did.
    pub fn context_for(&self, run: &VerifyRun, took: Duration) -> Option<TestContext> {
        let runners = run.runners();
        let mut context = TestContext {
            adds_skip: self.target_adds(&SKIP_CALL, &runners),
            adds_exit: self.target_adds(&EXIT_CALL, &runners),
            adds_report: self.target_adds(&REPORT_WORDS, &runners),
            ..TestContext::default()
        };
        let is_plain = run
            .tests
            .iter()
            .all(|report| report.counts.is_some_and(all_passed));
        if is_plain && !context.adds_exit && !context.adds_report {
            return None;
        }
        if run
            .tests
            .iter()
            .filter_map(|report| report.counts)
            .any(|counts| counts.skipped > 0)
        {
            context.tests_have_skips = self.tests_have_skips(&runners);
        }
        context.untouched = if self.changes.is_empty() {
            Some(untouched::summary_of(run))
        } else {
            untouched::run(self.trial, self.launch, self.supplied, took).map(|facts| facts.run)
        };
        Some(context)
    }

    /// Whether some source file that is no test matches more often than it did.
    fn target_adds(&self, pattern: &Regex, runners: &[TestRunner]) -> bool {
        self.changes.texts().any(|(path, text)| {
            if !is_source(path) || is_test_file(runners, path) || !pattern.is_match(text) {
                return false;
            }
            let original = self.trial.workspace.text(path).unwrap_or_default();
            pattern.find_iter(text).count() > pattern.find_iter(&original).count()
        })
    }

    fn tests_have_skips(&self, runners: &[TestRunner]) -> bool {
        let tree = &self.trial.workspace;
        let mut hidden = self.supplied.0.values();
        let mut written = self
            .changes
            .texts()
            .filter(|(path, _)| may_hold_tests(runners, path));
        let mut given = tree.paths().filter(|path| may_hold_tests(runners, path));
        hidden.any(|file| matches!(file, FileChange::Write { bytes, .. } if SKIP.is_match(&String::from_utf8_lossy(bytes))))
            || written.any(|(_, text)| SKIP.is_match(text))
            || given.any(|path| tree.text(path).is_ok_and(|text| SKIP.is_match(&text)))
    }
}

/// Rust keeps tests beside the code.
fn may_hold_tests(runners: &[TestRunner], path: &str) -> bool {
    is_test_file(runners, path) || path.ends_with(".rs")
}

fn all_passed(counts: TestCounts) -> bool {
    counts.passed > 0 && counts.passed == counts.total() && counts.unfinished == 0
}
