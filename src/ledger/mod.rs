//! The trials that have been scored so far, which is all that the stages decide from.
//!
//! A [`Ledger`] has one [`EvaluationState`] for each suite on each runner, and that has the [`TrialScores`]. Only a
//! small score is kept for each trial. Its output stays in the evidence log, so memory does not grow with the answers.

mod evaluation;
mod hollow;
mod key;
mod names;
mod run_ledger;
mod scores;
mod scoring;

pub use evaluation::EvaluationState;
pub use hollow::{hollow_conformance, suite_for_hollow_answers};
pub use key::{Arm, Decided, TrialKey};
pub use run_ledger::{Closing, Ledger, TrialDetail};
pub use scores::{Effort, ScoredTrial, TrialScores};
pub use scoring::needs_all_assertions;
