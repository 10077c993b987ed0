//! What a caller asks to run, and what it gets back.

use std::collections::BTreeMap;

use super::clock::TargetClock;

/// A request to run one program in a workspace.
pub struct Launch {
    pub argv: Vec<String>,
    /// Variables beside `PATH`, `LANG`, `HOME`, `TMPDIR` and those of the proxy, which it may override.
    pub env: BTreeMap<String, String>,
    pub clock: TargetClock,
}

/// How a process ended: with an exit code, or by a signal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Termination {
    Exited(i32),
    Signalled(i32),
}

/// The output of a program that ended by itself. One that hit a limit, or did not start, is a `Fault`.
#[derive(Clone)]
pub struct ProcessOutput {
    pub termination: Termination,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}
