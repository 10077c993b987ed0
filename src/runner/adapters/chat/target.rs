//! An endpoint, and all that its requests have in common.

use serde_json::{Map, Value};
use ureq::http::{HeaderMap, HeaderValue};

use super::session::{ChatEndpoint, ChatSession};
use crate::{
    format::Fault,
    manifest::{ApiKind, RunnerSettings},
    runner::{
        context::SessionContext,
        model_apis::{AnthropicMessages, ChatApi, ModelClient, OpenAiChat},
        support::{
            environment::RunnerEnvironment,
            faults::launch_fault,
            http_request::{expand_headers, parse_header, parse_url},
        },
        target::{BoxedSession, Target},
    },
};

pub struct ChatTarget(ChatEndpoint);

impl ChatTarget {
    pub fn new(settings: &RunnerSettings, environment: &RunnerEnvironment) -> Result<Self, Fault> {
        let api: &'static dyn ChatApi = match settings.api {
            None | Some(ApiKind::OpenAi) => &OpenAiChat,
            Some(ApiKind::Anthropic) => &AnthropicMessages,
            Some(ApiKind::Gemini) => {
                return Err(launch_fault("`chat` does not speak Gemini's own API"));
            }
        };
        let url = api.endpoint(parse_url(settings.url.as_deref().unwrap_or_default())?);
        let mut fields: Map<String, Value> = Map::from_iter(settings.parameters.clone());
        // The response is read as one JSON document.
        fields.retain(|name, _| name != "stream" && name != "stream_options");
        if let Some(model) = &settings.model {
            fields.insert("model".into(), model.as_str().into());
        }
        Ok(Self(ChatEndpoint {
            api,
            client: ModelClient::new(api, &url, settings.retries, environment)?,
            url,
            headers: request_headers(api, settings, environment)?,
            system: fields.remove("system"),
            system_template: settings.system.clone(),
            fields,
        }))
    }
}

/// The runner's `headers`, with its first secret as the API's key unless they place that themselves.
fn request_headers(
    api: &dyn ChatApi,
    settings: &RunnerSettings,
    environment: &RunnerEnvironment,
) -> Result<HeaderMap, Fault> {
    let mut headers = expand_headers(&settings.headers, environment)?;
    if let Some(secret) = settings.secrets.first() {
        let reference = format!("${{{secret}}}");
        let mut declared = settings.headers.values();
        if !declared.any(|value| value.contains(&reference)) {
            let header = api.key_header();
            let key = format!("{}{}", header.prefix, environment.variables[secret].trim());
            let (name, value) = parse_header(header.name, &key)?;
            headers.entry(name).or_insert(value);
        }
    }
    for (name, value) in api
        .default_headers()
        .iter()
        .chain(&[("content-type", "application/json")])
    {
        headers
            .entry(*name)
            .or_insert(HeaderValue::from_static(value));
    }
    Ok(headers)
}

impl Target for ChatTarget {
    fn open<'a>(&'a self, context: SessionContext<'a>) -> Result<BoxedSession<'a>, Fault> {
        Ok(Box::new(ChatSession::new(&self.0, context)))
    }

    fn interrupt(&self) {
        self.0.client.interrupt();
    }
}
