//! The seven stages, in the order in which a run goes through them.
//!
//! `digest` and `check` make the plan. `trials` is the only stage that launches anything. The other four are pure
//! functions of the sealed plan and the ledger: each gives its answer, or the trials that it still needs. During a run
//! the scheduler launches those and asks again. Afterwards, the same functions read the stored evidence.

pub mod digest;

pub mod check;

pub mod preflight;

pub mod qualify;

pub mod trials;

pub mod score;

pub mod aggregate;
