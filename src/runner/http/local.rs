//! A service that each trial starts for itself. Whatever it answers is evidence.

use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::http::{HeaderMap, Request};
use url::Url;

use super::stream::Connected;
use crate::{
    format::{Answer, Fault, FaultClass, RunnerIdentity},
    manifest,
    runner::{
        Session, Setting, Target,
        client::{self, Client, Received},
        environment::Environment,
        program::Program,
    },
    sandbox::{ProcessOutput, Service, Workspace},
};

/// A service that listens on the wrong port would otherwise use up the whole timeout of every trial.
const LONGEST_START: Duration = Duration::from_secs(120);
/// How long a service that dropped a connection may take to turn out dead.
const LAST_GASP: Duration = Duration::from_millis(500);

pub struct Local {
    program: Program,
    headers: HeaderMap,
    ready: Option<String>,
}

impl Local {
    pub fn new(
        settings: &manifest::RunnerSettings,
        program: Program,
        host: &Environment,
    ) -> Result<Self, Fault> {
        Ok(Self {
            program,
            headers: client::declared_headers(&settings.headers, host)?,
            ready: settings.ready.clone(),
        })
    }
}

impl Target for Local {
    fn open<'a>(&'a self, setting: Setting<'a>) -> Result<Box<dyn Session<'a> + 'a>, Fault> {
        let mut workspace = self
            .program
            .workspace(&setting, &self.program.policy(&setting))?;
        let port = workspace.port()?;
        let url = client::parse_url(&format!("http://127.0.0.1:{port}"))?;
        let mut launch = self.program.launch(&setting);
        launch.env.insert("TRIALRUN_PORT".into(), port.to_string());
        let service = workspace.start(&launch)?;
        Ok(Box::new(Running {
            local: self,
            setting,
            service,
            workspace,
            port,
            url,
            is_ready: false,
            death: None,
        }))
    }

    fn identify(&self, identity: &mut RunnerIdentity) {
        self.program.identify(identity);
    }
}

struct Running<'a> {
    local: &'a Local,
    setting: Setting<'a>,
    service: Service,
    workspace: Workspace<'a>,
    port: u16,
    url: Url,
    is_ready: bool,
    /// How it ended, which is then the answer to every later step.
    death: Option<Answer>,
}

impl Running<'_> {
    fn fetch(&self, request: Request<Vec<u8>>, deadline: Instant) -> Result<Received, ureq::Error> {
        let client = Client::over(Connected::new(self.workspace.connect(self.port)?));
        client.fetch(request, deadline, self.setting.limits().output)
    }

    fn died(&mut self, finished: ProcessOutput) -> Result<Answer, Fault> {
        Ok(self
            .death
            .insert(self.local.program.died(finished)?)
            .clone())
    }

    /// `Some` if the service ended first.
    fn await_start(&mut self) -> Result<Option<ProcessOutput>, Fault> {
        let started = Instant::now();
        let give_up = self.setting.deadline.min(started + LONGEST_START);
        loop {
            let obstacle = match &self.local.ready {
                None => self
                    .workspace
                    .connect(self.port)
                    .err()
                    .map(|error| error.to_string()),
                Some(path) => {
                    let url = client::below(&self.url, path);
                    match self.fetch(
                        client::request("GET", &url, self.local.headers.clone(), Vec::new())?,
                        give_up,
                    ) {
                        Ok(response) if response.status().as_u16() < 400 => None,
                        Ok(response) => Some(format!(
                            "{path} answers HTTP {}",
                            response.status().as_u16()
                        )),
                        Err(error) => Some(error.to_string()),
                    }
                }
            };
            let Some(obstacle) = obstacle else {
                return Ok(None);
            };
            let unready = |class| {
                Fault::new(
                    class,
                    format!("the service never got ready on TRIALRUN_PORT: {obstacle}"),
                )
            };
            let pause = (started.elapsed() / 10)
                .clamp(Duration::from_millis(1), Duration::from_millis(100));
            match self.service.ended(pause) {
                Ok(None) if Instant::now() < give_up => {}
                Ok(None) => return Err(unready(FaultClass::Timeout)),
                Err(fault) if fault.class == FaultClass::Timeout => {
                    return Err(unready(FaultClass::Timeout));
                }
                ended => return ended,
            }
        }
    }
}

impl<'a> Session<'a> for Running<'a> {
    fn send(&mut self, prompt: &str, input: &Value) -> Result<Answer, Fault> {
        let request = super::request(&self.url, &self.local.headers, prompt, input)?;
        if let Some(death) = &self.death {
            return Ok(death.clone());
        }
        if !self.is_ready
            && let Some(finished) = self.await_start()?
        {
            return self.died(finished);
        }
        self.is_ready = true;
        let error = match self.fetch(request, self.setting.deadline) {
            Ok(response) => return Ok(super::answer(response)),
            Err(error) => error,
        };
        match error {
            ureq::Error::Timeout(_) | ureq::Error::BodyExceedsLimit(_) => {
                Err(client::broken(&self.url, &error))
            }
            ureq::Error::Io(_) => match self.service.ended(LAST_GASP)? {
                Some(finished) => self.died(finished),
                // No network lies between, so this is the service's own doing, and is never retried.
                None => Ok(Answer {
                    exit: Some(1),
                    stderr: "the service dropped the request without a whole answer".into(),
                    ..Answer::default()
                }),
            },
            other => Err(Fault::new(
                FaultClass::Parser,
                format!("the service's answer is not HTTP: {other}"),
            )),
        }
    }

    fn close(self: Box<Self>) -> Option<Workspace<'a>> {
        Some(self.workspace)
    }
}
