//! Lines and sentences, and the parts of a text that no edit may touch.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

/// Stands for each byte that is hidden from the operators, so that offsets stay those of the file.
pub const HIDDEN: &str = "\0";

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a built-in pattern is valid")
}

/// `text` with each match overwritten by `filler`, a single byte.
pub fn blanked(text: &str, what: &Regex, filler: &str) -> String {
    what.replace_all(text, |found: &regex::Captures| {
        filler.repeat(found[0].len())
    })
    .into_owned()
}

/// Hides addresses, template tags, markup tags and entities.
pub fn without_literals(text: String) -> String {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"[a-z]+://[^\s\x00]*[^\s\x00.,;]|\{\{[^{}]*\}\}|\{%[^{}]*%\}|</?[A-Za-z][^<>\n]*>|&#?[A-Za-z0-9]+;",
        )
    });
    blanked(&text, &LITERAL, HIDDEN)
}

pub fn reads_as_prose(line: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z]+(?:,? [A-Za-z0-9']+){3}"));
    WORDS.is_match(line)
}

/// The lines of `block` that are not blank, without the space around them.
pub fn lines(text: &str, block: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut next = block.start;
    text[block].split_inclusive('\n').filter_map(move |line| {
        let start = next + line.len() - line.trim_start().len();
        next += line.len();
        (!line.trim().is_empty()).then(|| start..start + line.trim().len())
    })
}

/// The whole lines that `span` lies on, if only indentation and quote marks come before it.
pub fn whole_lines(text: &str, span: &Range<usize>) -> Option<Range<usize>> {
    let start = text[..span.start].trim_end_matches([' ', '\t', '>']).len();
    let end = text[span.end..]
        .find('\n')
        .map_or(text.len(), |at| span.end + at + 1);
    (start == 0 || text[..start].ends_with('\n')).then_some(start..end)
}

/// The sentences of a paragraph. None ends inside one of `unbroken`, which are in order and do not overlap.
pub fn sentences(
    text: &str,
    paragraph: Range<usize>,
    unbroken: &[Range<usize>],
) -> Vec<Range<usize>> {
    static END: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"([.!?]["'”’)\]*_]*)(?:\s*\n[ \t>]*|[ \t]+)|([。！？])(?:\s*\n[ \t>]*|[ \t]*)"#)
    });
    static LINE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"([^\s\\])\s*\n[ \t>]*"));
    // At the start of a line, these would begin a block of their own.
    static MARKER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:[0-9]+[.)]\s|[-+*]\s|[#>|=]|---|```|~~~)"));
    let whole = &text[paragraph.clone()];
    // Rules are often written one to a line, with no full stops.
    let ends = if whole.contains(['.', '!', '?', '。', ':']) {
        &END
    } else {
        &LINE_END
    };
    let (mut sentences, mut start) = (Vec::new(), paragraph.start);
    for found in ends.captures_iter(whole) {
        let Some(stop) = found.get(1).or(found.get(2)) else {
            continue;
        };
        let (end, next) = (
            paragraph.start + stop.end(),
            paragraph.start + found.get_match().end(),
        );
        let (before, rest) = (&text[start..end], &text[next..paragraph.end]);
        let enclosed = unbroken
            .get(unbroken.partition_point(|span| span.end <= end))
            .is_some_and(|span| span.start < end);
        let abbreviated = [
            "e.g.", "i.e.", " vs.", " cf.", "Mr.", "Ms.", "Mrs.", "Dr.", "No.",
        ]
        .iter()
        .any(|short| before.ends_with(short));
        let runs_on = rest.starts_with(char::is_lowercase) && !text[end..next].contains('\n');
        if !(rest.is_empty() || enclosed || abbreviated || runs_on || MARKER.is_match(rest)) {
            sentences.push(start..end);
            start = next;
        }
    }
    sentences.push(start..paragraph.end);
    sentences
}
