//! Oracles, measures and statistics: pure functions of evidence and contract.
//!
//! Other modules go through [`Scorer`]. Inside, each row uses only the rows below it:
//!
//! | Modules | Job |
//! |---|---|
//! | `scorer` | The facade |
//! | `measures`, `calibration`, `coverage`, `diagnostics` | Conclusions about a whole suite |
//! | `trial` | Every check and metric of one trial |
//! | `assertions` | A case's gating checks, by name |
//! | `attribution` | Whether a crash is the target's or the environment's |
//! | `evaluate`, `mismatch`, `metric` | One oracle, or one metric, on one trial |
//! | `question`, `findings` | What judges and programs are asked; planted against reported |
//! | `view`, `matchers` | Expressions on a trial's evidence; values against expectations |
//! | `conditions`, `reads`, `subject_checks`, `verify` | Which checks apply to a case, what they read, and which are about the subject itself; how a `verify` program ended |
//! | `obstacles` | Whether what the sandbox found explains how a program ended |
//! | `score`, `tally`, `metric_table`, `decision`, `quote`, `stats`, `paired_trials`, `sequential` | Shared types and helpers |

mod assertions;
mod attribution;
mod calibration;
mod case_values;
mod conditions;
mod coverage;
mod decision;
mod diagnostics;
mod evaluate;
mod findings;
mod graders;
mod look_alike;
mod matchers;
mod measures;
mod metric;
mod metric_table;
mod mismatch;
mod obstacle_advice;
mod obstacles;
pub mod paired_trials;
mod program_score;
mod question;
mod quote;
mod reads;
mod score;
mod scorer;
pub mod sequential;
pub mod stats;
mod subject_checks;
mod tally;
#[cfg(test)]
mod tests;
mod trial;
mod verify;
mod view;

pub use calibration::judge_oracles;
pub use coverage::AnswerShapes;
pub use measures::{Measures, meets};
pub use metric_table::held_out_metrics;
pub use mismatch::mismatches;
pub use question::{
    Question, QuestionKind,
    calls::{calls_for_case, take_call},
};
pub use reads::{contract_reads, oracle_reads};
pub use score::{AssertionCount, Outcome, TrialScore};
pub use scorer::Scorer;

/// The version of the scoring rules, here and in `stage::score`. It is raised whenever the same evidence and contract
/// would give another outcome.
pub const VERSION: u32 = 2;

/// The first version that differs from this one only in which trials it takes for faults. Results and baselines from
/// then on can still be held to their evidence where there is no fault. Raise it with [`VERSION`] for any other change
/// to verdicts, trial outcomes, probe states or measures.
const SAME_SCORES_SINCE: u32 = 1;

/// Whether today's rules must give the scores that were stored under `version`, wherever neither finds a fault.
pub fn scores_like(version: u32) -> bool {
    (SAME_SCORES_SINCE..=VERSION).contains(&version)
}
