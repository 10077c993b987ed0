//! The two smallest results of scoring: a check that was decided, and a value that is missing.

use crate::format::Fault;

/// Whether a check held, with what was seen, in words for a report.
pub struct CheckDecision {
    pub held: bool,
    pub saw: String,
}

/// Why an expression has no usable value on a trial.
#[derive(Clone, Debug)]
pub enum MissingValue {
    /// The evidence lacks it, or has it in the wrong type. That counts against the target.
    BadEvidence(String),
    /// Something other than the target is to blame, so nothing is known either way.
    Fault(Fault),
}
