//! Converts JSON values for templates, whose own integers end at 128 bits.

use std::{fmt, sync::Arc};

use minijinja::{
    Value,
    value::{Object, ObjectRepr},
};
use serde::{Serialize, Serializer};
use serde_json::{Number, Value as Json};

/// An integer that can only be printed.
#[derive(Debug)]
struct WideInteger(Number);

impl Object for WideInteger {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.0)
    }
}

pub fn to_template_value(value: &Json) -> Value {
    match value {
        Json::Null => Value::from(()),
        Json::Bool(truth) => Value::from(*truth),
        Json::String(text) => Value::from(text.as_str()),
        Json::Number(number) => convert_number(number),
        Json::Array(items) => Value::from(items.iter().map(to_template_value).collect::<Vec<_>>()),
        Json::Object(table) => {
            let entries = table.iter();
            Value::from_pairs(entries.map(|(key, value)| (key.as_str(), to_template_value(value))))
        }
    }
}

fn convert_number(number: &Number) -> Value {
    if let Some(small) = number.as_i64() {
        Value::from(small)
    } else if let Some(large) = number.as_i128() {
        Value::from(large)
    } else if number.is_f64() {
        Value::from(number.as_f64())
    } else {
        Value::from_object(WideInteger(number.clone()))
    }
}

/// Serialises a template's value, with wide integers as numbers.
pub struct AsJson(pub Value);

impl Serialize for AsJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let value = &self.0;
        if let Some(WideInteger(number)) = value.downcast_object_ref() {
            return number.serialize(serializer);
        }
        let parts = value.try_iter().into_iter().flatten();
        match value.as_object().map(|object| object.repr()) {
            Some(ObjectRepr::Map) => serializer.collect_map(parts.map(|key| {
                let item = value.get_item(&key).unwrap_or_default();
                (key, Self(item))
            })),
            Some(ObjectRepr::Seq | ObjectRepr::Iterable) => serializer.collect_seq(parts.map(Self)),
            _ => value.serialize(serializer),
        }
    }
}
