//! Stage 5: performs one trial of any arm, and puts its evidence in the log and its score in the ledger.
//!
//! The other stages decide which trials are needed. All of those come here, so this is the only stage that launches
//! a target or asks a judge.

mod ask;
mod budget;
mod cache;
mod identity;
mod observe;
mod perform;
mod redact;
mod runners;
mod setups;
mod stagger;
mod trial;
mod untouched_runs;
mod verify;

pub use budget::Budget;
pub use cache::TrialCache;
pub use perform::run;
pub use runners::Runners;
pub use setups::Setups;
pub use trial::TrialContext;
pub use untouched_runs::UntouchedRuns;
