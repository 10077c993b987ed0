//! The plumbing that adapters share. Nothing here knows of any one adapter.

pub mod credentials;
pub mod env_file;
pub mod environment;
pub mod faults;
pub mod fingerprint;
pub mod http_client;
pub mod http_faults;
pub mod http_request;
pub mod json;
pub mod json_rpc;
pub mod process_output;
pub mod program;
pub mod program_lookup;
pub mod reset_guard;
pub mod retry;
pub mod sse;
pub mod tls;
