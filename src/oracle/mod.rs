//! Oracles, measures and statistics: pure functions of evidence and contract.

mod assessment;
mod calibration;
mod coverage;
mod crash;
mod defects;
mod ending;
mod evaluate;
mod findings;
mod judge;
mod matcher;
mod measures;
mod question;
mod shapes;
pub mod stats;
mod tally;
#[cfg(test)]
mod tests;
mod trial;
mod uses;

use std::collections::BTreeMap;

pub use measures::Measures;
pub use question::{Question, QuestionKind};
pub use shapes::Shapes;
pub use tally::Tally;

use crate::{
    digest::Digest,
    format::{Check, Contract, Fault, Suite},
};

/// Raised whenever the same evidence and contract would score differently.
pub const VERSION: u32 = 1;

/// One trial, scored. A run keeps 100,000 of these in memory.
#[derive(Clone, Debug)]
pub struct TrialScore {
    pub outcome: Outcome,
    /// Of the answer: text, exit, status, tool calls and files of every turn, but no timings.
    pub answer: Digest,
    /// Of which oracles held.
    pub checks: u64,
    /// Of the value of `stable`; zero where it has none.
    pub stable: u64,
    /// Its part in each metric, ungated oracle, `recall` and `clean_precision`.
    pub tallies: Box<[Tally]>,
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Passed,
    /// The first gating check that failed.
    Failed(Box<Check>),
    Fault(Box<Fault>),
}

/// Scores trials of one suite. Shared between threads.
pub struct Scorer<'a> {
    pub suite: &'a Suite,
    pub contract: &'a Contract,
    /// Everything that trials are tallied for, by name.
    gauges: BTreeMap<&'a str, tally::Gauge>,
    /// The contract's `artifacts`, each with its glob if it is one.
    artifacts: Vec<(&'a str, Option<globset::GlobSet>)>,
}

impl<'a> Scorer<'a> {
    pub fn new(suite: &'a Suite, contract: &'a Contract) -> Self {
        let glob = |path: &String| crate::globs::globs(std::slice::from_ref(path)).ok();
        Self {
            suite,
            contract,
            gauges: tally::gauges(suite, contract),
            artifacts: contract
                .artifacts
                .iter()
                .map(|path| (path.as_str(), glob(path)))
                .collect(),
        }
    }
}
