//! Gathers the facts by which a doubtful test report can be judged.

use std::{sync::LazyLock, time::Duration};

use regex::Regex;

use super::changes::{TargetChanges, is_test_file};
use crate::{
    digest::Digest,
    format::{TestContext, TestCounts, TestRunner, UntouchedRun, Verification, VerifyRun},
    layer::{FileChange, Layer},
    policy::Policy,
    runner::{self, VerifyLaunch},
    stage::trials::trial::Trial,
};

/// The bug that the target was to mend may be an endless loop, so the untouched project gets only so much longer.
const UNTOUCHED_SLOWDOWN: u32 = 5;
const SHORTEST_UNTOUCHED_TIMEOUT: Duration = Duration::from_secs(10);

/// The code that a test runner loads. Notes and logs may say anything.
const SOURCE_ENDINGS: [&str; 11] = [
    ".py", ".js", ".cjs", ".mjs", ".jsx", ".ts", ".tsx", ".mts", ".rs", ".go", ".sh",
];

static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)skip|xfail|expectedFailure|\btodo\b|\bx(it|test|describe)\b|\bignore\b|disabled|\bassume",
    )
});
static SKIP_CALL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"SkipTest|importorskip|pytest.{0,20}(skip|xfail)|\.Skip(f|Now)?\(|#\[ignore")
});
static EXIT_CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)exit\b"));
static REPORT_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"Ran \S+ tests? in|test result: |--- PASS|Tests:? .*passed|[#ℹ] pass |PYTEST_ADDOPTS|<testcase",
    )
});

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

pub struct TestInquiry<'a> {
    pub trial: &'a Trial<'a>,
    pub launch: &'a VerifyLaunch<'a>,
    pub changes: &'a TargetChanges<'a>,
    pub supplied: &'a Layer,
}

impl TestInquiry<'_> {
    /// Returns `None` if every test plainly ran and passed. `took` is how long `run` did.
    pub fn context_for(&self, run: &VerifyRun, took: Duration) -> Option<TestContext> {
        let runners: Vec<_> = run.tests.iter().map(|report| report.runner).collect();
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
            Some(summary_of(run))
        } else {
            self.untouched_run(took)
        };
        Some(context)
    }

    /// Whether some source file that is no test matches more often than it did.
    fn target_adds(&self, pattern: &Regex, runners: &[TestRunner]) -> bool {
        self.changes.texts().any(|(path, text)| {
            let is_source = SOURCE_ENDINGS.iter().any(|ending| path.ends_with(ending));
            if !is_source || is_test_file(runners, path) || !pattern.is_match(text) {
                return false;
            }
            let original = self.trial.tree.text(path).unwrap_or_default();
            pattern.find_iter(text).count() > pattern.find_iter(&original).count()
        })
    }

    fn tests_have_skips(&self, runners: &[TestRunner]) -> bool {
        let tree = &self.trial.tree;
        let mut hidden = self.supplied.0.values();
        let mut written = self
            .changes
            .texts()
            .filter(|(path, _)| is_test_file(runners, path));
        let paths = tree
            .snapshot
            .files()
            .map(|(path, _)| path)
            .chain(tree.layer.0.keys().map(String::as_str));
        // Rust keeps tests beside the code.
        let mut given = paths.filter(|path| is_test_file(runners, path) || path.ends_with(".rs"));
        hidden.any(|file| matches!(file, FileChange::Write { bytes, .. } if SKIP.is_match(&String::from_utf8_lossy(bytes))))
            || written.any(|(_, text)| SKIP.is_match(text))
            || given.any(|path| tree.text(path).is_ok_and(|text| SKIP.is_match(&text)))
    }

    fn untouched_run(&self, took: Duration) -> Option<UntouchedRun> {
        let tree = &self.trial.tree;
        let launch = VerifyLaunch {
            command: self.launch.command.clone(),
            stdin: self.launch.stdin.clone(),
            timeout: (took * UNTOUCHED_SLOWDOWN)
                .max(SHORTEST_UNTOUCHED_TIMEOUT)
                .min(self.launch.timeout),
            ..*self.launch
        };
        let key = Digest::of_json(&(
            launch.verify,
            &launch.command,
            &launch.stdin,
            tree.layer.digest(),
        ));
        self.trial.context.untouched_runs.get_or_run(key, || {
            let sandbox = self.trial.context.runners.sandbox().ok()?;
            let workspace = sandbox.workspace(&tree.layer, &Policy::default()).ok()?;
            match runner::verify(&workspace, &launch, self.supplied) {
                Verification::Exited(run) => Some(summary_of(&run)),
                Verification::CannotRun(_) | Verification::Fault(_) => None,
            }
        })
    }
}

fn all_passed(counts: TestCounts) -> bool {
    counts.passed > 0 && counts.passed == counts.total() && counts.unfinished == 0
}

fn summary_of(run: &VerifyRun) -> UntouchedRun {
    UntouchedRun {
        exit: run.exit,
        is_silent: run.is_silent(),
        tests: run.tests.clone(),
    }
}
