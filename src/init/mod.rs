//! What `trialrun init` writes: a starter evaluation for a project's skills, else for its program, else a sample.
//!
//! `starter.rs` has the steps. Each real skill gets a behavioral suite, and a routing one if it has a trigger set.
//! They are deferred unless an agent is named.
//! Nothing that it writes passes a stand-in off as evidence about a real skill. The fixed texts are in `files/`.

mod agent_runner;
mod behavior_contract;
mod case_file;
mod existing_manifest;
mod pending_files;
mod plugin_suites;
mod program;
mod project_files;
pub mod promptfoo;
mod sample;
mod skill_runners;
mod skill_suites;
mod skills;
mod starter;
mod subjects;
mod summary;
mod text;
mod trigger_sets;
mod trigger_suites;

pub use self::{
    agent_runner::AgentChoice,
    starter::{add_to, write},
};
