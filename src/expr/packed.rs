//! A JSON value that takes little memory while it is not in use.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// A JSON value held as text, since a parsed table takes over 600 bytes and a run may hold 100,000
/// cases. `null` needs no allocation. It serialises as the value, not as a string.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PackedJson(Option<Box<str>>);

impl PackedJson {
    pub fn is_null(&self) -> bool {
        self.0.is_none()
    }

    /// Parses the text anew on every call.
    pub fn value(&self) -> Value {
        let Some(text) = &self.0 else {
            return Value::Null;
        };
        serde_json::from_str(text).expect("what was read within the nesting limits reads again")
    }
}

impl From<Value> for PackedJson {
    fn from(value: Value) -> Self {
        if value.is_null() {
            return Self(None);
        }
        Self(Some(value.to_string().as_str().into()))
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
