//! A server on the host's loopback that stands in for the vendor's API, so that no agent holds the real key.
//!
//! Each trial gets a ticket with an address of its own. `server` accepts the requests to such an address, `upstream` sends
//! them on with the real key, and `calls` records for that trial how they went. The record is what lets trialrun see a
//! failed call even when the CLI carries on and exits with 0. `questions` passes on what a CLI asks of the
//! simulated user.

mod calls;
mod questions;
mod server;
mod upstream;
mod wire;

pub use self::{
    calls::{RelayedCalls, RelayedToolCall, RequestWatch},
    server::{Relay, RelayTicket},
    upstream::RelayUpstream,
};
