//! A server that runs at a `url`. Each message is posted, and answered with JSON or with a stream of events.

use std::{
    io::{BufReader, Read},
    time::{Duration, Instant},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use ureq::{
    Body,
    http::{HeaderMap, Response, response::Parts},
};
use url::Url;

use super::client::{McpOutcome, McpTransport, VERSION_KEY};
use crate::{
    format::{Fault, FaultClass},
    manifest::RunnerSettings,
    runner::{
        context::SessionContext,
        support::{
            environment::RunnerEnvironment,
            faults::excerpt,
            http_client::HttpClient,
            http_faults::{call_fault, response_fault},
            http_request::{build_request, expand_headers, parse_header, parse_url},
            json::{into_text, items, text_or_empty},
            json_rpc::{is_response, response_to},
            sse,
        },
    },
    sandbox::Workspace,
};

const SESSION_HEADER: &str = "mcp-session-id";
const VERSION_HEADER: &str = "mcp-protocol-version";
const LONGEST_GOODBYE: Duration = Duration::from_secs(5);

pub struct McpEndpoint {
    pub client: HttpClient,
    url: Url,
    headers: HeaderMap,
}

impl McpEndpoint {
    pub fn new(settings: &RunnerSettings, environment: &RunnerEnvironment) -> Result<Self, Fault> {
        let url = parse_url(settings.url.as_deref().unwrap_or_default())?;
        let mut headers = expand_headers(&settings.headers, environment)?;
        headers.extend([
            parse_header("content-type", "application/json")?,
            parse_header("accept", "application/json, text/event-stream")?,
        ]);
        Ok(Self {
            client: HttpClient::new(&url, environment)?,
            url,
            headers,
        })
    }
}

pub struct HttpTransport<'a> {
    endpoint: &'a McpEndpoint,
    context: SessionContext<'a>,
    /// The endpoint's headers, and those that a handshake has settled.
    headers: HeaderMap,
}

impl<'a> HttpTransport<'a> {
    pub fn new(endpoint: &'a McpEndpoint, context: SessionContext<'a>) -> Self {
        Self {
            endpoint,
            context,
            headers: endpoint.headers.clone(),
        }
    }

    fn post(&self, message: &Value, more_headers: HeaderMap) -> Result<Response<Body>, Fault> {
        let McpEndpoint { client, url, .. } = self.endpoint;
        let mut headers = self.headers.clone();
        headers.extend(more_headers);
        let request = build_request("POST", url, headers, message.to_string().into())?;
        client
            .send(request, self.context.clock.deadline())
            .map_err(|error| call_fault(url, &error))
    }

    fn round_trip(&mut self, request: &Value, more_headers: HeaderMap) -> Result<Value, Fault> {
        let (head, body) = self.post(request, more_headers)?.into_parts();
        if let Some(session) = head.headers.get(SESSION_HEADER) {
            self.headers.insert(SESSION_HEADER, session.clone());
        }
        let max_bytes = self.context.limits().output;
        let mut body = body.into_reader().take(max_bytes.saturating_add(1));
        let response = if head.status.is_success() && sse::is_stream(&head.headers) {
            self.read_stream(request, &mut body)
        } else {
            self.read_whole(request, head, &mut body)
        };
        if body.limit() == 0 {
            let error = ureq::Error::BodyExceedsLimit(max_bytes);
            return Err(call_fault(&self.endpoint.url, &error));
        }
        response
    }

    fn read_stream(&mut self, request: &Value, body: impl Read) -> Result<Value, Fault> {
        for event in sse::json_events(BufReader::new(body)) {
            let message = event.map_err(|error| call_fault(&self.endpoint.url, &error.into()))?;
            if is_response(&message, request) {
                return Ok(message);
            }
            if let Some(response) = response_to(&message) {
                self.notify(&response)?;
            }
        }
        Err(Fault::new(
            FaultClass::Transport,
            "the server's stream ended without an answer",
        ))
    }

    fn read_whole(
        &self,
        request: &Value,
        head: Parts,
        mut body: impl Read,
    ) -> Result<Value, Fault> {
        let url = &self.endpoint.url;
        let mut bytes = Vec::new();
        body.read_to_end(&mut bytes)
            .map_err(|error| call_fault(url, &error.into()))?;
        let message: Value = crate::runner::support::json::read_bytes(&bytes).unwrap_or_default();
        let status = head.status.as_u16();
        if can_answer(status, request) && is_response(&message, request) {
            return Ok(message);
        }
        if !head.status.is_success() {
            let mut fault = response_fault(url, &Response::from_parts(head, bytes));
            if status == 500 {
                // A plain 500 may be the server's own bug, which a retry could turn into a pass.
                fault.retry_after = None;
            }
            return Err(fault);
        }
        let quoted = excerpt(&String::from_utf8_lossy(&bytes));
        Err(Fault::new(
            FaultClass::Parser,
            format!("the response is no MCP message: {quoted}"),
        ))
    }

    /// A request of the stateless protocol repeats parts of its body in headers, for gateways to route by.
    fn routing_headers(&mut self, request: &Value) -> Result<HeaderMap, Fault> {
        let params = &request["params"];
        let Some(version) = params["_meta"][VERSION_KEY].as_str() else {
            return Ok(HeaderMap::new());
        };
        let mut pairs = vec![
            (VERSION_HEADER.to_owned(), version.to_owned()),
            (
                "mcp-method".to_owned(),
                text_or_empty(&request["method"]).to_owned(),
            ),
        ];
        if let Some(tool) = params["name"].as_str() {
            pairs.push(("mcp-name".into(), tool.into()));
            let schema = self.input_schema(tool, &params["_meta"])?;
            add_mirrored_arguments(&schema, &params["arguments"], &mut pairs);
        }
        pairs
            .iter()
            .map(|(name, value)| parse_header(name, &header_value(value)))
            .collect()
    }

    fn input_schema(&mut self, tool: &str, meta: &Value) -> Result<Value, Fault> {
        let mut request = json!({"jsonrpc": "2.0", "id": "tools", "method": "tools/list", "params": {"_meta": meta}});
        loop {
            let headers = self.routing_headers(&request)?;
            let page = self.round_trip(&request, headers)?;
            if let Some(found) = items(&page["result"]["tools"])
                .iter()
                .find(|listed| listed["name"] == tool)
            {
                return Ok(found["inputSchema"].clone());
            }
            match page["result"]["nextCursor"].as_str() {
                Some(cursor) => request["params"]["cursor"] = cursor.into(),
                None => return Ok(Value::Null),
            }
        }
    }
}

/// The stateless protocol's errors come with the statuses 400 and 404, and so does its refusal of a handshake. After a
/// handshake those mean that the session is lost, which says nothing of the tool.
fn can_answer(status: u16, request: &Value) -> bool {
    let may_be_stateless =
        request["method"] == "initialize" || request["params"]["_meta"][VERSION_KEY].is_string();
    status == 200 || (may_be_stateless && matches!(status, 400 | 404))
}

fn add_mirrored_arguments(schema: &Value, value: &Value, pairs: &mut Vec<(String, String)>) {
    if value.is_null() {
        return;
    }
    if let Some(name) = schema["x-mcp-header"].as_str() {
        pairs.push((format!("mcp-param-{name}"), into_text(value.clone())));
    }
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        add_mirrored_arguments(property, &value[key], pairs);
    }
}

/// Wraps text that a header could not carry unchanged.
fn header_value(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !text.starts_with("=?base64?");
    if is_plain {
        return text.into();
    }
    format!("=?base64?{}?=", STANDARD.encode(text))
}

impl<'a> McpTransport<'a> for HttpTransport<'a> {
    fn exchange(&mut self, request: &Value) -> Result<McpOutcome, Fault> {
        let headers = self.routing_headers(request)?;
        let response = self.round_trip(request, headers)?;
        if request["method"] == "initialize"
            && let Some(version) = response["result"]["protocolVersion"].as_str()
        {
            self.headers
                .extend([parse_header(VERSION_HEADER, version)?]);
        }
        Ok(McpOutcome::Response(response))
    }

    fn notify(&mut self, message: &Value) -> Result<(), Fault> {
        self.post(message, HeaderMap::new()).map(drop)
    }

    fn close(self: Box<Self>) -> Option<Workspace<'a>> {
        // A server need not let its clients end a session.
        if self.headers.contains_key(SESSION_HEADER)
            && let Ok(request) =
                build_request("DELETE", &self.endpoint.url, self.headers, Vec::new())
        {
            let _ = self
                .endpoint
                .client
                .send(request, Instant::now() + LONGEST_GOODBYE);
        }
        None
    }
}
