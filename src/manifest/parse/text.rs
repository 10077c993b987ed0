//! Reads files as text within limits, with the diagnostics that every format shares.

use std::{
    io::{self, Read},
    path::Path,
    sync::Arc,
};

use crate::{
    format::{DEPTH_LIMIT, Place},
    manifest::{diagnostic::Diagnostic, files},
};

/// Reads all of a file's text, with its line endings as they are. `limit` counts bytes after unzipping.
pub fn read(root: &Path, file: &Arc<str>, limit: u64) -> Result<String, Diagnostic> {
    let place = Place::line(file, 1);
    let mut bytes = Vec::new();
    files::open_decoded(&root.join(&**file))
        .and_then(|text| text.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| unreadable(&place, &error))?;
    if bytes.len() as u64 > limit {
        return Err(too_large(&place, "the file", limit));
    }
    decode(bytes, file, 1)
}

/// Checks that `bytes`, which start on `first_line` of the file, are UTF-8 text.
pub fn decode(bytes: Vec<u8>, file: &Arc<str>, first_line: usize) -> Result<String, Diagnostic> {
    let lines_before_error = match String::from_utf8(bytes) {
        // UTF-16 without a byte-order mark can be valid UTF-8, but its NUL bytes give it away.
        Ok(text) => match text.find('\0') {
            None => return Ok(text),
            Some(offset) => count_line_feeds(&text.as_bytes()[..offset]),
        },
        Err(error) => count_line_feeds(&error.as_bytes()[..error.utf8_error().valid_up_to()]),
    };
    let place = Place::line(file, first_line + lines_before_error);
    let message = "the file's encoding is neither UTF-8 nor UTF-16 with a byte-order mark";
    let help =
        "save it as UTF-8 (\"CSV UTF-8\" in a spreadsheet); a gzipped file's name must end in .gz";
    Err(Diagnostic::new(&place, message, help))
}

/// Ends every line with `\n`, so that multi-line values are the same on every system.
pub fn normalize_line_endings(text: String) -> String {
    if !text.contains('\r') {
        text
    } else if text.contains('\n') {
        text.replace("\r\n", "\n")
    } else {
        // A lone `\r` ends a line only in a file that has no `\n` at all.
        text.replace('\r', "\n")
    }
}

pub fn count_line_feeds(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}

/// Finds the lines of increasing offsets in one text, in a single pass over it.
pub struct LineCounter<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl<'a> LineCounter<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            offset: 0,
            line: 1,
        }
    }

    /// Gives the line, counted from 1, of the byte at `offset`, which must not lie before the last one asked for.
    pub fn line_at(&mut self, offset: usize) -> usize {
        self.line += count_line_feeds(&self.text.as_bytes()[self.offset..offset]);
        self.offset = offset;
        self.line
    }
}

pub fn unreadable(place: &Place, error: &io::Error) -> Diagnostic {
    let message = format!("cannot read `{}`: {error}", place.file);
    let help = "check that the file is there, whole and readable, and that only a gzipped file's name ends in .gz";
    Diagnostic::new(place, message, help)
}

pub fn too_large(place: &Place, what: &str, limit: u64) -> Diagnostic {
    let message = format!("{what} is larger than the limit of {} MiB", limit >> 20);
    let help =
        "split it up: cases can go in several case files, and long inputs in a case's `files`";
    Diagnostic::new(place, message, help)
}

pub fn too_deep(place: &Place) -> Diagnostic {
    let message =
        format!("lists and tables are nested deeper than the limit of {DEPTH_LIMIT} levels");
    Diagnostic::new(place, message, "flatten the value, or give it as a string")
}
