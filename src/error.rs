//! The one error type. A failing target is a result, never an error.

use std::{fmt::Display, path::PathBuf};

use crate::{exit::Exit, manifest::Diagnostic};

/// Why there is no run to give a verdict on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The manifest cannot be opened, or the request makes no sense for it.
    #[error("{0}")]
    Usage(String),
    /// The manifest or a contract is wrongly written. The places are relative to `root`.
    #[error("the evaluation has authoring defects")]
    Defects {
        root: PathBuf,
        defects: Vec<Diagnostic>,
    },
    /// Stored evidence is absent or altered.
    #[error("{0}")]
    Invalid(String),
    /// trialrun itself could not go on, as on a full disk.
    #[error("{0}")]
    Environment(String),
}

impl Error {
    /// The exit code of a command that ends with this error.
    pub fn exit(&self) -> u8 {
        self.exit_status().code()
    }

    pub(crate) fn no_thread(cause: impl Display) -> Self {
        Self::Environment(format!("cannot start a thread: {cause}; raise `ulimit -u`"))
    }

    pub(crate) fn exit_status(&self) -> Exit {
        match self {
            Self::Usage(_) => Exit::Usage,
            Self::Defects { .. } => Exit::Defective,
            Self::Invalid(_) => Exit::Invalid,
            Self::Environment(_) => Exit::Inconclusive,
        }
    }
}
