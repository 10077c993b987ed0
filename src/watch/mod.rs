//! What `run --watch` needs: noticing edits to a project, and finding the suites that they could change.

mod changes;
mod impact;
mod watcher;

pub use changes::FileChanges;
pub use impact::SuiteDependencies;
pub use watcher::FileWatcher;
