//! Builds the DAG of a planned run, and executes it.

mod event;
mod execute;
mod forecast;
mod graph;
mod interrupt;
mod judge_forecast;
mod nodes;
mod options;
mod resume;

pub use event::{Event, Observer};
pub use execute::{FinishedRun, execute, require_prices};
pub use forecast::{Launches, forecast};
pub use graph::{DagNode, Graph};
pub use interrupt::Interrupt;
pub use judge_forecast::{JudgeCalls, forecast_judge_calls};
pub use options::{Options, Resume};
