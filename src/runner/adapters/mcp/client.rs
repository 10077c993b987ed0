//! The protocol in its two forms: up to 2025-11-25 a connection begins with a handshake, and since 2026-07-28 each
//! request says who sends it.

use serde_json::{Value, json};

use super::answer::McpCall;
use crate::{
    format::{Answer, Fault},
    runner::support::{
        faults::{excerpt, launch_fault},
        json_rpc::{self, client_info},
    },
    sandbox::Workspace,
};

/// A server that is older answers with its own version; `tools/call` is the same in all of them.
const HANDSHAKE_VERSION: &str = "2025-11-25";
const STATELESS_VERSION: &str = "2026-07-28";
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

/// Carries JSON-RPC messages to one server.
pub trait McpTransport<'a> {
    /// Sends a request and reads up to its response, answering the server's own requests on the way.
    fn exchange(&mut self, request: &Value) -> Result<McpOutcome, Fault>;

    fn notify(&mut self, notification: &Value) -> Result<(), Fault>;

    /// Tells the server that the trial is over, and gives up its workspace if it had one.
    fn close(self: Box<Self>) -> Option<Workspace<'a>>;
}

pub enum McpOutcome {
    Response(Value),
    /// The server died, which is then the answer to every later step too.
    Crash(Box<Answer>),
}

#[derive(PartialEq)]
enum McpEra {
    Unknown,
    Handshake,
    Stateless,
}

pub struct McpClient<'a> {
    pub transport: Box<dyn McpTransport<'a> + 'a>,
    era: McpEra,
    requests_sent: u64,
}

impl<'a> McpClient<'a> {
    pub fn new(transport: Box<dyn McpTransport<'a> + 'a>) -> Self {
        Self {
            transport,
            era: McpEra::Unknown,
            requests_sent: 0,
        }
    }

    pub fn call_tool(&mut self, call: &McpCall) -> Result<McpOutcome, Fault> {
        if self.era == McpEra::Unknown
            && let crash @ McpOutcome::Crash(_) = self.connect()?
        {
            return Ok(crash);
        }
        self.request(
            "tools/call",
            json!({"name": call.tool, "arguments": call.arguments}),
        )
    }

    /// The handshake comes first, since an older server may die of any other first request.
    fn connect(&mut self) -> Result<McpOutcome, Fault> {
        let params = json!({"protocolVersion": HANDSHAKE_VERSION, "capabilities": {}, "clientInfo": client_info()});
        let handshake = self.request("initialize", params)?;
        let McpOutcome::Response(response) = &handshake else {
            return Ok(handshake);
        };
        if response["result"].is_object() {
            self.era = McpEra::Handshake;
            self.transport
                .notify(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
            return Ok(handshake);
        }
        self.era = McpEra::Stateless;
        match self.request("server/discover", json!({}))? {
            McpOutcome::Response(found) if found["result"].is_object() => {
                Ok(McpOutcome::Response(found))
            }
            _ => Err(launch_fault(format!(
                "the server refused `initialize`, and does not speak MCP {STATELESS_VERSION} either: {}",
                excerpt(&response.to_string())
            ))),
        }
    }

    fn request(&mut self, method: &str, mut params: Value) -> Result<McpOutcome, Fault> {
        if self.era == McpEra::Stateless {
            params["_meta"] = json!({
                VERSION_KEY: STATELESS_VERSION,
                "io.modelcontextprotocol/clientInfo": client_info(),
                "io.modelcontextprotocol/clientCapabilities": {},
            });
        }
        self.requests_sent += 1;
        self.transport
            .exchange(&json_rpc::request(self.requests_sent, method, params))
    }
}
