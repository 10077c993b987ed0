//! Reads a promptfoo config, and the settings at its top level.

use serde_json::Value;

use super::deferrals::Omissions;
use crate::manifest::promptfoo::{PromptfooFiles, has_extension};

const CARRIED_KEYS: &[&str] = &[
    "prompts",
    "providers",
    "targets",
    "tests",
    "defaultTest",
    "scenarios",
    "evaluateOptions",
];
/// These change neither what is asked nor a verdict. `assertionTemplates` only holds what a `$ref` names.
const INERT_KEYS: &[&str] = &[
    "$schema",
    "description",
    "tags",
    "metadata",
    "outputPath",
    "sharing",
    "writeLatestResults",
    "assertionTemplates",
];
const INERT_OPTIONS: &[&str] = &["showProgressBar", "cache"];
/// The most references that are followed, and the most within one another, since they may form a circle.
const MAX_REFERENCES: usize = 100_000;
const MAX_DEPTH: usize = 100;

/// The config, with each `$ref` to a part of itself replaced by that part.
pub fn read_config(files: &PromptfooFiles, path: &str) -> Result<Value, String> {
    if !has_extension(path, &["yaml", "yml", "json"]) {
        return Err("only a config in YAML or JSON can be converted".into());
    }
    let written = files.document(path)?;
    if ["prompts", "providers", "targets", "tests"]
        .iter()
        .all(|key| written.get(key).is_none())
    {
        return Err(
            "it has no `prompts`, `providers` or `tests`, so it is no promptfoo config".into(),
        );
    }
    let mut config = written.clone();
    follow_references(&mut config, &written, 0, &mut 0)?;
    Ok(config)
}

/// One that names no part of the config stays, as those within a JSON Schema must.
fn follow_references(
    value: &mut Value,
    config: &Value,
    depth: usize,
    followed: &mut usize,
) -> Result<(), String> {
    if depth > MAX_DEPTH || *followed > MAX_REFERENCES {
        return Err("its `$ref`s form a circle, or are too many".into());
    }
    let pointer = value["$ref"]
        .as_str()
        .and_then(|target| target.strip_prefix('#'));
    if let Some(pointer) = pointer
        && !pointer.is_empty()
        && let Some(target) = config.pointer(pointer)
    {
        value.as_object_mut().expect("it has a key").remove("$ref");
        *value = overlay(target, value);
        *followed += 1;
        return follow_references(value, config, depth + 1, followed);
    }
    let parts: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(table) => table.values_mut().collect(),
        _ => Vec::new(),
    };
    for part in parts {
        follow_references(part, config, depth + 1, followed)?;
    }
    Ok(())
}

/// `below`, with the keys of the table `above` in place of its own.
pub fn overlay(below: &Value, above: &Value) -> Value {
    let mut merged = below.clone();
    if merged.is_object() || merged.is_null() {
        for (key, value) in entries(above) {
            merged[key] = value.clone();
        }
    }
    merged
}

pub fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

/// The items of a list. Any other value stands for a list of one, and null for none.
pub fn as_list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        other => std::slice::from_ref(other),
    }
}

/// Refuses a table that has a key besides `known`.
pub fn only_keys(table: &Value, known: &[&str]) -> Result<(), String> {
    match entries(table).find(|(key, _)| !known.contains(&key.as_str())) {
        Some((key, _)) => Err(format!("its `{key}` has no counterpart")),
        None => Ok(()),
    }
}

/// Whether a list of `prompts` or `providers`, if there is one, names something that has one of these names.
pub fn is_selected(list: &Value, names: &[String]) -> bool {
    let mut references = as_list(list).iter().filter_map(Value::as_str);
    list.is_null()
        || references.any(|reference| {
            let prefix = reference
                .strip_suffix('*')
                .map_or(format!("{reference}:"), String::from);
            names
                .iter()
                .any(|name| name == reference || name.starts_with(&prefix))
        })
}

/// What `evaluateOptions` gives every suite and runner.
pub struct EvaluateOptions {
    pub repetitions: u64,
    pub concurrency: Option<u64>,
}

/// Reads `evaluateOptions`, and notes each setting of the config that is not carried over.
pub fn read_settings(config: &Value, omissions: &mut Omissions) -> EvaluateOptions {
    for (key, _) in entries(config) {
        let why = match key.as_str() {
            key if CARRIED_KEYS.contains(&key) || INERT_KEYS.contains(&key) => continue,
            "redteam" => "promptfoo generates those tests",
            "extensions" => "its hooks do not run, though they may change tests and results",
            "env" => {
                "a manifest holds no variables for a model's API; export those that the runners' `secrets` name"
            }
            "derivedMetrics" => "a contract's `[metric]` is written in another way",
            _ => "it has no counterpart",
        };
        omissions.add(format!("the setting `{key}`"), why);
    }
    let mut options = EvaluateOptions {
        repetitions: 1,
        concurrency: None,
    };
    for (key, value) in entries(&config["evaluateOptions"]) {
        match (key.as_str(), value.as_u64()) {
            ("repeat", Some(count @ 1..)) => options.repetitions = count,
            ("maxConcurrency", Some(count @ 1..)) => options.concurrency = Some(count),
            (key, _) if INERT_OPTIONS.contains(&key) => {}
            _ => omissions.add(
                format!("the setting `evaluateOptions.{key}`"),
                "it has no counterpart",
            ),
        }
    }
    options
}
