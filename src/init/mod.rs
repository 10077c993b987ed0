//! What `trialrun init` writes: a starter evaluation for a project's skills, else for its program, else a sample.
//!
//! `starter.rs` has the steps. For real skills it writes one suite that checks their files and needs no model, and for
//! each skill a behavioral suite, which is deferred unless an agent is named. Nothing that it writes passes a stand-in
//! off as evidence about a real skill. The fixed texts are in `files/`.

mod agent_runner;
mod behavior_contract;
mod behavior_suite;
mod case_file;
mod pending_files;
mod program;
mod project_files;
mod sample;
mod skill_files_suite;
mod skills;
mod starter;
mod subjects;
mod summary;
mod text;

pub use self::{agent_runner::AgentChoice, starter::write};
