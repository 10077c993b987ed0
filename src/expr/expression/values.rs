//! Converts between JSON and CEL values.

use std::collections::HashMap;

use cel::{
    common::{
        types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString},
        value::Val,
    },
    objects::Key,
};
use serde_json::{Map, Number, Value};

use super::big_integer::{BigInteger, integer_to_cel};
use crate::expr::numbers::parse_number;

/// Converts a value, borrowing its strings.
pub fn to_cel(value: &Value) -> Box<dyn Val + '_> {
    convert(value, &CelString::from)
}

/// Converts a value, copying its strings.
pub fn to_owned_cel<'v>(value: &Value) -> Box<dyn Val + 'v> {
    convert(value, &|text: &str| CelString::from(text.to_owned()))
}

fn convert<'a, 'v>(
    value: &'a Value,
    convert_string: &impl Fn(&'a str) -> CelString<'v>,
) -> Box<dyn Val + 'v> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(truth) => Box::new(CelBool::from(*truth)),
        Value::Number(number) => convert_number(number),
        Value::String(text) => Box::new(convert_string(text)),
        Value::Array(items) => {
            let items: Vec<_> = items
                .iter()
                .map(|item| convert(item, convert_string))
                .collect();
            Box::new(CelList::from(items))
        }
        Value::Object(table) => {
            let mut entries = HashMap::with_capacity(table.len());
            for (key, value) in table {
                let key = CelMapKey::String(convert_string(key));
                entries.insert(key, convert(value, convert_string));
            }
            Box::new(CelMap::from(entries))
        }
    }
}

fn convert_number<'v>(number: &Number) -> Box<dyn Val + 'v> {
    if let Some(signed) = number.as_i64() {
        return Box::new(CelInt::from(signed));
    }
    match number.as_str().parse() {
        Ok(integer) => integer_to_cel(integer),
        Err(_) => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
    }
}

pub fn to_json(value: &cel::Value) -> Result<Value, String> {
    use cel::Value as Cel;
    match value {
        Cel::Null => Ok(Value::Null),
        Cel::Bool(truth) => Ok(Value::from(*truth)),
        Cel::Int(number) => Ok(Value::from(*number)),
        Cel::UInt(number) => Ok(Value::from(*number)),
        Cel::Float(number) => Number::from_f64(*number)
            .map(Value::Number)
            .ok_or_else(|| format!("{number} is not a finite number")),
        Cel::String(text) => Ok(text.as_str().into()),
        Cel::Timestamp(time) => Ok(time.to_rfc3339().into()),
        Cel::List(items) => items.iter().map(to_json).collect(),
        Cel::Map(table) => table_to_json(table),
        Cel::Opaque(opaque) if let Some(BigInteger(integer)) = opaque.downcast_ref() => {
            let number = parse_number(&integer.to_string());
            Ok(number.ok_or("the integer is out of range")?.into())
        }
        other => Err(format!(
            "the result is of type {}, which JSON cannot hold",
            other.type_of()
        )),
    }
}

/// Keys are taken in order, so that hash order decides neither which error is reported nor which of
/// `1` and `'1'` is kept.
fn table_to_json(table: &cel::objects::Map) -> Result<Value, String> {
    let mut entries: Vec<_> = table.map.iter().collect();
    entries.sort_by_key(|&(key, _)| key);
    let mut object = Map::new();
    for (key, value) in entries {
        let name = match key {
            Key::String(text) => text.to_string(),
            other => other.to_string(),
        };
        object.insert(name, to_json(value)?);
    }
    Ok(Value::Object(object))
}
