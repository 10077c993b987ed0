//! Reads the JSON that other programs write: integers of any width, and what Python's `json.dumps` lets through.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};
use serde::de::Error as _;
use serde_json::Value;

use super::numbers::parse_number;

/// Parses a file or a reply.
pub fn read_json(text: &str) -> serde_json::Result<Value> {
    parse_json(text).or_else(|_| parse_json(&mend_json(text)))
}

/// Parses JSON as it is, and gives each number one spelling, so that `1.50` and `1.5` have one digest.
pub fn parse_json(text: &str) -> serde_json::Result<Value> {
    let mut value = serde_json::from_str(text)?;
    respell_numbers(&mut value)?;
    Ok(value)
}

fn respell_numbers(value: &mut Value) -> serde_json::Result<()> {
    match value {
        Value::Number(number) if !number.is_u64() => {
            *number = parse_number(number.as_str())
                .ok_or_else(|| serde_json::Error::custom("number out of range"))?;
            Ok(())
        }
        Value::Array(items) => items.iter_mut().try_for_each(respell_numbers),
        Value::Object(table) => table.values_mut().try_for_each(respell_numbers),
        _ => Ok(()),
    }
}

/// Writes `null` for `NaN` and `Infinity`, and U+FFFD for half a surrogate pair. Lines stay where they are.
pub fn mend_json(text: &str) -> Cow<'_, str> {
    static STRING_OR_WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|NaN|-?Infinity"#).expect("a valid pattern")
    });
    if !text.contains("NaN") && !text.contains("Infinity") {
        return mend_surrogates(text);
    }
    STRING_OR_WORD.replace_all(text, |found: &Captures| {
        if found[0].starts_with('"') {
            mend_surrogates(&found[0]).into_owned()
        } else {
            "null".into()
        }
    })
}

/// Writes U+FFFD for half a surrogate pair, which JSON allows and a Rust string cannot hold.
pub fn mend_surrogates(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pair = r"\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}";
        let half = r"\\u[dD][89a-fA-F][[:xdigit:]]{2}";
        Regex::new(&format!(r"\\\\|{pair}|({half})")).expect("a valid pattern")
    });
    if !text.contains(r"\ud") && !text.contains(r"\uD") {
        return text.into();
    }
    ESCAPE.replace_all(text, |found: &Captures| match found.get(1) {
        Some(_half) => r"\ufffd".to_owned(),
        None => found[0].to_owned(),
    })
}
