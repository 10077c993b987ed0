//! The interface between the portable sandbox and an operating system's means of confinement.
//!
//! The portable side owns the files, the pool of slots, the pipes, the limits and the proxy. A back
//! end confines and starts processes, through one trait for each lifetime:
//!
//! - a [`Backend`] lasts as long as trialrun, and says which tiers there are;
//! - an [`Enclosure`] confines one slot, for one trial after another;
//! - a [`ProcessTree`] is one program and all that it starts.
//!
//! The methods that have a default suit a back end without mounts or a system call filter.

use std::{
    io,
    net::{SocketAddr, TcpStream},
    os::fd::{BorrowedFd, OwnedFd},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use super::{
    audit::TrialAudit,
    dirs::SlotDirs,
    files::Folder,
    launch::Termination,
    limits::TreeUsage,
    program::Program,
    view::HostView,
    workspace_files::{OverlayFormat, WorkspaceFiles},
};
use crate::{
    format::{Confinement, Fault, Limits},
    policy::WorkspaceMode,
};

pub trait Backend: Sync {
    /// The tiers that `confinement = "auto"` tries, the strongest first.
    fn tiers(&self) -> &'static [Confinement];

    /// Whether trials in `tier` have mounts of their own, and so see their folders at fixed paths.
    fn can_mount(&self, _tier: Confinement) -> bool {
        false
    }

    /// Checks that the file system of `folder` can hold the upper layer of an overlay.
    fn overlay_format(&self, _folder: &Path) -> io::Result<OverlayFormat> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Confines a slot so that its programs can read `view` and write only their own folders. Auditing lookups
    /// slows every `stat`, so few enclosures do.
    fn enclose(
        &self,
        tier: Confinement,
        dirs: &Arc<SlotDirs>,
        view: &Arc<HostView>,
        audits_lookups: bool,
    ) -> io::Result<Arc<dyn Enclosure>>;

    /// Waits until the files that trialrun has just written can be executed.
    fn wait_until_executable(&self) {}

    /// Finds the tier that `auto` would pick, if any, and what this host can and cannot enforce.
    fn host_features(&self, smoke_test: SmokeTest) -> (Option<Confinement>, Vec<HostFeature>);

    fn release_freed_memory(&self) {}

    fn own_output_files(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// The confinement around one slot. It runs one program at a time.
pub trait Enclosure: Send + Sync {
    /// Puts the workspace in place, and opens it as programs will see it.
    fn attach_workspace(&self, files: &WorkspaceFiles) -> io::Result<Folder>;

    /// Undoes `attach_workspace`, so that the files can be restored.
    fn detach_workspace(&self) -> io::Result<()> {
        Ok(())
    }

    /// Gets `program` ready to start. What it does is to be recorded in `audit`.
    fn prepare(
        self: Arc<Self>,
        program: &Program,
        limits: Limits,
        audit: &Arc<TrialAudit>,
    ) -> io::Result<Box<dyn ProcessTree>>;

    /// Has a confined process do what any trial may need, and fails with the reason if it cannot.
    fn rehearse(&self, _audit: &TrialAudit) -> io::Result<()> {
        Ok(())
    }

    /// Whether programs have a loopback interface apart from the host's.
    fn has_private_network(&self) -> bool {
        false
    }

    /// Opens a TCP socket in the network that programs see, of the family that suits `address`.
    fn tcp_socket(&self, address: SocketAddr) -> io::Result<OwnedFd>;

    /// Connects to the server that a program has asked to have on a loopback `port`.
    fn connect(&self, port: u16) -> io::Result<TcpStream>;

    /// Forgets the trial that has ended, before the next one gets this enclosure.
    fn end_trial(&self) {}

    /// Starts closing without waiting for it, so that many enclosures can close at once.
    fn begin_shutdown(&self) {}
}

/// A program and all its descendants. None of them outlives this value.
pub trait ProcessTree: Send {
    /// Starts the program with these as its stdin, stdout and stderr.
    fn start(&mut self, streams: [BorrowedFd<'_>; 3]) -> io::Result<()>;

    /// A descriptor that becomes readable when the program ends, and again when the last process that it left does.
    fn exit_event(&self) -> BorrowedFd<'_>;

    /// Takes the event that `exit_event` has shown, and returns whether processes that the program left still run.
    fn take_exit_event(&mut self) -> io::Result<bool>;

    /// Whether every thread of every process is waiting for something, and none is about to meet the end of its input.
    fn is_idle(&self) -> bool;

    /// A descriptor that is readable while a process waits for `answer_call`.
    fn call_event(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// Audits the waiting system call, and returns any time that should not count against the target.
    fn answer_call(&self) -> Result<Duration, Fault> {
        Ok(Duration::ZERO)
    }

    fn usage(&self) -> TreeUsage;

    /// Waits until the program has ended, and kills all that it left. Fails if it never started.
    fn wait(&mut self) -> io::Result<ProgramExit>;

    /// Kills every process, and waits until they are gone.
    fn kill(&mut self);
}

pub struct ProgramExit {
    pub termination: Termination,
    /// Whether it passed the memory limit at some moment, perhaps between two samples.
    pub exceeded_memory: bool,
}

/// Runs a trivial trial in one tier, and returns whether the audit saw what it opened.
pub type SmokeTest = fn(Confinement, WorkspaceMode) -> Result<bool, Fault>;

/// One line of `trialrun doctor`.
#[derive(serde::Serialize)]
pub struct HostFeature {
    pub what: String,
    pub enforced: bool,
    pub detail: String,
}
