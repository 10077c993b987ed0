//! Stage 6: one evaluation's result, as a pure function of the plan and the ledger.

mod against;
mod assertions;
mod cases;
mod concerns;
mod floors;
mod line_coverage;
mod probes;
mod side_by_side;
mod skill;
mod suite;
#[cfg(test)]
mod tests;
mod trust;
mod verdict;

pub use suite::run;
pub use trust::{accepted_hollow_answer, has_only_blocked_probes, is_blocked};
