//! An MCP server at a `url`.

use serde_json::{Value, json};

use super::{
    KEY, LIVE, case, faults,
    server::{Reply, Seen, Server},
};
use crate::project::Project;

fn calling(server: &Server) -> Project {
    let runner = format!(
        "adapter = 'mcp'\nurl = '{}/mcp'\ntools = ['find']\nretries = 1
         secrets = ['KEY']\nheaders = {{ authorization = 'Bearer ${{KEY}}' }}",
        server.url
    );
    let contract = case(
        "{ tool = 'find', arguments = { town = 'Malmö' } }",
        "{ equals = 'found' }",
    );
    Project::with_runner(&runner, &format!("{LIVE}\noutput = '4KiB'"), &contract).env("KEY", KEY)
}

/// The JSON-RPC method, or else the HTTP one.
fn method(seen: &Seen) -> String {
    let message: Value = serde_json::from_str(&seen.body).unwrap_or_default();
    message["method"].as_str().unwrap_or(&seen.method).into()
}

fn result(seen: &Seen, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": seen.json()["id"], "result": result})
}

fn text_result(seen: &Seen, text: &str) -> Value {
    result(seen, json!({"content": [{"type": "text", "text": text}]}))
}

fn error(status: u16, id: &Value) -> Reply {
    Reply::json(
        status,
        json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32600, "message": "no"}}),
    )
}

/// A server that begins with a handshake, and answers a tool call with `on_call`.
fn with_sessions(on_call: fn(&Seen) -> Reply) -> Server {
    Server::start(move |seen| match &*method(seen) {
        "initialize" => Reply::json(200, result(seen, json!({"protocolVersion": "2025-06-18"})))
            .header("mcp-session-id: s7"),
        "tools/call" => on_call(seen),
        _ => Reply::new(202, "text/plain", ""),
    })
}

#[test]
fn a_session_is_opened_named_in_each_request_and_ended() {
    let server = with_sessions(|seen| {
        Reply::events(&[
            json!({"jsonrpc": "2.0", "method": "notifications/progress"}),
            json!({"jsonrpc": "2.0", "id": seen.json()["id"], "method": "ping"}),
            text_result(seen, "found"),
        ])
    });
    calling(&server).suite(0);
    let seen = server.seen();
    let methods: Vec<_> = seen.iter().map(method).collect();
    assert_eq!(
        methods,
        [
            "initialize",
            "notifications/initialized",
            "tools/call",
            "POST",
            "DELETE"
        ]
    );
    assert_eq!(seen[3].json()["result"], json!({}));
    for request in &seen[1..] {
        assert_eq!(request.path, "/mcp");
        assert_eq!(request.headers["mcp-session-id"], "s7");
        assert_eq!(request.headers["mcp-protocol-version"], "2025-06-18");
        assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
    }
}

#[test]
fn a_stateless_server_gets_the_headers_that_it_routes_by() {
    let tool =
        json!({"name": "find", "inputSchema": {"properties": {"town": {"x-mcp-header": "Town"}}}});
    let server = Server::start(move |seen| {
        let is_second_page = seen.json()["params"]["cursor"] == "next";
        let message = match &*method(seen) {
            "initialize" => return error(400, &seen.json()["id"]),
            "tools/list" if is_second_page => result(seen, json!({"tools": [tool]})),
            "tools/list" => result(seen, json!({"tools": [], "nextCursor": "next"})),
            _ => text_result(seen, "found"),
        };
        Reply::json(200, message)
    });
    calling(&server).suite(0);
    let call = server.seen().pop().unwrap();
    for (name, value) in [
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", "tools/call"),
        ("mcp-name", "find"),
        ("mcp-param-town", "=?base64?TWFsbcO2?="),
    ] {
        assert_eq!(call.headers[name], value);
    }
}

#[test]
fn a_tools_error_fails_the_case_and_the_transports_is_a_fault() {
    calling(&with_sessions(|seen| error(200, &seen.json()["id"]))).suite(1);

    type OnCall = fn(&Seen) -> Reply;
    let failures: [(OnCall, &str, usize); 8] = [
        (|_| error(401, &Value::Null), "auth", 1),
        (|_| error(404, &Value::Null), "launch", 1),
        (|_| error(500, &Value::Null), "transport", 1),
        (|_| error(503, &Value::Null), "transport", 2),
        (|_| Reply::events(&[]), "transport", 1),
        (|_| Reply::new(200, "text/html", "found"), "parser", 1),
        (
            |seen| Reply::json(200, text_result(seen, &"x".repeat(5000))),
            "resource",
            1,
        ),
        (
            |seen| Reply::events(&[text_result(seen, &"x".repeat(5000))]),
            "resource",
            1,
        ),
    ];
    for (on_call, class, launches) in failures {
        let suite = faults(&calling(&with_sessions(on_call)), class);
        assert_eq!(suite["launches"], launches, "{class}");
    }
}
