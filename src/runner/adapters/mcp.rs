//! The `mcp` adapter: a Model Context Protocol server on stdio, started for each trial.
//!
//! Each turn calls one tool. The messages are JSON-RPC, one to a line.

use std::{path::Path, time::Duration};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    format::{Answer, Fault, FaultClass, RunnerIdentity, ToolCall},
    manifest::RunnerSettings,
    runner::{
        context::SessionContext,
        support::{
            environment::RunnerEnvironment,
            faults::{excerpt, launch_fault},
            json::{items, owned_string},
            program::RunnerProgram,
        },
        target::{BoxedSession, Session, Target},
    },
    sandbox::{Service, Workspace},
};

/// A server that is older answers with its own version; `tools/call` is the same in all of them.
const PROTOCOL_VERSION: &str = "2025-11-25";
/// How long a server that closed its pipes may take to exit.
const EXIT_GRACE: Duration = Duration::from_secs(5);
/// JSON-RPC's error code for a method that is not implemented.
const METHOD_NOT_FOUND: i32 = -32601;

/// A server's command, and the tools that cases may call on it.
pub struct McpTarget {
    program: RunnerProgram,
    allowed_tools: Vec<String>,
}

impl McpTarget {
    pub fn new(
        settings: &RunnerSettings,
        root: &Path,
        environment: &RunnerEnvironment,
    ) -> Result<Self, Fault> {
        Ok(Self {
            program: RunnerProgram::find(settings, &settings.command, root, environment)?,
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
        let mut workspace = self.program.workspace(&context)?;
        let server = workspace.start(&self.program.launch(&context))?;
        Ok(Box::new(McpSession {
            target: self,
            server,
            workspace,
            requests_sent: 0,
            crash: None,
        }))
    }

    fn identify(&self, identity: &mut RunnerIdentity) {
        self.program.identify(identity);
    }
}

/// A step's input. serde's error reaches the user, so `expecting` keeps its wording apart from the type's name.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "struct Call")]
struct McpCall {
    tool: String,
    #[serde(default)]
    arguments: Map<String, Value>,
}

/// One trial's server, which lives across its steps.
struct McpSession<'a> {
    target: &'a McpTarget,
    server: Service,
    workspace: Workspace<'a>,
    /// This is also the id of the latest request.
    requests_sent: u64,
    /// How the server crashed, which is then the answer to every later step.
    crash: Option<Answer>,
}

impl McpSession<'_> {
    /// Calls a tool, after the handshake if this is the first. It returns `None` if the server has gone.
    fn call_tool(&mut self, call: &McpCall) -> Result<Option<Value>, Fault> {
        if self.requests_sent == 0 {
            let Some(response) = self.request("initialize", initialize_params())? else {
                return Ok(None);
            };
            if !response["result"].is_object() {
                return Err(launch_fault(format!(
                    "the server refused `initialize`: {}",
                    excerpt(&response.to_string())
                )));
            }
            self.write_message(json!({"method": "notifications/initialized"}))?;
        }
        let params = json!({"name": call.tool, "arguments": call.arguments});
        self.request("tools/call", params)
    }

    /// Sends a request and reads up to its response. It returns `None` if the server has gone.
    fn request(&mut self, method: &str, params: Value) -> Result<Option<Value>, Fault> {
        self.requests_sent += 1;
        self.write_message(json!({"id": self.requests_sent, "method": method, "params": params}))?;
        while let Some(line) = self.server.read_line()? {
            // Servers log to stdout by mistake, and the official clients pass over such lines too.
            let message: Value = serde_json::from_slice(&line).unwrap_or_default();
            match message["method"].as_str() {
                Some(method) => self.answer_server(method, &message["id"])?,
                None if self.is_response(&message) => return Ok(Some(message)),
                None => {}
            }
        }
        Ok(None)
    }

    /// Whether `message` answers the latest request. A server that could not parse it sends an error without an id.
    fn is_response(&self, message: &Value) -> bool {
        let id = &message["id"];
        *id == self.requests_sent || (id.is_null() && message["error"]["code"].is_i64())
    }

    /// Answers a request of the server's own, so that it does not wait. A notification has no id, and needs no answer.
    fn answer_server(&mut self, method: &str, id: &Value) -> Result<(), Fault> {
        if id.is_null() {
            return Ok(());
        }
        if method == "ping" {
            return self.write_message(json!({"id": id, "result": {}}));
        }
        let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
        self.write_message(json!({"id": id, "error": error}))
    }

    fn write_message(&mut self, mut message: Value) -> Result<(), Fault> {
        message["jsonrpc"] = "2.0".into();
        self.server.send(format!("{message}\n").as_bytes())
    }
}

impl<'a> Session<'a> for McpSession<'a> {
    fn send(&mut self, _prompt: &str, input: &Value) -> Result<Answer, Fault> {
        let call = self.target.parse_call(input)?;
        if let Some(crash) = &self.crash {
            return Ok(crash.clone());
        }
        if let Some(response) = self.call_tool(&call)? {
            return answer_from(call, &response);
        }
        let Some(output) = self.server.wait_timeout(EXIT_GRACE)? else {
            return Err(Fault::new(
                FaultClass::Parser,
                "the server closed its pipes without an answer",
            ));
        };
        let crash = self.target.program.answer_of_dead_server(output)?;
        self.crash = Some(crash.clone());
        Ok(crash)
    }

    fn close(self: Box<Self>) -> Option<Workspace<'a>> {
        Some(self.workspace)
    }
}

fn initialize_params() -> Value {
    json!({
        "protocolVersion": PROTOCOL_VERSION,
        "capabilities": {},
        "clientInfo": {"name": "trialrun", "version": env!("CARGO_PKG_VERSION")},
    })
}

fn answer_from(call: McpCall, response: &Value) -> Result<Answer, Fault> {
    let result = &response["result"];
    let error = &response["error"];
    let text = if error.is_object() {
        owned_string(&error["message"]).unwrap_or_default()
    } else {
        result_text(result).ok_or_else(|| {
            let quoted = excerpt(&response.to_string());
            let message = format!("the response is no tool result: {quoted}");
            Fault::new(FaultClass::Parser, message)
        })?
    };
    let output = if error.is_object() { error } else { result };
    let mut answer = Answer {
        structured: structured_content(result).cloned(),
        tools: Some(vec![ToolCall {
            name: call.tool,
            kind: None,
            input: call.arguments.into(),
            output: output.clone(),
        }]),
        ..Answer::saying(text)
    };
    if error.is_object() || result["isError"] == true {
        // An error's text must not satisfy a negative check, so it fails unless `status` is read.
        answer.exit = Some(1);
    }
    Ok(answer)
}

/// A tool result's text, or its structured content as JSON if it has no text. It is `None` for any other value.
fn result_text(result: &Value) -> Option<String> {
    let texts: Vec<&str> = items(&result["content"])
        .iter()
        .filter_map(|part| part["text"].as_str().or(part["resource"]["text"].as_str()))
        .collect();
    match structured_content(result) {
        Some(content) if texts.is_empty() => Some(content.to_string()),
        None if !result["content"].is_array() => None,
        _ => Some(texts.join("\n")),
    }
}

fn structured_content(result: &Value) -> Option<&Value> {
    let content = result.get("structuredContent");
    content.filter(|content| !content.is_null())
}
