//! The requests that trialrun makes of an ACP agent, and its answers to the agent's own.

use std::{collections::BTreeMap, path::Path, time::Duration};

use serde_json::{Value, json};

use crate::{
    format::{Fault, FaultClass},
    runner::{
        adapters::agent::failure::guess_fault,
        support::{
            faults::{excerpt, launch_fault},
            json::{into_text, items, owned_string, text_or_empty},
            json_rpc::{self, client_info, response_to},
            process_output::{describe_exit, into_answer},
        },
    },
    sandbox::Service,
};

const PROTOCOL_VERSION: u64 = 1;
/// ACP's error code for an agent that is not signed in.
const AUTH_REQUIRED: i64 = -32000;
/// How long an agent may take to exit, once it has closed its pipes.
const EXIT_GRACE: Duration = Duration::from_secs(5);

/// What is to be selected in each session.
pub struct SessionOptions {
    pub model: Option<String>,
    /// Values of the agent's configuration options, by their ids.
    pub parameters: BTreeMap<String, Value>,
}

pub struct AcpClient<'a> {
    /// The agent's name in messages.
    pub program: &'a str,
    agent: Service,
    requests_sent: u64,
}

impl<'a> AcpClient<'a> {
    pub fn new(program: &'a str, agent: Service) -> Self {
        Self {
            program,
            agent,
            requests_sent: 0,
        }
    }

    /// Shakes hands, opens a session that works in `folder`, and returns its id.
    pub fn begin_session(
        &mut self,
        folder: &Path,
        options: &SessionOptions,
    ) -> Result<String, Fault> {
        let capabilities =
            json!({"fs": {"readTextFile": false, "writeTextFile": false}, "terminal": false});
        let hello = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "clientCapabilities": capabilities,
            "clientInfo": client_info(),
        });
        let version = self.request("initialize", hello, |_| {})?["protocolVersion"].clone();
        if version != PROTOCOL_VERSION {
            return Err(launch_fault(format!(
                "`{}` does not speak version {PROTOCOL_VERSION} of ACP: it answered with {version}",
                self.program
            )));
        }
        let params = json!({"cwd": folder.to_string_lossy(), "mcpServers": []});
        let session = self.request("session/new", params, |_| {})?;
        let Some(id) = owned_string(&session["sessionId"]) else {
            return Err(launch_fault(format!(
                "`{}` opened no session",
                self.program
            )));
        };
        if let Some(model) = &options.model {
            self.select_model(&id, &session, model)?;
        }
        for (option, value) in &options.parameters {
            self.set_option(&id, option, &into_text(value.clone()))?;
        }
        Ok(id)
    }

    /// Takes one turn, and returns its result. `on_update` gets what the agent reports of the session on the way.
    pub fn prompt(
        &mut self,
        session_id: &str,
        text: &str,
        mut on_update: impl FnMut(&Value),
    ) -> Result<Value, Fault> {
        let params = json!({"sessionId": session_id, "prompt": [{"type": "text", "text": text}]});
        self.request("session/prompt", params, |notice| {
            if notice["sessionId"] == session_id {
                on_update(&notice["update"]);
            }
        })
    }

    /// An agent that cannot be told the model would answer with another one, under this one's name.
    fn select_model(&mut self, id: &str, session: &Value, model: &str) -> Result<(), Fault> {
        let mut options = items(&session["configOptions"]).iter();
        if let Some(option) = options.find(|option| option["category"] == "model") {
            return self.set_option(id, text_or_empty(&option["id"]), model);
        }
        // This came before configuration options, and agents still use it.
        if session["models"].is_object() {
            let params = json!({"sessionId": id, "modelId": model});
            return self.request("session/set_model", params, |_| {}).map(drop);
        }
        Err(launch_fault(format!(
            "`{}` offers no choice of model over ACP: pass `${{TRIALRUN_MODEL}}` in `command` or `env`, or remove `model`",
            self.program
        )))
    }

    fn set_option(&mut self, session_id: &str, id: &str, value: &str) -> Result<(), Fault> {
        let params = json!({"sessionId": session_id, "configId": id, "value": value});
        let result = self.request("session/set_config_option", params, |_| {})?;
        let mut options = items(&result["configOptions"]).iter();
        if options.any(|option| option["id"] == id && option["currentValue"] == value) {
            return Ok(());
        }
        Err(launch_fault(format!(
            "`{}` did not set its option `{id}` to `{value}`",
            self.program
        )))
    }

    /// The agent is the harness and not the target, so its every failure is a fault.
    fn request(
        &mut self,
        method: &str,
        params: Value,
        mut on_update: impl FnMut(&Value),
    ) -> Result<Value, Fault> {
        self.requests_sent += 1;
        let request = json_rpc::request(self.requests_sent, method, params);
        let response = json_rpc::exchange(&mut self.agent, &request, |message| {
            match text_or_empty(&message["method"]) {
                "session/update" => on_update(&message["params"]),
                "session/request_permission" => return Some(grant_permission(message)),
                _ => {}
            }
            response_to(message)
        })?;
        let Some(response) = response else {
            return Err(self.ended_during(method));
        };
        let error = &response["error"];
        if error.is_null() {
            return Ok(response["result"].clone());
        }
        let mut complaint = text_or_empty(&error["message"]).to_owned();
        if !error["data"].is_null() {
            complaint += &format!(" {}", error["data"]);
        }
        let message = format!(
            "`{}` failed `{method}`: {}",
            self.program,
            excerpt(&complaint)
        );
        if error["code"] == AUTH_REQUIRED {
            return Err(Fault::new(FaultClass::Auth, message));
        }
        Err(guess_fault(&message))
    }

    fn ended_during(&mut self, method: &str) -> Fault {
        let ending = match self.agent.wait_timeout(EXIT_GRACE) {
            Ok(Some(output)) => describe_exit(&into_answer(output)),
            Ok(None) => "closed its pipes".into(),
            Err(fault) => return fault,
        };
        launch_fault(format!(
            "`{}` gave no answer to ACP's `{method}`, and {ending}",
            self.program
        ))
    }
}

/// The sandbox enforces the capabilities, and the agent must refuse no more. Allowing "always" might write a setting
/// into the workspace, so it comes second.
fn grant_permission(request: &Value) -> Value {
    let options = items(&request["params"]["options"]);
    let chosen = ["allow_once", "allow_always"]
        .iter()
        .find_map(|kind| options.iter().find(|option| option["kind"] == *kind));
    let outcome = match chosen {
        Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
        None => json!({"outcome": "cancelled"}),
    };
    json!({"jsonrpc": "2.0", "id": request["id"], "result": {"outcome": outcome}})
}
