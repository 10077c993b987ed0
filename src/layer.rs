//! A set of file changes laid over a workspace: a planted edit, a case's files, a hidden test.

use std::{collections::BTreeMap, sync::Arc};

use crate::digest::{Digest, Hasher};

/// All that a workspace keeps of a file's permissions, as git does.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum FileMode {
    // Digests include these numbers.
    #[default]
    Plain = 0,
    Executable = 1,
}

impl FileMode {
    /// A file counts as executable if its owner may run it.
    pub fn of_permissions(bits: u32) -> Self {
        if bits & 0o100 == 0 {
            Self::Plain
        } else {
            Self::Executable
        }
    }

    pub fn permissions(self) -> u32 {
        match self {
            Self::Plain => 0o644,
            Self::Executable => 0o755,
        }
    }
}

/// What a layer does to one path.
#[derive(Clone, Debug, PartialEq)]
pub enum FileChange {
    Write { bytes: Arc<[u8]>, mode: FileMode },
    Link { target: String },
    Remove,
}

/// File changes by workspace path. Paths are relative, `/`-separated and without `.` or `..`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layer(pub BTreeMap<String, FileChange>);

impl Layer {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn write(&mut self, path: impl Into<String>, bytes: impl Into<Arc<[u8]>>, mode: FileMode) {
        let bytes = bytes.into();
        self.0
            .insert(path.into(), FileChange::Write { bytes, mode });
    }

    /// This layer with `upper` on top of it. Where both change a path, `upper` wins.
    pub fn with_layer(&self, upper: &Layer) -> Layer {
        let mut changes = self.0.clone();
        for (path, change) in &upper.0 {
            changes.insert(path.clone(), change.clone());
        }
        Layer(changes)
    }

    /// Identifies the changes. Runs store this digest, so what goes into it must not change.
    pub fn digest(&self) -> Digest {
        const WRITE: u8 = 0;
        const LINK: u8 = 1;
        const REMOVE: u8 = 2;

        let mut hasher = Hasher::default();
        for (path, change) in &self.0 {
            hasher.field(path);
            match change {
                FileChange::Write { bytes, mode } => {
                    hasher.field([WRITE, *mode as u8]).field(bytes)
                }
                FileChange::Link { target } => hasher.field([LINK]).field(target),
                FileChange::Remove => hasher.field([REMOVE]),
            };
        }
        hasher.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_that_runs_store_is_fixed() {
        let mut layer = Layer::default();
        layer.write("bin/run", &b"echo hi"[..], FileMode::Executable);
        layer.write("notes.txt", &b""[..], FileMode::Plain);
        let target = "notes.txt".into();
        layer.0.insert("latest".into(), FileChange::Link { target });
        layer.0.insert("old".into(), FileChange::Remove);
        assert_eq!(
            layer.digest().hex(),
            "453ee686b292c054b11d35a49e68629a984cde08d255dcd929714dceabacfc69"
        );
    }
}
