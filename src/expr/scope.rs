//! The variables that expressions and templates see. Each is built on first use.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::PackedJson;

/// The variables that a trial adds to `input` and `data`.
pub const EVIDENCE: [&str; 16] = [
    "stdout",
    "stderr",
    "exit",
    "status",
    "text",
    "json",
    "tools",
    "http",
    "record",
    "usage",
    "duration_ms",
    "files",
    "deleted",
    "steps",
    "verify",
    "denied",
];

/// The source of the variables in [`EVIDENCE`].
pub trait EvidenceVariables: Send + Sync {
    /// The variable at this position of [`EVIDENCE`], or why there is none.
    fn get(&self, position: usize) -> Result<&Value, String>;
    /// The files whose content the evidence could not keep.
    fn oversize_files(&self) -> Vec<&str>;
}

#[derive(Clone, Default)]
pub struct Scope<'a> {
    given: Vec<(&'static str, Given<'a>)>,
    trial: Option<Arc<dyn EvidenceVariables + 'a>>,
}

/// A variable that the caller supplies.
#[derive(Clone)]
pub enum Given<'a> {
    Value(&'a Value),
    PackedJson(&'a PackedJson, Arc<OnceLock<Value>>),
}

impl<'a> From<&'a Value> for Given<'a> {
    fn from(value: &'a Value) -> Self {
        Self::Value(value)
    }
}

impl<'a> From<&'a PackedJson> for Given<'a> {
    fn from(packed: &'a PackedJson) -> Self {
        Self::PackedJson(packed, Arc::default())
    }
}

impl<'a> Scope<'a> {
    /// `input`, `data`, and every one of [`EVIDENCE`] as `trial` gives it.
    pub fn with_evidence(
        input: Given<'a>,
        data: Given<'a>,
        trial: Arc<dyn EvidenceVariables + 'a>,
    ) -> Self {
        Self {
            given: vec![("input", input), ("data", data)],
            trial: Some(trial),
        }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<Given<'a>>) -> Self {
        self.given.retain(|given| given.0 != name);
        self.given.push((name, value.into()));
        self
    }

    /// A variable, or why there is none.
    pub fn get(&self, name: &str) -> Result<&Value, String> {
        if let Some(given) = self.given.iter().find(|given| given.0 == name) {
            return Ok(match &given.1 {
                Given::Value(value) => value,
                Given::PackedJson(packed, unpacked) => unpacked.get_or_init(|| packed.value()),
            });
        }
        match (
            &self.trial,
            EVIDENCE.iter().position(|&known| known == name),
        ) {
            (Some(trial), Some(index)) => trial.get(index),
            _ => Err(format!("there is no variable `{name}` here")),
        }
    }

    /// All variables as one JSON object.
    pub fn to_json(&self) -> Value {
        let names = self.given.iter().map(|given| given.0).chain(EVIDENCE);
        names
            .filter_map(|name| Some((name, self.get(name).ok()?.clone())))
            .collect()
    }

    /// The files whose content the evidence could not keep.
    pub fn oversize_files(&self) -> impl Iterator<Item = &str> {
        self.trial.iter().flat_map(|trial| trial.oversize_files())
    }
}
