//! How a suite's trials are confined.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The tiers of confinement. `auto` takes the best that the host can enforce, and never `off`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Confinement {
    #[default]
    Auto,
    Namespaces,
    Landlock,
    Off,
}

/// Everything, or only what is listed. `true` in a manifest is `All`; `false` is an empty `Only`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Allow {
    #[default]
    All,
    Only(Vec<String>),
}

/// What a target may write and run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Capabilities {
    /// The workspace folders that may be written.
    pub write: Allow,
    /// The programs that may be run, beside the runner's own command and its interpreter.
    pub exec: Allow,
}

/// The most that one trial may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Limits {
    /// Resident bytes, over all processes.
    pub memory: u64,
    pub processes: u64,
    /// Bytes on stdout, and again on stderr.
    pub output: u64,
    /// Bytes written to the workspace, `HOME` and `TMPDIR`.
    pub writes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: 4 << 30,
            processes: 1024,
            output: 16 << 20,
            writes: 4 << 30,
        }
    }
}

crate::display_as_serialized!(Confinement);

/// A host and port, as in one entry of a runner's `egress` list.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Endpoint {
    /// A name, `*.name`, or an address without brackets, in lower case.
    pub host: String,
    pub port: u16,
}
