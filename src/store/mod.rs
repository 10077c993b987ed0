//! Reads and writes what outlives a run: the `.trialrun` folder, the run folders in it, and their evidence logs.
//! The types that go into these files are in [`crate::format`].

mod binary_files;
mod files;
mod log;
mod project_store;
mod run_folder;
mod syncer;

pub use binary_files::BinaryFiles;
pub use files::{parse_stored, write_whole};
pub use log::{Log, LogOffset, LogReader, LogTail};
pub use project_store::Store;
pub use run_folder::RunFolder;
