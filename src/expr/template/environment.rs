//! The settings that every template starts from, and how values are printed.

use std::sync::LazyLock;

use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value,
    syntax::SyntaxConfig,
    value::{Kwargs, ValueKind},
};

use super::values::AsJson;

pub const MAX_STEPS: u64 = 5_000_000;
const MAX_RECURSION: usize = 100;

pub static BASE_ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let syntax = SyntaxConfig::builder()
        .keep_trailing_newline(true)
        .build()
        .expect("default delimiters");
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_syntax(syntax);
    environment.set_recursion_limit(MAX_RECURSION);
    environment.set_fuel(Some(MAX_STEPS));
    // Values print as JSON, as they do with no template, and not as Python would print them.
    environment.set_formatter(|output, _, value| {
        if let Some(text) = value.as_str() {
            output.write_str(text)?;
        } else if !value.is_undefined() {
            output.write_str(&to_json(value, JsonLayout::Compact)?)?;
        }
        // Strictness has been applied by now, so an undefined value is an `if` with no `else`.
        Ok(())
    });
    environment.add_filter("tojson", tojson_filter);
    environment
});

#[derive(Clone, Copy)]
enum JsonLayout {
    Compact,
    Indented,
}

/// Replaces the library's `tojson`, which escapes for HTML.
fn tojson_filter(value: Value, indent: Option<Value>, options: Kwargs) -> Result<String, Error> {
    let layout = match indent.or(options.get("indent")?) {
        Some(indent) if indent.is_true() => JsonLayout::Indented,
        _ => JsonLayout::Compact,
    };
    to_json(&value, layout)
}

fn to_json(value: &Value, layout: JsonLayout) -> Result<String, Error> {
    reject_undefined(value)?;
    let value = &AsJson(value.clone());
    let written = match layout {
        JsonLayout::Compact => serde_json::to_string(value),
        JsonLayout::Indented => serde_json::to_string_pretty(value),
    };
    written.map_err(|error| Error::new(ErrorKind::BadSerialization, error.to_string()))
}

/// Fails on an undefined value at any depth, which would otherwise be written as `null`.
fn reject_undefined(value: &Value) -> Result<(), Error> {
    let mut pending = vec![value.clone()];
    while let Some(value) = pending.pop() {
        match value.kind() {
            ValueKind::Undefined => return Err(ErrorKind::UndefinedError.into()),
            ValueKind::Seq => pending.extend(value.try_iter()?),
            ValueKind::Map => {
                let keys = value.try_iter()?;
                pending.extend(keys.filter_map(|key| value.get_item(&key).ok()));
            }
            _ => {}
        }
    }
    Ok(())
}
