//! Equality and subsets of JSON values.

use serde_json::{Number, Value};

use super::{matching::matches_every_left, numbers::whole_number};

/// The word for a value's type, with its article.
pub fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a table",
    }
}

/// Deep equality, in which `1` equals `1.0`.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => same_number(a, b),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

/// Large ids differ by less than a double can tell, so whole numbers are compared as integers.
fn same_number(a: &Number, b: &Number) -> bool {
    a == b || (a.as_f64() == b.as_f64() && whole_number(a) == whole_number(b))
}

/// Whether `part` is a recursive subset of `value`. Lists are unordered, and each item of `part`
/// needs a partner of its own.
pub fn subset(value: &Value, part: &Value) -> bool {
    match (value, part) {
        (Value::Object(table), Value::Object(parts)) => parts
            .iter()
            .all(|(key, part)| table.get(key).is_some_and(|value| subset(value, part))),
        (Value::Array(items), Value::Array(parts)) => {
            matches_every_left(parts.len(), items.len(), |part, item| {
                subset(&items[item], &parts[part])
            })
        }
        _ => same(value, part),
    }
}
