//! A model behind an OpenAI-compatible `chat/completions` endpoint.

use serde_json::{Map, Value, json};
use ureq::http::{HeaderMap, HeaderValue};
use url::Url;

use super::{
    Session, Setting, Target, as_text,
    client::{self, Client, Received},
    environment::Environment,
    excerpt, launch_fault, list,
};
use crate::{
    format::{Answer, Fault, FaultClass, ToolCall, Usage},
    manifest,
    sandbox::Workspace,
};

const ROUTE: &str = "/chat/completions";

pub struct Chat {
    client: Client,
    url: Url,
    headers: HeaderMap,
    /// The request before any turn.
    opening: Map<String, Value>,
    system: Option<Value>,
}

impl Chat {
    pub fn new(settings: &manifest::RunnerSettings, host: &Environment) -> Result<Self, Fault> {
        let base = client::parse_url(settings.url.as_deref().unwrap_or_default())?;
        let url = if base.path().ends_with(ROUTE) {
            base
        } else {
            client::below(&base, ROUTE)
        };
        let mut headers = client::declared_headers(&settings.headers, host)?;
        let is_placed = |name: &&String| {
            settings
                .headers
                .values()
                .any(|value| value.contains(&format!("${{{name}}}")))
        };
        if let Some(key) = settings.secrets.first().filter(|name| !is_placed(name)) {
            let (name, value) = client::header(
                "authorization",
                &format!("Bearer {}", host.variables[key].trim()),
            )?;
            headers.entry(name).or_insert(value);
        }
        headers
            .entry("content-type")
            .or_insert(HeaderValue::from_static("application/json"));
        let mut opening = Map::from_iter(settings.parameters.clone());
        opening.retain(|name, _| name != "stream" && name != "stream_options");
        opening.extend(
            settings
                .model
                .clone()
                .map(|model| ("model".into(), model.into())),
        );
        let system = opening
            .remove("system")
            .map(|text| json!({"role": "system", "content": text}));
        Ok(Self {
            client: Client::new(&url, host)?,
            url,
            headers,
            opening,
            system,
        })
    }
}

impl Target for Chat {
    fn open<'a>(&'a self, setting: Setting<'a>) -> Result<Box<dyn Session<'a> + 'a>, Fault> {
        Ok(Box::new(Dialogue {
            chat: self,
            setting,
            messages: self.system.iter().cloned().collect(),
        }))
    }

    fn interrupt(&self) {
        self.client.interrupt();
    }
}

struct Dialogue<'a> {
    chat: &'a Chat,
    setting: Setting<'a>,
    messages: Vec<Value>,
}

#[derive(serde::Serialize)]
struct Completion<'a> {
    #[serde(flatten)]
    opening: &'a Map<String, Value>,
    messages: &'a [Value],
}

impl Dialogue<'_> {
    /// Endpoints refuse a conversation in which a tool call has no result, so every call gets one.
    fn say(&mut self, prompt: &str, input: &Value) {
        let calls = self
            .messages
            .last()
            .map_or(&[][..], |last| list(&last["tool_calls"]))
            .to_vec();
        let results = input["tool_results"]
            .as_array()
            .filter(|_| !calls.is_empty());
        for (position, call) in calls.iter().enumerate() {
            let result = results.and_then(|results| results.get(position)).cloned();
            let content = result.map_or_else(|| "The tool was not run.".into(), as_text);
            self.messages
                .push(json!({"role": "tool", "tool_call_id": call["id"], "content": content}));
        }
        if results.is_none() {
            self.messages
                .push(json!({"role": "user", "content": prompt}));
        }
    }
}

impl<'a> Session<'a> for Dialogue<'a> {
    fn send(&mut self, prompt: &str, input: &Value) -> Result<Answer, Fault> {
        let Chat {
            client,
            url,
            headers,
            opening,
            ..
        } = self.chat;
        self.say(prompt, input);
        let body = serde_json::to_vec(&Completion {
            opening,
            messages: &self.messages,
        })
        .map_err(|error| launch_fault(error.to_string()))?;
        let request = client::request("POST", url, headers.clone(), body)?;
        let response = client.fetch(request, self.setting.deadline, self.setting.limits().output);
        let (answer, said) = read(url, &response.map_err(|error| client::broken(url, &error))?)?;
        self.messages.push(said);
        Ok(answer)
    }

    fn close(self: Box<Self>) -> Option<Workspace<'a>> {
        None
    }
}

/// The answer, and the message that stands for it in later turns.
fn read(url: &Url, response: &Received) -> Result<(Answer, Value), Fault> {
    let body: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    let choice = &body["choices"][0];
    let message = &choice["message"];
    let is_filtered =
        choice["finish_reason"] == "content_filter" || body["error"]["code"] == "content_filter";
    let usage = usage(&body["usage"]);
    let charged = |fault| {
        Err(Fault {
            usage: usage.map(Box::new),
            ..fault
        })
    };
    if !is_filtered {
        if !response.status().is_success() {
            return Err(client::refused(url, response));
        }
        // Gateways report a provider's failure inside a 200.
        let error = [&body["error"], &choice["error"]]
            .into_iter()
            .find(|error| !error.is_null());
        if error.is_some() || choice["finish_reason"] == "error" {
            let error = error.unwrap_or(&Value::Null);
            let status = error["code"]
                .as_u64()
                .and_then(|code| u16::try_from(code).ok())
                .unwrap_or(500);
            let detail = json!({ "error": error }).to_string();
            return charged(client::status_fault(
                status,
                "the endpoint reported an error",
                &detail,
            ));
        }
        if choice["finish_reason"] == "length" {
            let message =
                "the answer was cut off at the token limit; raise `parameters.max_tokens`";
            return charged(Fault::new(FaultClass::Resource, message));
        }
        if !(message.get("content").is_some()
            || message["tool_calls"].is_array()
            || message["refusal"].is_string())
        {
            let saw = excerpt(&String::from_utf8_lossy(response.body()));
            return charged(Fault::new(
                FaultClass::Parser,
                format!("the response is no chat completion: {saw}"),
            ));
        }
    }
    let refusal = message["refusal"]
        .as_str()
        .filter(|refusal| !refusal.is_empty());
    let text = match refusal.or(message["content"].as_str()) {
        Some(text) => text.to_owned(),
        None => list(&message["content"])
            .iter()
            .filter_map(|part| part["text"].as_str())
            .collect(),
    };
    let calls = list(&message["tool_calls"]);
    let mut said = json!({"role": "assistant", "content": text});
    if !calls.is_empty() {
        said["tool_calls"] = calls.into();
    }
    let answer = Answer {
        // What a filter left must not satisfy a negative check, so it fails unless `status` is read.
        exit: Some(i32::from(is_filtered)),
        reported_status: if is_filtered {
            Some("filtered".into())
        } else {
            refusal.map(|_| "refused".into())
        },
        tools: Some(calls.iter().map(tool_call).collect()),
        model: body["model"].as_str().map(Into::into),
        usage,
        ..Answer::saying(text)
    };
    Ok((answer, said))
}

fn tool_call(call: &Value) -> ToolCall {
    let arguments = &call["function"]["arguments"];
    let parsed = arguments
        .as_str()
        .and_then(|text| serde_json::from_str(text).ok());
    let name = call["function"]["name"].as_str().unwrap_or_default().into();
    ToolCall {
        name,
        input: parsed.unwrap_or_else(|| arguments.clone()),
        ..ToolCall::default()
    }
}

fn usage(counts: &Value) -> Option<Usage> {
    Some(Usage {
        input_tokens: counts["prompt_tokens"].as_u64()?,
        cached_tokens: counts["prompt_tokens_details"]["cached_tokens"]
            .as_u64()
            .unwrap_or(0),
        output_tokens: counts["completion_tokens"].as_u64()?,
        cost: counts["cost"].as_f64().filter(|cost| *cost >= 0.0),
    })
}
