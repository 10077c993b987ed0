//! The marks that scoring leaves for `conceal`.

use std::collections::{BTreeMap, BTreeSet};

/// The parts of a suite's result, outside its cases and probes, that come from held-out ones. It is never stored.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HeldOutParts {
    /// Whether `first_fault` is that of a held-out trial.
    pub first_fault: bool,
    /// The measures that only held-out cases declare.
    pub measures: BTreeSet<String>,
    /// What held-out trials add to the counts of skills that were loaded instead.
    pub skills_instead: BTreeMap<String, u32>,
    pub quotes: Vec<HeldOutQuote>,
}

/// Held-out text at the end of a reason or a concern, and what is shown in its place.
#[derive(Clone, Debug, PartialEq)]
pub struct HeldOutQuote {
    pub text: String,
    pub stand_in: String,
}
