//! Stage 1: fixes what the target may see, and takes the digests that identify each suite.
//!
//! From here on the project's files are read from the snapshot, so an edit during a run does not reach it.

mod answer_copies;
mod files;
mod host;
mod project;
mod screen;
mod snapshot;
mod suite;

pub use files::{matching_files, subject_digest_as_project, text_of};
pub use host::{
    command_files_digest, host_paths, local_host_digest, outside_programs_digest,
    portable_host_digest,
};
pub use project::{DigestedProject, RunClock, blocks, run, run_on};
pub use snapshot::{SnapshotMode, inlined_files, inlined_or_edited, take_snapshot};
pub use suite::{digest_of_no_files, sent_digest, verify_digest};
