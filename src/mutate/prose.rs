//! Splits text into lines and sentences, and masks the parts of it that no edit may touch.
//!
//! Masking overwrites text byte for byte, so an offset into the masked text is also an offset into the file.

use std::{ops::Range, sync::LazyLock};

use regex::{Captures, Regex};

/// Stands for each byte that is hidden from the operators. Patterns match it as `\x00`.
pub const HIDDEN: &str = "\0";
/// What may come before a block on its line: indentation and the marks of a block quote.
pub const LINE_PREFIX: [char; 3] = [' ', '\t', '>'];
const ABBREVIATIONS: [&str; 9] = [
    "e.g.", "i.e.", " vs.", " cf.", "Mr.", "Ms.", "Mrs.", "Dr.", "No.",
];

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a built-in pattern is valid")
}

pub fn without_byte_order_mark(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

pub fn collapse_whitespace(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// `text` with each byte of each match overwritten by `filler`, which must be a single byte.
pub fn mask(text: &str, what: &Regex, filler: &str) -> String {
    what.replace_all(text, |found: &Captures| filler.repeat(found[0].len()))
        .into_owned()
}

/// Hides addresses, template tags, markup tags and entities.
pub fn mask_literals(text: &str) -> String {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"[a-z]+://[^\s\x00]*[^\s\x00.,;]|\{\{[^{}]*\}\}|\{%[^{}]*%\}|</?[A-Za-z][^<>\n]*>|&#?[A-Za-z0-9]+;",
        )
    });
    mask(text, &LITERAL, HIDDEN)
}

/// Whether the line has four words in a row, which code seldom does.
pub fn reads_as_prose(line: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z]+(?:,? [A-Za-z0-9']+){3}"));
    WORDS.is_match(line)
}

/// The lines of `block` that are not blank, without the space around them.
pub fn lines(text: &str, block: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut next_line = block.start;
    text[block].split_inclusive('\n').filter_map(move |line| {
        let start = next_line + line.len() - line.trim_start().len();
        next_line += line.len();
        match line.trim().len() {
            0 => None,
            length => Some(start..start + length),
        }
    })
}

/// The whole lines that `span` lies on, if only indentation and quote marks come before it.
pub fn whole_lines(text: &str, span: &Range<usize>) -> Option<Range<usize>> {
    let before = text[..span.start].trim_end_matches(LINE_PREFIX);
    if !before.is_empty() && !before.ends_with('\n') {
        return None;
    }
    let end = match text[span.end..].find('\n') {
        Some(at) => span.end + at + 1,
        None => text.len(),
    };
    Some(before.len()..end)
}

/// The sentences of a paragraph, of which there is at least one.
///
/// Each stop that is followed by space is a candidate for an end. It is passed over where to cut there would break
/// markup, or where the sentence evidently goes on. No sentence ends inside one of `unbroken`, which are in order and
/// do not overlap.
pub fn sentences(
    text: &str,
    paragraph: Range<usize>,
    unbroken: &[Range<usize>],
) -> Vec<Range<usize>> {
    let whole = &text[paragraph.clone()];
    let mut sentences = Vec::new();
    let mut start = paragraph.start;
    for found in sentence_end_pattern(whole).captures_iter(whole) {
        let Some(stop) = found.get(1).or(found.get(2)) else {
            continue;
        };
        let end = paragraph.start + stop.end();
        let next = paragraph.start + found.get_match().end();
        if !is_inside(end, unbroken)
            && !ends_with_abbreviation(&text[start..end])
            && can_start_sentence(&text[end..next], &text[next..paragraph.end])
        {
            sentences.push(start..end);
            start = next;
        }
    }
    sentences.push(start..paragraph.end);
    sentences
}

/// A pattern that captures the last characters of a sentence, and also matches the space after them.
fn sentence_end_pattern(paragraph: &str) -> &'static Regex {
    static STOP: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"([.!?]["'”’)\]*_]*)(?:\s*\n[ \t>]*|[ \t]+)|([。！？])(?:\s*\n[ \t>]*|[ \t]*)"#)
    });
    static LINE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"([^\s\\])\s*\n[ \t>]*"));
    // Rules are often written one to a line, with no full stops.
    if paragraph.contains(['.', '!', '?', '。', ':']) {
        &STOP
    } else {
        &LINE_END
    }
}

fn is_inside(offset: usize, sorted_spans: &[Range<usize>]) -> bool {
    let first_open = sorted_spans.partition_point(|span| span.end <= offset);
    sorted_spans
        .get(first_open)
        .is_some_and(|span| span.start < offset)
}

fn ends_with_abbreviation(text: &str) -> bool {
    ABBREVIATIONS.iter().any(|short| text.ends_with(short))
}

/// Whether `rest`, which follows a stop and the space `gap`, could stand alone if all before it were dropped.
fn can_start_sentence(gap: &str, rest: &str) -> bool {
    // At the start of a line, these would begin a block of their own.
    static BLOCK_MARKER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:[0-9]+[.)]\s|[-+*]\s|[#>|=]|---|```|~~~)"));
    let runs_on = rest.starts_with(char::is_lowercase) && !gap.contains('\n');
    !rest.is_empty() && !runs_on && !BLOCK_MARKER.is_match(rest)
}
