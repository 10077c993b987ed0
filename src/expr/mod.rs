//! The small languages that users write: CEL, templates, regular expressions and JSON Schema.
//! Each value is compiled when it is made, cheap to clone, and stored as its source.

mod answer;
mod cel_functions;
mod cel_tree;
mod cel_values;
mod compare;
mod expression;
mod packed;
mod pattern;
#[cfg(test)]
mod properties;
mod scope;
mod template;
#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

pub use answer::json_of;
pub use cel_tree::{EVERY_ITEM, ONE_ITEM, VariableRead};
pub use compare::{kind_of, pair_up, same, subset};
pub use expression::{Expr, NoValue};
pub use packed::PackedJson;
pub use pattern::{Pattern, Schema};
pub use scope::{EVIDENCE, EvidenceVariables, Given, Scope};
use serde_json::Value;
pub use template::{FileReader, Template};

/// The prompt for an input when there is no template: a string as it is, anything else as JSON.
pub fn prompt_for(input: &Value) -> String {
    input
        .as_str()
        .map_or_else(|| input.to_string(), str::to_owned)
}

/// Compiles each distinct source once.
struct Compiled<T>(Mutex<Option<HashMap<String, Arc<T>>>>);

impl<T> Compiled<T> {
    /// Patterns can be built from answers, so the cache must not grow with the run.
    const CAPACITY: usize = 1024;

    const fn new() -> Self {
        Self(Mutex::new(None))
    }

    fn get(
        &self,
        source: &str,
        compile: impl FnOnce() -> Result<T, String>,
    ) -> Result<Arc<T>, String> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = lock().get_or_insert_default().get(source) {
            return Ok(known.clone());
        }
        let compiled = Arc::new(compile()?);
        let mut guard = lock();
        let cache = guard.get_or_insert_default();
        if cache.len() >= Self::CAPACITY {
            cache.clear();
        }
        cache.insert(source.into(), compiled.clone());
        Ok(compiled)
    }
}

/// Compares, shows and stores a compiled value as its source.
macro_rules! stands_for_its_source {
    ($name:ty, $source:ty, $compile:expr) => {
        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.source() == other.source()
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Debug::fmt(self.source(), f)
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serde::Serialize::serialize(self.source(), serializer)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <$source as serde::Deserialize>::deserialize(deserializer)
                    .and_then(|source| $compile(source).map_err(serde::de::Error::custom))
            }
        }
    };
}

stands_for_its_source!(Expr, String, |source: String| Expr::new(&source));
stands_for_its_source!(Template, String, |source: String| Template::new(&source));
stands_for_its_source!(Pattern, String, |source: String| Pattern::new(&source));
stands_for_its_source!(Schema, Value, Schema::new);
