//! Google's Gemini API. Only the first candidate is read.

use serde_json::Value;
use url::Url;

use super::{
    api::{ApiRoute, KeyHeader, ModelApi, ModelRequest, RelayedApi, ToolResult},
    reply::{ModelReply, ModelToolCall, ReplyEnding},
    usage,
};
use crate::runner::support::json::{items, owned_string, text_or_empty};

pub struct GeminiApi;

impl ModelApi for GeminiApi {
    fn key_header(&self) -> KeyHeader {
        KeyHeader {
            name: "x-goog-api-key",
            prefix: "",
        }
    }

    fn observe(&self, event: &Value, reply: &mut ModelReply) {
        reply.model = owned_string(&event["modelVersion"]).or(reply.model.take());
        reply.usage = usage::gemini(&event["usageMetadata"]).or(reply.usage);
        let candidate = &event["candidates"][0];
        for part in items(&candidate["content"]["parts"]) {
            observe_part(part, reply);
        }
        if event["promptFeedback"]["blockReason"].is_string() {
            reply.ending = Some(ReplyEnding::Filtered);
        } else if let Some(reason) = candidate["finishReason"].as_str() {
            reply.ending = Some(ending(reason));
        }
        if event["error"].is_object() {
            reply.error = Some(event["error"].clone());
        }
    }
}

fn observe_part(part: &Value, reply: &mut ModelReply) {
    if part["thought"] == true {
        reply.reasoning += text_or_empty(&part["text"]);
    } else {
        reply.text += text_or_empty(&part["text"]);
    }
    if let Some(name) = owned_string(&part["functionCall"]["name"]) {
        // The CLI gives calls ids of its own.
        reply.calls.push(ModelToolCall {
            id: String::new(),
            name,
            arguments: part["functionCall"]["args"].clone(),
        });
    }
}

fn ending(reason: &str) -> ReplyEnding {
    match reason {
        "STOP" => ReplyEnding::Finished,
        "MAX_TOKENS" => ReplyEnding::TokenLimit,
        "SAFETY"
        | "RECITATION"
        | "BLOCKLIST"
        | "PROHIBITED_CONTENT"
        | "SPII"
        | "IMAGE_SAFETY"
        | "IMAGE_PROHIBITED_CONTENT"
        | "IMAGE_RECITATION"
        | "MODEL_ARMOR" => ReplyEnding::Filtered,
        _ => ReplyEnding::Unfinished(reason.into()),
    }
}

impl RelayedApi for GeminiApi {
    /// The CLI's paths begin with the version, so the base has none.
    fn base_url(&self, mut url: Url) -> Url {
        let without_version = url
            .path()
            .trim_end_matches('/')
            .trim_end_matches("/v1beta")
            .trim_end_matches("/v1")
            .to_owned();
        url.set_path(&without_version);
        url
    }

    fn route(&self, method: &str, path: &str) -> Option<ApiRoute> {
        let (model, action) = path.strip_prefix("/v1beta/models/")?.rsplit_once(':')?;
        // The model's name is part of the path, and must not lead to another part of the API.
        if method != "POST" || model.contains("..") || model.contains(['%', '\\']) {
            return None;
        }
        match action {
            "streamGenerateContent" | "generateContent" => Some(ApiRoute::Generate),
            "countTokens" | "embedContent" | "batchEmbedContents" => Some(ApiRoute::Auxiliary),
            _ => None,
        }
    }

    fn read_request(&self, body: &Value) -> ModelRequest {
        let mut request = ModelRequest::default();
        for tool in items(&body["tools"])
            .iter()
            .flat_map(|group| items(&group["functionDeclarations"]))
        {
            request.tools.extend(owned_string(&tool["name"]));
        }
        let last = items(&body["contents"]).last().unwrap_or(&Value::Null);
        for response in items(&last["parts"])
            .iter()
            .map(|part| &part["functionResponse"])
        {
            if let Some(call) = owned_string(&response["name"]) {
                let whole = &response["response"];
                let output = whole.get("output").unwrap_or(whole).clone();
                request.results.push(ToolResult {
                    call,
                    output,
                    is_error: whole.get("error").is_some(),
                });
            }
        }
        request
    }
}
