//! Evaluates AI agents, skills and programs, and proves that the evaluation can fail.

#[doc(hidden)]
pub mod cli;
pub mod digest;
pub mod evidence;
pub mod expr;
pub mod globs;
pub mod layer;
pub mod manifest;
pub mod policy;
pub mod report;
pub mod runner;
pub mod sandbox;
mod schedule;
pub mod score;
pub mod secret;
pub mod stage;
pub mod store;

/// Shows a plain enum by the name that it has in files, so that the two cannot drift apart.
macro_rules! display_as_serialized {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )+};
}
pub(crate) use display_as_serialized;
