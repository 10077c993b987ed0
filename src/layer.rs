//! A set of file changes laid over a workspace: a planted edit, a case's files, a hidden test.

use std::{collections::BTreeMap, sync::Arc};

use crate::digest::{Digest, Hasher};

#[derive(Clone, Debug, PartialEq)]
pub enum FileChange {
    Write { bytes: Arc<[u8]>, executable: bool },
    Link { target: String },
    Remove,
}

/// Keys are workspace paths: relative, `/`-separated, without `.` or `..`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layer(pub BTreeMap<String, FileChange>);

impl Layer {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn write(
        &mut self,
        path: impl Into<String>,
        bytes: impl Into<Arc<[u8]>>,
        executable: bool,
    ) {
        let bytes = bytes.into();
        self.0
            .insert(path.into(), FileChange::Write { bytes, executable });
    }

    /// This layer with `upper` on top of it.
    pub fn under(&self, upper: &Layer) -> Layer {
        let changes = self.0.iter().chain(&upper.0);
        Layer(
            changes
                .map(|(path, change)| (path.clone(), change.clone()))
                .collect(),
        )
    }

    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::default();
        for (path, change) in &self.0 {
            hasher.field(path);
            match change {
                FileChange::Write { bytes, executable } => {
                    hasher.field([0, u8::from(*executable)]).field(bytes)
                }
                FileChange::Link { target } => hasher.field([1]).field(target),
                FileChange::Remove => hasher.field([2]),
            };
        }
        hasher.finish()
    }
}
