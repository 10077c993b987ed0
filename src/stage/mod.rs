//! The seven stages, and the plan that wires them into a DAG.
//!
//! Every decision is a pure function of the sealed [`Plan`] and the [`Ledger`] of scored trials. While a run goes on,
//! those functions say which trial is needed next; afterwards the same functions give the result.

pub mod admit;
mod aggregate;
mod budget;
mod candidates;
mod check;
mod concerns;
mod digest;
mod execute;
mod folder;
pub mod graph;
mod hindrance;
pub mod history;
mod hollow;
mod lab;
mod ledger;
pub mod manual;
mod merge;
pub mod mutate;
pub mod optimize;
mod plan;
mod preflight;
mod prompt;
mod qualify;
mod ramp;
mod recall;
mod request;
mod rescore;
pub mod result;
mod score;
mod select;
mod stored;
mod strength;
mod trials;

use std::path::PathBuf;

pub use aggregate::{refusal, unlaunched};
pub use check::{Checked, check};
pub use execute::{Event, Interrupt, Observer, Options, Resume, run, run_with};
pub use ledger::{Arm, Ledger, Sheet, TrialKey};
pub use merge::merge;
pub use plan::{Evaluation, Plan};
pub use request::{Purpose, Request, Shard, SplitChoice, Stage};
pub use stored::{Stored, Transcript};

use crate::{manifest::Defect, store};

/// Why there is no run to give a verdict on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(String),
    #[error("the evaluation has authoring defects")]
    Defects { root: PathBuf, defects: Vec<Defect> },
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Environment(String),
}

impl Error {
    pub fn exit(&self) -> u8 {
        match self {
            Self::Usage(_) => 64,
            Self::Defects { .. } => 10,
            Self::Invalid(_) => 3,
            Self::Environment(_) => 2,
        }
    }
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::Invalid(message) => Self::Invalid(message),
            store::Error::Io { .. } => Self::Environment(error.to_string()),
        }
    }
}
