//! Adds to a test file a control: a test that must fail, and that runs in the same process as the code under test.
//!
//! It is written into the file because only there does it see the framework as the tests do, whatever starts them.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::StartedPrograms;
use crate::expr::own_pattern;

/// No target can know this name beforehand. It is the same for all trials, so that they can share a run.
static NAME: LazyLock<String> = LazyLock::new(|| format!("test_{:016x}", fastrand::u64(..)));

static PYTHON_TESTS: LazyLock<Regex> =
    LazyLock::new(|| own_pattern(r"(?m)\bdef test|^\s*assert |TestCase"));
static PYTHON_MAIN: LazyLock<Regex> =
    LazyLock::new(|| own_pattern(r"(?m)^(if __name__\b|unittest\.main\()"));
static JAVASCRIPT_FILE: LazyLock<Regex> = LazyLock::new(|| own_pattern(r"\.[cm]?[jt]sx?$"));
static JAVASCRIPT_TESTS: LazyLock<Regex> =
    LazyLock::new(|| own_pattern(r"(?m)(^|[^.\w])(test|it)(\.\w+)*[(`]"));

/// The file's text with a control, or `None` if it holds no tests in Python or JavaScript.
pub fn with_control(path: &str, text: &str, started: &StartedPrograms) -> Option<String> {
    if path.ends_with(".py") && PYTHON_TESTS.is_match(text) {
        Some(python_with_control(text))
    } else if JAVASCRIPT_FILE.is_match(path) && JAVASCRIPT_TESTS.is_match(text) {
        Some(javascript_with_control(text, started))
    } else {
        None
    }
}

/// The comments are for the linters that a script may run before its tests.
fn python_with_control(text: &str) -> String {
    let source = concat!(include_str!("control.py"), "join(__name__, test_file)");
    let line = format!(
        "__import__('builtins').exec({}, {{'__name__': {}, 'test_file': globals()}})  # type: ignore  # noqa  # fmt: skip\n",
        json!(source),
        json!(*NAME)
    );
    // A file that starts its own tests never gets to its end.
    match PYTHON_MAIN.find_iter(text).last() {
        Some(main) => format!("{}{line}{}", &text[..main.start()], &text[main.start()..]),
        None => format!("{}\n\n\n{line}", text.trim_end()),
    }
}

fn javascript_with_control(text: &str, started: &StartedPrograms) -> String {
    // A runner that chooses tests by a part of their name then chooses this one too.
    let mut name = NAME.clone();
    for (_, arguments) in &started.test_runs {
        name += &format!(" {}", arguments.join(" "));
    }
    let source = concat!(include_str!("control.js"), "return join;");
    let bindings = "{ test: () => test, it: () => it, expect: () => expect, assert: () => assert, \
                    required: () => require('assert'), builtIn: () => process.getBuiltinModule('assert') }";
    format!(
        "{text}\n/* eslint-disable */\n// prettier-ignore\n// @ts-ignore\n;Function({})()({}, {bindings});\n",
        json!(source),
        json!(name)
    )
}
