//! A Model Context Protocol server on stdio, started for each trial.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Session, Setting, Target, excerpt, launch_fault, list, program::Program};
use crate::{
    format::{Answer, Fault, FaultClass, RunnerIdentity, ToolCall},
    manifest,
    sandbox::{Service, Workspace},
};

/// A server that is older answers with its own version; `tools/call` is the same in all of them.
const PROTOCOL: &str = "2025-11-25";
/// How long a server that closed its pipes may take to exit.
const LAST_GASP: Duration = Duration::from_secs(5);

pub struct Mcp {
    program: Program,
    tools: Vec<String>,
}

impl Mcp {
    pub fn new(settings: &manifest::RunnerSettings, program: Program) -> Self {
        Self {
            program,
            tools: settings.tools.clone(),
        }
    }
}

impl Target for Mcp {
    fn open<'a>(&'a self, setting: Setting<'a>) -> Result<Box<dyn Session<'a> + 'a>, Fault> {
        if setting.trial.is_none() {
            return Err(launch_fault(
                "an `mcp` runner takes tool calls, not questions",
            ));
        }
        let mut workspace = self
            .program
            .workspace(&setting, &self.program.policy(&setting))?;
        let service = workspace.start(&self.program.launch(&setting))?;
        Ok(Box::new(Connection {
            mcp: self,
            service,
            workspace,
            requests: 0,
            death: None,
        }))
    }

    fn identify(&self, identity: &mut RunnerIdentity) {
        self.program.identify(identity);
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    tool: String,
    #[serde(default)]
    arguments: Map<String, Value>,
}

struct Connection<'a> {
    mcp: &'a Mcp,
    service: Service,
    workspace: Workspace<'a>,
    requests: u64,
    /// How it ended, which is then the answer to every later step.
    death: Option<Answer>,
}

impl Connection<'_> {
    fn post(&mut self, mut message: Value) -> Result<(), Fault> {
        message["jsonrpc"] = "2.0".into();
        self.service.send(format!("{message}\n").as_bytes())
    }

    /// The response, or `None` if the server has gone.
    fn request(&mut self, method: &str, params: Value) -> Result<Option<Value>, Fault> {
        self.requests += 1;
        self.post(json!({"id": self.requests, "method": method, "params": params}))?;
        while let Some(line) = self.service.read_line()? {
            // Servers log to stdout by mistake, and the official clients pass over such lines too.
            let message: Value = serde_json::from_slice(&line).unwrap_or_default();
            let id = &message["id"];
            match message["method"].as_str() {
                None if *id == self.requests
                    || (id.is_null() && message["error"]["code"].is_i64()) =>
                {
                    return Ok(Some(message));
                }
                Some("ping") if !id.is_null() => self.post(json!({"id": id, "result": {}}))?,
                Some(_) if !id.is_null() => {
                    self.post(
                        json!({"id": id, "error": {"code": -32601, "message": "Method not found"}}),
                    )?;
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn call(&mut self, call: &Call) -> Result<Option<Value>, Fault> {
        if self.requests == 0 {
            let client = json!({"name": "trialrun", "version": env!("CARGO_PKG_VERSION")});
            let hello =
                json!({"protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": client});
            let Some(welcome) = self.request("initialize", hello)? else {
                return Ok(None);
            };
            if !welcome["result"].is_object() {
                return Err(launch_fault(format!(
                    "the server refused `initialize`: {}",
                    excerpt(&welcome.to_string())
                )));
            }
            self.post(json!({"method": "notifications/initialized"}))?;
        }
        self.request(
            "tools/call",
            json!({"name": call.tool, "arguments": call.arguments}),
        )
    }
}

impl<'a> Session<'a> for Connection<'a> {
    fn send(&mut self, _prompt: &str, input: &Value) -> Result<Answer, Fault> {
        let call = Call::deserialize(input).map_err(|error| {
            launch_fault(format!("an `mcp` input is {{tool, arguments}}: {error}"))
        })?;
        if !self.mcp.tools.contains(&call.tool) {
            return Err(launch_fault(format!(
                "`{}` is not among the runner's `tools`, so it was not called",
                call.tool
            )));
        }
        if let Some(death) = &self.death {
            return Ok(death.clone());
        }
        if let Some(response) = self.call(&call)? {
            return answer(call, &response);
        }
        match self.service.ended(LAST_GASP)? {
            Some(finished) => Ok(self.death.insert(self.mcp.program.died(finished)?).clone()),
            None => Err(Fault::new(
                FaultClass::Parser,
                "the server closed its pipes without an answer",
            )),
        }
    }

    fn close(self: Box<Self>) -> Option<Workspace<'a>> {
        Some(self.workspace)
    }
}

fn answer(call: Call, response: &Value) -> Result<Answer, Fault> {
    let (result, error) = (&response["result"], &response["error"]);
    let structured = Some(&result["structuredContent"]).filter(|content| !content.is_null());
    let texts: Vec<&str> = (list(&result["content"]).iter())
        .filter_map(|part| part["text"].as_str().or(part["resource"]["text"].as_str()))
        .collect();
    let text = match structured {
        _ if error.is_object() => error["message"].as_str().unwrap_or_default().to_owned(),
        Some(content) if texts.is_empty() => content.to_string(),
        None if !result["content"].is_array() => {
            let saw = excerpt(&response.to_string());
            return Err(Fault::new(
                FaultClass::Parser,
                format!("the response is no tool result: {saw}"),
            ));
        }
        _ => texts.join("\n"),
    };
    let failed = error.is_object() || result["isError"] == true;
    let output = if error.is_object() { error } else { result }.clone();
    Ok(Answer {
        // An error's text must not satisfy a negative check, so it fails unless `status` is read.
        exit: Some(i32::from(failed)),
        structured: structured.cloned(),
        tools: Some(vec![ToolCall {
            name: call.tool,
            kind: None,
            input: call.arguments.into(),
            output,
        }]),
        ..Answer::saying(text)
    })
}
