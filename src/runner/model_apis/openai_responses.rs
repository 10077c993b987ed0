//! OpenAI's Responses API.

use serde_json::Value;
use url::Url;

use super::{
    api::{ApiRoute, BEARER, KeyHeader, ModelApi, ModelRequest, RelayedApi, ToolResult},
    reply::{ModelReply, ModelToolCall, ReplyEnding},
    usage,
};
use crate::runner::support::json::{items, owned_string, text_or_empty};

pub struct OpenAiResponses;

impl ModelApi for OpenAiResponses {
    fn key_header(&self) -> KeyHeader {
        BEARER
    }

    fn observe(&self, event: &Value, reply: &mut ModelReply) {
        let response = &event["response"];
        reply.model = owned_string(&response["model"]).or(reply.model.take());
        reply.usage = usage::openai(&response["usage"]).or(reply.usage);
        match text_or_empty(&event["type"]) {
            "response.output_item.done" => observe_item(&event["item"], reply),
            "response.completed" if reply.stop_reason.is_some() => {
                reply.ending = Some(ReplyEnding::Declined)
            }
            "response.completed" => reply.ending = Some(ReplyEnding::Finished),
            "response.incomplete" => {
                reply.ending = Some(
                    match text_or_empty(&response["incomplete_details"]["reason"]) {
                        "max_output_tokens" => ReplyEnding::TokenLimit,
                        "content_filter" => ReplyEnding::Filtered,
                        reason => ReplyEnding::Unfinished(reason.into()),
                    },
                );
            }
            "response.failed" | "error" => {
                // The error's fields are in the response, in the event's `error`, or in the event itself.
                let mut places = [&response["error"], &event["error"]].into_iter();
                reply.error = Some(
                    places
                        .find(|error| error.is_object())
                        .unwrap_or(event)
                        .clone(),
                );
            }
            _ => {}
        }
    }
}

fn observe_item(item: &Value, reply: &mut ModelReply) {
    match text_or_empty(&item["type"]) {
        "message" => {
            for part in items(&item["content"]) {
                reply.text += text_or_empty(&part["text"]);
                if let Some(refusal) = part["refusal"].as_str() {
                    reply.text += refusal;
                    reply.stop_reason = Some("refusal".into());
                }
            }
        }
        "reasoning" => {
            for part in items(&item["summary"])
                .iter()
                .chain(items(&item["content"]))
            {
                reply.reasoning += text_or_empty(&part["text"]);
            }
        }
        _ => reply.calls.extend(OpenAiResponses::tool_call(item)),
    }
}

impl OpenAiResponses {
    /// The call that an item of a model's output stands for, if it is one.
    pub fn tool_call(item: &Value) -> Option<ModelToolCall> {
        // Built-in tools have no name but that of their type.
        let kind = text_or_empty(&item["type"]).strip_suffix("_call")?;
        let mut arguments = ["arguments", "input", "action", "operation"].into_iter();
        Some(ModelToolCall {
            id: text_or_empty(&item["call_id"]).into(),
            name: item["name"].as_str().unwrap_or(kind).into(),
            arguments: arguments
                .find_map(|key| item.get(key).cloned())
                .unwrap_or_default(),
        })
    }
}

impl RelayedApi for OpenAiResponses {
    /// The CLI's paths have no version, so a bare host gets one.
    fn base_url(&self, mut url: Url) -> Url {
        let path = match url.path().trim_end_matches('/') {
            "" => "/v1".to_owned(),
            path => path.to_owned(),
        };
        url.set_path(&path);
        url
    }

    fn route(&self, method: &str, path: &str) -> Option<ApiRoute> {
        match (method, path) {
            ("POST", "/responses") => Some(ApiRoute::Generate),
            ("POST", "/responses/compact") | ("GET", "/models") => Some(ApiRoute::Auxiliary),
            _ => None,
        }
    }

    fn read_request(&self, body: &Value) -> ModelRequest {
        let mut request = ModelRequest::default();
        let input = items(&body["input"]);
        // Some models are given their tools as an item of the input.
        for tool in input
            .iter()
            .chain([body])
            .flat_map(|holder| items(&holder["tools"]))
        {
            request
                .tools
                .extend(owned_string(tool.get("name").unwrap_or(&tool["type"])));
        }
        let latest = input
            .iter()
            .rev()
            .take_while(|item| !text_or_empty(&item["type"]).ends_with("_call"));
        for item in latest {
            if let Some(call) = owned_string(&item["call_id"]) {
                let output = item["output"].clone();
                request.results.push(ToolResult {
                    call,
                    output,
                    is_error: false,
                });
            }
        }
        request
    }
}
