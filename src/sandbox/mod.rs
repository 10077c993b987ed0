//! Workspaces, confinement and child processes. All `unsafe` and all Linux-only code is here.
#![allow(unused_variables, dead_code)]

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    net::TcpStream,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    digest::Digest,
    evidence::{Denial, Fault, FileState},
    layer::{Change, Layer},
    policy::{Confinement, Policy, WorkspaceMode},
};

/// Which of the root's files a target may see.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub root: PathBuf,
    /// Globs.
    pub exclude: Vec<String>,
    /// Ignored folders that are shown without being copied.
    pub provision: Vec<String>,
    /// Absolute paths of files and folders, inside the root or not. `.trialrun` and the real git
    /// history are always withheld.
    pub withheld: BTreeSet<PathBuf>,
}

/// The project's files at one moment.
pub struct Snapshot {}

impl Snapshot {
    /// Lists and hashes. It writes nothing into the project.
    pub fn scan(selection: &Selection) -> io::Result<Self> {
        todo!()
    }
    /// As `scan`, and later edits to the project reach neither `read` nor any workspace.
    /// `cache` is a folder that lasts between runs and that other runs may be using too.
    pub fn freeze(selection: &Selection, cache: &Path) -> io::Result<Self> {
        todo!()
    }
    /// Of paths, bytes, exec bits and link targets.
    pub fn digest(&self) -> Digest {
        todo!()
    }
    /// Every file and link in path order, with the digest of its content and mode.
    pub fn files(&self) -> impl Iterator<Item = (&str, Digest)> {
        std::iter::empty()
    }
    /// A file's content, following links that stay inside the workspace. `None` if there is none.
    pub fn read(&self, path: &str) -> io::Result<Option<Change>> {
        todo!()
    }
    /// Removes the frozen copies in `cache` that no run is using, and returns the bytes freed.
    pub fn prune(cache: &Path) -> io::Result<u64> {
        todo!()
    }
}

/// One run's means of making workspaces. Shared between threads.
pub struct Sandbox {}

impl Sandbox {
    /// Fails, naming what is missing, if this host cannot give what is asked.
    pub fn open(snapshot: Arc<Snapshot>, confinement: Confinement, mode: WorkspaceMode) -> Result<Self, Fault> {
        todo!()
    }
    /// Never `Auto`.
    pub fn confinement(&self) -> Confinement {
        todo!()
    }
    /// A fresh copy of the snapshot with `layer` on top, and a private `HOME` and `TMPDIR`.
    pub fn workspace(&self, layer: &Layer, policy: &Policy) -> Result<Workspace<'_>, Fault> {
        todo!()
    }
    /// As `workspace`, but holding `layer` alone, for judges.
    pub fn empty_workspace(&self, layer: &Layer, policy: &Policy) -> Result<Workspace<'_>, Fault> {
        todo!()
    }
    /// Kills every process of every workspace now; whatever is started later fails at once.
    pub fn interrupt(&self) {
        todo!()
    }
}

/// Dropping it kills what still runs and removes everything that it held.
pub struct Workspace<'s> {
    sandbox: &'s Sandbox,
}

impl<'s> Workspace<'s> {
    /// The working folder as the target sees it.
    pub fn path(&self) -> &Path {
        todo!()
    }
    /// `HOME` as the target sees it.
    pub fn home(&self) -> &Path {
        todo!()
    }
    /// Writes a file below `HOME`.
    pub fn write_home(&mut self, relative: &str, bytes: &[u8]) -> Result<(), Fault> {
        todo!()
    }
    /// Reads and removes a plain file below `HOME`, never through a link.
    pub fn take_home(&mut self, relative: &str) -> Result<Option<Vec<u8>>, Fault> {
        todo!()
    }
    /// Runs a program to its end and kills what it leaves. It may be called again for a later step.
    pub fn run(&mut self, launch: &Launch, stdin: &[u8]) -> Result<Finished, Fault> {
        todo!()
    }
    /// Starts a program that lives across steps.
    pub fn start(&mut self, launch: &Launch) -> Result<Service, Fault> {
        todo!()
    }
    /// A loopback port on which a program of this trial may listen.
    pub fn port(&mut self) -> Result<u16, Fault> {
        todo!()
    }
    /// Connects to a loopback port of this trial.
    pub fn connect(&self, port: u16) -> io::Result<TcpStream> {
        todo!()
    }
    /// Kills what still runs, and reports what the trial did so far.
    pub fn aftermath(&mut self) -> Result<Aftermath, Fault> {
        todo!()
    }
    /// A file as it is now, never through a link that leaves the workspace.
    pub fn read(&self, path: &str) -> Result<Option<Change>, Fault> {
        todo!()
    }
    /// A copy of this workspace as it is now, with `layer` on top and a fresh `HOME`.
    pub fn fork(&self, layer: &Layer, policy: &Policy) -> Result<Workspace<'s>, Fault> {
        todo!()
    }
}

pub struct Launch {
    pub argv: Vec<String>,
    /// Beside `PATH`, `LANG`, `HOME`, `TMPDIR` and the proxy variables, which it may override.
    pub env: BTreeMap<String, String>,
    pub deadline: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
}

/// A program that ended by itself. One that hit a limit, or did not start, is a `Fault`.
pub struct Finished {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub duration: Duration,
}

/// A running program. The launch's deadline and the policy's limits hold for it too.
pub struct Service {}

impl Service {
    pub fn send(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        todo!()
    }
    /// The next line of its stdout; `None` once it has ended.
    pub fn read_line(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        todo!()
    }
    /// Waits up to `patience` for it to end by itself.
    pub fn ended(&mut self, patience: Duration) -> Result<Option<Finished>, Fault> {
        todo!()
    }
}

pub struct Aftermath {
    /// Created or really changed, compared with the snapshot under this workspace's layer.
    pub files: BTreeMap<String, FileState>,
    pub deleted: Vec<String>,
    pub denied: Vec<Denial>,
    /// Sorted; `None` without a complete audit.
    pub opened: Option<Vec<String>>,
}

/// Where `program` is on this host's `PATH`.
pub fn locate(program: &str) -> Option<PathBuf> {
    todo!()
}

/// One line of `trialrun doctor`.
#[derive(serde::Serialize)]
pub struct Finding {
    pub what: String,
    pub enforced: bool,
    pub detail: String,
}

/// What `auto` would pick, if anything, and what this host can and cannot enforce.
pub fn survey() -> (Option<Confinement>, Vec<Finding>) {
    todo!()
}
