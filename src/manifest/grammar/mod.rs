//! Every key that authors can write, with its type and a line of help.
//!
//! The keys are declared once, as data. The diagnostics for unknown keys and wrong types and the JSON Schemas for
//! editors are both derived from that data, so they cannot disagree.

pub mod contract_keys;
pub mod json_schema;
pub mod manifest_keys;
mod mock_keys;
pub mod oracle_keys;
pub mod runner_keys;
pub mod spec;
pub mod validate;
