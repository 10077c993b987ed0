//! The `mcp` adapter: a Model Context Protocol server, started for each trial on stdio or running at a `url`.
//!
//! Each turn calls one tool. `client` speaks the protocol, over the transport in `stdio` or in `streamable_http`.

mod answer;
mod client;
mod stdio;
mod streamable_http;
mod target;

pub use self::target::McpTarget;
