//! Shows results to people and to CI services.
//!
//! The module has three parts, and each imports only from those listed after it:
//!
//! - `views` has one file or folder for each output. A view decides layout and escaping.
//! - `analysis` has what several views say alike: whether the target is good and the evaluation trusted, the first
//!   thing to mend, remarks and transcripts.
//! - `input` has [`Report`], from which every view of a run is made.
//!
//! Nothing here decides a verdict, or whether an evaluation can be trusted. Both are read from the result.
//!
//! # Adding a report
//!
//! 1. Add a file to `views` with a function that takes a [`Report`], as `views/markdown.rs` does. Declare it in
//!    `views/mod.rs`, and re-export it below.
//! 2. Take its wording from `analysis`, so that it agrees with the other reports. It is also written when a command
//!    ends in an error, from a result that has no suites.
//! 3. Escape whatever a user or a target wrote, as the format requires. [`crate::text::inert`] guards only
//!    terminals and CI logs. Read trials only with [`Report::visible_trial`], which keeps the held-out ones closed.
//! 4. Give it a flag in `cli/flags/reports.rs`, and add that to `write` and `paths`, and to `needs_trials` if it reads
//!    trials. List it in `LAUNCH_ONLY_FLAGS` in `cli/commands/mutate.rs`.
//! 5. Describe it in `docs/reports.md` and `docs/commands.md`, and add it to `tests/e2e/reports/inert.rs`.

mod analysis;
mod input;
mod views;

pub use input::{Report, RunReference};
pub use views::{
    Colour, Verbosity, annotations, comparison, explain, html, junit, markdown, mutation,
    optimization, plan, progress, terminal, trend, trial_rows,
};
