//! What there is to say about a run, worded once for all the views.

pub mod answers;
mod assertions;
pub mod changes;
mod commands;
pub mod first_gap;
pub mod gap;
pub mod lineup;
pub mod overview;
pub mod remarks;
mod repairs;
pub mod second_arm;
mod skill;
pub mod suites;
pub mod transcript;
