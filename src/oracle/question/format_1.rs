//! Keeps the keys of stored replies. A key is a digest of what was asked, and turns have gained fields since format 1.

use serde_json::Value;

use crate::{expr::Template, format::Case, oracle::view::TrialView};

/// A table with all of these is a turn: an entry of `steps`, or the variables of a whole trial.
const TURN_KEYS: [&str; 5] = ["stdout", "stderr", "text", "status", "reasoning"];

/// The value with its turns as format 1 had them, wherever the newer fields add nothing: an empty `reasoning` or
/// `mock_calls`, and the `input` of a step in a case that has no steps.
pub fn without_newer_fields(value: &Value, case: &Case) -> Value {
    let inner = |value| without_newer_fields(value, case);
    match value {
        Value::Array(items) => items.iter().map(inner).collect(),
        Value::Object(table) => {
            let is_turn = TURN_KEYS.iter().all(|key| table.contains_key(*key));
            let is_newer = |key: &str, value: &Value| match key {
                "reasoning" => value == "",
                "mock_calls" => value.as_array().is_some_and(Vec::is_empty),
                "input" => case.steps.is_empty() && !table.contains_key("steps"),
                _ => false,
            };
            table
                .iter()
                .filter(|(key, value)| !(is_turn && is_newer(key, value)))
                .map(|(key, value)| (key, inner(value)))
                .collect()
        }
        other => other.clone(),
    }
}

/// Renders a judge's instructions. If they can do without the newer fields, they print whole steps as they always did.
pub fn render_as_before(template: &Template, view: &TrialView) -> Result<String, String> {
    if template.has_name("steps") {
        let steps = without_newer_fields(view.scope.get("steps")?, view.case);
        if let Ok(text) = template.render_without_files(&view.scope.clone().with("steps", &steps)) {
            return Ok(text);
        }
    }
    template.render_without_files(&view.scope)
}
