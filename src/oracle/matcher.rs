//! The matchers that need no one's opinion, and how values are quoted.

use serde_json::Value;

use crate::{
    expr::{kind_of, same, subset},
    format::{Matcher, Oracle},
};

const QUOTED_CHARS: usize = 300;

/// Whether the value satisfies a matcher, or a remark on why it cannot.
pub fn apply(oracle: &Oracle, value: &Value) -> Result<bool, String> {
    let needs = |kind: &str| format!("{}, not {kind}", kind_of(value));
    match &oracle.matcher {
        Matcher::True => value.as_bool().ok_or_else(|| needs("true or false")),
        Matcher::Equals(wanted) if kind_of(wanted) != kind_of(value) => Err(needs(kind_of(wanted))),
        Matcher::Equals(wanted) => Ok(same(value, wanted)),
        Matcher::OneOf(choices) => Ok(choices.iter().any(|choice| same(value, choice))),
        Matcher::Contains(part) => contains(value, part),
        Matcher::Excludes(part) => excludes(value, part),
        Matcher::Subset(part) => Ok(subset(value, part)),
        Matcher::Matches(pattern) => {
            Ok(pattern.is_match(value.as_str().ok_or_else(|| needs("a string"))?))
        }
        Matcher::Near {
            value: wanted,
            within,
        } => {
            // The whole answer is always a string; a field that should be a number must be one.
            let written = || {
                value
                    .as_str()
                    .filter(|_| oracle.that.source() == "text")?
                    .parse()
                    .ok()
            };
            Ok(near(
                value
                    .as_f64()
                    .or_else(written)
                    .ok_or_else(|| needs("a number"))?,
                *wanted,
                *within,
            ))
        }
        Matcher::Schema(schema) => schema.violation(value).map_or(Ok(true), Err),
        Matcher::Judge(_) | Matcher::Command(_) => unreachable!("asked as a question"),
    }
}

/// Allows for the rounding of the operands, so that 1.1 is within 0.1 of 1.
pub fn near(a: f64, b: f64, within: f64) -> bool {
    let rounding = if a.fract() == 0.0 && b.fract() == 0.0 {
        0.0
    } else {
        f64::EPSILON * (a.abs() + b.abs() + within)
    };
    a.is_finite() && (a - b).abs() <= within + rounding
}

fn contains(value: &Value, part: &Value) -> Result<bool, String> {
    match (value, part) {
        (Value::String(text), Value::String(part)) => Ok(text.contains(part)),
        (Value::String(_), Value::Array(parts)) => parts
            .iter()
            .try_fold(true, |all, part| Ok(all & contains(value, part)?)),
        (Value::Array(items), _) => {
            Ok(subset(value, part) || items.iter().any(|item| subset(item, part)))
        }
        (Value::Object(_), Value::Object(_)) => Ok(subset(value, part)),
        (Value::Object(_), Value::String(key)) => {
            Err(format!("a table; to test for a key, write `{key:?} in …`"))
        }
        _ => Err(format!(
            "{}, which cannot contain {}",
            kind_of(value),
            kind_of(part)
        )),
    }
}

fn excludes(value: &Value, part: &Value) -> Result<bool, String> {
    match (value, part) {
        // A list of forbidden things forbids each of them.
        (Value::String(_) | Value::Array(_), Value::Array(parts)) => {
            let member = value
                .as_array()
                .is_some_and(|items| items.iter().any(|item| same(item, part)));
            parts
                .iter()
                .try_fold(!member, |none, part| Ok(none & excludes(value, part)?))
        }
        (Value::String(text), Value::String(part)) => match text.find(part) {
            // The start of a long answer would not show it.
            Some(at) if at > QUOTED_CHARS / 2 => {
                Err(format!("later on: {}", quote_text(&text[at..])))
            }
            found => Ok(found.is_none()),
        },
        _ if contains(value, part)? => Ok(false),
        _ => mismatch(value, part).map_or(Ok(true), Err),
    }
}

/// Why the absence of `part` proves nothing: the value lacks its keys, or holds things of another type.
fn mismatch(value: &Value, part: &Value) -> Option<String> {
    match (value, part) {
        (Value::Object(table), Value::Object(parts)) => {
            parts.iter().find_map(|(key, part)| match table.get(key) {
                Some(value) => mismatch(value, part),
                None => Some(format!("there is no key `{key}`")),
            })
        }
        (Value::Array(_), Value::Array(parts)) => {
            parts.iter().find_map(|part| mismatch(value, part))
        }
        // Items may differ in shape, as tool calls do, so only their type is held against them.
        (Value::Array(items), _) => {
            let alike = items.is_empty()
                || part.is_null()
                || items.iter().any(|item| kind_of(item) == kind_of(part));
            (!alike).then(|| format!("no item is {}", kind_of(part)))
        }
        (Value::Null, _) | (_, Value::Null) => None,
        _ => (kind_of(value) != kind_of(part))
            .then(|| format!("found {}, not {}", kind_of(value), kind_of(part))),
    }
}

/// What an oracle wants, in a few words.
pub fn describe(oracle: &Oracle) -> String {
    let wanted = match &oracle.matcher {
        Matcher::True => "is true".into(),
        Matcher::Equals(value) => format!("equals {}", quote(value)),
        Matcher::OneOf(values) => format!("is one of {}", quote(&values.clone().into())),
        Matcher::Contains(value) | Matcher::Subset(value) => format!("contains {}", quote(value)),
        Matcher::Excludes(value) => format!("excludes {}", quote(value)),
        Matcher::Matches(pattern) => format!("matches /{}/", cut(pattern.source())),
        Matcher::Near { value, within } => format!("is within {within} of {value}"),
        Matcher::Schema(_) => "fits the schema".into(),
        Matcher::Judge(judge) => format!("is judged at least {}", judge.threshold),
        Matcher::Command(command) => format!("is accepted by `{}`", cut(&command.join(" "))),
    };
    match &oracle.each {
        Some(each) => format!("{wanted}, for each item of {}", cut(each.source())),
        None => wanted,
    }
}

/// A value as JSON, cut short.
pub fn quote(value: &Value) -> String {
    if let Value::String(text) = value {
        return quote_text(text);
    }
    // Writing stops when the buffer is full, however large the value.
    let mut buffer = [0; QUOTED_CHARS * 4 + 4];
    let mut cursor = std::io::Cursor::new(&mut buffer[..]);
    let _full = serde_json::to_writer(&mut cursor, value);
    let length = cursor.position() as usize;
    cut(&String::from_utf8_lossy(&buffer[..length]))
}

pub fn quote_text(text: &str) -> String {
    Value::String(cut(text)).to_string()
}

pub fn cut(text: &str) -> String {
    match text.char_indices().nth(QUOTED_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
