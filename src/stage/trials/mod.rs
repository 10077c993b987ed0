//! Stage 5: performs one trial of any arm, and puts its evidence in the log and its score in the ledger.
//!
//! [`Sample`] decides how many trials each case gets, and the other stages which more they need. All of those come here,
//! so this is the only stage that launches
//! a target or asks a judge.

mod arm_comparison;
mod ask;
mod budget;
mod cache;
mod identity;
mod observe;
mod perform;
mod redact;
mod runners;
mod sample;
mod scaffold;
pub mod second_arm;
mod setups;
mod skill_use;
mod stagger;
mod trial;
mod turns;
mod untouched_runs;
mod user;
mod verify;

pub use arm_comparison::ArmComparison;
pub use budget::Budget;
pub use cache::TrialCache;
pub use perform::run;
pub use runners::Runners;
pub use sample::Sample;
pub use setups::Setups;
pub use trial::TrialContext;
pub use untouched_runs::UntouchedRuns;
