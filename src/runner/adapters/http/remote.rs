//! A service that runs already, at `url`.
//!
//! A network and its gateways lie in between, so some statuses may say nothing of the service.

use serde_json::Value;
use ureq::http::HeaderMap;
use url::Url;

use super::messages::{answer_from, request_for_turn};
use crate::{
    format::{Answer, Fault},
    manifest::RunnerSettings,
    runner::{
        context::SessionContext,
        support::{
            environment::RunnerEnvironment,
            http_client::{HttpClient, HttpResponse},
            http_faults::{call_fault, response_fault},
            http_request::{expand_headers, parse_url},
        },
        target::{BoxedSession, Session, Target},
    },
    sandbox::Workspace,
};

/// A service that all trials share, and reach through one pool of connections.
pub struct RemoteHttpTarget {
    client: HttpClient,
    url: Url,
    headers: HeaderMap,
}

impl RemoteHttpTarget {
    pub fn new(settings: &RunnerSettings, environment: &RunnerEnvironment) -> Result<Self, Fault> {
        let url = parse_url(settings.url.as_deref().unwrap_or_default())?;
        Ok(Self {
            client: HttpClient::new(&url, environment)?,
            headers: expand_headers(&settings.headers, environment)?,
            url,
        })
    }
}

impl Target for RemoteHttpTarget {
    fn open<'a>(&'a self, context: SessionContext<'a>) -> Result<BoxedSession<'a>, Fault> {
        Ok(Box::new(RemoteHttpSession {
            target: self,
            context,
        }))
    }

    fn interrupt(&self) {
        self.client.interrupt();
    }
}

struct RemoteHttpSession<'a> {
    target: &'a RemoteHttpTarget,
    context: SessionContext<'a>,
}

impl<'a> Session<'a> for RemoteHttpSession<'a> {
    fn send(&mut self, prompt: &str, input: &Value) -> Result<Answer, Fault> {
        let target = self.target;
        let request = request_for_turn(&target.url, &target.headers, prompt, input)?;
        let response = target
            .client
            .fetch(
                request,
                self.context.clock.deadline(),
                self.context.limits().output,
            )
            .map_err(|error| call_fault(&target.url, &error))?;
        Ok(Answer {
            status_fault: status_fault(&target.url, &response).map(Box::new),
            ..answer_from(response)
        })
    }

    fn close(self: Box<Self>) -> Option<Workspace<'a>> {
        None
    }
}

fn status_fault(url: &Url, response: &HttpResponse) -> Option<Fault> {
    let status = response.status().as_u16();
    if !matches!(status, 401 | 403 | 407 | 408 | 429 | 500..) {
        return None;
    }
    let mut fault = response_fault(url, response);
    // Each case has its own path and headers.
    fault.is_shared = false;
    if status == 500 {
        // A plain 500 may be the service's own bug, which a retry could turn into a pass.
        fault.retry_after = None;
    }
    Some(fault)
}
