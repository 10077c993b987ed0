//! The variables that expressions and templates see. Each is built on first use.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::packed::PackedJson;

/// The variables that a trial adds to `input` and `data`. Those that describe a single turn come first.
pub const EVIDENCE: [&str; 18] = [
    "stdout",
    "stderr",
    "exit",
    "status",
    "text",
    "reasoning",
    "json",
    "tools",
    "mock_calls",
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

/// The variables that describe a turn, up to `duration_ms`. Each entry of `steps` has them too.
pub const TURN_VARIABLES: &[&str] = EVIDENCE.split_at(13).0;

/// The source of the variables in [`EVIDENCE`]. It is a trait so that this module need not know the
/// stored form of evidence.
pub trait EvidenceVariables: Send + Sync {
    /// The variable at this position of [`EVIDENCE`], or why there is none.
    fn get(&self, position: usize) -> Result<&Value, String>;
    /// The files whose content the evidence could not keep.
    fn oversize_files(&self) -> Vec<&str>;
    fn gaps(&self) -> Vec<EvidenceGap<'_>>;
}

/// A part of one turn's evidence that the runner did not measure.
pub struct EvidenceGap<'a> {
    /// A variable or a key in it, such as `usage.cost`.
    pub path: &'a str,
    pub cause: &'a str,
    /// Whether the turn is seen only through `steps`, as an earlier one is by a step's oracles.
    pub is_only_in_steps: bool,
}

/// A set of named JSON values. Clones share whatever has been built so far.
#[derive(Clone, Default)]
pub struct Scope<'a> {
    /// The variables that the caller supplied. They hide evidence variables of the same name.
    supplied: Vec<(&'static str, ScopeValue<'a>)>,
    evidence: Option<Arc<dyn EvidenceVariables + 'a>>,
}

/// The value of a variable that the caller supplies.
#[derive(Clone)]
pub enum ScopeValue<'a> {
    Parsed(&'a Value),
    /// It is parsed only if something reads it.
    Packed {
        packed: &'a PackedJson,
        parsed: Arc<OnceLock<Value>>,
    },
}

impl ScopeValue<'_> {
    pub fn get(&self) -> &Value {
        match self {
            Self::Parsed(value) => value,
            Self::Packed { packed, parsed } => parsed.get_or_init(|| packed.value()),
        }
    }
}

impl<'a> From<&'a Value> for ScopeValue<'a> {
    fn from(value: &'a Value) -> Self {
        Self::Parsed(value)
    }
}

impl<'a> From<&'a PackedJson> for ScopeValue<'a> {
    fn from(packed: &'a PackedJson) -> Self {
        Self::Packed {
            packed,
            parsed: Arc::default(),
        }
    }
}

impl<'a> Scope<'a> {
    /// A scope with `input`, `data` and every variable of [`EVIDENCE`].
    pub fn with_evidence(
        input: ScopeValue<'a>,
        data: ScopeValue<'a>,
        evidence: Arc<dyn EvidenceVariables + 'a>,
    ) -> Self {
        Self {
            supplied: vec![("input", input), ("data", data)],
            evidence: Some(evidence),
        }
    }

    /// Adds a variable, or replaces the one of that name.
    pub fn with(mut self, name: &'static str, value: impl Into<ScopeValue<'a>>) -> Self {
        self.supplied.retain(|(other, _)| *other != name);
        self.supplied.push((name, value.into()));
        self
    }

    /// A variable's value, or why there is none.
    pub fn get(&self, name: &str) -> Result<&Value, String> {
        if let Some((_, value)) = self.supplied.iter().find(|(other, _)| *other == name) {
            return Ok(value.get());
        }
        if let Some(evidence) = &self.evidence
            && let Some(position) = EVIDENCE.iter().position(|&other| other == name)
        {
            return evidence.get(position);
        }
        Err(format!("there is no variable `{name}` here"))
    }

    /// All variables that have a value, as one JSON object.
    pub fn to_json(&self) -> Value {
        let supplied_names = self.supplied.iter().map(|(name, _)| *name);
        let mut object = serde_json::Map::new();
        for name in supplied_names.chain(EVIDENCE) {
            if let Ok(value) = self.get(name) {
                object.insert(name.into(), value.clone());
            }
        }
        Value::Object(object)
    }

    pub(super) fn gaps(&self) -> impl Iterator<Item = EvidenceGap<'_>> {
        self.evidence.iter().flat_map(|evidence| evidence.gaps())
    }

    /// The files whose content the evidence could not keep.
    pub fn oversize_files(&self) -> impl Iterator<Item = &str> {
        self.evidence
            .iter()
            .flat_map(|evidence| evidence.oversize_files())
    }
}
