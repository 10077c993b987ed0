//! Writes requests to Anthropic's Messages API, from messages in the form of OpenAI's chat completions.

use serde_json::{Map, Value, json};
use url::Url;

use super::{
    anthropic::AnthropicMessages,
    api::{ChatApi, RelayedApi},
    openai_chat::tool_call,
    reply::ModelReply,
};
use crate::runner::support::{
    http_request::url_below,
    json::{items, text_or_empty},
};

/// The API has no default. Every model of the vendor's can give this many.
const DEFAULT_MAX_TOKENS: u32 = 4096;

impl ChatApi for AnthropicMessages {
    fn endpoint(&self, url: Url) -> Url {
        url_below(&self.base_url(url), "/v1/messages")
    }

    fn default_headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("anthropic-version", "2023-06-01")]
    }

    fn request(&self, mut fields: Map<String, Value>, messages: &[Value]) -> Map<String, Value> {
        let mut system = Vec::new();
        let mut turns: Vec<Value> = Vec::new();
        for message in messages {
            let blocks = blocks(message);
            let role = match text_or_empty(&message["role"]) {
                // The API refuses an empty message, such as a refusal leaves.
                "assistant" if blocks.is_empty() => continue,
                "system" | "developer" => {
                    system.extend(blocks);
                    continue;
                }
                "assistant" => "assistant",
                _ => "user",
            };
            // The results of one turn's calls must all be in one message.
            match turns
                .last_mut()
                .filter(|last| last["role"] == role)
                .and_then(|last| last["content"].as_array_mut())
            {
                Some(content) => content.extend(blocks),
                None => turns.push(json!({"role": role, "content": blocks})),
            }
        }
        if !system.is_empty() {
            fields.insert("system".into(), system.into());
        }
        fields
            .entry("max_tokens")
            .or_insert(DEFAULT_MAX_TOKENS.into());
        fields.insert("messages".into(), turns.into());
        fields
    }

    fn tool(&self, name: &str, description: &str, input_schema: &Value) -> Value {
        json!({"name": name, "description": description, "input_schema": input_schema})
    }

    /// Thinking goes back with its signature, as it came.
    fn assistant_message(&self, response: &Value, reply: &ModelReply) -> Value {
        match &response["content"] {
            Value::Null => json!({"role": "assistant", "content": reply.text}),
            content => json!({"role": "assistant", "content": content}),
        }
    }
}

fn blocks(message: &Value) -> Vec<Value> {
    let content = &message["content"];
    if message["role"] == "tool" {
        return vec![
            json!({"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": content}),
        ];
    }
    let mut blocks: Vec<_> = items(content).iter().map(block).collect();
    if let Some(text) = content.as_str().filter(|text| !text.is_empty()) {
        blocks.push(json!({"type": "text", "text": text}));
    }
    for call in items(&message["tool_calls"]).iter().map(tool_call) {
        blocks.push(
            json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.input()}),
        );
    }
    blocks
}

/// A part that is in Anthropic's own form stays as it is.
fn block(part: &Value) -> Value {
    match text_or_empty(&part["type"]) {
        "image_url" => json!({"type": "image", "source": source(&part["image_url"]["url"])}),
        "file" => json!({"type": "document", "source": source(&part["file"]["file_data"])}),
        _ => part.clone(),
    }
}

fn source(url: &Value) -> Value {
    let inline = text_or_empty(url).strip_prefix("data:");
    match inline.and_then(|rest| rest.split_once(";base64,")) {
        Some((media_type, data)) => {
            json!({"type": "base64", "media_type": media_type, "data": data})
        }
        None => json!({"type": "url", "url": url}),
    }
}
