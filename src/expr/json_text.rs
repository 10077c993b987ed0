//! Converts between JSON values and the text that targets read and write.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use serde_json::Value;

/// The prompt for an input when there is no template: a string as it is, anything else as JSON.
pub fn prompt_for(input: &Value) -> String {
    match input {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Parses an answer, or else its only fenced JSON block. With two blocks, choosing one would be a guess.
pub fn parse_answer_json(text: &str) -> Result<Value, String> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let error = match serde_json::from_str(text) {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    let mut blocks = parse_json_blocks(&fenced_blocks(text));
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
        .map(|block| serde_json::from_str(&block.body))
        .collect();
    if !labelled.is_empty() {
        return labelled;
    }
    blocks
        .iter()
        .filter(|block| block.language.is_empty())
        .map(|block| serde_json::from_str(&block.body))
        .filter(Result::is_ok)
        .collect()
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
