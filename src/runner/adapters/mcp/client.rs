//! The protocol in its two forms: up to 2025-11-25 a connection begins with a handshake, and since 2026-07-28 each
//! request says who sends it.

use serde_json::{Value, json};

use super::answer::McpCall;
use crate::{
    format::{Answer, Fault},
    runner::support::faults::{excerpt, launch_fault},
    sandbox::Workspace,
};

/// A server that is older answers with its own version; `tools/call` is the same in all of them.
const HANDSHAKE_VERSION: &str = "2025-11-25";
const STATELESS_VERSION: &str = "2026-07-28";
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
/// JSON-RPC's error code for a method that is not implemented.
const METHOD_NOT_FOUND: i32 = -32601;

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
        self.transport.exchange(&json!({"jsonrpc": "2.0", "id": self.requests_sent, "method": method, "params": params}))
    }
}

fn client_info() -> Value {
    json!({"name": "trialrun", "version": env!("CARGO_PKG_VERSION")})
}

/// Whether `message` answers `request`. A server that could not parse it sends an error without an id.
pub fn is_response(message: &Value, request: &Value) -> bool {
    let id = &message["id"];
    !message["method"].is_string()
        && (*id == request["id"] || (id.is_null() && message["error"]["code"].is_i64()))
}

/// The response to a request of the server's own, so that it does not wait. `None` for any other message.
pub fn response_to(message: &Value) -> Option<Value> {
    let id = message.get("id").filter(|id| !id.is_null())?;
    Some(match message["method"].as_str()? {
        "ping" => json!({"jsonrpc": "2.0", "id": id, "result": {}}),
        _ => {
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}})
        }
    })
}
