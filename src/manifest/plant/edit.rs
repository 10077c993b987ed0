//! Applies an edit, which replaces a text that occurs exactly once in a file.

use std::ops::Range;

use regex::bytes::Regex;

use super::workspace_file::{EditableFile, FileLookup, first_line_ending};
use crate::{
    format::Edit,
    layer::Layer,
    manifest::{parse::text::count_line_feeds, paths, suggest::quoted},
};

/// Applies one edit, keeping the file's mode and line endings.
pub fn apply_edit(edit: &Edit, lookup: FileLookup) -> Result<Layer, String> {
    let path = paths::within_root(&edit.file)?;
    let EditableFile { bytes, mode } = EditableFile::new(&path, lookup(&path))?;
    let old_text = edit.replace.replace("\r\n", "\n");
    let mut new_text = edit.with.replace("\r\n", "\n");
    if old_text.is_empty() {
        return Err("`replace` is empty".into());
    }
    let found = find_only_occurrence(&old_text, &bytes, &path)?;
    if old_text == new_text {
        return Err("`with` is the same as `replace`, so the edit changes nothing".into());
    }
    // The new text takes the ending of the line that it starts on, or else that of the file's first line.
    let ending = first_line_ending(&bytes[found.start..]).or_else(|| first_line_ending(&bytes));
    if ending == Some("\r\n") {
        new_text = new_text.replace('\n', "\r\n");
    }
    let edited = [
        &bytes[..found.start],
        new_text.as_bytes(),
        &bytes[found.end..],
    ]
    .concat();
    let mut layer = Layer::default();
    layer.write(path, edited, mode);
    Ok(layer)
}

/// Finds `text` in the bytes of the file at `path`, where each `\n` of it also matches `\r\n`.
fn find_only_occurrence(text: &str, bytes: &[u8], path: &str) -> Result<Range<usize>, String> {
    let lines: Vec<_> = text.split('\n').map(regex::escape).collect();
    let pattern = Regex::new(&lines.join("\r?\n")).map_err(|_| "`replace` is too long")?;
    let Some(first) = pattern.find(bytes) else {
        let note = if bytes.contains(&0) {
            ", which is not UTF-8 text"
        } else {
            ""
        };
        return Err(format!(
            "{} does not occur in {}{note}",
            quoted(text),
            quoted(path)
        ));
    };
    // Occurrences may overlap, so the search goes on from just after the start of the first. If that starts with
    // `\r\n`, it would match again from its `\n`.
    let step = if first.as_bytes().starts_with(b"\r\n") {
        2
    } else {
        1
    };
    let Some(second) = pattern.find_at(bytes, first.start() + step) else {
        return Ok(first.range());
    };
    let first_line = 1 + count_line_feeds(&bytes[..first.start()]);
    let second_line = 1 + count_line_feeds(&bytes[..second.start()]);
    // `find_iter` counts overlapping occurrences as one.
    let times = pattern.find_iter(bytes).count().max(2);
    Err(format!(
        "{} occurs {times} times in {}, first on lines {first_line} and {second_line}",
        quoted(text),
        quoted(path)
    ))
}
