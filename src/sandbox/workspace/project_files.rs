//! Files of the project in a trial's `HOME`. They are the arm's version, and opening one is opening the project's file.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::Workspace;
use crate::{
    format::Fault,
    layer::FileChange,
    sandbox::{errors::sandbox_fault, file_tree::FileTree},
};

impl Workspace<'_> {
    /// Copies files, as [`FileTree::files_below`] lists them, to a folder below `HOME`.
    pub fn install_in_home(
        &mut self,
        destination: &Path,
        tree: &FileTree,
        files: &BTreeMap<String, String>,
    ) -> Result<(), Fault> {
        for (relative, source) in files {
            let path = below(destination, relative);
            self.write_as_in(tree, source, &path)
                .map_err(sandbox_fault)?;
            self.note_copy(&path, source);
        }
        Ok(())
    }

    /// Brings what the policy's `home` has copied from the real project into line with `tree`.
    pub fn align_home_with(&mut self, tree: &FileTree) -> Result<(), Fault> {
        let root = self.pool.context.project.location.root.clone();
        for (destination, source) in self.policy.home.clone() {
            let source = source.canonicalize().map_err(sandbox_fault)?;
            let Ok(folder) = source.strip_prefix(&root) else {
                continue;
            };
            let folder = folder.to_string_lossy();
            let mut files = FileTree::new(tree.snapshot.clone()).files_below(&folder);
            files.extend(tree.files_below(&folder));
            for (relative, source) in &files {
                let path = below(Path::new(&destination), relative);
                if tree.layer.0.contains_key(source) {
                    self.write_as_in(tree, source, &path)
                        .map_err(sandbox_fault)?;
                }
                self.note_copy(&path, source);
            }
        }
        Ok(())
    }

    fn write_as_in(&mut self, tree: &FileTree, source: &str, path: &Path) -> io::Result<()> {
        let home = self.open_home_for_writing()?;
        let Some(FileChange::Write { bytes, mode }) = tree.file(source) else {
            return home.remove(path);
        };
        self.initial_bytes += bytes.len() as u64;
        home.write(path, &bytes[..], mode.permissions(), SystemTime::now())?;
        if mode.permissions() & 0o100 != 0 {
            self.pool.context.backend.wait_until_executable();
        }
        Ok(())
    }

    fn note_copy(&self, path: &Path, source: &str) {
        self.audit
            .log()
            .copies
            .insert(self.home().join(path), source.into());
    }
}

/// Joining an empty path would add a slash, and a file's name must have none.
fn below(folder: &Path, relative: &str) -> PathBuf {
    folder.join(relative).components().collect()
}
