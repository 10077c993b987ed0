//! The one stream from which every display of a run in progress is fed.

use crate::{
    ledger::{EvaluationState, Ledger, TrialKey},
    manifest::Diagnostic,
};

pub enum Event<'a> {
    Warning(&'a Diagnostic),
    Note(&'a str),
    /// The plan is sealed, and nothing has been launched yet. The ledger holds what a resumed run already has.
    Planned(&'a Ledger<'a>),
    /// A trial has ended.
    Trial {
        state: &'a EvaluationState<'a>,
        key: TrialKey,
    },
    /// This invocation's cost so far, in US dollars.
    Spent(f64),
}

/// It is called from whichever thread the event happens on.
pub type Observer<'a> = &'a (dyn Fn(Event) + Sync);
