//! Converts between JSON values and the text that targets read and write.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use serde_json::{Value, value::RawValue};

use super::foreign_json::{mend_surrogates, parse_json};

/// The prompt for an input when there is no template: a string as it is, anything else as JSON.
pub fn prompt_for(input: &Value) -> String {
    match input {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Parses an answer, or else its only fenced JSON block. With two blocks, choosing one would be a guess.
pub fn parse_answer_json(text: &str) -> Result<Value, String> {
    let text = &*mend_surrogates(text.trim_start_matches('\u{feff}').trim());
    let error = match parse_json(text) {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    let mut blocks = parse_json_blocks(&fenced_blocks(&on_own_lines(text)));
    match blocks.len() {
        0 if text.is_empty() => Err("the answer is empty, so it is not JSON".into()),
        0 => Err(format!("the answer is not JSON ({error})")),
        1 => blocks
            .remove(0)
            .map_err(|error| format!("the answer's fenced block is not JSON ({error})")),
        count => Err(format!(
            "the answer has {count} fenced JSON blocks, not one"
        )),
    }
}

struct FencedBlock {
    /// The first word after the fence, in lower case. It may be empty.
    language: String,
    body: String,
}

/// Parses the blocks labelled `json`. If there are none, the unlabelled blocks that parse stand in.
fn parse_json_blocks(blocks: &[FencedBlock]) -> Vec<serde_json::Result<Value>> {
    let labelled: Vec<_> = blocks
        .iter()
        .filter(|block| block.language == "json")
        .map(|block| parse_json(&block.body))
        .collect();
    if !labelled.is_empty() {
        return labelled;
    }
    blocks
        .iter()
        .filter(|block| block.language.is_empty())
        .map(|block| parse_json(&block.body))
        .filter(Result::is_ok)
        .collect()
}

/// Markdown knows only fences that have a line to themselves. This gives one to each fence around a JSON value that
/// shares a line with prose or with the value.
fn on_own_lines(text: &str) -> String {
    let mut rewritten = String::new();
    let mut rest = text;
    while let Some(start) = rest.find("```") {
        let (before, from_fence) = rest.split_at(start);
        rewritten += before;
        let length = match crowded_block(before, from_fence) {
            Some((block, length)) => {
                rewritten += &format!("\n```{}\n{}\n```\n", block.language, block.body);
                length
            }
            None => {
                let length = whole_block_length(before, from_fence);
                rewritten += &from_fence[..length];
                length
            }
        };
        rest = &from_fence[length..];
    }
    rewritten + rest
}

/// The block of JSON that starts `from_fence`, with its length in that text.
fn crowded_block(before: &str, from_fence: &str) -> Option<(FencedBlock, usize)> {
    let after_fence = from_fence.trim_start_matches('`').trim_start_matches(' ');
    let (language, body) = match after_fence.split_at_checked(4) {
        Some((label, body)) if label.eq_ignore_ascii_case("json") => ("json", body),
        _ => ("", after_fence),
    };
    // The parser finds the value's end, since a string in it may hold a fence.
    let mut values = serde_json::Deserializer::from_str(body).into_iter::<&RawValue>();
    let length = match values.next()? {
        Ok(_) => values.byte_offset(),
        // A broken block counts, or an earlier one that the answer took back would be the only one.
        Err(_) if language == "json" && body.trim_start().starts_with(['{', '[']) => {
            body.find("```")?
        }
        Err(_) => return None,
    };
    let value = body[..length].trim();
    let closing = body[length..].trim_start();
    let after = closing.strip_prefix("```")?.trim_start_matches('`');
    // In prose, ```5``` is a piece of code and no block.
    if language.is_empty() && !starts_line(before) && !value.starts_with(['{', '[']) {
        return None;
    }
    let block = FencedBlock {
        language: language.into(),
        body: value.into(),
    };
    Some((block, from_fence.len() - after.len()))
}

/// How much to step over at a fence around something else: all of its block, so that a block which it quotes, or
/// the text after it, is not taken for one.
fn whole_block_length(before: &str, from_fence: &str) -> usize {
    let inside = from_fence.trim_start_matches('`');
    let fence = &from_fence[..from_fence.len() - inside.len()];
    match inside.find(fence) {
        Some(end) if starts_line(before) => end + 2 * fence.len(),
        _ => fence.len(),
    }
}

fn starts_line(before: &str) -> bool {
    let before = before.trim_end_matches(' ');
    before.is_empty() || before.ends_with('\n')
}

fn fenced_blocks(text: &str) -> Vec<FencedBlock> {
    if !text.contains("```") && !text.contains("~~~") {
        return Vec::new();
    }
    // A line that starts with a tag such as `<answer>` would open an HTML block that swallows the fence.
    let mut markdown = text.replace("\n<", "\n.<");
    if markdown.starts_with('<') {
        markdown.insert(0, '.');
    }

    let mut blocks = Vec::new();
    let mut open_block = None;
    for event in Parser::new(&markdown) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                let language = info.split_whitespace().next().unwrap_or_default();
                open_block = Some(FencedBlock {
                    language: language.to_ascii_lowercase(),
                    body: String::new(),
                });
            }
            Event::Text(part) => {
                if let Some(block) = &mut open_block {
                    block.body.push_str(&part);
                }
            }
            Event::End(TagEnd::CodeBlock) => blocks.extend(open_block.take()),
            _ => {}
        }
    }
    blocks
}
