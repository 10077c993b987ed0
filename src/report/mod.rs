//! Views of a result.

pub mod history;
pub mod mutation;
pub mod optimization;
pub mod plan;
pub mod progress;
pub mod terminal;
pub mod text;
