//! The piece of a source line that is shown with a diagnostic.
//!
//! A line of a case file can be megabytes long and hold any character, so only a window around the marked text is
//! read, and that is made safe to print.

use std::{
    io::{BufRead, Read},
    path::Path,
};

use miette::{MietteError, MietteSpanContents, SourceCode, SourceSpan, SpanContents};

use super::files::{self, FILE_LIMIT};
use crate::format::Place;

/// How many characters are shown before the marked text.
const CHARS_BEFORE: usize = 60;
/// How many characters are shown from the start of the marked text on.
const CHARS_AFTER: usize = 100;

/// Part of one line, which knows where in its file it came from.
pub struct SourceExcerpt {
    file: String,
    /// The line's number, counted from 0 as miette does.
    line: usize,
    /// How many characters were cut from the start of the line.
    skipped_chars: usize,
    text: String,
    /// The bytes of `text` to underline.
    pub marked: SourceSpan,
}

impl SourceExcerpt {
    /// Reads the text around `place`. Gives `None` if the file cannot be read or has nothing there.
    pub fn read(root: &Path, place: &Place) -> Option<Self> {
        let line = (place.line as usize).checked_sub(1)?;
        let start = place.span.0 as usize;
        // A character has up to four bytes, and one character more tells whether the line goes on.
        let byte_limit = start + 4 * (CHARS_AFTER + 1);
        let bytes = read_line(&root.join(&*place.file), line, byte_limit)?;
        let (before, rest) = bytes.trim_ascii_end().split_at_checked(start)?;

        let before = String::from_utf8_lossy(before);
        let skipped_chars = before.chars().count().saturating_sub(CHARS_BEFORE);
        let kept: String = before.chars().skip(skipped_chars).collect();
        let before = make_printable(&kept);

        let rest = String::from_utf8_lossy(rest);
        let (shown, ellipsis) = match rest.char_indices().nth(CHARS_AFTER) {
            Some((end, _)) => (&rest[..end], "…"),
            None => (&rest[..], ""),
        };
        // A place without a length stands for the whole line.
        let marked = match place.span.1 as usize {
            0 => shown,
            length => &shown[..shown.floor_char_boundary(length)],
        };
        let text = format!("{before}{}{ellipsis}", make_printable(shown));
        if text.is_empty() {
            return None;
        }
        Some(Self {
            file: make_printable(&place.file),
            line,
            skipped_chars,
            text,
            marked: (before.len(), make_printable(marked).len()).into(),
        })
    }
}

/// Reads at most `byte_limit` bytes of the line that has `index` lines above it.
fn read_line(path: &Path, index: usize, byte_limit: usize) -> Option<Vec<u8>> {
    // A Parquet file has rows, and no lines to show.
    if files::starts_with(path, b"PAR1") {
        return None;
    }
    let mut file = files::open_decoded(path).ok()?.take(FILE_LIMIT);
    for _ in 0..index {
        file.skip_until(b'\n').ok()?;
    }
    let mut bytes = Vec::new();
    file.take(byte_limit as u64)
        .read_until(b'\n', &mut bytes)
        .ok()?;
    Some(bytes)
}

impl SourceCode for SourceExcerpt {
    /// Gives the whole excerpt for any span, with the line and column that the span has in the file.
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        _lines_before: usize,
        _lines_after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let before = self.text.get(..span.offset()).unwrap_or_default();
        let column = self.skipped_chars + before.chars().count();
        let whole = (0, self.text.len()).into();
        let line_count = 1;
        let contents = MietteSpanContents::new_named(
            self.file.clone(),
            self.text.as_bytes(),
            whole,
            self.line,
            column,
            line_count,
        );
        Ok(Box::new(contents))
    }
}

/// Replaces the characters with which an author's text could drive a terminal, reorder a line or start a new one.
pub fn make_printable(text: &str) -> String {
    text.chars().map(printable_char).collect()
}

fn printable_char(character: char) -> char {
    match character {
        '\t' | '\n' => ' ',
        // Unicode's line separators, and its controls for the direction of text.
        '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    }
}
