//! Finds the JSON in an answer.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use serde_json::Value;

/// The text parsed, or else its only fenced JSON block. With two blocks, choosing one would be a guess.
pub fn json_of(text: &str) -> Result<Value, String> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let whole = match serde_json::from_str(text) {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    let blocks = fenced_blocks(text);
    let labelled = |label: &'static str| {
        blocks
            .iter()
            .filter(move |block| block.0 == label)
            .map(|block| &block.1)
    };
    let mut found: Vec<_> = labelled("json")
        .map(|body| serde_json::from_str::<Value>(body))
        .collect();
    if found.is_empty() {
        found = labelled("")
            .map(|body| serde_json::from_str(body))
            .filter(Result::is_ok)
            .collect();
    }
    match found.len() {
        0 if text.is_empty() => Err("the answer is empty, so it is not JSON".into()),
        0 => Err(format!("the answer is not JSON ({whole})")),
        1 => found
            .remove(0)
            .map_err(|error| format!("the answer's fenced block is not JSON ({error})")),
        count => Err(format!(
            "the answer has {count} fenced JSON blocks, not one"
        )),
    }
}

/// Each block's language and body.
fn fenced_blocks(text: &str) -> Vec<(String, String)> {
    let mut blocks = Vec::new();
    if !text.contains("```") && !text.contains("~~~") {
        return blocks;
    }
    // A tag such as `<answer>` would otherwise start an HTML block that swallows the fence.
    let text = text.replace("\n<", "\n.<");
    let text = if text.starts_with('<') {
        format!(".{text}")
    } else {
        text
    };
    let mut open = None;
    for event in Parser::new(&text) {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _) => {
                open = Some((
                    info.split_whitespace()
                        .next()
                        .unwrap_or("")
                        .to_ascii_lowercase(),
                    String::new(),
                ));
            }
            (Event::Text(part), Some((_, body))) => body.push_str(&part),
            (Event::End(TagEnd::CodeBlock), _) => blocks.extend(open.take()),
            _ => {}
        }
    }
    blocks
}
