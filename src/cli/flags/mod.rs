//! The groups of flags that several commands share.

mod global;
mod launch;
mod reports;
mod selection;
mod shard;

pub use global::GlobalFlags;
pub use launch::LaunchFlags;
pub use reports::ReportFlags;
pub use selection::SelectionFlags;
pub use shard::parse_shard;
