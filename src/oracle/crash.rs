//! Tells a target that crashed by itself from one that its environment brought down.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::matcher::quote_text;
use crate::format::{Answer, FaultClass};

const LAST_LINES: usize = 10;
const LAST_BYTES: usize = 32 << 10;

/// How a turn went wrong, if it did.
pub fn describe(turn: &Answer) -> Option<String> {
    let how = match (turn.exit, turn.signal) {
        (Some(0), _) if turn.status() != "failed" => return None,
        (Some(0), _) => "status \"failed\"".into(),
        (Some(code), _) => format!("exit {code}"),
        (None, Some(signal)) => format!("killed by signal {signal}"),
        (None, None) => "no exit code".into(),
    };
    let said = [&turn.stderr, &turn.stdout]
        .into_iter()
        .find(|output| !output.trim().is_empty());
    Some(how + &said.map(|output| ending(output)).unwrap_or_default())
}

/// The end of a program's output, to follow how it ended.
pub fn ending(output: &str) -> String {
    let output = output.trim();
    let start = output
        .char_indices()
        .nth_back(240)
        .map_or(0, |(index, _)| index);
    format!(
        ": {}{}",
        if start > 0 { "…" } else { "" },
        quote_text(&output[start..])
    )
}

/// A bare number is never enough: it must be called an HTTP status, or come with that status's name.
fn http(codes: &str, names: &str) -> String {
    let label = r"http(/[\d.]+)?( ?error)?( status)?( code)?|status[ _]?code|response code|error code|api ?error|returned error|(response|server returned|failed with) status";
    format!(r#"\b({label})["':= (]{{1,4}}({codes})\b|\b({codes})\b[ :(\-]{{1,3}}({names})"#)
}

static CAUSES: LazyLock<Vec<(FaultClass, Regex)>> = LazyLock::new(|| {
    let causes = [
        (FaultClass::Resource, r"out of memory|\bMemoryError\b|OutOfMemoryError|cannot allocate memory|memory allocation of \d+ bytes failed|std::bad_alloc|\bENOMEM\b|no space left on device|\bENOSPC\b|disk quota exceeded".into()),
        (FaultClass::RateLimit, http("429", "too many requests|client error|rate.?limit")),
        (FaultClass::RateLimit, r"\bRateLimitError\b|rate_limit_(error|exceeded)|rate.limit (exceeded|reached)|insufficient_quota|quota (exceeded|exhausted)|exceeded your (current )?quota|RESOURCE_EXHAUSTED|credit balance is too low".into()),
        (FaultClass::Auth, http("401|403", "unauthori[sz]ed|forbidden|client error")),
        (FaultClass::Auth, r"\b(invalid|incorrect)[ _](x-)?api[ _-]key\b|\bauthentication_error\b".into()),
        (FaultClass::Transport, http(r"5\d\d", "internal server error|server error|bad gateway|service (temporarily )?unavailable|gateway time-?out|overloaded")),
        (FaultClass::Transport, r"connection refused|\bConnectionRefusedError\b|connection reset by peer|\bE(CONNREFUSED|CONNRESET|NETUNREACH|HOSTUNREACH|NOTFOUND|AI_AGAIN)\b|network is unreachable|no route to host|failed to connect to \S+ port|\bAPIConnectionError\b|\boverloaded_error\b".into()),
        (FaultClass::Transport, r"could not resolve (host|proxy)|name or service not known|temporary failure in name resolution|nodename nor servname|: no such host|failed to lookup address|unable to resolve host|\bUnknownHostException\b".into()),
        (FaultClass::Transport, r"certificate[ _]verify[ _]failed|ssl certificate problem|unable to (get local issuer|verify the first) certificate|self.signed certificate|x509: certificate|(tls|ssl) handshake (fail|time|error)|\bSSL(CertVerification|Handshake)?(Error|Exception)\b|invalid peer certificate".into()),
        (FaultClass::Launch, r"\S: command not found|command not found: \S|^\S+: (line )?\d+: (exec: )?\S+: not found$|\bspawn(Sync)? \S+ ENOENT|executable file not found|^(/usr/bin/)?env: .+: no such file|: bad interpreter|error while loading shared libraries|^make(\[\d+\])?: (?-i:[a-z])[\w+-]*: no such file or directory$".into()),
    ];
    let compile = |source: &str| {
        RegexBuilder::new(source)
            .case_insensitive(true)
            .build()
            .expect("a valid pattern")
    };
    causes
        .into_iter()
        .map(|(class, source): (_, String)| (class, compile(&source)))
        .collect()
});

/// The environment cause that the end of `stderr` names, with its line. An echo of the input names none.
pub fn environment_cause<'e>(stderr: &'e str, inputs: &[&Value]) -> Option<(FaultClass, &'e str)> {
    last_lines(stderr).into_iter().rev().find_map(|line| {
        let mut own_words = line.to_owned();
        inputs
            .iter()
            .for_each(|input| remove_echoes(&mut own_words, input));
        class_of(&own_words).map(|class| (class, line))
    })
}

/// Python reports a missing program as it does a missing file; only the frames tell them apart.
pub fn missing_program(stderr: &str) -> Option<(FaultClass, &str)> {
    let mut lines = stderr.lines().rev().filter(|line| !line.trim().is_empty());
    let last = lines
        .next()
        .filter(|line| line.starts_with("FileNotFoundError"))?;
    lines
        .take(3)
        .any(|line| line.ends_with("in _execute_child"))
        .then_some((FaultClass::Launch, last))
}

/// `stderr` less the lines that name a cause.
pub fn without_causes(stderr: &str, named: &str) -> String {
    stderr
        .lines()
        .filter(|line| line.trim() != named && class_of(line).is_none())
        .collect::<Vec<_>>()
        .join("\n")
}

fn class_of(line: &str) -> Option<FaultClass> {
    CAUSES
        .iter()
        .find(|cause| cause.1.is_match(line))
        .map(|cause| cause.0)
}

fn remove_echoes(line: &mut String, input: &Value) {
    match input {
        Value::String(text) => {
            for echo in text.lines().map(str::trim).filter(|echo| echo.len() >= 8) {
                if line.contains(echo) && class_of(echo).is_some() {
                    *line = line.replace(echo, " ");
                }
            }
        }
        Value::Array(items) => items.iter().for_each(|item| remove_echoes(line, item)),
        Value::Object(table) => table.values().for_each(|item| remove_echoes(line, item)),
        _ => {}
    }
}

/// The last words of a crash: no stack frames, no quoted source, and nothing that it had got over.
fn last_lines(stderr: &str) -> Vec<&str> {
    let tail = &stderr[stderr.ceil_char_boundary(stderr.len().saturating_sub(LAST_BYTES))..];
    let mut kept: Vec<&str> = Vec::new();
    let mut in_traceback = false;
    for line in tail.lines().filter(|line| !line.trim().is_empty()) {
        let text = line.trim();
        if text.starts_with("Traceback (most recent call last)") {
            in_traceback = true;
            if !kept.last().is_some_and(|last| {
                last.ends_with("exception occurred:") || last.ends_with("following exception:")
            }) {
                kept.clear();
            }
        } else if text.chars().all(|c| c == '^') && !in_traceback {
            // Node prints the line that threw, with a caret under it.
            kept.clear();
        } else if !(line.starts_with([' ', '\t']) && (in_traceback || text.starts_with("at "))) {
            in_traceback = false;
            if text.starts_with("thread '") && text.contains("panicked at") {
                kept.clear();
            }
            if kept.last().is_some_and(|last| is_aside(last)) {
                kept.pop();
            }
            kept.push(text);
        }
    }
    kept.split_off(kept.len().saturating_sub(LAST_LINES))
}

/// A line that the program lived on after.
fn is_aside(line: &str) -> bool {
    let line = line.trim_start_matches('[').to_ascii_lowercase();
    ["warn", "info", "debug"]
        .iter()
        .any(|level| line.starts_with(level))
}
