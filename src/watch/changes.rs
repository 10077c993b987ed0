//! The edits that have been made to a project since some moment.

use std::collections::BTreeSet;

use crate::text::{count, inert};

#[derive(Default)]
pub struct FileChanges {
    /// The files that were changed, added or removed. Those below the root are named from there.
    pub(super) paths: BTreeSet<String>,
    /// Whether any file was added or removed.
    pub(super) added_or_removed: bool,
    pub(super) manifest_changed: bool,
}

impl FileChanges {
    /// Names the file if there is only one, and otherwise counts them.
    pub fn describe(&self) -> String {
        match self.paths.first() {
            Some(path) if self.paths.len() == 1 => inert(path),
            _ => count(self.paths.len(), "file"),
        }
    }
}
