//! An HTTP service, either already running or started for each trial.

mod local;
mod remote;
mod stream;

use std::collections::BTreeMap;

pub use local::Local;
pub use remote::Remote;
use serde::Deserialize;
use serde_json::Value;
use ureq::http::{HeaderMap, HeaderValue, Request};
use url::Url;

use super::{
    as_text,
    client::{self, Received},
    launch_fault, program,
};
use crate::format::{Answer, Fault, HttpHead};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Call {
    method: Option<String>,
    path: String,
    headers: BTreeMap<String, Value>,
    body: Value,
}

/// A table describes the request. For any other input the prompt is posted, which lets a service be a judge.
fn request(
    base: &Url,
    declared: &HeaderMap,
    prompt: &str,
    input: &Value,
) -> Result<Request<Vec<u8>>, Fault> {
    let call = match input {
        Value::Object(_) => Call::deserialize(input).map_err(|error| {
            launch_fault(format!(
                "an `http` input is {{method, path, headers, body}}: {error}"
            ))
        })?,
        _ => Call {
            body: prompt.into(),
            ..Call::default()
        },
    };
    let mut headers = declared.clone();
    for (name, value) in call.headers {
        let (name, value) = client::header(&name, &as_text(value))?;
        headers.insert(name, value);
    }
    let (usual_method, body) = match call.body {
        Value::Null => ("GET", String::new()),
        body => {
            let kind = if body.is_string() {
                "text/plain; charset=utf-8"
            } else {
                "application/json"
            };
            headers
                .entry("content-type")
                .or_insert(HeaderValue::from_static(kind));
            ("POST", as_text(body))
        }
    };
    let method = call
        .method
        .map_or(usual_method.into(), |method| method.to_uppercase());
    client::request(
        &method,
        &client::below(base, &call.path),
        headers,
        body.into_bytes(),
    )
}

fn answer(response: Received) -> Answer {
    let (head, body) = response.into_parts();
    let joined = |name| {
        let values = head
            .headers
            .get_all(name)
            .iter()
            .map(|value| String::from_utf8_lossy(value.as_bytes()));
        values.collect::<Vec<_>>().join(", ")
    };
    let headers = head
        .headers
        .keys()
        .map(|name| (name.to_string(), joined(name)))
        .collect();
    Answer {
        http: Some(HttpHead {
            status: head.status.as_u16(),
            headers,
        }),
        ..Answer::saying(program::text(body))
    }
}
