//! Finds and reads files in the workspace as the target will see it.

use std::path::Path;

use crate::{digest::Digest, globs, layer::FileChange, sandbox::FileTree};

/// The workspace files that these globs match, each with its digest. A patched file has the digest of the patch.
pub fn matching_files<'a>(tree: &'a FileTree, patterns: &[String]) -> Vec<(&'a str, Digest)> {
    if patterns.is_empty() {
        return Vec::new();
    }
    let globs = globs::path_glob_set(patterns).unwrap_or_default();
    let patched = tree
        .layer
        .0
        .keys()
        .map(|path| (path.as_str(), tree.layer.digest()));
    tree.snapshot
        .files()
        .chain(patched)
        .filter(|(path, _)| globs.is_match(path) || is_named(path, patterns))
        .collect()
}

/// The `subject` digest that a suite would have, if the tree's files were the project's own.
pub fn subject_digest_as_project(tree: &FileTree, subjects: &[String]) -> Digest {
    let globs = globs::path_glob_set(subjects).unwrap_or_default();
    let files = tree.digests().into_iter();
    let matching = files.filter(|(path, _)| globs.is_match(path) || is_named(path, subjects));
    Digest::of_json(&matching.collect::<Vec<_>>())
}

/// Whether a pattern is, letter for letter, the file's path or a folder above it. A real name may look like a glob.
fn is_named(path: &str, patterns: &[String]) -> bool {
    patterns
        .iter()
        .any(|pattern| pattern == "." || Path::new(path).starts_with(pattern))
}

/// A workspace file exactly as it is, line endings and byte-order mark included, if it is UTF-8 text.
pub fn text_of(tree: &FileTree, path: &str) -> Option<String> {
    let FileChange::Write { bytes, .. } = tree.file(path)? else {
        return None;
    };
    let text = str::from_utf8(&bytes).ok()?;
    if text.contains('\0') {
        return None;
    }
    Some(text.to_owned())
}
