//! Confinement, workspaces and child processes, on each tier and as each user that this host allows.

mod audit;
mod egress;
pub mod host;
pub mod outer;
mod processes;
mod promises;
mod secrets;
mod snapshot;
mod tiers;
mod workspace;
