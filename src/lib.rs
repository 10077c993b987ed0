//! Evaluates AI agents, skills and programs, and proves that the evaluation can fail.
//!
//! [`load`] reads a project. [`check`], [`plan`], [`run()`] and [`score()`] then do what the commands of those names do.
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

// Every type that a user can meet must be one that they can name.
#![warn(unnameable_types)]

mod admit;
mod api;
mod ci;
mod cli;
mod command_line;
mod digest;
mod driver;
mod error;
mod exit;
mod expr;
mod figures;
mod format;
mod git;
mod globs;
mod history;
mod import_errors;
mod init;
mod layer;
mod ledger;
mod manifest;
mod manual;
mod mutate;
mod optimize;
mod oracle;
mod policy;
mod report;
mod run;
mod runner;
mod sandbox;
mod schedule;
mod secret;
mod stage;
mod store;
mod text;
mod variables;
mod watch;

pub use crate::{
    api::{Planned, check, load, plan, run, score},
    error::Error,
    format::{
        Confinement, Conformance, Measured, MutationScope, Place, Request, Shard, SplitChoice,
        Stage, Tier,
        result::{self, RunResult, Verdict},
    },
    manifest::{Diagnostic, Project, Severity},
    run::{Interrupt, Launches, Options, Resume},
};

// The binary's whole work. It is no part of the library's interface.
#[doc(hidden)]
pub use cli::main as command_line_main;

#[cfg(test)]
#[path = "../tests/e2e/skip.rs"]
mod skip;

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
