//! A JSON value at rest.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// Held as text, since a parsed table takes over 600 bytes and a run may hold 100,000 cases. Stored as the value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PackedJson(Option<Box<str>>);

impl PackedJson {
    pub fn is_null(&self) -> bool {
        self.0.is_none()
    }

    pub fn value(&self) -> Value {
        let parse = |text| {
            serde_json::from_str(text).expect("what was read within the nesting limits reads again")
        };
        self.0.as_deref().map(parse).unwrap_or_default()
    }
}

impl From<Value> for PackedJson {
    fn from(value: Value) -> Self {
        Self((!value.is_null()).then(|| value.to_string().as_str().into()))
    }
}

impl Serialize for PackedJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for PackedJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::from)
    }
}
