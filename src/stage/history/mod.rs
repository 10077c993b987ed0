//! Evidence over time: baselines, comparisons and trends.

mod baseline;
mod compare;
mod outline;
mod trend;
mod warnings;

pub(super) use baseline::replay;
pub use baseline::{accept, baseline_path, baselines};
pub use compare::{Change, Comparison, Pair, compare};
pub use outline::{CaseOutline, Outline, differences};
pub use trend::{Series, trend};
