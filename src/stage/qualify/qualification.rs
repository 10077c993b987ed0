//! How the search for a probe's witness ended.

use crate::{
    format::{CaseIndex, result::Unqualified},
    ledger::TrialKey,
    oracle::sequential::Count,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Qualification {
    /// Fresh trials on this case are still to say whether the defect is caught.
    Witness(CaseIndex),
    /// Fresh trials with and without the defect have shown that it is caught.
    Confirmed(Confirmation),
    /// The defect changed this case's answer, and the oracles held.
    Unnoticed(CaseIndex),
    Unqualified(Unqualified),
    /// This trial's fault prevented a decision.
    Faulted(TrialKey),
}

/// A witness, with how many of its fresh trials went wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Confirmation {
    pub case: CaseIndex,
    pub planted: Count,
    pub restored: Count,
    /// The limit on trials came first, and the evidence only leans this way.
    pub too_close: bool,
}
