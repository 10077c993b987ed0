//! Stage 4: finds each probe's witness, a case that passes clean, goes wrong with the defect, and passes again
//! without it.

mod candidates;
mod fixed_search;
mod probe_trials;
mod qualification;
mod sequential_search;

pub use candidates::Candidates;
pub use probe_trials::{ProbeTrials, survey_trials, trials_per_leg};
pub use qualification::{Confirmation, Qualification};
pub use sequential_search::most_launches as most_sequential_launches;

use crate::ledger::Decided;

/// The stage itself, for one probe. A hollow answer is the same every time, so there is no noise to outlast.
pub fn run(trials: &ProbeTrials) -> Decided<Qualification> {
    if trials.state.evaluation.is_sequential() && !trials.probe.is_hollow() {
        sequential_search::run(trials)
    } else {
        fixed_search::run(trials)
    }
}
