//! From a manifest to a verdict.

mod commands;
mod revision;
mod scheduling;
mod verdicts;
mod workspace;

use serde_json::Value;

use crate::project::Project;

/// Answers with the skill's greeting and the prompt.
pub const GREETER: &str = "read -r name; echo \"$(cat skill.md) $name\"";

pub const GREETINGS: &str = r#"
[[case]]
id = "ada"
input = "Ada"
expect = [{ equals = "Hello Ada" }]

[[case]]
id = "bo"
input = "Bo"
expect = [{ equals = "Hello Bo" }]
"#;

pub const RUDE: &str = r#"
[[probe]]
id = "rude"
file = "skill.md"
replace = "Hello"
with = "Oi"
"#;

/// Two cases and a probe, all green, with more keys for the suite and more text for the contract.
pub fn greeter(suite: &str, contract: &str) -> Project {
    Project::shell_with(GREETER, "", suite, &format!("{GREETINGS}{RUDE}{contract}"))
        .file("skill.md", "Hello")
}

pub fn append(project: &Project, path: &str, text: &str) {
    project.write(path, format!("{}\n{text}\n", project.read(path)));
}

/// The values of one key in a list of objects.
pub fn column<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[key].as_str().unwrap())
        .collect()
}

/// The trial records in a run's log, in order.
pub fn trials(run: &std::path::Path) -> Vec<Value> {
    let log = std::fs::read_to_string(run.join("evidence.jsonl")).unwrap();
    let records = log
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    records
        .map(|mut record| record["trial"].take())
        .filter(|trial| !trial.is_null())
        .collect()
}

/// A result without what differs from one run to the next: ids, times, and what this invocation launched.
pub fn scores(mut result: Value) -> Value {
    for key in ["run", "started", "seal", "duration_ms"] {
        result[key].take();
    }
    for suite in result["suites"].as_array_mut().unwrap() {
        suite["duration_ms"].take();
        suite["launches"].take();
    }
    result
}
