//! A service that each trial starts for itself. Whatever it answers is evidence, a 500 too.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use serde_json::Value;
use ureq::http::HeaderMap;
use url::Url;

use super::{
    messages::{answer_from, request_for_turn},
    transport::SocketConnector,
};
use crate::{
    format::{Answer, Fault, FaultClass, RunnerIdentity},
    manifest::RunnerSettings,
    runner::{
        context::SessionContext,
        support::{
            environment::RunnerEnvironment,
            http_client::{HttpClient, HttpRequest, HttpResponse},
            http_faults::call_fault,
            http_request::{build_request, expand_headers, parse_url, url_below},
            program::RunnerProgram,
        },
        target::{BoxedSession, Session, Target},
    },
    sandbox::{ProcessOutput, Service, Workspace},
};

/// A service that listens on the wrong port would otherwise use up the whole timeout of every trial.
const LONGEST_START: Duration = Duration::from_secs(120);
const SHORTEST_POLL: Duration = Duration::from_millis(1);
const LONGEST_POLL: Duration = Duration::from_millis(100);
/// How long a service that dropped a connection may take to turn out dead.
const EXIT_GRACE: Duration = Duration::from_millis(500);

/// The command of a service that listens on the port in `TRIALRUN_PORT`.
pub struct LocalHttpTarget {
    program: RunnerProgram,
    headers: HeaderMap,
    /// The path that answers once the service is up. Without one, it is up once it accepts a connection.
    ready_path: Option<String>,
}

impl LocalHttpTarget {
    pub fn new(
        settings: &RunnerSettings,
        root: &Path,
        environment: &RunnerEnvironment,
    ) -> Result<Self, Fault> {
        Ok(Self {
            program: RunnerProgram::find(settings, &settings.command, root, environment)?,
            headers: expand_headers(&settings.headers, environment)?,
            ready_path: settings.ready.clone(),
        })
    }
}

impl Target for LocalHttpTarget {
    fn open<'a>(&'a self, context: SessionContext<'a>) -> Result<BoxedSession<'a>, Fault> {
        let mut workspace = self.program.workspace(&context)?;
        let port = workspace.pick_port()?;
        let url = parse_url(&format!("http://127.0.0.1:{port}"))?;
        let mut launch = self.program.launch(&context);
        launch.env.insert("TRIALRUN_PORT".into(), port.to_string());
        let service = workspace.start(&launch)?;
        Ok(Box::new(LocalHttpSession {
            target: self,
            context,
            service,
            workspace,
            port,
            url,
            is_ready: false,
            crash: None,
        }))
    }

    fn identify(&self, identity: &mut RunnerIdentity) {
        self.program.identify(identity);
    }
}

/// One trial's service. It is started at once, and waited for in the first turn.
struct LocalHttpSession<'a> {
    target: &'a LocalHttpTarget,
    context: SessionContext<'a>,
    service: Service,
    workspace: Workspace<'a>,
    port: u16,
    url: Url,
    is_ready: bool,
    /// How the service crashed, which is then the answer to every later step.
    crash: Option<Answer>,
}

/// How the wait for a starting service ended.
enum ServiceStartup {
    Ready,
    Exited(ProcessOutput),
}

impl LocalHttpSession<'_> {
    /// Sends `request` over a new connection into the sandbox.
    fn fetch(&self, request: HttpRequest, deadline: Instant) -> Result<HttpResponse, ureq::Error> {
        let socket = self.workspace.connect(self.port)?;
        let client = HttpClient::with_connector(SocketConnector(socket));
        client.fetch(request, deadline, self.context.limits().output)
    }

    /// Polls the service until it is ready or has exited. The polls grow rarer, so that a quick service is met at
    /// once and a slow one is not kept busy.
    fn wait_for_startup(&mut self) -> Result<ServiceStartup, Fault> {
        let started = Instant::now();
        let deadline = self.context.clock.deadline().min(started + LONGEST_START);
        while let Some(reason) = self.why_not_ready(deadline)? {
            let pause = (started.elapsed() / 10).clamp(SHORTEST_POLL, LONGEST_POLL);
            let is_out_of_time = match self.service.wait_timeout(pause) {
                Ok(Some(output)) => return Ok(ServiceStartup::Exited(output)),
                Ok(None) => Instant::now() >= deadline,
                Err(fault) if fault.class == FaultClass::Timeout => true,
                Err(fault) => return Err(fault),
            };
            if is_out_of_time {
                let message = format!("the service never got ready on TRIALRUN_PORT: {reason}");
                return Err(Fault::new(FaultClass::Timeout, message));
            }
        }
        Ok(ServiceStartup::Ready)
    }

    /// Tries the service once, and returns `None` if it is ready.
    fn why_not_ready(&self, deadline: Instant) -> Result<Option<String>, Fault> {
        let Some(path) = &self.target.ready_path else {
            let refusal = self.workspace.connect(self.port).err();
            return Ok(refusal.map(|error| error.to_string()));
        };
        let url = url_below(&self.url, path);
        let request = build_request("GET", &url, self.target.headers.clone(), Vec::new())?;
        let status = match self.fetch(request, deadline) {
            Ok(response) => response.status().as_u16(),
            Err(error) => return Ok(Some(error.to_string())),
        };
        Ok((status >= 400).then(|| format!("{path} answers HTTP {status}")))
    }

    /// The answer to a request whose connection broke. No network lies between, so that is the service's own doing,
    /// and is never retried.
    fn answer_dropped_request(&mut self) -> Result<Answer, Fault> {
        if let Some(output) = self.service.wait_timeout(EXIT_GRACE)? {
            return self.record_crash(output);
        }
        Ok(Answer {
            exit: Some(1),
            stderr: "the service dropped the request without a whole answer".into(),
            ..Answer::default()
        })
    }

    fn record_crash(&mut self, output: ProcessOutput) -> Result<Answer, Fault> {
        let crash = self.target.program.answer_of_dead_server(output)?;
        self.crash = Some(crash.clone());
        Ok(crash)
    }
}

impl<'a> Session<'a> for LocalHttpSession<'a> {
    fn send(&mut self, prompt: &str, input: &Value) -> Result<Answer, Fault> {
        let request = request_for_turn(&self.url, &self.target.headers, prompt, input)?;
        if let Some(crash) = &self.crash {
            return Ok(crash.clone());
        }
        if !self.is_ready {
            match self.wait_for_startup()? {
                ServiceStartup::Ready => self.is_ready = true,
                ServiceStartup::Exited(output) => return self.record_crash(output),
            }
        }
        match self.fetch(request, self.context.clock.deadline()) {
            Ok(response) => Ok(answer_from(response)),
            Err(error @ (ureq::Error::Timeout(_) | ureq::Error::BodyExceedsLimit(_))) => {
                Err(call_fault(&self.url, &error))
            }
            Err(ureq::Error::Io(_)) => self.answer_dropped_request(),
            Err(error) => Err(Fault::new(
                FaultClass::Parser,
                format!("the service's answer is not HTTP: {error}"),
            )),
        }
    }

    fn close(self: Box<Self>) -> Option<Workspace<'a>> {
        Some(self.workspace)
    }
}
