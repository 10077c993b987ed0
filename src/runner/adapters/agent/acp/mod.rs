//! The `acp` adapter: any agent that speaks version 1 of the Agent Client Protocol on stdio.
//!
//! The agent is offered no file system and no terminal of the client's, so all of its work is done in the sandbox.

mod client;
mod session;
mod target;
mod tools;
mod turn;

pub use self::target::AcpTarget;
