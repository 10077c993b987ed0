//! Applies a unified diff, which can change, create, delete, copy and rename text files.

use diffy::patch_set::{FileMode as PatchMode, FileOperation, FilePatch, ParseOptions, PatchSet};

use super::workspace_file::{EditableFile, FileLookup, first_line_ending};
use crate::{
    layer::{FileChange, FileMode, Layer},
    manifest::{paths, suggest::quoted},
};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Applies a unified diff of any number of files.
pub fn apply_patch(diff: &str, lookup: FileLookup) -> Result<Layer, String> {
    let diff = normalize_diff(diff);
    let is_from_git = diff.lines().any(|line| line.starts_with("diff --git "));
    let options = if is_from_git {
        ParseOptions::gitdiff()
    } else {
        ParseOptions::unidiff()
    };
    let mut workspace = PatchedWorkspace {
        original: lookup,
        changes: Layer::default(),
    };
    for patch in PatchSet::parse_bytes(diff.as_bytes(), options) {
        let patch = patch.map_err(|error| format!("the patch is not a unified diff: {error}"))?;
        workspace.apply(&patch)?;
    }
    let mut changes = workspace.changes;
    changes
        .0
        .retain(|path, change| *change != lookup(path).unwrap_or(FileChange::Remove));
    if changes.is_empty() {
        return Err("the patch changes nothing".into());
    }
    Ok(changes)
}

/// Undoes what saving a diff can do to it: converted line endings, and a lost last line feed.
fn normalize_diff(diff: &str) -> String {
    // A diff of a CRLF file has CRLF only in its hunks. With CRLF even in its headers, it was converted as a whole.
    let was_converted = diff
        .split('\n')
        .any(|line| line.starts_with("+++ ") && line.ends_with('\r'));
    let mut diff = if was_converted {
        diff.replace("\r\n", "\n")
    } else {
        diff.into()
    };
    if !diff.ends_with('\n') {
        diff.push('\n');
    }
    diff
}

/// The workspace with the part of the diff applied that has been read so far.
struct PatchedWorkspace<'a> {
    original: FileLookup<'a>,
    changes: Layer,
}

/// The paths of one file before and after its patch. A new file has no `from`, and a deleted one has no `to`.
struct PatchPaths {
    from: Option<String>,
    to: Option<String>,
}

impl PatchedWorkspace<'_> {
    fn file(&self, path: &str) -> Option<FileChange> {
        let changed = self.changes.0.get(path).cloned();
        changed
            .or_else(|| (self.original)(path))
            .filter(|file| *file != FileChange::Remove)
    }

    fn apply(&mut self, patch: &FilePatch<[u8]>) -> Result<(), String> {
        let PatchPaths { from, to } = self.paths_of(patch)?;
        let name = quoted(to.as_deref().or(from.as_deref()).unwrap_or_default());
        if to != from && to.as_deref().is_some_and(|to| self.file(to).is_some()) {
            return Err(format!("the patch creates {name}, which exists"));
        }
        let old = match &from {
            Some(from) => EditableFile::new(from, self.file(from))?,
            None => EditableFile::default(),
        };
        let Some(hunks) = patch.patch().as_text() else {
            return Err(format!("the patch to {name} is binary"));
        };
        let new_bytes = apply_hunks(&old.bytes, hunks)
            .map_err(|error| format!("the patch does not apply to {name}: {error}"))?;

        // A file that keeps its name is removed here and written again below.
        if let Some(from) = from
            && !patch.operation().is_copy()
        {
            self.changes.0.insert(from, FileChange::Remove);
        }
        if let Some(to) = to {
            let mode = match patch.new_mode() {
                Some(PatchMode::Symlink | PatchMode::Gitlink) => {
                    return Err(format!("{name} is not a plain file"));
                }
                Some(PatchMode::Executable) => FileMode::Executable,
                Some(_) => FileMode::Plain,
                None => old.mode,
            };
            self.changes.write(to, new_bytes, mode);
        }
        Ok(())
    }

    fn paths_of(&self, patch: &FilePatch<[u8]>) -> Result<PatchPaths, String> {
        Ok(match patch.operation() {
            FileOperation::Create(to) => PatchPaths {
                from: None,
                to: Some(header_path(to, "b/")?),
            },
            FileOperation::Delete(from) => PatchPaths {
                from: Some(header_path(from, "a/")?),
                to: None,
            },
            FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => PatchPaths {
                from: Some(header_path(from, "")?),
                to: Some(header_path(to, "")?),
            },
            FileOperation::Modify { original, modified } => {
                let path = self.modified_path(original, modified)?;
                PatchPaths {
                    from: Some(path.clone()),
                    to: Some(path),
                }
            }
        })
    }

    /// Chooses between the two names of a changed file. `diff -u x.orig x` and `diff -u x x.new` both mean the one
    /// that exists.
    fn modified_path(&self, original: &[u8], modified: &[u8]) -> Result<String, String> {
        let prefix = if original.starts_with(b"a/") {
            "b/"
        } else {
            ""
        };
        match header_path(modified, prefix) {
            Ok(path) if self.file(&path).is_some() => Ok(path),
            _ => header_path(original, "a/"),
        }
    }
}

/// Reads a path from a diff's header, without the `prefix` that git gives it.
fn header_path(bytes: &[u8], prefix: &str) -> Result<String, String> {
    let written = String::from_utf8_lossy(bytes);
    let path = paths::within_root(written.strip_prefix(prefix).unwrap_or(&written))?;
    if path.is_empty() {
        return Err("a path in the patch names no file".into());
    }
    Ok(path)
}

/// Applies hunks to a file's bytes. Where they do not fit as they are, they are fitted to the text without its
/// byte-order mark and CRLF, and both are put back afterwards.
fn apply_hunks(old: &[u8], hunks: &diffy::Patch<[u8]>) -> Result<Vec<u8>, diffy::ApplyError> {
    let error = match diffy::apply_bytes(old, hunks) {
        Ok(new) => return Ok(new),
        Err(error) => error,
    };
    let body = old.strip_prefix(BYTE_ORDER_MARK).unwrap_or(old);
    let mark = &old[..old.len() - body.len()];
    let Ok(text) = str::from_utf8(body) else {
        return Err(error);
    };
    let new = diffy::apply_bytes(text.replace("\r\n", "\n").as_bytes(), hunks)?;
    let ending = first_line_ending(body).unwrap_or("\n");
    let new = String::from_utf8_lossy(&new)
        .replace("\r\n", "\n")
        .replace('\n', ending);
    Ok([mark, new.as_bytes()].concat())
}
