//! Answers a target's calls of mocked commands and tools.
//!
//! The replies and the record stay in trialrun's process, in a `responder`. A `chat` session asks that directly. A
//! program gets a copy of `client.sh` for each command and MCP server, which passes every call to a `server` on
//! loopback. So all that a target can do with its mocks is call them.

mod mcp;
mod played;
mod plugin_eval;
mod responder;
mod server;

pub use self::{
    played::PlaysServers,
    responder::MockResponder,
    server::{HARNESS_VARIABLE, MockServer, MockedMcpServer, mcp_settings},
};
