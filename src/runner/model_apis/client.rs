//! Calls a model's API, reads the whole reply, and tries that one request again after a passing failure.

use serde_json::Value;
use url::Url;

use super::{
    api::ModelApi,
    errors::{is_block, mid_reply_fault, refine},
    reply::{ModelReply, ReplyEnding},
};
use crate::{
    format::{Fault, FaultClass, Usage},
    runner::support::{
        environment::RunnerEnvironment,
        faults::{excerpt, launch_fault},
        http_client::{HttpClient, HttpRequest, HttpResponse},
        http_faults::{call_fault, response_fault},
        retry::Retrier,
        sse,
    },
    sandbox::TargetClock,
};

/// The client of one runner, whose calls all share their retry state.
pub struct ModelClient {
    api: &'static dyn ModelApi,
    pub http: HttpClient,
    url: Url,
    retrier: Retrier,
}

/// How one request went in the end.
pub struct ModelCall {
    /// A fault here has had its retries, and asks for no more.
    pub outcome: Result<ModelReply, Fault>,
    /// The last attempt's response, if it got one.
    pub response: Option<HttpResponse>,
    /// That response's body as JSON: one document, or the events of a stream.
    pub events: Vec<Value>,
    /// What all the attempts used.
    pub usage: Option<Usage>,
}

impl ModelClient {
    pub fn new(
        api: &'static dyn ModelApi,
        url: &Url,
        retries: Option<u32>,
        environment: &RunnerEnvironment,
    ) -> Result<Self, Fault> {
        Ok(Self {
            api,
            http: HttpClient::new(url, environment)?,
            url: url.clone(),
            retrier: Retrier::new(retries),
        })
    }

    /// The waits and the failed attempts do not count on `clock`. No attempt starts once `is_wanted` is false.
    pub fn call(
        &self,
        request: &HttpRequest,
        clock: &TargetClock,
        max_bytes: u64,
        is_wanted: impl Fn() -> bool,
    ) -> ModelCall {
        let mut last_response = None;
        let mut events = Vec::new();
        let mut usage = None;
        let outcome = self.retrier.retrying(Some(clock), || {
            last_response = None;
            if !is_wanted() {
                return Err(launch_fault("the agent stopped waiting for a reply"));
            }
            let fetched = self
                .http
                .fetch(request.clone(), clock.deadline(), max_bytes);
            let response =
                last_response.insert(fetched.map_err(|error| call_fault(&self.url, &error))?);
            let body = String::from_utf8_lossy(response.body());
            events = events_in(&body);
            let reply = self.read(response, &body, &events)?;
            usage = Usage::total([usage, reply.usage]);
            check_complete(reply)
        });
        ModelCall {
            outcome: outcome.map_err(|fault| Fault {
                retry_after: None,
                ..fault
            }),
            response: last_response,
            events,
            usage,
        }
    }

    fn read(
        &self,
        response: &HttpResponse,
        body: &str,
        events: &[Value],
    ) -> Result<ModelReply, Fault> {
        let mut reply = ModelReply::default();
        if !response.status().is_success() {
            let Some(error) = events
                .iter()
                .map(|event| &event["error"])
                .find(|error| is_block(error))
            else {
                return Err(refine(response_fault(&self.url, response), body));
            };
            reply.error = Some(error.clone());
            return Ok(reply);
        }
        for event in events {
            self.api.observe(event, &mut reply);
        }
        let is_unknown = reply.ending.is_none() && reply.error.is_none() && reply.model.is_none();
        if is_unknown && !sse::is_stream(response.headers()) {
            let message = format!("the response is no model's reply: {}", excerpt(body));
            return Err(Fault::new(FaultClass::Parser, message));
        }
        Ok(reply)
    }

    /// Ends every call and wait in flight.
    pub fn interrupt(&self) {
        self.retrier.interrupt();
        self.http.interrupt();
    }
}

/// A body is one JSON document, a list of them, or a stream of events.
fn events_in(body: &str) -> Vec<Value> {
    match crate::expr::read_json(body) {
        Ok(Value::Array(events)) => events,
        Ok(whole) => vec![whole],
        Err(_) => sse::json_events(body.as_bytes()).flatten().collect(),
    }
}

/// Fails if the server did not see the reply through. Whether the model finished is for the caller to weigh, since an
/// agent may ask for the rest.
fn check_complete(mut reply: ModelReply) -> Result<ModelReply, Fault> {
    if let Some(error) = &reply.error {
        if !is_block(error) {
            return Err(mid_reply_fault(error));
        }
        reply.ending = Some(ReplyEnding::Filtered);
    }
    if matches!(reply.ending, None | Some(ReplyEnding::Interrupted(_))) {
        reply.answer()?;
    }
    Ok(reply)
}
