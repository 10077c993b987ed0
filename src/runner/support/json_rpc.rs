//! The client's side of JSON-RPC, which MCP and ACP are both built on.

use serde_json::{Value, json};

use super::json::read_bytes;
use crate::{format::Fault, sandbox::Service};

/// JSON-RPC's error code for a method that is not implemented.
const METHOD_NOT_FOUND: i32 = -32601;

pub fn request(id: u64, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

pub fn send(server: &mut Service, message: &Value) -> Result<(), Fault> {
    server.send(format!("{message}\n").as_bytes())
}

/// Sends a request to a server on stdio, and reads up to its response, or else to the server's end. Every other message
/// goes to `handle`, and what that returns is sent back.
pub fn exchange(
    server: &mut Service,
    request: &Value,
    mut handle: impl FnMut(&Value) -> Option<Value>,
) -> Result<Option<Value>, Fault> {
    send(server, request)?;
    while let Some(line) = server.read_line()? {
        // Servers log to stdout by mistake, and the official clients pass over such lines too.
        let message = read_bytes(&line).unwrap_or_default();
        if is_response(&message, request) {
            return Ok(Some(message));
        }
        if let Some(response) = handle(&message) {
            send(server, &response)?;
        }
    }
    Ok(None)
}

pub fn client_info() -> Value {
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
