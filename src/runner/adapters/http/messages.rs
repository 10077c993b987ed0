//! Turns a step's input into an HTTP request, and the response into an answer.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use ureq::http::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::{
    format::{Answer, Fault, HttpHead},
    runner::support::{
        faults::launch_fault,
        http_client::{HttpRequest, HttpResponse},
        http_request::{build_request, parse_header, url_below},
        json::into_text,
        process_output::lossy_text,
    },
};

/// A request as a case describes it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct HttpInput {
    method: Option<String>,
    path: String,
    headers: BTreeMap<String, Value>,
    body: Value,
}

impl HttpInput {
    /// A table describes the request. For any other input the prompt is posted, which lets a service be a judge.
    fn parse(prompt: &str, input: &Value) -> Result<Self, Fault> {
        if !input.is_object() {
            return Ok(Self {
                body: prompt.into(),
                ..Self::default()
            });
        }
        Self::deserialize(input).map_err(|error| {
            launch_fault(format!(
                "an `http` input is {{method, path, headers, body}}: {error}"
            ))
        })
    }
}

/// Builds the request of one turn. The input's headers replace the runner's of the same name.
pub fn request_for_turn(
    base: &Url,
    runner_headers: &HeaderMap,
    prompt: &str,
    input: &Value,
) -> Result<HttpRequest, Fault> {
    let input = HttpInput::parse(prompt, input)?;
    let mut headers = runner_headers.clone();
    for (name, value) in input.headers {
        let (name, value) = parse_header(&name, &into_text(value))?;
        headers.insert(name, value);
    }
    let method = match input.method {
        Some(method) => method.to_uppercase(),
        None if input.body.is_null() => "GET".into(),
        None => "POST".into(),
    };
    let mut body = Vec::new();
    if !input.body.is_null() {
        headers
            .entry("content-type")
            .or_insert(content_type(&input.body));
        body = into_text(input.body).into_bytes();
    }
    build_request(&method, &url_below(base, &input.path), headers, body)
}

fn content_type(body: &Value) -> HeaderValue {
    if body.is_string() {
        HeaderValue::from_static("text/plain; charset=utf-8")
    } else {
        HeaderValue::from_static("application/json")
    }
}

/// The answer whose text is the response's body, whatever its status.
pub fn answer_from(response: HttpResponse) -> Answer {
    let (head, body) = response.into_parts();
    let mut headers = BTreeMap::new();
    for name in head.headers.keys() {
        headers.insert(name.to_string(), joined_values(&head.headers, name));
    }
    Answer {
        http: Some(HttpHead {
            status: head.status.as_u16(),
            headers,
        }),
        ..Answer::saying(lossy_text(body))
    }
}

/// All values of a header that may be repeated, with commas between them.
fn joined_values(headers: &HeaderMap, name: &HeaderName) -> String {
    let values: Vec<_> = headers
        .get_all(name)
        .iter()
        .map(|value| String::from_utf8_lossy(value.as_bytes()))
        .collect();
    values.join(", ")
}
