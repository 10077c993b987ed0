//! Works out the files that a probe or an edit changes, as a layer over the workspace. Nothing is written to disk.

pub mod committed_files;
pub mod edit;
mod past_bug;
pub mod patch;
pub mod probe;
pub mod probe_layers;
pub mod solution;
mod workspace_file;
