//! Reads a flattened part of a stored type that holds doubles.
//!
//! serde_json keeps numbers as text here, so that integers of any width are exact. What serde buffers for `flatten`,
//! `tag` or `untagged` then gives a double back only to a [`Value`].

use serde::{Deserialize, Deserializer, de::DeserializeOwned, de::Error as _};
use serde_json::Value;

pub fn deserialize<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<T, D::Error> {
    T::deserialize(Value::deserialize(deserializer)?).map_err(D::Error::custom)
}
