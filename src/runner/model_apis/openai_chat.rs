//! OpenAI's chat completions, with the variations of the many servers that imitate it. Only the first choice is read.

use serde_json::{Map, Value, json};
use url::Url;

use super::{
    api::{BEARER, ChatApi, KeyHeader, ModelApi},
    reply::{ModelReply, ModelToolCall, ReplyEnding},
    usage,
};
use crate::runner::support::{
    http_request::url_below,
    json::{items, owned_string, text_or_empty},
};

pub(super) const COMPLETIONS_PATH: &str = "/chat/completions";

pub struct OpenAiChat;

impl ModelApi for OpenAiChat {
    fn key_header(&self) -> KeyHeader {
        BEARER
    }

    fn observe(&self, completion: &Value, reply: &mut ModelReply) {
        let choice = &completion["choices"][0];
        if choice["delta"].is_object() || completion["object"] == "chat.completion.chunk" {
            return observe_chunk(completion, reply);
        }
        observe_error_and_usage(completion, reply);
        if !choice.is_object() {
            return;
        }
        reply.model = owned_string(&completion["model"]);
        let message = &choice["message"];
        read_message(message, reply);
        let has_said_anything =
            !message["content"].is_null() || !reply.text.is_empty() || !reply.calls.is_empty();
        reply.ending = match text_or_empty(&choice["finish_reason"]) {
            "" => has_said_anything.then_some(ReplyEnding::Finished),
            reason => Some(ending(reason)),
        };
        if reply.ending == Some(ReplyEnding::Finished) {
            if !message.is_object() {
                reply.ending = Some(ReplyEnding::Unfinished("no message".into()));
            } else if !text_or_empty(&message["refusal"]).is_empty() {
                reply.ending = Some(ReplyEnding::Declined);
            }
        }
    }
}

fn observe_error_and_usage(event: &Value, reply: &mut ModelReply) {
    // Gateways report a provider's failure inside a 200.
    let mut errors = [&event["error"], &event["choices"][0]["error"]].into_iter();
    if let Some(error) = errors.find(|error| is_error(error)) {
        reply.error = Some(error.clone());
    }
    reply.usage = usage::openai(&event["usage"]).or(reply.usage);
}

/// Adds one piece of a streamed reply.
fn observe_chunk(chunk: &Value, reply: &mut ModelReply) {
    observe_error_and_usage(chunk, reply);
    reply.model = owned_string(&chunk["model"]).or(reply.model.take());
    let choice = &chunk["choices"][0];
    let delta = &choice["delta"];
    let mut piece = ModelReply::default();
    read_message(delta, &mut piece);
    reply.text += &piece.text;
    reply.reasoning += &piece.reasoning;
    for (position, call) in piece.calls.into_iter().enumerate() {
        let index = delta["tool_calls"][position]["index"].as_u64();
        add_piece_of_call(&mut reply.calls, index, call);
    }
    if !text_or_empty(&delta["refusal"]).is_empty() {
        reply.stop_reason = Some("refusal".into());
    }
    reply.ending = match text_or_empty(&choice["finish_reason"]) {
        "" => reply.ending.take(),
        "stop" if reply.stop_reason.is_some() => Some(ReplyEnding::Declined),
        reason => Some(ending(reason)),
    };
}

/// A call's first piece has its id and name. The others have more of its arguments, and its `index` or its id again.
fn add_piece_of_call(calls: &mut Vec<ModelToolCall>, index: Option<u64>, piece: ModelToolCall) {
    let begun = if !piece.id.is_empty() {
        calls.iter_mut().find(|call| call.id == piece.id)
    } else if let Some(index) = index {
        calls.get_mut(index as usize)
    } else {
        calls.last_mut().filter(|_| piece.name.is_empty())
    };
    match begun {
        Some(call) => {
            let so_far = text_or_empty(&call.arguments);
            call.arguments = format!("{so_far}{}", text_or_empty(&piece.arguments)).into();
        }
        None => calls.push(piece),
    }
}

fn is_error(error: &Value) -> bool {
    !text_or_empty(error).is_empty() || error.as_object().is_some_and(|fields| !fields.is_empty())
}

fn read_message(message: &Value, reply: &mut ModelReply) {
    let content = &message["content"];
    reply.text = text_or_empty(content).into();
    let mut reasoning = ["reasoning_content", "reasoning"].into_iter();
    reply.reasoning = reasoning
        .find_map(|key| owned_string(&message[key]))
        .unwrap_or_default();
    for part in items(content) {
        reply.text += text_or_empty(&part["text"]);
        // Mistral's thinking is a part with parts of its own.
        for thought in items(&part["thinking"]) {
            reply.reasoning += text_or_empty(&thought["text"]);
        }
    }
    let refusal = text_or_empty(&message["refusal"]);
    if !refusal.is_empty() {
        reply.text = refusal.into();
    }
    reply.calls = items(&message["tool_calls"])
        .iter()
        .map(tool_call)
        .collect();
    if message["function_call"].is_object() {
        reply
            .calls
            .push(tool_call(&json!({"function": message["function_call"]})));
    }
}

pub(super) fn tool_call(call: &Value) -> ModelToolCall {
    let (tool, arguments) = if call["custom"].is_object() {
        (&call["custom"], "input")
    } else {
        (&call["function"], "arguments")
    };
    ModelToolCall {
        id: text_or_empty(&call["id"]).into(),
        name: text_or_empty(&tool["name"]).into(),
        arguments: tool[arguments].clone(),
    }
}

fn ending(reason: &str) -> ReplyEnding {
    match reason.to_ascii_lowercase().as_str() {
        "stop" | "tool_calls" | "function_call" | "eos" | "eos_token" | "end" | "end_turn"
        | "stop_sequence" | "tool_use" | "tool_call" | "complete" | "completed" => {
            ReplyEnding::Finished
        }
        "length" | "max_tokens" | "model_length" | "model_context_window_exceeded" => {
            ReplyEnding::TokenLimit
        }
        "refusal" => ReplyEnding::Refused,
        // Gemini's endpoint adds its own reason, as in `content_filter: RECITATION`.
        filter if filter.starts_with("content_filter") => ReplyEnding::Filtered,
        "safety" | "sensitive" | "guardrail_intervened" => ReplyEnding::Filtered,
        "abort" | "error" | "insufficient_system_resource" | "network_error" => {
            ReplyEnding::Interrupted(reason.into())
        }
        _ => ReplyEnding::Unfinished(reason.into()),
    }
}

impl ChatApi for OpenAiChat {
    fn endpoint(&self, url: Url) -> Url {
        if url.path().ends_with(COMPLETIONS_PATH) {
            return url;
        }
        url_below(&url, COMPLETIONS_PATH)
    }

    fn request(&self, mut fields: Map<String, Value>, messages: &[Value]) -> Map<String, Value> {
        let mut messages = messages.to_vec();
        // DeepSeek needs its reasoning back once a tool has been called, and has refused it otherwise.
        if !messages
            .iter()
            .any(|message| message["tool_calls"].is_array())
        {
            for message in messages.iter_mut().filter_map(Value::as_object_mut) {
                message.remove("reasoning_content");
            }
        }
        fields.insert("messages".into(), messages.into());
        fields
    }

    fn assistant_message(&self, response: &Value, reply: &ModelReply) -> Value {
        let given = &response["choices"][0]["message"];
        let mut message = json!({"role": "assistant", "content": reply.text});
        if !items(&given["tool_calls"]).is_empty() {
            message["tool_calls"] = given["tool_calls"].clone();
        }
        for key in ["function_call", "reasoning_content", "reasoning_details"] {
            if !given[key].is_null() {
                message[key] = given[key].clone();
            }
        }
        message
    }
}
