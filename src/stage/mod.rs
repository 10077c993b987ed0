//! The seven stages, and the plan that wires them into a DAG.
//!
//! Every decision is a pure function of the sealed [`Plan`] and the [`Ledger`] of scored trials. While a run goes on,
//! those functions say which trial is needed next; afterwards the same functions give the result.

pub mod admit;
mod aggregate;
mod budget;
mod candidates;
mod check;
mod concerns;
pub mod digest;
mod execute;
mod folder;
pub mod graph;
mod hindrance;
pub mod history;
mod hollow;
mod lab;
mod ledger;
pub mod manual;
mod merge;
pub mod optimize;
mod plan;
mod preflight;
mod qualify;
mod ramp;
mod recall;
mod request;
mod rescore;
pub mod result;
mod score;
pub mod select;
mod stored;
mod strength;
mod trials;

pub use aggregate::{refusal, unlaunched};
pub use check::{Checked, check};
pub use execute::{Event, Interrupt, Observer, Options, Resume, run, run_with};
pub use ledger::{Arm, Ledger, Sheet, TrialKey};
pub use merge::merge;
pub use plan::{Evaluation, Plan};
pub use request::{Purpose, Request, Shard, SplitChoice, Stage};
pub use stored::{Stored, Transcript};
