//! Reads the summaries that test runners print.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::format::{TestCounts, TestRunner};

static PYTEST: LazyLock<Regex> =
    LazyLock::new(|| lines(r"=* ?(\d+ \w+(?:, \d+ \w+)*) in [\d.]+s.*"));
static UNITTEST: LazyLock<Regex> =
    LazyLock::new(|| lines(r"Ran (\d+) tests? in [\d.]+s\s+(?:OK|FAILED|NO TESTS RAN)(.*)"));
static JEST: LazyLock<Regex> = LazyLock::new(|| lines(r"Tests: +(.*\d+ total)"));
static VITEST: LazyLock<Regex> = LazyLock::new(|| lines(r" +Tests +(\d.*\(\d+\)|no tests)"));
static CARGO: LazyLock<Regex> = LazyLock::new(|| lines(r"test result: \w+\. (.*)"));
static CARGO_START: LazyLock<Regex> = LazyLock::new(|| lines(r"running \d+ tests?"));
static NODE: LazyLock<Regex> =
    LazyLock::new(|| lines(r"[#ℹ] (pass|fail|cancelled|skipped|todo) (\d+)"));
static NODE_FILE: LazyLock<Regex> =
    LazyLock::new(|| lines(r"(?:ok \d+ -|✔) (.+\.[cm]?[jt]s)(?: \([\d.]+ms\))?"));
static GO_TEST: LazyLock<Regex> = LazyLock::new(|| lines(r".*--- (PASS|FAIL|SKIP): .*"));
static GO_PACKAGE: LazyLock<Regex> = LazyLock::new(|| lines(r"ok +\t.*"));
static GO_END: LazyLock<Regex> = LazyLock::new(|| lines("PASS"));
/// `3 passed`, or `skipped=1`.
static TALLY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\d+) ([a-z]+)|([a-z][a-z ]*)=(\d+)").expect("a valid pattern"));

fn lines(pattern: &str) -> Regex {
    Regex::new(&format!("(?mR)^{pattern}$")).expect("a valid pattern")
}

/// Adds up the runner's summaries in `printed`, or returns `None` if there are none. `declares_tests` says whether
/// the file at a path is written for Node's test runner.
pub fn count(
    runner: TestRunner,
    printed: &str,
    declares_tests: impl Fn(&str) -> bool,
) -> Option<TestCounts> {
    match runner {
        TestRunner::Pytest => sum_of_tallies(&PYTEST, printed),
        TestRunner::Jest => sum_of_tallies(&JEST, printed),
        TestRunner::Vitest => sum_of_tallies(&VITEST, printed),
        TestRunner::Unittest => unittest(printed),
        TestRunner::Node => node(printed, declares_tests),
        TestRunner::Cargo => cargo(printed),
        TestRunner::Go => go(printed),
        TestRunner::Junit => None,
    }
}

/// How many summaries there are, of a runner that prints exactly one each time that it is started.
pub fn number_of(runner: TestRunner, printed: &str) -> Option<usize> {
    let summary = match runner {
        TestRunner::Pytest => &PYTEST,
        TestRunner::Unittest => &UNITTEST,
        TestRunner::Jest => &JEST,
        TestRunner::Vitest => &VITEST,
        _ => return None,
    };
    Some(summary.find_iter(printed).count())
}

fn sum_of_tallies(summary: &Regex, printed: &str) -> Option<TestCounts> {
    summary
        .captures_iter(printed)
        .map(|found| tallies(&found[1]))
        .reduce(TestCounts::plus)
}

fn tallies(text: &str) -> TestCounts {
    let mut counts = TestCounts::default();
    for tally in TALLY.captures_iter(text) {
        let (_, [first, second]) = tally.extract();
        if first.starts_with(|letter: char| letter.is_ascii_digit()) {
            counts = counts.plus(counted(second, first));
        } else {
            counts = counts.plus(counted(first, second));
        }
    }
    counts
}

/// `number` tests with the outcome that some runner calls `word`.
fn counted(word: &str, number: &str) -> TestCounts {
    let number = number.parse().unwrap_or(u64::MAX);
    let mut counts = TestCounts::default();
    match word.to_lowercase().as_str() {
        "passed" | "pass" | "xpassed" => counts.passed = number,
        "failed"
        | "fail"
        | "failures"
        | "error"
        | "errors"
        | "cancelled"
        | "unexpected successes" => counts.failed = number,
        "skipped" | "skip" | "todo" | "ignored" | "xfailed" | "expected" | "expected failures" => {
            counts.skipped = number
        }
        _ => {}
    }
    counts
}

/// It says how many ran, and lists all but those that passed.
fn unittest(printed: &str) -> Option<TestCounts> {
    let summaries = UNITTEST.captures_iter(printed).map(|summary| {
        let others = tallies(&summary[2]);
        let ran = counted("passed", &summary[1]).passed;
        TestCounts {
            passed: ran.saturating_sub(others.total()),
            ..others
        }
    });
    summaries.reduce(TestCounts::plus)
}

/// A file that exits with 0 before it has reported a test is itself listed as one that passed.
fn node(printed: &str, declares_tests: impl Fn(&str) -> bool) -> Option<TestCounts> {
    let totals = NODE
        .captures_iter(printed)
        .map(|line| counted(&line[1], &line[2]));
    let mut counts = totals.reduce(TestCounts::plus)?;
    let silent_files = NODE_FILE
        .captures_iter(printed)
        .filter(|line| declares_tests(&line[1]));
    counts.unfinished = silent_files.count() as u64;
    counts.passed = counts.passed.saturating_sub(counts.unfinished);
    Some(counts)
}

/// Each test program says when it starts, and sums up when it ends.
fn cargo(printed: &str) -> Option<TestCounts> {
    let started = CARGO_START.find_iter(printed).count();
    if started == 0 {
        return None;
    }
    Some(TestCounts {
        unfinished: started.saturating_sub(CARGO.find_iter(printed).count()) as u64,
        ..sum_of_tallies(&CARGO, printed).unwrap_or_default()
    })
}

/// A package is `ok` if its test program exits with 0, but only one that gets to its end prints `PASS`.
fn go(printed: &str) -> Option<TestCounts> {
    let printed: String = printed.lines().map(go_output).collect();
    // Without `-v`, tests that pass are not listed.
    if !printed.contains("=== RUN") {
        return None;
    }
    let tests = GO_TEST
        .captures_iter(&printed)
        .map(|line| counted(&line[1], "1"));
    let packages = GO_PACKAGE.find_iter(&printed).count();
    Some(TestCounts {
        unfinished: packages.saturating_sub(GO_END.find_iter(&printed).count()) as u64,
        ..tests.fold(TestCounts::default(), TestCounts::plus)
    })
}

/// Under `-json`, each line is an event that may carry some output.
fn go_output(line: &str) -> String {
    match serde_json::from_str::<Value>(line) {
        Ok(event) if event["Action"].is_string() => {
            event["Output"].as_str().unwrap_or_default().to_owned()
        }
        _ => format!("{line}\n"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::TestRunner::{Cargo, Go, Jest, Node, Pytest, Unittest, Vitest};

    #[test]
    fn each_runners_summary_is_counted() {
        for (runner, printed, expected) in [
            (
                Pytest,
                "== 1 failed, 2 passed, 1 xfailed, 3 warnings in 0.2s ==",
                Some([2, 1, 1, 0]),
            ),
            (
                Unittest,
                "Ran 4 tests in 0.001s\r\n\r\nOK (skipped=1, expected failures=1)\r\n",
                Some([2, 0, 2, 0]),
            ),
            (
                Unittest,
                "Ran 2 tests in 0.0s\n\nFAILED (errors=1)\nRan 1 test in 0.0s\n\nOK",
                Some([2, 1, 0, 0]),
            ),
            (Unittest, "..", None),
            (
                Jest,
                "Tests:       1 skipped, 1 todo, 3 passed, 5 total",
                Some([3, 0, 2, 0]),
            ),
            (
                Vitest,
                " Test Files  1 failed (1)\n      Tests  1 failed | 2 passed (3)",
                Some([2, 1, 0, 0]),
            ),
            (
                Node,
                "ok 1 - a.test.js\nok 2 - plain.js\n# pass 3\n# fail 0\n# todo 1",
                Some([2, 0, 1, 1]),
            ),
            (
                Node,
                "✔ a.test.js (6.7ms)\nℹ pass 1\nℹ cancelled 1",
                Some([0, 1, 0, 1]),
            ),
            (
                Cargo,
                "running 3 tests\ntest result: ok. 2 passed; 0 failed; 1 ignored; 0 measured\nrunning 1 test\n",
                Some([2, 0, 1, 1]),
            ),
            (
                Go,
                "=== RUN   A\n--- PASS: A (0s)\n    --- SKIP: A/b (0s)\nPASS\nok  \tm\t0.1s\nok  \tm/p\t0.1s",
                Some([1, 0, 1, 1]),
            ),
            (
                Go,
                "{\"Action\":\"output\",\"Output\":\"=== RUN A\\n--- FAIL: A (0s)\\n\"}",
                Some([0, 1, 0, 0]),
            ),
            (Go, "ok  \tm\t0.1s", None),
        ] {
            let counts = count(runner, printed, |path| path == "a.test.js");
            let found = counts.map(|counts| {
                [
                    counts.passed,
                    counts.failed,
                    counts.skipped,
                    counts.unfinished,
                ]
            });
            assert_eq!(found, expected, "{printed}");
        }
    }
}
