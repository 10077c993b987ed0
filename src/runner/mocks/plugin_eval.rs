//! What the mocks of `claude plugin eval` do with a call's arguments.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::{Captures, Regex};
use serde_json::Value;

use crate::{
    expr::own_pattern, format::ArgumentGuard, globs::normalize_path,
    runner::support::json::into_text,
};

static SUBSTITUTION: LazyLock<Regex> = LazyLock::new(|| {
    own_pattern(r"\{\{\s*(?:input\.(?<field>[^{}\s]+)|file:(?<file>(?:[^{}]|\{[^{}]*\})+?))\s*\}\}")
});
static FIELD_IN_PATH: LazyLock<Regex> = LazyLock::new(|| own_pattern(r"\{input\.([^{}]+)\}"));

fn argument<'v>(args: &'v Value, dotted_path: &str) -> Option<&'v Value> {
    dotted_path
        .split('.')
        .try_fold(args, |value, key| match value {
            Value::Array(items) => items.get(key.parse::<usize>().ok()?),
            other => other.get(key),
        })
}

fn argument_text(args: &Value, dotted_path: &str) -> String {
    argument(args, dotted_path)
        .cloned()
        .map(into_text)
        .unwrap_or_default()
}

/// The path of the first argument that is not as `expect` says.
pub fn broken_guard<'g>(
    guards: &'g BTreeMap<String, ArgumentGuard>,
    args: &Value,
) -> Option<&'g String> {
    let (path, _) = guards
        .iter()
        .find(|(path, guard)| !argument(args, path).is_some_and(|value| holds(guard, value)))?;
    Some(path)
}

fn holds(guard: &ArgumentGuard, value: &Value) -> bool {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    let text = into_text(value.clone());
    match guard {
        ArgumentGuard::Type(name) => name == kind,
        ArgumentGuard::Matches(pattern) => pattern.count(&text, 1) == Ok(1),
        ArgumentGuard::OneOf(texts) => texts.contains(&text),
    }
}

/// Fills in `{{input.…}}` and `{{file:…}}`. An `Err` is the tool's error for a file that is not there.
pub fn substitute(
    text: &str,
    files: &BTreeMap<String, String>,
    args: &Value,
) -> Result<String, String> {
    let mut missing = None;
    let filled = SUBSTITUTION.replace_all(text, |found: &Captures| {
        let Some(path) = found.name("file") else {
            return argument_text(args, &found["field"]);
        };
        file_text(path.as_str().trim(), files, args).unwrap_or_else(|why| {
            missing.get_or_insert(why);
            String::new()
        })
    });
    missing.map_or(Ok(filled.into()), Err)
}

fn file_text(path: &str, files: &BTreeMap<String, String>, args: &Value) -> Result<String, String> {
    for field in FIELD_IN_PATH.captures_iter(path) {
        let name = argument_text(args, &field[1]);
        if name.is_empty() || name.starts_with('.') || name.contains('/') {
            return Err(format!(
                "{} is {name:?}, which is no plain file name",
                &field[0]
            ));
        }
    }
    let path = FIELD_IN_PATH.replace_all(path, |field: &Captures| argument_text(args, &field[1]));
    let text = files.get(&normalize_path(&path)).cloned();
    text.ok_or_else(|| format!("{path}: no such fixture"))
}
