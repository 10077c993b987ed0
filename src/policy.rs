//! What a confined program may do, as plain data.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::format::{Capabilities, Limits};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WorkspaceMode {
    #[default]
    Auto,
    Overlay,
    Copy,
}

crate::display_as_serialized!(WorkspaceMode);

/// One `egress` entry.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Endpoint {
    /// Lower case: a name, `*.name`, or an address without brackets.
    pub host: String,
    pub port: u16,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Policy {
    pub capabilities: Capabilities,
    pub limits: Limits,
    /// Absolute host paths.
    pub read: Vec<PathBuf>,
    /// Destination below `HOME` to an absolute source, a file or a folder.
    pub home: BTreeMap<String, PathBuf>,
    pub egress: Vec<Endpoint>,
}
