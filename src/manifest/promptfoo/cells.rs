//! Reads a row of a promptfoo sheet as the test that it stands for.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::sources::has_extension;
use crate::expr::own_pattern;

/// Every type of assertion, since a cell that starts with none of them is the whole answer to expect.
const TYPES: &str = "(?:agent|llm|search)-rubric|(?:answer|context|conversation)-relevance|bleu|classifier|\
    i?contains(?:-all|-any)?|contains-(?:html|json|sql|xml)|context-(?:faithfulness|recall)|cost|equals|factuality|\
    finish-reason|g-eval|gleu|guardrails|is-(?:html|json|refusal|sql|xml)|is-valid-(?:openai-)?function-call|\
    is-valid-openai-tools-call|javascript|latency|levenshtein|pi|meteor|model-graded-(?:closedqa|factuality)|\
    moderation|perplexity(?:-score)?|python|regex|rouge-[lns]|ruby|similar(?::cosine|:dot|:euclidean)?|starts-with|\
    tool-call-f1|skill-used|trajectory:(?:goal-success|tool-args-match|step-count|tool-sequence|tool-used)|\
    trace-(?:error-spans|span-count|span-duration)|webhook|word-count";

/// In a sheet these have a threshold of 0.75, whatever their default in a config.
const WITH_THRESHOLD: &[&str] = &["cost", "latency", "levenshtein"];

static TYPED_CELL: LazyLock<Regex> = LazyLock::new(|| {
    own_pattern(&format!(
        r"(?s)^((?:not-)?({TYPES}))(?:\(([0-9]+(?:\.[0-9]+)?)\))?(?::(.*))?$"
    ))
});
static THRESHOLD_COLUMN: LazyLock<Regex> =
    LazyLock::new(|| own_pattern("^__config:__expected([1-9][0-9]{0,5})?:threshold$"));

pub fn is_promptfoo_column(name: &str) -> bool {
    name.starts_with("__expected")
}

pub fn is_promptfoo_row(row: &Value) -> bool {
    row.as_object()
        .is_some_and(|cells| cells.keys().any(|name| is_promptfoo_column(name)))
}

/// An error says which column cannot be read, and why.
pub fn test_from_row(row: &Value) -> Result<Value, String> {
    let mut cells: Vec<(&String, &Value)> = row.as_object().into_iter().flatten().collect();
    // `__expected10` comes after `__expected9`, and a `__config` column after the assertions that it is about.
    cells.sort_by_key(|(name, _)| (!is_promptfoo_column(name), name.len()));
    let mut vars = Map::new();
    let mut test = json!({ "assert": [] });
    for (name, cell) in cells {
        if name.starts_with("__") || name.starts_with("_expected") {
            read_special_cell(&mut test, name, cell.as_str().unwrap_or_default())?;
        } else {
            vars.insert(name.clone(), cell.clone());
        }
    }
    test["vars"] = vars.into();
    Ok(test)
}

fn read_special_cell(test: &mut Value, name: &str, cell: &str) -> Result<(), String> {
    if cell.trim().is_empty() {
        return Ok(());
    }
    let number = || match cell.trim().parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(number),
        _ => Err(format!("`{name}` must be a number")),
    };
    match name {
        "__description" | "__providerOutput" => test[&name[2..]] = cell.into(),
        "__prefix" | "__suffix" => test["options"][&name[2..]] = cell.into(),
        "__threshold" => test["threshold"] = number()?.into(),
        "__metric" => {
            for assertion in assertions(test) {
                assertion["metric"] = cell.into();
            }
        }
        _ if is_promptfoo_column(name) => assertions(test).push(assertion_from_cell(cell.trim())),
        _ if let Some(key) = name.strip_prefix("__metadata:") => match key.strip_suffix("[]") {
            Some(key) => test["metadata"][key] = split_metadata(cell),
            None => test["metadata"][key] = cell.into(),
        },
        _ if let Some(found) = THRESHOLD_COLUMN.captures(name) => {
            let position = found.get(1).and_then(|digits| digits.as_str().parse().ok());
            if let Some(assertion) = assertions(test).get_mut(position.unwrap_or(1_usize) - 1) {
                assertion["threshold"] = number()?.into();
            }
        }
        _ => return Err(format!("`{name}` is none of promptfoo's special columns")),
    }
    Ok(())
}

fn assertions(test: &mut Value) -> &mut Vec<Value> {
    test["assert"]
        .as_array_mut()
        .expect("a list from the start")
}

/// Splits at each comma that has no backslash before it.
fn split_metadata(cell: &str) -> Value {
    let protected = cell.replace("\\,", "\0");
    protected
        .split(',')
        .map(|item| item.trim().replace('\0', ","))
        .collect()
}

fn assertion_from_cell(cell: &str) -> Value {
    let (prefix, rest) = cell.split_once(':').unwrap_or(("", cell));
    let is_file = cell.starts_with("file://");
    match prefix {
        "fn" | "eval" => json!({ "type": "javascript", "value": rest.trim() }),
        "grade" => json!({ "type": "llm-rubric", "value": rest }),
        _ if is_file && has_extension(cell, &["js", "cjs", "mjs", "ts"]) => {
            json!({ "type": "javascript", "value": cell })
        }
        _ if is_file && has_extension(cell, &["py"]) => json!({ "type": "python", "value": cell }),
        _ if let Some(found) = TYPED_CELL.captures(cell) => {
            let written = found
                .get(3)
                .and_then(|digits| digits.as_str().parse::<f64>().ok());
            let default = WITH_THRESHOLD.contains(&&found[2]).then_some(0.75);
            let value = found.get(4).map(|value| value.as_str().trim());
            json!({ "type": &found[1], "value": value, "threshold": written.or(default) })
        }
        _ => json!({ "type": "equals", "value": cell }),
    }
}
