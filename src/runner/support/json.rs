//! Lenient readers for the JSON that other programs write, in which any field may be absent or of another type.

use serde_json::Value;

use crate::expr::read_json;

/// Parses a message, with U+FFFD for what is not text and null for `NaN`.
pub fn read_bytes(bytes: &[u8]) -> serde_json::Result<Value> {
    read_json(&String::from_utf8_lossy(bytes))
}

/// A string as it is, and anything else as JSON.
pub fn into_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

/// The items of a list, and none for anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn owned_string(value: &Value) -> Option<String> {
    value.as_str().map(String::from)
}

pub fn text_or_empty(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn count_or_zero(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// A number that is small enough to be an HTTP status.
pub fn http_status(value: &Value) -> Option<u16> {
    u16::try_from(value.as_u64()?).ok()
}

/// Lays `upper` over `lower`. Tables are merged key by key, and any other value is replaced.
pub fn merge(lower: &mut Value, upper: Value) {
    match (lower, upper) {
        (Value::Object(lower), Value::Object(upper)) => {
            for (key, value) in upper {
                merge(lower.entry(key).or_insert(Value::Null), value);
            }
        }
        (lower, upper) => *lower = upper,
    }
}

/// Every string in the value, however deep.
pub fn texts_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::Object(table) => table.values().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}
