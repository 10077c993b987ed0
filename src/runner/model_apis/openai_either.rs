//! OpenAI's chat completions and its responses behind one address, for an agent that may call either.

use serde_json::{Value, json};
use url::Url;

use super::{
    api::{ApiRoute, BEARER, KeyHeader, ModelApi, ModelRequest, RelayedApi, ToolResult},
    openai_chat::{COMPLETIONS_PATH, OpenAiChat},
    openai_responses::OpenAiResponses,
    reply::ModelReply,
};
use crate::runner::support::json::{items, owned_string, text_or_empty};

pub struct OpenAiEither;

impl ModelApi for OpenAiEither {
    fn key_header(&self) -> KeyHeader {
        BEARER
    }

    fn observe(&self, event: &Value, reply: &mut ModelReply) {
        if event["object"] == "response" {
            observe_whole_response(event, reply);
        } else if event["type"].is_string() && event["choices"].is_null() {
            OpenAiResponses.observe(event, reply);
        } else {
            OpenAiChat.observe(event, reply);
        }
    }
}

/// Reads a response that was not streamed as the events that would have brought it.
fn observe_whole_response(response: &Value, reply: &mut ModelReply) {
    for item in items(&response["output"]) {
        let event = json!({"type": "response.output_item.done", "item": item});
        OpenAiResponses.observe(&event, reply);
    }
    let ending = format!("response.{}", text_or_empty(&response["status"]));
    OpenAiResponses.observe(&json!({"type": ending, "response": response}), reply);
}

impl RelayedApi for OpenAiEither {
    fn base_url(&self, mut url: Url) -> Url {
        let path = url.path().trim_end_matches(COMPLETIONS_PATH).to_owned();
        url.set_path(&path);
        OpenAiResponses.base_url(url)
    }

    fn route(&self, method: &str, path: &str) -> Option<ApiRoute> {
        match (method, path) {
            ("POST", COMPLETIONS_PATH) => Some(ApiRoute::Generate),
            _ => OpenAiResponses.route(method, path),
        }
    }

    fn read_request(&self, body: &Value) -> ModelRequest {
        let Some(messages) = body["messages"].as_array() else {
            return OpenAiResponses.read_request(body);
        };
        let mut request = ModelRequest::default();
        for tool in items(&body["tools"]) {
            let name = &tool[text_or_empty(&tool["type"])]["name"];
            request.tools.extend(owned_string(name));
        }
        for message in messages.iter().rev() {
            if message["role"] == "assistant" {
                request.last_answer = text_or_empty(&message["content"]).into();
                break;
            }
            if let Some(call) = owned_string(&message["tool_call_id"]) {
                request.results.push(ToolResult {
                    call,
                    output: message["content"].clone(),
                    is_error: false,
                });
            }
        }
        request
    }
}
