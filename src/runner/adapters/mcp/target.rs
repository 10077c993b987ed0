//! A server, and the tools that cases may call on it.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::{
    answer::{McpCall, answer_from},
    client::{McpClient, McpOutcome},
    stdio::StdioTransport,
    streamable_http::{HttpTransport, McpEndpoint},
};
use crate::{
    format::{Answer, Fault, RunnerIdentity},
    manifest::RunnerSettings,
    runner::{
        context::SessionContext,
        support::{environment::RunnerEnvironment, faults::launch_fault, program::RunnerProgram},
        target::{BoxedSession, Session, Target},
    },
    sandbox::Workspace,
};

enum McpServer {
    Local(Box<RunnerProgram>),
    Remote(Box<McpEndpoint>),
}

pub struct McpTarget {
    server: McpServer,
    allowed_tools: Vec<String>,
}

impl McpTarget {
    pub fn new(
        settings: &RunnerSettings,
        root: &Path,
        environment: &RunnerEnvironment,
    ) -> Result<Self, Fault> {
        let server = if settings.command.is_empty() {
            McpServer::Remote(McpEndpoint::new(settings, environment)?.into())
        } else {
            McpServer::Local(
                RunnerProgram::find(settings, &settings.command, root, environment)?.into(),
            )
        };
        Ok(Self {
            server,
            allowed_tools: settings.tools.clone(),
        })
    }

    /// Reads a step's input as a call of one of the tools that the runner lists.
    fn parse_call(&self, input: &Value) -> Result<McpCall, Fault> {
        let call = McpCall::deserialize(input).map_err(|error| {
            launch_fault(format!("an `mcp` input is {{tool, arguments}}: {error}"))
        })?;
        if !self.allowed_tools.contains(&call.tool) {
            return Err(launch_fault(format!(
                "`{}` is not among the runner's `tools`, so it was not called",
                call.tool
            )));
        }
        Ok(call)
    }
}

impl Target for McpTarget {
    fn open<'a>(&'a self, context: SessionContext<'a>) -> Result<BoxedSession<'a>, Fault> {
        if context.trial.is_none() {
            return Err(launch_fault(
                "an `mcp` runner takes tool calls, not questions",
            ));
        }
        let client = match &self.server {
            McpServer::Local(program) => {
                McpClient::new(Box::new(StdioTransport::start(program, &context)?))
            }
            McpServer::Remote(endpoint) => {
                McpClient::new(Box::new(HttpTransport::new(endpoint, context)))
            }
        };
        Ok(Box::new(McpSession {
            target: self,
            client,
            crash: None,
        }))
    }

    fn identify(&self, identity: &mut RunnerIdentity) {
        if let McpServer::Local(program) = &self.server {
            program.identify(identity);
        }
    }

    fn interrupt(&self) {
        if let McpServer::Remote(endpoint) = &self.server {
            endpoint.client.interrupt();
        }
    }
}

/// One trial's connection, which lives across its steps.
struct McpSession<'a> {
    target: &'a McpTarget,
    client: McpClient<'a>,
    crash: Option<Answer>,
}

impl<'a> Session<'a> for McpSession<'a> {
    fn send(&mut self, _prompt: &str, input: &Value) -> Result<Answer, Fault> {
        let call = self.target.parse_call(input)?;
        if let Some(crash) = &self.crash {
            return Ok(crash.clone());
        }
        match self.client.call_tool(&call)? {
            McpOutcome::Response(response) => answer_from(call, &response),
            McpOutcome::Crash(crash) => Ok(self.crash.insert(*crash).clone()),
        }
    }

    fn close(self: Box<Self>) -> Option<Workspace<'a>> {
        self.client.transport.close()
    }
}
