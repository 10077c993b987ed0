//! The `http` adapter: a web service, either already running at `url` or started by `command` for each trial.

mod local;
mod messages;
mod remote;
mod transport;

pub use self::{local::LocalHttpTarget, remote::RemoteHttpTarget};
