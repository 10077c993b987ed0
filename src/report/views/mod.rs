//! The outputs, one file or folder each. `screen` has what those for a terminal share.

pub mod annotations;
pub mod comparison;
pub mod explain;
pub mod html;
pub mod junit;
mod lineup;
pub mod markdown;
pub mod mutation;
pub mod optimization;
pub mod plan;
mod plan_cost;
pub mod progress;
mod screen;
pub mod terminal;
pub mod trend;
pub mod trial_rows;

pub use screen::{Colour, Verbosity};
