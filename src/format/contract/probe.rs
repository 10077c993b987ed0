//! Planted defects.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Edit, Oracle, Split};
use crate::format::Place;

/// A defect that is planted on purpose, to show that the evaluation can fail.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    pub id: String,
    pub place: Place,
    pub class: ProbeClass,
    /// The ids or globs of the cases that may witness it. With none, any case of its split may.
    pub cases: Vec<String>,
    pub covers: Vec<String>,
    pub split: Split,
    #[serde(rename = "way")]
    pub kind: ProbeKind,
    /// An oracle that recognises this very defect, so that another failure does not count as its catch.
    pub signature: Option<Oracle>,
}

impl Probe {
    /// The runner that has the defect, if that is how the probe goes wrong.
    pub fn runner(&self) -> Option<&String> {
        match &self.kind {
            ProbeKind::Runner(name) => Some(name),
            _ => None,
        }
    }

    /// Whether it supplies a wrong answer itself, and so needs no launch of the target.
    pub fn is_hollow(&self) -> bool {
        matches!(self.kind, ProbeKind::Hollow { .. })
    }

    /// The simple check that a hollow answer is meant to get past.
    pub fn naive(&self) -> Option<&Oracle> {
        match &self.kind {
            ProbeKind::Hollow { naive, .. } => naive.as_deref(),
            _ => None,
        }
    }
}

/// What a probe tests. Each class has its own floor, except that every canary must be caught.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum ProbeClass {
    Defect,
    ZeroAction,
    Gameability,
    Canary,
}

/// How a probe makes the target go wrong.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProbeKind {
    Edit(Edit),
    /// The diff's text, whether the contract gave it inline or as a path.
    Patch(String),
    /// A git commit that fixed a real bug, which is planted by undoing it.
    FixedBy(String),
    /// Another runner, which has the defect.
    Runner(String),
    /// `files` maps a path to its content. A table given as `answer` is held as its JSON text.
    Hollow {
        answer: String,
        files: BTreeMap<String, String>,
        naive: Option<Box<Oracle>>,
    },
}

crate::display_as_serialized!(ProbeClass);
