//! How a run is carried out.

use std::path::PathBuf;

use super::Interrupt;

/// How a run is carried out. None of it changes what a trial measures.
#[derive(Clone, Default)]
pub struct Options {
    /// The most trials at once. By default that is the cores for local targets, and 8 for each live runner.
    pub jobs: Option<usize>,
    /// The most starts of the target, retries included.
    pub max_launches: Option<u64>,
    /// Nothing more is started once this many US dollars are spent.
    pub max_cost: Option<f64>,
    /// A run to go on with, launching only what it left unmeasured.
    pub resume: Option<Resume>,
    /// Whether to take earlier runs' trials whose identity is unchanged.
    pub reuse: bool,
    /// Whether the returned result shows held-out details. The stored one never does.
    pub reveal: bool,
    /// Keep a clone of this to stop the run from another thread.
    pub interrupt: Interrupt,
}

/// The folder of the run to go on with.
#[derive(Clone)]
pub struct Resume(pub PathBuf);
