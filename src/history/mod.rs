//! Runs over time: reading stored runs back, scoring them again, merging shards, baselines, comparisons and trends.

mod baseline;
mod case_pairing;
mod compare;
#[cfg(test)]
mod compare_tests;
mod difference;
mod earlier_answers;
mod labels;
mod launch_price;
mod merge;
mod outcomes;
mod outline;
mod reach;
mod reads;
mod replay;
mod rescore;
mod second_arms;
mod since;
mod staleness;
mod stored_run;
mod trend;
mod warnings;

pub use baseline::{accept, baseline_path, baselines};
pub use compare::{Comparison, SuiteComparison, compare};
pub use difference::differences;
pub use earlier_answers::{add_answers_of_baselines, add_answers_of_run};
pub use labels::add_labels;
pub use launch_price::{LaunchPrice, launch_prices, recent_price};
pub use merge::merge;
pub use outline::outlines;
pub use reach::NamedInputs;
pub use reads::{OpenedFiles, names_of, opened_files};
pub use replay::replay_baselines;
pub use rescore::{current_plan, score_under};
pub use second_arms::add_second_arms;
pub use since::skip_unreached;
pub use stored_run::{ScoredRun, StoredRun};
pub use trend::{TrendSeries, recent_outlines, trend};
