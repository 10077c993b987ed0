//! A server that lives for one trial, and takes one message to a line on its stdin.

use std::time::Duration;

use serde_json::Value;

use super::client::{McpOutcome, McpTransport};
use crate::{
    format::{Fault, FaultClass},
    runner::{
        context::SessionContext,
        support::{
            json_rpc::{self, response_to},
            program::RunnerProgram,
        },
    },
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
        if let Some(response) = json_rpc::exchange(&mut self.server, request, response_to)? {
            return Ok(McpOutcome::Response(response));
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
        json_rpc::send(&mut self.server, message)
    }

    /// A server may save its state as it shuts down.
    fn close(mut self: Box<Self>) -> Option<Workspace<'a>> {
        self.server.close_input();
        let _ = self.server.wait_timeout(EXIT_GRACE);
        Some(self.workspace)
    }
}
