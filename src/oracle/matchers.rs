//! The matchers that need no judge or program.
//!
//! A matcher returns `Err` with a remark where plain `false` would not explain itself, as for a value
//! of the wrong type. Both fail the oracle. That is why `excludes` is not simply `!contains`: a value
//! that could never contain something must not pass for excluding it.

use serde_json::{Number, Value};

use super::{
    graders, look_alike,
    quote::{MAX_QUOTED_CHARS, quote, quote_text, truncate},
};
use crate::{
    expr::{kind_of, lone_number, same, subset, to_double, whole_number},
    format::{Matcher, Oracle},
};

/// Whether the value satisfies the oracle's matcher, or a remark on why it does not.
pub fn apply(oracle: &Oracle, value: &Value) -> Result<bool, String> {
    if holds(oracle, value)? {
        return Ok(true);
    }
    let hidden_difference = match &oracle.matcher {
        Matcher::Equals(wanted) | Matcher::Subset(wanted) => look_alike::between(wanted, value),
        Matcher::OneOf(choices) => choices
            .iter()
            .find_map(|choice| look_alike::between(choice, value)),
        Matcher::Contains(part) => look_alike::within(part, value),
        _ => None,
    };
    hidden_difference.map_or(Ok(false), Err)
}

fn holds(oracle: &Oracle, value: &Value) -> Result<bool, String> {
    match &oracle.matcher {
        Matcher::True => value
            .as_bool()
            .ok_or_else(|| wrong_type(value, "true or false")),
        Matcher::Equals(wanted) if kind_of(wanted) != kind_of(value) => {
            Err(wrong_type(value, kind_of(wanted)))
        }
        Matcher::Equals(wanted) => Ok(same(value, wanted)),
        Matcher::OneOf(choices) => Ok(choices.iter().any(|choice| same(value, choice))),
        Matcher::Contains(part) => contains(value, part),
        Matcher::Excludes(part) => excludes(value, part),
        Matcher::Subset(part) => Ok(subset(value, part)),
        Matcher::Matches(pattern) => match value {
            Value::String(text) => Ok(pattern.is_match(text)),
            _ => Err(wrong_type(value, "a string")),
        },
        Matcher::Near {
            value: wanted,
            within,
        } => match as_number(oracle, value) {
            Some(number) => Ok(near_exactly(&number, wanted, *within)),
            None => Err(wrong_type(value, "a number")),
        },
        Matcher::Schema(schema) => match schema.violation(value) {
            Some(violation) => Err(violation),
            None => Ok(true),
        },
        Matcher::Judge(_) | Matcher::Command(_) => unreachable!("asked as a question"),
        Matcher::Graded(_) => unreachable!("decided on its grader's text"),
        Matcher::FromCase(..) => unreachable!("filled in for the case"),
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
        Matcher::Matches(pattern) => format!("matches /{}/", truncate(pattern.source())),
        Matcher::Near { value, within } => {
            format!(
                "is within {within} of {}",
                value.as_str().trim_end_matches(".0")
            )
        }
        Matcher::FromCase(_, value) => format!("agrees with {}", truncate(value.source())),
        Matcher::Graded(rule) => graders::describe(rule),
        Matcher::Schema(_) => "fits the schema".into(),
        Matcher::Judge(judge) => format!("is judged at least {}", judge.threshold),
        Matcher::Command(command) => format!("is accepted by `{}`", truncate(&command.join(" "))),
    };
    match &oracle.each {
        Some(each) => format!("{wanted}, for each item of {}", truncate(each.source())),
        None => wanted,
    }
}

/// Whether two numbers are that close. It allows for the rounding of the operands, so that 1.1 is
/// within 0.1 of 1.
pub fn near(a: f64, b: f64, within: f64) -> bool {
    let rounding = if a.fract() == 0.0 && b.fract() == 0.0 {
        0.0
    } else {
        f64::EPSILON * (a.abs() + b.abs() + within)
    };
    a.is_finite() && (a - b).abs() <= within + rounding
}

/// As [`near`], where whole numbers may differ by less than a double can tell.
fn near_exactly(a: &Number, b: &Number, within: f64) -> bool {
    if let (Some(a), Some(b)) = (whole_number(a), whole_number(b)) {
        return to_double(&(a - b)).abs() <= within;
    }
    matches!((a.as_f64(), b.as_f64()), (Some(a), Some(b)) if near(a, b, within))
}

fn wrong_type(value: &Value, wanted: &str) -> String {
    format!("{}, not {wanted}", kind_of(value))
}

/// The whole answer is always a string, so it may spell a number. A field must really be one.
fn as_number(oracle: &Oracle, value: &Value) -> Option<Number> {
    match value {
        Value::String(text) if oracle.that.is_variable("text") => lone_number(text),
        _ => value.as_number().cloned(),
    }
}

fn contains(value: &Value, part: &Value) -> Result<bool, String> {
    match (value, part) {
        (Value::String(text), Value::String(part)) => Ok(text.contains(part)),
        (Value::String(_), Value::Array(parts)) => {
            // Every part is tried, so that one of the wrong type is always reported.
            let mut has_all = true;
            for part in parts {
                has_all &= contains(value, part)?;
            }
            Ok(has_all)
        }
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
        // A list of forbidden things forbids each of them, and also itself as a member.
        (Value::String(_) | Value::Array(_), Value::Array(parts)) => {
            let is_member = value
                .as_array()
                .is_some_and(|items| items.iter().any(|item| same(item, part)));
            let mut lacks_all = !is_member;
            for part in parts {
                lacks_all &= excludes(value, part)?;
            }
            Ok(lacks_all)
        }
        (Value::String(text), Value::String(part)) => match text.find(part) {
            None => Ok(true),
            // A report quotes the start of the answer, which would not show it.
            Some(start) if start > MAX_QUOTED_CHARS / 2 => {
                Err(format!("later on: {}", quote_text(&text[start..])))
            }
            Some(_) => Ok(false),
        },
        _ if contains(value, part)? => Ok(false),
        _ => match shape_mismatch(value, part) {
            Some(remark) => Err(remark),
            None => Ok(true),
        },
    }
}

/// Why the absence of `part` proves nothing: the value lacks its keys, or holds things of another type.
fn shape_mismatch(value: &Value, part: &Value) -> Option<String> {
    match (value, part) {
        (Value::Object(table), Value::Object(parts)) => {
            parts.iter().find_map(|(key, part)| match table.get(key) {
                Some(value) => shape_mismatch(value, part),
                None => Some(format!("there is no key `{key}`")),
            })
        }
        (Value::Array(_), Value::Array(parts)) => {
            parts.iter().find_map(|part| shape_mismatch(value, part))
        }
        (Value::Null, _) | (_, Value::Null) => None,
        // Items may differ in shape, as tool calls do, so only their type is held against them.
        (Value::Array(items), _) => {
            if items.is_empty() || items.iter().any(|item| kind_of(item) == kind_of(part)) {
                return None;
            }
            Some(format!("no item is {}", kind_of(part)))
        }
        _ if kind_of(value) == kind_of(part) => None,
        _ => Some(format!("found {}", wrong_type(value, kind_of(part)))),
    }
}
