//! The server's side of MCP, for mocked tools.

use serde_json::{Value, json};

use super::responder::MockResponder;
use crate::{format::Callee, runner::support::json::text_or_empty};

/// The last version that begins with a handshake. A newer client falls back to it.
const NEWEST_VERSION: &str = "2025-11-25";
const METHOD_NOT_FOUND: i32 = -32601;

/// The response of `server` to one message, unless that is a notification.
pub fn respond(responder: &MockResponder, server: &str, message: &Value) -> Option<Value> {
    let id = message.get("id")?;
    let params = &message["params"];
    let result = match message["method"].as_str()? {
        "initialize" => json!({
            "protocolVersion": params["protocolVersion"].as_str().unwrap_or(NEWEST_VERSION).min(NEWEST_VERSION),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": server, "version": "1"},
        }),
        "ping" => json!({}),
        "tools/list" => list_tools(responder, server),
        "tools/call" => call_tool(responder, server, params),
        _ => {
            let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
            return Some(json!({"jsonrpc": "2.0", "id": id, "error": error}));
        }
    };
    Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
}

fn list_tools(responder: &MockResponder, server: &str) -> Value {
    let mut tools = Vec::new();
    for offered in responder.offered() {
        if offered.callee.server.as_deref() == Some(server) {
            tools.push(json!({
                "name": offered.callee.name,
                "description": offered.description,
                "inputSchema": offered.input_schema,
            }));
        }
    }
    json!({ "tools": tools })
}

fn call_tool(responder: &MockResponder, server: &str, params: &Value) -> Value {
    let callee = Callee {
        name: text_or_empty(&params["name"]).into(),
        server: Some(server.into()),
    };
    let args = match &params["arguments"] {
        Value::Null => json!({}),
        given => given.clone(),
    };
    let output = responder.call(callee, args, String::new());
    json!({"content": [{"type": "text", "text": output.text}], "isError": output.is_error})
}
