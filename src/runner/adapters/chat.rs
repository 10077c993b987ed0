//! The `chat` adapter: a model behind an OpenAI-compatible `chat/completions` endpoint.
//!
//! There is no workspace. A session is the list of messages so far, and each turn sends all of it.

use serde::Serialize;
use serde_json::{Map, Value, json};
use ureq::http::{HeaderMap, HeaderValue};
use url::Url;

use crate::{
    format::{Answer, Fault, FaultClass, ToolCall, Usage},
    manifest::RunnerSettings,
    runner::{
        context::SessionContext,
        support::{
            environment::RunnerEnvironment,
            faults::{excerpt, launch_fault, with_usage},
            http_client::{HttpClient, HttpResponse},
            http_faults::{call_fault, response_fault, status_fault},
            http_request::{build_request, expand_headers, parse_header, parse_url, url_below},
            json::{count_or_zero, http_status, into_text, items, owned_string},
        },
        target::{BoxedSession, Session, Target},
    },
    sandbox::Workspace,
};

const COMPLETIONS_PATH: &str = "/chat/completions";

/// An endpoint, and all that its requests have in common.
pub struct ChatTarget {
    client: HttpClient,
    url: Url,
    headers: HeaderMap,
    /// Every field of a request but `messages`.
    request_fields: Map<String, Value>,
    system_message: Option<Value>,
}

impl ChatTarget {
    pub fn new(settings: &RunnerSettings, environment: &RunnerEnvironment) -> Result<Self, Fault> {
        let mut url = parse_url(settings.url.as_deref().unwrap_or_default())?;
        if !url.path().ends_with(COMPLETIONS_PATH) {
            url = url_below(&url, COMPLETIONS_PATH);
        }
        let headers = request_headers(settings, environment)?;
        let mut request_fields = Map::from_iter(settings.parameters.clone());
        // The response is read as one JSON document.
        request_fields.retain(|name, _| name != "stream" && name != "stream_options");
        if let Some(model) = &settings.model {
            request_fields.insert("model".into(), model.as_str().into());
        }
        let system_message = request_fields
            .remove("system")
            .map(|text| json!({"role": "system", "content": text}));
        Ok(Self {
            client: HttpClient::new(&url, environment)?,
            url,
            headers,
            request_fields,
            system_message,
        })
    }
}

/// The runner's `headers`, with its first secret as the bearer token unless they place that themselves.
fn request_headers(
    settings: &RunnerSettings,
    environment: &RunnerEnvironment,
) -> Result<HeaderMap, Fault> {
    let mut headers = expand_headers(&settings.headers, environment)?;
    if let Some(secret) = settings.secrets.first() {
        let reference = format!("${{{secret}}}");
        let mut declared = settings.headers.values();
        if !declared.any(|value| value.contains(&reference)) {
            let bearer = format!("Bearer {}", environment.variables[secret].trim());
            let (name, value) = parse_header("authorization", &bearer)?;
            headers.entry(name).or_insert(value);
        }
    }
    headers
        .entry("content-type")
        .or_insert(HeaderValue::from_static("application/json"));
    Ok(headers)
}

impl Target for ChatTarget {
    fn open<'a>(&'a self, context: SessionContext<'a>) -> Result<BoxedSession<'a>, Fault> {
        Ok(Box::new(ChatSession {
            target: self,
            context,
            messages: self.system_message.iter().cloned().collect(),
        }))
    }

    fn interrupt(&self) {
        self.client.interrupt();
    }
}

/// One conversation with the model. The endpoint keeps no state, so all of it is here.
struct ChatSession<'a> {
    target: &'a ChatTarget,
    context: SessionContext<'a>,
    messages: Vec<Value>,
}

#[derive(Serialize)]
struct ChatRequest<'a> {
    #[serde(flatten)]
    fields: &'a Map<String, Value>,
    messages: &'a [Value],
}

impl ChatSession<'_> {
    /// Adds this turn's messages: the input's `tool_results` if the model is waiting for some, and else the prompt.
    ///
    /// Endpoints refuse a conversation in which a tool call has no result, so every call gets one either way.
    fn add_turn(&mut self, prompt: &str, input: &Value) {
        let pending_calls = match self.messages.last() {
            Some(last) => items(&last["tool_calls"]).to_vec(),
            None => Vec::new(),
        };
        let results = &input["tool_results"];
        for (position, call) in pending_calls.iter().enumerate() {
            let content = match items(results).get(position) {
                Some(result) => into_text(result.clone()),
                None => "The tool was not run.".into(),
            };
            let message = json!({"role": "tool", "tool_call_id": call["id"], "content": content});
            self.messages.push(message);
        }
        if pending_calls.is_empty() || !results.is_array() {
            let message = json!({"role": "user", "content": prompt});
            self.messages.push(message);
        }
    }

    fn post_messages(&self) -> Result<HttpResponse, Fault> {
        let target = self.target;
        let body = ChatRequest {
            fields: &target.request_fields,
            messages: &self.messages,
        };
        let body = serde_json::to_vec(&body).map_err(|error| launch_fault(error.to_string()))?;
        let request = build_request("POST", &target.url, target.headers.clone(), body)?;
        target
            .client
            .fetch(
                request,
                self.context.clock.deadline(),
                self.context.limits().output,
            )
            .map_err(|error| call_fault(&target.url, &error))
    }
}

impl<'a> Session<'a> for ChatSession<'a> {
    fn send(&mut self, prompt: &str, input: &Value) -> Result<Answer, Fault> {
        self.add_turn(prompt, input);
        let response = self.post_messages()?;
        let completion = ChatCompletion::read(&self.target.url, &response)?;
        let answer = completion.answer();
        let message = completion.assistant_message(&answer.stdout);
        self.messages.push(message);
        Ok(answer)
    }

    fn close(self: Box<Self>) -> Option<Workspace<'a>> {
        None
    }
}

/// The body of the endpoint's response. Only its first choice is read.
struct ChatCompletion(Value);

impl ChatCompletion {
    /// Parses `response`, and gives the fault that it stands for if it holds nothing to score.
    fn read(url: &Url, response: &HttpResponse) -> Result<Self, Fault> {
        let completion = Self(serde_json::from_slice(response.body()).unwrap_or_default());
        // A content filter's stop is an answer, whatever status it comes with.
        if completion.is_filtered() {
            return Ok(completion);
        }
        if !response.status().is_success() {
            return Err(response_fault(url, response));
        }
        match completion.fault(response) {
            Some(fault) => Err(with_usage(fault, completion.usage())),
            None => Ok(completion),
        }
    }

    fn choice(&self) -> &Value {
        &self.0["choices"][0]
    }

    fn message(&self) -> &Value {
        &self.choice()["message"]
    }

    fn is_filtered(&self) -> bool {
        self.choice()["finish_reason"] == "content_filter"
            || self.0["error"]["code"] == "content_filter"
    }

    /// The fault in a response that came with a 2xx status.
    fn fault(&self, response: &HttpResponse) -> Option<Fault> {
        let finish_reason = &self.choice()["finish_reason"];
        // Gateways report a provider's failure inside a 200.
        let error = match &self.0["error"] {
            Value::Null => &self.choice()["error"],
            error => error,
        };
        if !error.is_null() || finish_reason == "error" {
            let status = http_status(&error["code"]).unwrap_or(500);
            let summary = "the endpoint reported an error";
            let detail = json!({ "error": error }).to_string();
            return Some(status_fault(status, summary, &detail));
        }
        if finish_reason == "length" {
            return Some(Fault::new(
                FaultClass::Resource,
                "the answer was cut off at the token limit; raise `parameters.max_tokens`",
            ));
        }
        let message = self.message();
        let has_message = message.get("content").is_some()
            || message["tool_calls"].is_array()
            || message["refusal"].is_string();
        if !has_message {
            let body = excerpt(&String::from_utf8_lossy(response.body()));
            return Some(Fault::new(
                FaultClass::Parser,
                format!("the response is no chat completion: {body}"),
            ));
        }
        None
    }

    fn answer(&self) -> Answer {
        let calls = items(&self.message()["tool_calls"]);
        let mut answer = Answer {
            tools: Some(calls.iter().map(tool_call).collect()),
            model: owned_string(&self.0["model"]),
            usage: self.usage(),
            ..Answer::saying(self.text())
        };
        if self.is_filtered() {
            // What a filter left must not satisfy a negative check, so it fails unless `status` is read.
            answer.exit = Some(1);
            answer.reported_status = Some("filtered".into());
        } else if self.refusal().is_some() {
            answer.reported_status = Some("refused".into());
        }
        answer
    }

    /// The message that stands for this answer in later turns.
    fn assistant_message(&self, text: &str) -> Value {
        let mut message = json!({"role": "assistant", "content": text});
        let calls = items(&self.message()["tool_calls"]);
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        message
    }

    fn refusal(&self) -> Option<&str> {
        let refusal = self.message()["refusal"].as_str();
        refusal.filter(|refusal| !refusal.is_empty())
    }

    /// The refusal if there is one, and else the content, which is a string or a list of parts.
    fn text(&self) -> String {
        let content = &self.message()["content"];
        match self.refusal().or(content.as_str()) {
            Some(text) => text.to_owned(),
            None => items(content)
                .iter()
                .filter_map(|part| part["text"].as_str())
                .collect(),
        }
    }

    fn usage(&self) -> Option<Usage> {
        let counts = &self.0["usage"];
        Some(Usage {
            input_tokens: counts["prompt_tokens"].as_u64()?,
            cached_tokens: count_or_zero(&counts["prompt_tokens_details"]["cached_tokens"]),
            output_tokens: counts["completion_tokens"].as_u64()?,
            cost: counts["cost"].as_f64().filter(|cost| *cost >= 0.0),
        })
    }
}

/// Reads one tool call. Its arguments come as JSON in a string, and stay as they are if that does not parse.
fn tool_call(call: &Value) -> ToolCall {
    let arguments = &call["function"]["arguments"];
    let parsed = arguments
        .as_str()
        .and_then(|text| serde_json::from_str(text).ok());
    ToolCall {
        name: owned_string(&call["function"]["name"]).unwrap_or_default(),
        input: parsed.unwrap_or_else(|| arguments.clone()),
        ..ToolCall::default()
    }
}
