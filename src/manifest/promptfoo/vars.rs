//! Works out a test's variables: lists and globs multiply it, files are read, and one variable may name another.

use serde_json::{Map, Value};

use super::{
    check::scalar_text,
    nunjucks::render_nunjucks,
    sources::{PromptfooFiles, file_reference, has_extension},
};
use crate::expr::Template;

/// The most cases that one test may multiply into.
const MAX_SETS: usize = 100_000;
/// How many variables deep promptfoo follows references.
const REFERENCE_DEPTH: usize = 5;
const MEDIA: &[&str] = &[
    "pdf", "png", "jpg", "jpeg", "gif", "webp", "bmp", "svg", "mp3", "wav", "m4a", "ogg", "mp4",
    "webm", "mov",
];

/// One table of variables for each case that the test stands for.
pub fn variable_sets(
    test: &Value,
    files: &PromptfooFiles,
) -> Result<Vec<Map<String, Value>>, String> {
    let expands = test["options"]["disableVarExpansion"] != true;
    let mut sets = vec![Map::new()];
    for (name, written) in test["vars"].as_object().into_iter().flatten() {
        let choices =
            choices(written, expands, files).map_err(|why| format!("for `{name}`, {why}"))?;
        if sets.len() * choices.len() > MAX_SETS {
            return Err(format!("its lists give more than {MAX_SETS} cases"));
        }
        let mut longer = Vec::new();
        for set in &sets {
            for choice in &choices {
                let mut set = set.clone();
                set.insert(name.clone(), choice.clone());
                longer.push(set);
            }
        }
        sets = longer;
    }
    sets.into_iter().map(resolve_references).collect()
}

fn choices(written: &Value, expands: bool, files: &PromptfooFiles) -> Result<Vec<Value>, String> {
    if let Some(pattern) = file_reference(written) {
        let paths = files.matching(&files.locate(pattern))?;
        return paths.iter().map(|path| file_value(path, files)).collect();
    }
    let items = match written {
        Value::Array(items) if expands && written[0].is_string() => items.as_slice(),
        _ => std::slice::from_ref(written),
    };
    let mut values = Vec::new();
    for item in items {
        values.push(match (file_reference(item), item.as_str()) {
            (Some(reference), _) => file_value(&files.locate(reference), files)?,
            (_, Some(text)) if text.starts_with("package:") => {
                return Err("a package computes it".into());
            }
            (_, Some(text)) => text.strip_suffix('\n').unwrap_or(text).into(),
            _ => item.clone(),
        });
    }
    Ok(values)
}

fn file_value(path: &str, files: &PromptfooFiles) -> Result<Value, String> {
    if has_extension(path, MEDIA) {
        return Err(format!(
            "`{path}` is not text, and belongs in a case's `files`"
        ));
    }
    if has_extension(path, &["yaml", "yml"]) {
        return Ok(files.document(path)?.to_string().into());
    }
    Ok(files.text(path)?.trim().into())
}

/// Renders each variable that names others. Text that names an unknown one, or is no template, stays as it is.
fn resolve_references(mut vars: Map<String, Value>) -> Result<Map<String, Value>, String> {
    let names: Vec<String> = vars.keys().cloned().collect();
    for _ in 0..REFERENCE_DEPTH {
        for name in &names {
            if let Some(text) = vars[name].as_str()
                && names_only(text, name, &vars)
            {
                let rendered =
                    render_nunjucks(text, &vars).map_err(|why| format!("for `{name}`, {why}"))?;
                vars[name] = rendered.into();
            }
        }
    }
    Ok(vars)
}

/// Whether `text` is a template over `env` and the variables other than `own_name`.
fn names_only(text: &str, own_name: &str, vars: &Map<String, Value>) -> bool {
    if !text.contains("{{") && !text.contains("{%") {
        return false;
    }
    Template::new(text).is_ok_and(|template| {
        let mut names = template.variables().iter();
        names.all(|name| name != own_name && (name == "env" || vars.contains_key(name)))
    })
}

/// A tag `key=value` for each plain value in a test's `metadata`.
pub fn metadata_tags(test: &Value) -> Vec<String> {
    let mut tags = Vec::new();
    for (key, value) in test["metadata"].as_object().into_iter().flatten() {
        let values = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        for text in values.iter().filter_map(scalar_text) {
            tags.push(format!("{key}={text}"));
        }
    }
    tags
}
