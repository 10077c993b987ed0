//! Turns a case's input and files into messages, in the form of OpenAI's chat completions.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use crate::{
    manifest::ApiKind,
    runner::support::json::{items, text_or_empty},
};

const ROLES: &[&str] = &["system", "developer", "user", "assistant", "tool"];

/// The formats that models take beside text, by their first bytes.
const MEDIA: &[(&[u8], &str)] = &[
    (b"\x89PNG", "image/png"),
    (b"\xff\xd8\xff", "image/jpeg"),
    (b"GIF87a", "image/gif"),
    (b"GIF89a", "image/gif"),
    (b"%PDF-", "application/pdf"),
];

/// The messages of an input that is a list of them, or a table that has only `messages`.
pub fn message_list(input: &Value) -> Option<&[Value]> {
    let list = match input.as_object() {
        Some(table) if table.len() == 1 => table.get("messages")?,
        _ => input,
    };
    let messages = items(list);
    let mut with_content = messages
        .iter()
        .filter(|message| message.get("content").is_some());
    with_content
        .any(|message| message["role"].is_string())
        .then_some(messages)
}

/// Says why a list of messages cannot be sent, if `input` is such a list.
pub fn unsendable_input(input: &Value, api: Option<ApiKind>) -> Option<String> {
    for (number, message) in (1..).zip(message_list(input)?) {
        let content = &message["content"];
        if !ROLES.contains(&text_or_empty(&message["role"])) {
            return Some(format!(
                "the role of message {number} is {}, and not one of {}",
                message["role"],
                ROLES.join(", ")
            ));
        }
        let is_parts =
            content.is_array() && items(content).iter().all(|part| part["type"].is_string());
        if !content.is_string() && !is_parts && !message["tool_calls"].is_array() {
            return Some(format!(
                "the content of message {number} is neither text nor a list of parts with a `type`"
            ));
        }
        if api == Some(ApiKind::Anthropic)
            && items(content)
                .iter()
                .any(|part| part["type"] == "input_audio")
        {
            return Some(format!(
                "message {number} has audio, which Anthropic's API does not take"
            ));
        }
    }
    None
}

pub fn unsendable_file(bytes: &[u8]) -> bool {
    media_type(bytes).is_none() && as_text(bytes).is_none()
}

fn media_type(bytes: &[u8]) -> Option<&'static str> {
    if bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WEBP") {
        return Some("image/webp");
    }
    let (_, media_type) = MEDIA.iter().find(|(start, _)| bytes.starts_with(start))?;
    Some(media_type)
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark.
fn as_text(bytes: &[u8]) -> Option<String> {
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    (!has_errors && !text.contains('\0')).then(|| text.into_owned())
}

/// The parts of a message that give the model a file under its name.
pub fn file_parts(path: &str, bytes: &[u8]) -> Vec<Value> {
    let Some(media_type) = media_type(bytes) else {
        let text =
            as_text(bytes).map(|text| format!("<file name={}>\n{text}\n</file>", json!(path)));
        return text.map(|text| text_part(&text)).into_iter().collect();
    };
    let url = format!("data:{media_type};base64,{}", STANDARD.encode(bytes));
    let content = if media_type.starts_with("image/") {
        json!({"type": "image_url", "image_url": {"url": url}})
    } else {
        json!({"type": "file", "file": {"filename": path, "file_data": url}})
    };
    vec![text_part(&format!("The file {}:", json!(path))), content]
}

fn text_part(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// Puts `parts` before a message's own content. Text alone stays one string, which every server takes.
pub fn prepend(message: &mut Value, mut parts: Vec<Value>) {
    match message["content"].take() {
        Value::Array(own) => parts.extend(own),
        own => parts.push(text_part(text_or_empty(&own))),
    }
    let texts: Option<Vec<_>> = parts.iter().map(|part| part["text"].as_str()).collect();
    message["content"] = match texts {
        Some(texts) => texts.join("\n\n").into(),
        None => parts.into(),
    };
}
