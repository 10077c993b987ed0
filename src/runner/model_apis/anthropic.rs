//! Anthropic's Messages API: its replies, and what an agent's requests to it hold.

use serde_json::Value;
use url::Url;

use super::{
    api::{ApiRoute, KeyHeader, ModelApi, ModelRequest, RelayedApi, ToolResult},
    reply::{ModelReply, ModelToolCall, ReplyEnding},
    usage,
};
use crate::runner::support::json::{items, owned_string, text_or_empty};

pub struct AnthropicMessages;

impl ModelApi for AnthropicMessages {
    fn key_header(&self) -> KeyHeader {
        KeyHeader {
            name: "x-api-key",
            prefix: "",
        }
    }

    fn observe(&self, event: &Value, reply: &mut ModelReply) {
        match text_or_empty(&event["type"]) {
            // This is a whole reply that was not streamed.
            "message" => {
                observe_message(event, reply);
                reply.ending = Some(ending(event["stop_reason"].as_str()));
            }
            "message_start" => observe_message(&event["message"], reply),
            "content_block_start" => observe_block(&event["content_block"], reply),
            "content_block_delta" => observe_delta(&event["delta"], reply),
            "message_delta" => {
                reply.stop_reason = owned_string(&event["delta"]["stop_reason"]);
                observe_final_usage(&event["usage"], reply);
            }
            "message_stop" => reply.ending = Some(ending(reply.stop_reason.as_deref())),
            "error" => reply.error = Some(event["error"].clone()),
            _ => {}
        }
    }
}

fn observe_message(message: &Value, reply: &mut ModelReply) {
    reply.model = owned_string(&message["model"]);
    reply.usage = usage::anthropic(&message["usage"]);
    for block in items(&message["content"]) {
        observe_block(block, reply);
    }
}

fn observe_block(block: &Value, reply: &mut ModelReply) {
    reply.text += text_or_empty(&block["text"]);
    reply.reasoning += text_or_empty(&block["thinking"]);
    if text_or_empty(&block["type"]).ends_with("tool_use") {
        reply.calls.push(ModelToolCall {
            id: text_or_empty(&block["id"]).into(),
            name: text_or_empty(&block["name"]).into(),
            arguments: block["input"].clone(),
        });
    }
}

fn observe_delta(delta: &Value, reply: &mut ModelReply) {
    reply.text += text_or_empty(&delta["text"]);
    reply.reasoning += text_or_empty(&delta["thinking"]);
    if let Some(more) = delta["partial_json"].as_str()
        && let Some(call) = reply.calls.last_mut()
    {
        match &mut call.arguments {
            Value::String(so_far) => so_far.push_str(more),
            placeholder => *placeholder = more.into(),
        }
    }
}

/// The last counts are totals. Those of the input may be left out, and some gateways give them only here.
fn observe_final_usage(counts: &Value, reply: &mut ModelReply) {
    let so_far = reply.usage.unwrap_or_default();
    if let Some(last) = usage::anthropic(counts)
        && last.input_tokens > so_far.input_tokens
    {
        reply.usage = Some(last);
    } else if let Some(usage) = &mut reply.usage
        && let Some(output_tokens) = counts["output_tokens"].as_u64()
    {
        usage.output_tokens = output_tokens;
    }
}

fn ending(stop_reason: Option<&str>) -> ReplyEnding {
    match stop_reason {
        None | Some("end_turn" | "stop_sequence" | "tool_use") => ReplyEnding::Finished,
        Some("refusal") => ReplyEnding::Refused,
        Some("max_tokens" | "model_context_window_exceeded") => ReplyEnding::TokenLimit,
        Some(reason @ "server_timeout") => ReplyEnding::Interrupted(reason.into()),
        Some(reason) => ReplyEnding::Unfinished(reason.into()),
    }
}

impl RelayedApi for AnthropicMessages {
    /// The CLI's paths begin with the version, so the base has none.
    fn base_url(&self, mut url: Url) -> Url {
        let path = url
            .path()
            .trim_end_matches('/')
            .trim_end_matches("/messages");
        let without_version = path.trim_end_matches("/v1").to_owned();
        url.set_path(&without_version);
        url
    }

    fn route(&self, method: &str, path: &str) -> Option<ApiRoute> {
        match (method, path) {
            ("POST", "/v1/messages") => Some(ApiRoute::Generate),
            ("POST", "/v1/messages/count_tokens") | ("GET", "/v1/models") => {
                Some(ApiRoute::Auxiliary)
            }
            _ => None,
        }
    }

    fn read_request(&self, body: &Value) -> ModelRequest {
        let mut request = ModelRequest {
            tools: items(&body["tools"])
                .iter()
                .filter_map(|tool| owned_string(&tool["name"]))
                .collect(),
            ..ModelRequest::default()
        };
        for message in items(&body["messages"]).iter().rev() {
            let blocks = items(&message["content"]);
            if message["role"] == "assistant" {
                let texts = blocks
                    .iter()
                    .map(|block| &block["text"])
                    .chain([&message["content"]]);
                request.last_answer = texts.map(text_or_empty).collect();
                break;
            }
            for block in blocks {
                if let Some(call) = owned_string(&block["tool_use_id"]) {
                    let output = block["content"].clone();
                    request.results.push(ToolResult {
                        call,
                        output,
                        is_error: block["is_error"] == true,
                    });
                }
            }
        }
        request
    }
}
