//! Finds, in the stderr of a crash, a cause that lies in the environment.
//!
//! A match excuses the target, so only its last words count. Stack frames, quoted source, errors
//! that it got over, and echoes of its input are all left out before the patterns are tried.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::causes::classify;
use crate::format::FaultClass;

const TRACEBACK: &str = "Traceback (most recent call last)";
const MAX_LINES: usize = 10;
const MAX_REPORT_LINES: usize = 100;
const MAX_BYTES: usize = 32 << 10;
/// A shorter line of the input could appear in a real error by chance.
const MIN_ECHO_BYTES: usize = 8;

/// What tools add after an error: that they have stopped, and where to read more.
static TRAILER: LazyLock<Regex> = LazyLock::new(|| {
    let trailers = [
        r"^make(\[\d+\])?: (\*\*\*|Leaving)",
        r"^npm (error|ERR!)",
        r"^compilation terminated",
        r"^(Caused by:|note: )",
        r"(?i)^(see |for (more|help|usage)|try .*--help|aborting\W*$|exiting\W*$|clean(ing)? ?up\W*$)",
        r"^(exit status \d+|Aborted|Trace/breakpoint trap)",
        // Chromium's other processes go on logging after one has written its `FATAL` line.
        r"^\[[\d:/.]+:(ERROR|WARNING|INFO):",
    ];
    Regex::new(&trailers.join("|")).expect("a valid pattern")
});

/// A line of stderr that names a cause in the environment.
pub struct PrintedCause<'e> {
    pub class: FaultClass,
    pub line: &'e str,
}

/// Finds the last cause that the end of `stderr` names. An echo of one of `inputs` names none.
pub fn find_cause<'e>(stderr: &'e str, inputs: &[&Value]) -> Option<PrintedCause<'e>> {
    for line in LastWords::of(stderr).lines.into_iter().rev() {
        let mut own_words = line.to_owned();
        for input in inputs {
            remove_echoes(&mut own_words, input);
        }
        if let Some(class) = classify(&own_words) {
            return Some(PrintedCause { class, line });
        }
    }
    python_missing_program(stderr)
}

/// `stderr` without `cause_line`, and without any other line that names a cause.
pub fn without_causes(stderr: &str, cause_line: &str) -> String {
    let kept: Vec<&str> = stderr
        .lines()
        .filter(|line| line.trim() != cause_line && classify(line).is_none())
        .collect();
    kept.join("\n")
}

/// Python reports a missing program as it does a missing file. Only the frames tell them apart.
fn python_missing_program(stderr: &str) -> Option<PrintedCause<'_>> {
    let mut from_the_end = stderr.lines().rev().filter(|line| !line.trim().is_empty());
    let line = from_the_end.next()?;
    let is_from_launch = line.starts_with("FileNotFoundError")
        && from_the_end
            .take(3)
            .any(|frame| frame.ends_with("in _execute_child"));
    is_from_launch.then_some(PrintedCause {
        class: FaultClass::Launch,
        line,
    })
}

/// Blanks out each line of the input that would itself pass for a cause.
fn remove_echoes(line: &mut String, input: &Value) {
    match input {
        Value::String(text) => {
            for echo in text.lines().map(str::trim) {
                if echo.len() >= MIN_ECHO_BYTES && line.contains(echo) && classify(echo).is_some() {
                    *line = line.replace(echo, " ");
                }
            }
        }
        Value::Array(items) => {
            for item in items {
                remove_echoes(line, item);
            }
        }
        Value::Object(table) => {
            for field in table.values() {
                remove_echoes(line, field);
            }
        }
        _ => {}
    }
}

/// The last thing that a program said: its report of a crash with the source that failed, or else its last error line.
pub fn final_message(stderr: &str) -> Vec<&str> {
    let last_words = LastWords::of(stderr);
    if last_words.ends_in_report {
        let mut lines = last_words.lines;
        // Python says only that a child has failed. The child said why, just before.
        if lines
            .last()
            .is_some_and(|last| last.contains("CalledProcessError"))
            && let Some((before, _)) = stderr.rsplit_once(TRACEBACK)
        {
            lines.extend(final_message(before));
        }
        lines.extend(last_words.failing_source);
        return lines;
    }
    let mut lines = Vec::new();
    for line in stderr
        .lines()
        .rev()
        .filter(|line| !line.trim().is_empty())
        .take(MAX_REPORT_LINES)
    {
        lines.push(line.trim());
        if !line.starts_with([' ', '\t']) && !TRAILER.is_match(line) {
            break;
        }
    }
    lines
}

/// The last lines of a crash, trimmed.
///
/// Python, Node and Rust each mark where their report of a crash begins. What came before that is
/// something that the program got over, so it is dropped. So are the frames within the report.
#[derive(Default)]
struct LastWords<'e> {
    lines: Vec<&'e str>,
    /// Whether the lines are all of one such report.
    ends_in_report: bool,
    /// The line of source that the report quotes as the place of the error.
    failing_source: Option<&'e str>,
}

impl<'e> LastWords<'e> {
    fn of(stderr: &'e str) -> Self {
        let start = stderr.ceil_char_boundary(stderr.len().saturating_sub(MAX_BYTES));
        let mut words = Self::default();
        let mut in_traceback = false;
        for line in stderr[start..]
            .lines()
            .filter(|line| !line.trim().is_empty())
        {
            let text = line.trim();
            let is_indented = line.starts_with([' ', '\t']);
            let is_marker = text.chars().all(|c| c == '^' || (in_traceback && c == '~'));
            if text.starts_with(TRACEBACK) {
                in_traceback = true;
                if !words
                    .lines
                    .last()
                    .is_some_and(|last| chains_exceptions(last))
                {
                    words.begin_report(None);
                }
            } else if in_traceback && is_indented {
                if !is_marker {
                    words.failing_source = Some(text);
                }
            } else if is_marker {
                // Node prints the line that threw, with a caret under it.
                words.begin_report(words.lines.last().copied());
            } else if !(is_indented && text.starts_with("at ")) {
                in_traceback = false;
                words.add(text);
            }
        }
        // Node follows an error with all its properties, which for an SDK's are dozens.
        let is_from_node = words
            .lines
            .last()
            .is_some_and(|last| last.starts_with("Node.js v"));
        let most = if is_from_node {
            MAX_REPORT_LINES
        } else {
            MAX_LINES
        };
        let excess = words.lines.len().saturating_sub(most);
        words.ends_in_report &= excess == 0;
        words.lines.drain(..excess);
        words
    }

    fn begin_report(&mut self, failing_source: Option<&'e str>) {
        *self = Self {
            lines: Vec::new(),
            ends_in_report: true,
            failing_source,
        };
    }

    fn add(&mut self, line: &'e str) {
        if line.starts_with("thread '") && line.contains("panicked at") {
            self.begin_report(None);
        }
        // The program lived on after a log line that another line follows.
        if self
            .lines
            .last()
            .is_some_and(|last| is_minor_log_line(last))
        {
            self.lines.pop();
        }
        self.lines.push(line);
    }
}

/// Whether this is the line with which Python says that one exception led to the next.
fn chains_exceptions(line: &str) -> bool {
    line.ends_with("exception occurred:") || line.ends_with("following exception:")
}

fn is_minor_log_line(line: &str) -> bool {
    let line = line.trim_start_matches('[').to_ascii_lowercase();
    ["warn", "info", "debug"]
        .iter()
        .any(|level| line.starts_with(level))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::format::FaultClass::{Auth, Launch, RateLimit, Resource, Transport};

    fn guess(stderr: &str, input: Value) -> Option<FaultClass> {
        find_cause(stderr, &[&input]).map(|cause| cause.class)
    }

    const TRACEBACK: &str =
        "Traceback (most recent call last):\n  File \"agent.py\", line 503, in <module>\n";

    #[test]
    fn environment_causes_are_recognised() {
        let python = |last: &str| format!("{TRACEBACK}    call()\n{last}\n");
        let node = format!(
            "TypeError: fetch failed\n{}  [cause]: Error: connect ECONNREFUSED 127.0.0.1:9\n      errno: -111,\n  }}\n}}\n\nNode.js v22.1.0",
            "    at node:internal/deps\n".repeat(20)
        );
        let chained = python("ConnectionRefusedError: [Errno 111]")
            + "\nDuring handling of the above exception, another exception occurred:\n\n"
            + &python("RuntimeError: no model");
        for (stderr, class) in [
            (&*node, Transport),
            (&chained, Transport),
            (
                &python("urllib.error.HTTPError: HTTP Error 503: Service Unavailable"),
                Transport,
            ),
            (
                &python("socket.gaierror: [Errno -3] Temporary failure in name resolution"),
                Transport,
            ),
            (
                &python("ssl.SSLCertVerificationError: [SSL: CERTIFICATE_VERIFY_FAILED]"),
                Transport,
            ),
            (
                &python("requests.exceptions.HTTPError: 401 Client Error: Unauthorized for url"),
                Auth,
            ),
            (&python("openai.RateLimitError: Error code: 429"), RateLimit),
            (&python("MemoryError"), Resource),
            (
                &python(
                    "  File \"subprocess.py\", line 1, in _execute_child\n    raise x\nFileNotFoundError: 'jq'",
                ),
                Launch,
            ),
            ("curl: (22) The requested URL returned error: 403", Auth),
            ("curl: (6) Could not resolve host: api.invalid", Transport),
            ("Request failed with status code 502", Transport),
            ("HTTP/1.1 429 Too Many Requests", RateLimit),
            ("error: HTTP 500", Transport),
            ("You exceeded your current quota", RateLimit),
            ("agent.sh: 3: jq: not found", Launch),
            ("agent.sh: line 3: jq: command not found", Launch),
            ("/usr/bin/env: 'node': No such file or directory", Launch),
        ] {
            assert_eq!(guess(stderr, Value::Null), Some(class), "{stderr}");
        }
    }

    #[test]
    fn a_targets_own_crash_is_not_taken_for_one() {
        for stderr in [
            &format!("{TRACEBACK}    raise_if('connection refused')\nKeyError: 429"),
            &format!(
                "HTTP 503, trying again\n{TRACEBACK}    x / 0\nZeroDivisionError: division by zero"
            ),
            &format!(
                "{TRACEBACK}    open(p)\nFileNotFoundError: [Errno 2] No such file or directory: 'out.txt'"
            ),
            &format!("connection refused\n{}", "step done\n".repeat(10)),
            "WARNING: HTTP 429, retrying\nerror: total does not add up",
            "thread 'main' panicked at src/http.rs:503:9:\nindex out of bounds: the len is 401",
            "/app/a.js:500\n  if (e.code == 'ECONNREFUSED') x.y\n      ^\n\nReferenceError: x is not defined",
            "order 503: not found",
            "AssertionError: expected 500 rows, got 403",
            "error: quota must be a number",
            "HTTP 404 Not Found",
            "",
        ] {
            assert_eq!(guess(stderr, Value::Null), None, "{stderr}");
        }
        assert_eq!(
            guess(
                "cannot classify: db connection refused",
                json!({"log": "db connection refused"})
            ),
            None
        );
    }
}
