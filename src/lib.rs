//! Evaluates AI agents, skills and programs, and proves that the evaluation can fail.
//!
//! [`load`] reads a project. [`check`], [`plan`], [`run`] and [`score()`] then do what the commands of those names do.
//! A verdict is data, in a [`RunResult`]; an [`Error`] means that there was no run to judge.
//!
//! ```
//! use trialrun::{Options, Request, Verdict};
//!
//! # let folder = tempfile::tempdir()?;
//! # let root = folder.path();
//! std::fs::write(root.join("shout.sh"), "tr a-z A-Z")?;
//! std::fs::write(root.join("evals.toml"), r#"
//!     schema = 1
//!     runner.local.command = ["sh", "shout.sh"]
//!     suite = [{ id = "shout", contract = "shout.toml", runner = "local" }]
//! "#)?;
//! std::fs::write(root.join("shout.toml"), r#"
//!     schema = 1
//!     case = [{ id = "word", input = "quiz", expect = [{ equals = "QUIZ" }] }]
//!     probe = [{ id = "forgets-z", file = "shout.sh", replace = "a-z A-Z", with = "a-y A-Y" }]
//! "#)?;
//!
//! let project = trialrun::load(root.join("evals.toml"))?;
//! let result = trialrun::run(project, &Request::default(), &Options::default())?;
//! assert_eq!(result.verdict, Verdict::Pass);
//! assert_eq!(result.suites[0].probes[0].state, trialrun::result::ProbeState::Caught);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod api;
mod error;
mod exit;
mod git;
mod init;
mod mutate;
mod schedule;
mod variables;

// Public for the binary, the tests and the benchmarks. They are no part of the library's interface.
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod digest;
#[doc(hidden)]
pub mod expr;
#[doc(hidden)]
pub mod format;
#[doc(hidden)]
pub mod globs;
#[doc(hidden)]
pub mod layer;
#[doc(hidden)]
pub mod manifest;
#[doc(hidden)]
pub mod oracle;
#[doc(hidden)]
pub mod policy;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod runner;
#[doc(hidden)]
pub mod sandbox;
#[doc(hidden)]
pub mod secret;
#[doc(hidden)]
pub mod stage;
#[doc(hidden)]
pub mod store;

pub use api::{Planned, check, load, plan, run, score};
#[doc(inline)]
pub use {
    error::Error,
    format::{Confinement, Conformance, Measured, Place, Tier},
    manifest::{Diagnostic, Project, Severity},
    stage::{
        Interrupt, Options, Request, Resume, Shard, SplitChoice, Stage,
        graph::Launches,
        result::{self, RunResult, Verdict},
    },
};

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryPage;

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
