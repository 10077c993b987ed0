//! Reads a config's prompts, and renders them as promptfoo does.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::{
    config::{as_list, entries, only_keys},
    deferrals::Omissions,
};
use crate::{
    expr::own_pattern,
    manifest::promptfoo::{PromptfooFiles, has_extension, render_nunjucks},
    text::brief,
};

/// One line that is a reference, or a path by its ending.
static SOURCE: LazyLock<Regex> = LazyLock::new(|| {
    own_pattern(r"^(?:(?:exec:|\w+://).*|[^\s{]+\.\w{1,5}(?::[\w.]+)?|[^\s{]*[/*][^\s{]*)$")
});
static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| own_pattern(r"(?m)^[ \t]*---[ \t]*$"));
/// promptfoo takes a prompt with a tag that is not closed for plain text.
static OPEN_TAG: LazyLock<Regex> =
    LazyLock::new(|| own_pattern(r"(?m)(\{%[^%]*|\{\{[^}]*|\{#[^#]*)$"));

pub struct PromptfooPrompt {
    /// Its label and its id, by which providers and tests select it.
    pub names: Vec<String>,
    pub template: String,
    /// Settings that it puts over those of each provider.
    pub config: Value,
}

pub fn read_prompts(
    config: &Value,
    files: &PromptfooFiles,
    omissions: &mut Omissions,
) -> Vec<PromptfooPrompt> {
    let written = match &config["prompts"] {
        Value::Null => vec![json!({ "raw": "{{prompt}}" })],
        table @ Value::Object(_) => entries(table)
            .map(|(raw, label)| json!({ "raw": raw, "label": label }))
            .collect(),
        list => as_list(list).to_vec(),
    };
    let mut prompts = Vec::new();
    for entry in &written {
        let source = entry
            .as_str()
            .or(entry["raw"].as_str())
            .or(entry["id"].as_str());
        let source = source.unwrap_or_default();
        let templates = only_keys(entry, &["id", "raw", "label", "display", "config"])
            .and_then(|()| templates(source, files));
        let label = entry["label"]
            .as_str()
            .unwrap_or(source.trim_start_matches("file://"));
        let names: Vec<String> = [Some(label), entry["id"].as_str()]
            .into_iter()
            .flatten()
            .map(String::from)
            .collect();
        match templates {
            Ok(templates) => {
                prompts.extend(templates.into_iter().map(|template| PromptfooPrompt {
                    names: names.clone(),
                    template,
                    config: entry["config"].clone(),
                }))
            }
            Err(why) => omissions.add(format!("the prompt `{}`", brief(label, 60)), why),
        }
    }
    prompts
}

fn templates(source: &str, files: &PromptfooFiles) -> Result<Vec<String>, String> {
    if source.is_empty() {
        return Err("it has no text".into());
    }
    if !SOURCE.is_match(source) {
        return Ok(vec![source.into()]);
    }
    if source.starts_with("exec:") || has_extension(source, &["js", "cjs", "mjs", "ts", "py"]) {
        return Err("a program writes it".into());
    }
    if source.contains("://") && !source.starts_with("file://") {
        return Err("it is not in a file; save it as one".into());
    }
    let mut templates = Vec::new();
    for path in files.matching(&files.locate(source))? {
        let text = files.text(&path)?;
        if has_extension(&path, &["txt"]) {
            let parts = SEPARATOR.split(&text).map(str::trim);
            templates.extend(parts.filter(|part| !part.is_empty()).map(String::from));
        } else if has_extension(&path, &["md", "j2"]) {
            templates.push(text);
        } else if has_extension(&path, &["json", "yaml", "yml"]) {
            templates.push(structured_template(text, &path, files)?);
        } else {
            return Err(format!(
                "`{path}` is not text, Markdown, Jinja, JSON or YAML"
            ));
        }
    }
    Ok(templates)
}

/// The file as JSON, with the files that it names in place. One that parses only once it is rendered stays as it is.
fn structured_template(text: String, path: &str, files: &PromptfooFiles) -> Result<String, String> {
    let parsed = if has_extension(path, &["json"]) {
        serde_json::from_str(&text).ok()
    } else {
        files.document(path).ok()
    };
    let Some(parsed) = parsed else {
        return Ok(text);
    };
    let whole = map_strings(&parsed, &|text| match text.strip_prefix("file://") {
        Some(path) if has_extension(path, &["json", "yaml", "yml"]) => files.content(path),
        Some(path) => files.text(&files.locate(path)).map(Value::from),
        None => Ok(text.into()),
    })?;
    Ok(whole.to_string())
}

fn map_strings(
    value: &Value,
    change: &dyn Fn(&str) -> Result<Value, String>,
) -> Result<Value, String> {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter().map(|item| map_strings(item, change)).collect(),
        Value::Object(table) => table
            .iter()
            .map(|(key, item)| Ok((key, map_strings(item, change)?)))
            .collect(),
        _ => Ok(value.clone()),
    }
}

/// The text that a provider is given. In a JSON template each string is rendered by itself, so quotes do no harm.
pub fn render_prompt(template: &str, vars: &Map<String, Value>) -> Result<String, String> {
    if let Ok(parsed) = serde_json::from_str(template) {
        let rendered = map_strings(&parsed, &|text| {
            render_nunjucks(text, vars).map(Value::from)
        })?;
        return Ok(format!("{rendered:#}"));
    }
    if OPEN_TAG.is_match(template) && !template.contains("endraw") {
        return Ok(template.into());
    }
    render_nunjucks(template, vars)
}

/// The messages that a model gets for a rendered prompt, unless it is one user's message.
pub fn chat_messages(prompt: &str) -> Result<Option<Value>, String> {
    let trimmed = prompt.trim();
    let parsed = if trimmed.starts_with("- role:") {
        PromptfooFiles::parse(prompt)?
    } else if let Ok(parsed) = serde_json::from_str(prompt) {
        parsed
    } else if trimmed
        .strip_prefix('[')
        .is_some_and(|rest| rest.trim_start().starts_with('{') && rest.ends_with(']'))
    {
        return Err("once rendered, it is not valid JSON".into());
    } else {
        return Ok(None);
    };
    match parsed.as_array() {
        Some(items) if !items.is_empty() && items.iter().all(|item| item["role"].is_string()) => {
            Ok(Some(parsed))
        }
        _ => Err("it is JSON, and no list of messages".into()),
    }
}
