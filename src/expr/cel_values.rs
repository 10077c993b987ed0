//! Converts between JSON and CEL values.

use std::{
    any::Any,
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use cel::{
    common::{
        types::{
            self, CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString,
            CelUInt, Type,
        },
        value::{BuiltinRef, Val},
    },
    objects::Key,
};
use serde_json::{Map, Number, Value};

/// Strings are borrowed. Integers are signed where they fit, so that `json.n + 1` works.
pub fn to_cel(value: &Value) -> Box<dyn Val + '_> {
    convert(value, &CelString::from)
}

pub fn to_owned_cel<'v>(value: &Value) -> Box<dyn Val + 'v> {
    convert(value, &|text: &str| CelString::from(text.to_owned()))
}

fn convert<'a, 'v>(
    value: &'a Value,
    string: &impl Fn(&'a str) -> CelString<'v>,
) -> Box<dyn Val + 'v> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(truth) => Box::new(CelBool::from(*truth)),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(signed), _) => Box::new(CelInt::from(signed)),
            (_, Some(large)) => Box::new(CelUInt::from(large)),
            _ => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Value::String(text) => Box::new(string(text)),
        Value::Array(items) => Box::new(CelList::from(
            items
                .iter()
                .map(|item| convert(item, string))
                .collect::<Vec<_>>(),
        )),
        Value::Object(table) => {
            let entries = table
                .iter()
                .map(|(key, value)| (CelMapKey::String(string(key)), convert(value, string)));
            Box::new(CelMap::from(entries.collect::<HashMap<_, _>>()))
        }
    }
}

pub fn to_json(value: &cel::Value) -> Result<Value, String> {
    use cel::Value as Cel;
    Ok(match value {
        Cel::Null => Value::Null,
        Cel::Bool(truth) => (*truth).into(),
        Cel::Int(number) => (*number).into(),
        Cel::UInt(number) => (*number).into(),
        Cel::Float(number) => Number::from_f64(*number)
            .ok_or_else(|| format!("{number} is not a finite number"))?
            .into(),
        Cel::String(text) => text.as_str().into(),
        Cel::Timestamp(time) => time.to_rfc3339().into(),
        Cel::List(items) => items.iter().map(to_json).collect::<Result<_, _>>()?,
        Cel::Map(table) => {
            let name = |key: &Key| {
                if let Key::String(text) = key {
                    text.to_string()
                } else {
                    key.to_string()
                }
            };
            let mut entries: Vec<_> = table.map.iter().collect();
            entries.sort_by_key(|entry| entry.0);
            let entries = entries
                .into_iter()
                .map(|(key, value)| Ok((name(key), to_json(value)?)));
            Value::Object(entries.collect::<Result<_, String>>()?)
        }
        other => {
            return Err(format!(
                "the result is of type {}, which JSON cannot hold",
                other.type_of()
            ));
        }
    })
}

/// Notices when an expression looks at the content of a file that the evidence did not keep.
#[derive(Clone, Debug, Default)]
pub struct Unkept(Arc<Mutex<Option<String>>>);

impl Unkept {
    pub fn files<'v>(
        &self,
        files: &'v Map<String, Value>,
        oversize: BTreeSet<&str>,
    ) -> Box<dyn Val + 'v> {
        let entries = files.iter().map(|(path, content)| {
            let content: Box<dyn Val + 'v> = match oversize.contains(path.as_str()) {
                true => Box::new(Tripwire {
                    path: path.clone(),
                    unkept: self.clone(),
                }),
                false => to_cel(content),
            };
            (CelMapKey::String(path.as_str().into()), content)
        });
        Box::new(CelMap::from(entries.collect::<HashMap<_, _>>()))
    }

    pub fn needed(&self) -> Option<String> {
        self.0.lock().ok()?.take()
    }
}

/// Stands for such content. Every use of a value asks for its type, compares it or downcasts it.
#[derive(Clone, Debug)]
struct Tripwire {
    path: String,
    unkept: Unkept,
}

impl Tripwire {
    fn trip<T>(&self, answer: T) -> T {
        if let Ok(mut needed) = self.unkept.0.lock() {
            needed.get_or_insert_with(|| self.path.clone());
        }
        answer
    }
}

impl Val for Tripwire {
    fn get_type(&self) -> &Type {
        self.trip(Self::cel_type())
    }

    fn cel_type() -> &'static Type {
        &types::NULL_TYPE
    }

    fn equals(&self, _: &dyn Val) -> bool {
        self.trip(false)
    }

    fn as_any(&self) -> Option<&dyn Any> {
        self.trip(None)
    }

    fn as_builtin<'b, 'v>(&'b self) -> BuiltinRef<'b, 'v>
    where
        Self: 'v,
    {
        self.trip(BuiltinRef::Other)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(self.clone())
    }
}
