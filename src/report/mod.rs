//! Shows results to people and to CI services.
//!
//! The module has three layers, and each imports only from those below it:
//!
//! - `views` has one file or folder for each output. A view decides layout and escaping.
//! - `analysis` has what several views say alike: the two answers, the first gap, remarks and transcripts.
//! - `input` has [`Report`], from which every view of a run is made.
//!
//! Nothing here decides a verdict, or whether an evaluation can be trusted. Both are read from the result.
//!
//! # Adding a report
//!
//! 1. Add a file to `views` with a function that takes a [`Report`], as `views/markdown.rs` does. Declare it in
//!    `views/mod.rs`, and re-export it below.
//! 2. Take its wording from `analysis`, so that it agrees with the other reports.
//! 3. Pass whatever a user or a target wrote through [`crate::text::inert`], or the format's own escaping. Read
//!    trials only with [`Report::visible_trial`], which keeps the held-out ones closed.
//! 4. Give it a flag beside `--markdown` in `cli`, and a row in `docs/reports.md`.

mod analysis;
mod input;
mod views;

pub use input::{Report, RunReference};
pub use views::{
    Colour, Verbosity, annotations, comparison, explain, html, junit, markdown, mutation,
    optimization, plan, progress, terminal, trend,
};
