//! Workspaces, confinement and child processes. All of trialrun's `unsafe` code is here.
//!
//! A run freezes the project as a [`Snapshot`] and opens one [`Sandbox`] on it. Each trial gets a
//! [`Workspace`], which borrows a slot from the sandbox's pool. A slot is a set of folders with an
//! enclosure around them, cleaned and reused from one trial to the next. The enclosure starts
//! programs within a view of the host, a supervisor holds each program to its limits, and an audit
//! records what the programs opened and were refused.
//!
//! How an enclosure confines is up to the operating system's back end; see `backend`.

mod audit;
mod backend;
mod background;
mod clock;
mod context;
mod dependencies;
mod dirs;
mod effects;
mod egress;
mod errors;
mod file_tree;
mod files;
mod host_features;
mod interpreter;
mod launch;
mod layers;
mod limits;
#[cfg(target_os = "linux")]
mod linux;
mod locking;
mod lookup;
mod lookups;
mod native;
mod obstacles;
mod open;
mod pipes;
mod pool;
mod program;
mod repository;
mod service;
mod setup_output;
mod signals;
mod slot;
mod snapshot;
mod supervisor;
mod system_paths;
#[cfg(test)]
mod tests;
mod toolchain;
mod view;
mod workspace;
mod workspace_files;

pub use self::{
    backend::HostFeature,
    clock::TargetClock,
    file_tree::FileTree,
    files::stamp::last_change,
    host_features::host_features,
    launch::{Launch, ProcessOutput, Termination},
    lookup::{find_program, is_executable},
    lookups::FileUse,
    native::{own_output_files, release_freed_memory},
    open::Sandbox,
    program::locale,
    service::Service,
    signals::is_ignored,
    snapshot::{FileClass, FileScreen, FileSelection, SCREENED_BYTES, Snapshot},
    system_paths::{CREDENTIALS, SYSTEM_FOLDERS},
    workspace::Workspace,
};
