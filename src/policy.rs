//! What a confined program may do, as plain data.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::format::{Capabilities, Endpoint, Limits};

/// How a trial gets its own version of the project's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WorkspaceMode {
    /// An overlay where that works, and else a copy.
    #[default]
    Auto,
    Overlay,
    Copy,
}

crate::display_as_serialized!(WorkspaceMode);

/// All that the programs of one workspace are allowed, beyond what every trial is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Policy {
    pub capabilities: Capabilities,
    pub limits: Limits,
    /// The absolute host paths that they may read.
    pub read: Vec<PathBuf>,
    /// What is copied into `HOME`: each destination below it, with an absolute file or folder.
    pub home: BTreeMap<String, PathBuf>,
    /// The hosts and ports that they may reach.
    pub egress: Vec<Endpoint>,
    /// A loopback port on which trialrun itself serves them. It gives them no proxy, and leaves them offline.
    pub own_port: Option<u16>,
    /// Whether the audit keeps the arguments of every program that they start.
    pub records_commands: bool,
    /// Whether it keeps every workspace path that they ask about, and every folder that they list.
    pub records_lookups: bool,
}

impl Policy {
    /// All that may be connected to.
    pub fn reachable(&self) -> Vec<Endpoint> {
        let own = self.own_port.map(|port| Endpoint {
            host: "127.0.0.1".into(),
            port,
        });
        self.egress.iter().cloned().chain(own).collect()
    }
}
