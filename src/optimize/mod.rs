//! `optimize`: a proposer rewrites one file, the development cases rank its candidates, and the held-out cases decide.
//!
//! Each measurement is an ordinary run of a patch, so this module has no pipeline of its own. [`search`] runs the
//! rounds. In each, [`pool`] picks a candidate to rewrite, [`prompt`] and [`reply`] talk to the proposer, and
//! [`measure`] runs the new text within the [`budget`]. At the end, [`restore`] undoes the winner's [`losses`] that no
//! case asked for, and [`verdict`] accepts or rejects it.

mod budget;
mod description;
mod goal;
mod losses;
mod measure;
mod measurement;
mod patch;
mod pool;
mod prompt;
mod proposer;
mod reply;
mod restore;
mod result;
mod search;
#[cfg(test)]
mod tests;
mod verdict;

pub use goal::Goal;
pub use result::{Optimization, Round, RunTally, StopReason};
pub use search::optimize;
