//! What `trialrun init` writes: a starter evaluation for a project's skills, else for its program, else a sample.
//!
//! `starter.rs` has the steps. Each real skill gets a behavioral suite, which is deferred unless an agent is named.
//! Nothing that it writes passes a stand-in off as evidence about a real skill. The fixed texts are in `files/`.

mod agent_runner;
mod behavior_contract;
mod case_file;
mod existing_manifest;
mod pending_files;
mod plugin_suites;
mod program;
mod project_files;
mod sample;
mod skill_runners;
mod skill_suites;
mod skills;
mod starter;
mod subjects;
mod summary;
mod text;

pub use self::{
    agent_runner::AgentChoice,
    starter::{add_to, write},
};
