//! Facts about a trial's surroundings. Whether one explains a failure is for the scorer to say.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Something that exists, and that confinement refused.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Denial {
    pub kind: DenialKind,
    /// A path or `host:port`.
    pub what: String,
}

/// What kind of access was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DenialKind {
    Read,
    Write,
    Exec,
    Host,
    /// A withheld file at its real path: the run is invalid.
    Withheld,
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = &self.what;
        match self.kind {
            DenialKind::Read => write!(
                f,
                "reading {what} was refused; the runner's `read` would allow it"
            ),
            DenialKind::Write => {
                write!(
                    f,
                    "writing {what} was refused; `capabilities.write` allows workspace folders only"
                )
            }
            DenialKind::Exec => write!(
                f,
                "running {what} was refused; `capabilities.exec` would allow it"
            ),
            DenialKind::Host => write!(
                f,
                "reaching {what} was refused; the runner's `egress` would allow it"
            ),
            DenialKind::Withheld => write!(f, "the target reached for the withheld file {what}"),
        }
    }
}

/// Something that stood in a program's way, and that is no part of the target.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    /// A signal that no process of the trial sent.
    OutsideSignal { signal: i32 },
    /// A path that the project has, and that the workspace lacks because it is ignored or excluded.
    LeftOut { path: String },
    /// A module that is installed in a place which trials do not get.
    HiddenModule { name: String, place: String },
    /// A module that the project lists as a dependency in this file, and that was not found.
    UninstalledModule { name: String, listed_in: String },
    /// Packages that this file lists and that Python lacks. One of them may have the module, under another name.
    UninstalledPackages {
        module: String,
        packages: Vec<String>,
        listed_in: String,
    },
    /// A file of the workspace, which was looked for in the real project.
    RealProjectFile { path: String },
    /// Any other path that the host has and the trial could not read.
    UnreadablePath { path: String },
    /// A path outside the trial's folders that it could not write.
    UnwritablePath { path: String },
    /// A path in a provisioned folder that it could not write.
    ProvisionedPath { path: String },
    /// The script that the command hands to an interpreter, which is not there.
    AbsentScript { path: String },
    /// A variable that the host has and the program was not given. Its value is never kept.
    UnpassedVariable {
        name: String,
        /// The ignored `.env` file that sets it, if the host's environment does not.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        file: Option<String>,
    },
    /// A limit of the host that is tighter than usual, in the kernel's unit.
    HostLimit { resource: HostResource, value: u64 },
    /// A feature of the kernel that the program asked for, and that trials do not get.
    Unavailable { feature: KernelFeature },
    /// The trial's `TMPDIR` has a longer path than the host's, which leaves less room for a socket's name.
    LongTempPath { length: usize },
    /// No file of the trial could grow beyond the limit on writes.
    WritesLimit { bytes: u64 },
    /// The file system that holds the workspace lets nothing be executed.
    NoExec,
    /// trialrun was suspended. The durations leave that time out, though the target may have gone on.
    Suspension { ms: u64 },
}

/// What confinement cannot govern, and so refuses whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KernelFeature {
    Namespaces,
    Udp,
    UnixDatagrams,
    SystemVIpc,
    ExtendedAttributes,
}

/// What a `ulimit` limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HostResource {
    OpenFiles,
    Processes,
    AddressSpace,
    Data,
    Stack,
    CpuTime,
    FileSize,
}

/// A shell exits with 128 plus the signal that ended its last command. For any other code this gives no real signal.
pub fn signal_behind_exit(code: i32) -> i32 {
    code - 128
}
