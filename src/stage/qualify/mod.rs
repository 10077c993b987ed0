//! Stage 4: finds each probe's witness, a case that passes clean, goes wrong with the defect, and passes again
//! without it.

mod candidates;
mod probe_trials;
mod search;

pub use candidates::Candidates;
pub use probe_trials::{ProbeTrials, survey_trials, trials_per_leg};
pub use search::{Qualification, run};
