//! A server that lives for one trial, and takes one message to a line on its stdin.

use std::time::Duration;

use serde_json::Value;

use super::client::{McpOutcome, McpTransport, is_response, response_to};
use crate::{
    format::{Fault, FaultClass},
    runner::{context::SessionContext, support::program::RunnerProgram},
    sandbox::{Service, Workspace},
};

/// How long a server may take to exit, once it has closed its pipes or its input has ended.
const EXIT_GRACE: Duration = Duration::from_secs(5);

pub struct StdioTransport<'a> {
    program: &'a RunnerProgram,
    server: Service,
    workspace: Workspace<'a>,
}

impl<'a> StdioTransport<'a> {
    pub fn start(program: &'a RunnerProgram, context: &SessionContext<'a>) -> Result<Self, Fault> {
        let mut workspace = program.workspace(context)?;
        let server = workspace.start(&program.launch(context))?;
        Ok(Self {
            program,
            server,
            workspace,
        })
    }
}

impl<'a> McpTransport<'a> for StdioTransport<'a> {
    fn exchange(&mut self, request: &Value) -> Result<McpOutcome, Fault> {
        self.notify(request)?;
        while let Some(line) = self.server.read_line()? {
            // Servers log to stdout by mistake, and the official clients pass over such lines too.
            let message: Value =
                crate::runner::support::json::read_bytes(&line).unwrap_or_default();
            if is_response(&message, request) {
                return Ok(McpOutcome::Response(message));
            }
            if let Some(response) = response_to(&message) {
                self.notify(&response)?;
            }
        }
        let Some(output) = self.server.wait_timeout(EXIT_GRACE)? else {
            return Err(Fault::new(
                FaultClass::Parser,
                "the server closed its pipes without an answer",
            ));
        };
        Ok(McpOutcome::Crash(
            self.program.answer_of_dead_server(output)?.into(),
        ))
    }

    fn notify(&mut self, message: &Value) -> Result<(), Fault> {
        self.server.send(format!("{message}\n").as_bytes())
    }

    /// A server may save its state as it shuts down.
    fn close(mut self: Box<Self>) -> Option<Workspace<'a>> {
        self.server.close_input();
        let _ = self.server.wait_timeout(EXIT_GRACE);
        Some(self.workspace)
    }
}
