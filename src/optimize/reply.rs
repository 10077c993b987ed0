//! Takes the new file out of a proposer's reply.
//!
//! The file may come between tags, as one fenced block, or bare. Proposers are careless with the edges of a text, so
//! those are taken from the original, and the patch shows only what was meant.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

pub const OPENING_TAG: &str = "<new-file>";
pub const CLOSING_TAG: &str = "</new-file>";
const BYTE_ORDER_MARK: char = '\u{feff}';

/// The text as a proposer sees it, with no byte-order mark and with Unix line endings.
pub fn normalized(text: &str) -> String {
    text.trim_start_matches(BYTE_ORDER_MARK)
        .replace("\r\n", "\n")
}

/// The new file, with the byte-order mark, line endings and outer line breaks of the original, or why there is none.
pub fn new_file(reply: &str, original: &str) -> Result<String, &'static str> {
    let reply = normalized(reply);
    let old = normalized(original);
    let mut body = inside_tags(&reply, OPENING_TAG, CLOSING_TAG)?;
    // Where the original is itself one fenced block, the fence is part of the file.
    if let Some(inside) = inside_fence(body)
        && inside_fence(&old).is_none()
    {
        body = inside;
    }
    let body = body.trim_matches('\n');
    if body.trim().is_empty() {
        return Err("the reply holds no file");
    }
    // An original with mixed line endings would otherwise come back changed.
    if body == old.trim_matches('\n') {
        return Ok(original.into());
    }
    Ok(encoded_like(
        original,
        with_outer_line_breaks_of(&old, body),
    ))
}

/// A reply without the opening tag is taken whole.
pub fn inside_tags<'r>(
    reply: &'r str,
    opening: &str,
    closing: &str,
) -> Result<&'r str, &'static str> {
    let Some((_, rest)) = reply.split_once(opening) else {
        return Ok(reply);
    };
    match rest.rsplit_once(closing) {
        Some((inside, _)) => Ok(inside),
        None => Err("the reply breaks off before the end of the file"),
    }
}

/// What is inside, if the text is one fenced block. A Markdown file in such a fence may have fences of its own.
fn inside_fence(text: &str) -> Option<&str> {
    let (first_line, rest) = text.trim().split_once('\n')?;
    let (inside, last_line) = rest.rsplit_once('\n')?;
    let opens = matches!(
        Parser::new(first_line).next(),
        Some(Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))))
    );
    let closes = last_line.len() >= 3 && first_line.starts_with(last_line);
    (opens && closes).then_some(inside)
}

fn with_outer_line_breaks_of(old: &str, body: &str) -> String {
    let content_end = old.trim_end_matches('\n').len();
    let content_start = content_end - old[..content_end].trim_start_matches('\n').len();
    [&old[..content_start], body, &old[content_end..]].concat()
}

/// Gives a normalized text the byte-order mark of `original`, and the ending of its first line.
fn encoded_like(original: &str, mut text: String) -> String {
    if original
        .split_once('\n')
        .is_some_and(|(first_line, _)| first_line.ends_with('\r'))
    {
        text = text.replace('\n', "\r\n");
    }
    if original.starts_with(BYTE_ORDER_MARK) {
        text.insert(0, BYTE_ORDER_MARK);
    }
    text
}
