//! Renders promptfoo's Nunjucks templates, as far as Jinja reads them the same way.

use std::sync::LazyLock;

use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior,
    syntax::SyntaxConfig,
    value::{Value, ValueKind},
};
use regex::Regex;
use serde_json::Map;

use crate::expr::{AsJson, own_pattern, to_template_value};

const MAX_STEPS: u64 = 5_000_000;

/// What Nunjucks gives a value and Jinja would leave blank: the host's variables, earlier turns, and `.length`.
static FOREIGN: LazyLock<Regex> = LazyLock::new(|| {
    own_pattern(
        r"\{[{%](?:[^}]*?[^\w.}])??(env[.\[]\w*|_conversation)|\{[{%][^}]*?[^)}](\.length)\b",
    )
});

static CONDITION: LazyLock<Regex> = LazyLock::new(|| own_pattern(r"\{[{%][^}]*\b(if|and|or)\b"));

static NUNJUCKS: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
    let mut environment = Environment::new();
    environment.set_syntax(syntax.expect("default delimiters"));
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(MAX_STEPS));
    environment.set_formatter(|output, _, value| Ok(output.write_str(&javascript_text(value))?));
    environment.add_filter("dump", |value: Value| {
        serde_json::to_string(&AsJson(value)).map_err(json_error)
    });
    environment.add_filter("load", |text: String| {
        let parsed: serde_json::Value = serde_json::from_str(&text).map_err(json_error)?;
        Ok::<_, Error>(to_template_value(&parsed))
    });
    environment
});

pub fn has_template_tag(text: &str) -> bool {
    ["{{", "{%", "{#"].iter().any(|tag| text.contains(tag))
}

pub fn render_nunjucks(
    template: &str,
    vars: &Map<String, serde_json::Value>,
) -> Result<String, String> {
    if !has_template_tag(template) {
        return Ok(template.into());
    }
    if let Some(found) = FOREIGN.captures(template)
        && let Some(name) = found.get(1).or(found.get(2))
    {
        return Err(format!("its template reads `{}`", name.as_str()));
    }
    if CONDITION.is_match(template) && vars.values().any(has_empty_collection) {
        return Err(
            "its template has a condition, and an empty list or table is true only in Nunjucks"
                .into(),
        );
    }
    let context = vars
        .iter()
        .map(|(name, value)| (name.as_str(), to_template_value(value)));
    NUNJUCKS
        .render_str(template, Value::from_pairs(context))
        .map_err(|error| format!("its template is not one that Jinja can render: {error}"))
}

fn has_empty_collection(value: &serde_json::Value) -> bool {
    match value {
        serde_json::Value::Array(items) => {
            items.is_empty() || items.iter().any(has_empty_collection)
        }
        serde_json::Value::Object(table) => {
            table.is_empty() || table.values().any(has_empty_collection)
        }
        _ => false,
    }
}

fn json_error(error: serde_json::Error) -> Error {
    Error::new(ErrorKind::InvalidOperation, error.to_string())
}

fn javascript_text(value: &Value) -> String {
    match value.kind() {
        ValueKind::Undefined | ValueKind::None => String::new(),
        ValueKind::Bool => value.is_true().to_string(),
        ValueKind::Number => value.to_string().trim_end_matches(".0").into(),
        ValueKind::Map => "[object Object]".into(),
        ValueKind::Seq | ValueKind::Iterable => {
            let items = value.try_iter().into_iter().flatten();
            Vec::from_iter(items.map(|item| javascript_text(&item))).join(",")
        }
        _ => value.to_string(),
    }
}
