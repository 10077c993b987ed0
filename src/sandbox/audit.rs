//! The record of what one trial opened, wrote and was refused.
//!
//! A back end fills it in as it watches the trial's processes, and the egress proxy adds the hosts
//! that it turns away. The record lasts for the whole trial, over all its programs.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use super::{
    dependencies::{CacheUse, OfflineCaches},
    errors::with_path,
    files::{Folder, stamp},
    locking::lock,
    lookups::Lookups,
    repository::{self, RepositoryCache},
    setup_output::SetupOutput,
    snapshot::Snapshot,
    workspace_files::WorkspaceFiles,
};
use crate::{
    format::{Capabilities, Confinement, Denial, DenialKind, Endpoint, KernelFeature},
    layer::Layer,
    policy::Policy,
};

/// The most denials of each kind. A search of the whole disk would otherwise fill the evidence.
const MAX_DENIALS: usize = 32;

pub const PYTHON_PACKAGE_FOLDERS: [&str; 2] = ["site-packages", "dist-packages"];

/// The signals by which a person, a job scheduler or the kernel stops a process.
pub const STOP_SIGNALS: [i32; 5] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGKILL,
    libc::SIGTERM,
];

/// What a trial was given and is allowed, with the log of what it did. Threads share it.
pub struct TrialAudit {
    pub snapshot: Arc<Snapshot>,
    pub setup: Option<Arc<SetupOutput>>,
    pub layer: Arc<Layer>,
    pub is_overlay: bool,
    pub capabilities: Capabilities,
    pub egress: Vec<Endpoint>,
    pub records_commands: bool,
    pub records_lookups: bool,
    repositories: Arc<RepositoryCache>,
    /// These are empty for a workspace that has none of the project, or that is not watched.
    pub caches: Arc<OfflineCaches>,
    /// When the trial got its workspace, in the unit of a stamp.
    pub started_at: i64,
    log: Mutex<AuditLog>,
}

#[derive(Default)]
pub struct AuditLog {
    /// Workspace paths of the files that were opened, of those that the trial was given.
    pub opened: BTreeSet<String>,
    /// The copies of the project's files that are in `HOME`, each with its path in the project.
    pub copies: BTreeMap<PathBuf, String>,
    /// This stays empty unless the policy asks for it.
    pub lookups: Lookups,
    /// Some call could not be read, or the trial is not watched at all.
    pub is_incomplete: bool,
    denied: BTreeSet<Denial>,
    pub refused_features: BTreeSet<KernelFeature>,
    /// Workspace paths that were looked for in vain, and that the project has.
    pub missed: BTreeSet<String>,
    /// The [`PYTHON_PACKAGE_FOLDERS`] that were listed, as Python does when it searches them for a module.
    pub python_package_folders: BTreeSet<PathBuf>,
    /// The thread that listed them.
    last_python: i32,
    /// The first arguments of the programs that were started, if the policy asks for them.
    pub commands: BTreeSet<Vec<String>>,
    /// The signals that the trial's own processes have sent. Only for the [`STOP_SIGNALS`] is this complete.
    pub sent_signals: BTreeSet<i32>,
    /// This is set from the kind of call alone, which a caller cannot change after the fact.
    pub may_have_written: bool,
    /// The trial may have left kernel objects in its enclosure, such as closing connections.
    pub dirtied_enclosure: bool,
    /// The folders that `capabilities.write` allows, as the trial sees them. `None` allows all.
    pub writable: Option<Vec<PathBuf>>,
    /// The files that `capabilities.exec` allows, likewise.
    pub executable: Option<Vec<PathBuf>>,
    pub ports: PortLog,
    /// Whether the workspace is to have a repository, and has only its skeleton so far.
    git_is_pending: bool,
    /// The bytes that filling in the repository took, which are not the target's.
    git_bytes: u64,
    used_caches: BTreeSet<CacheUse>,
    /// Time that trialrun has spent on the trial's behalf since this was last taken.
    pub excused_time: Duration,
    /// Trouble of the audit's own, which ends the trial as a fault.
    pub error: Option<io::Error>,
}

impl AuditLog {
    pub fn deny(&mut self, kind: DenialKind, what: String) {
        let of_this_kind = self.denied.iter().filter(|denial| denial.kind == kind);
        if of_this_kind.count() < MAX_DENIALS {
            self.denied.insert(Denial { kind, what });
        }
    }

    /// A launcher such as Poetry has packages of its own, so only the last Python counts.
    pub fn note_if_python_packages(&mut self, caller: i32, path: &Path) {
        if !PYTHON_PACKAGE_FOLDERS
            .iter()
            .any(|name| path.ends_with(name))
        {
            return;
        }
        if self.last_python != caller {
            self.last_python = caller;
            self.python_package_folders.clear();
        }
        if self.python_package_folders.len() < MAX_DENIALS {
            self.python_package_folders.insert(path.to_owned());
        }
    }

    pub fn miss(&mut self, path: &str) {
        if self.missed.len() < MAX_DENIALS {
            self.missed.insert(path.to_owned());
        }
    }
}

/// The loopback ports that a trial has used, by the numbers that it knows them by.
#[derive(Default)]
pub struct PortLog {
    pub proxy: Option<u16>,
    /// The ports that the trial has listened on.
    pub served: BTreeSet<u16>,
    /// The ports that it tried to reach, each with the address if the host was listening there.
    pub tried: BTreeMap<u16, Option<SocketAddr>>,
}

impl PortLog {
    /// A trial that waits for its own server to come up has been refused nothing.
    fn refused(&self) -> impl Iterator<Item = &SocketAddr> {
        let on_host = self.tried.values().flatten();
        on_host.filter(|address| !self.served.contains(&address.port()))
    }
}

impl TrialAudit {
    pub fn new(
        tier: Confinement,
        files: &WorkspaceFiles,
        policy: &Policy,
        repositories: Arc<RepositoryCache>,
        caches: Arc<OfflineCaches>,
    ) -> Self {
        let is_unwatched = tier == Confinement::Off;
        let log = AuditLog {
            is_incomplete: is_unwatched,
            may_have_written: is_unwatched,
            git_is_pending: repository::is_wanted(&files.snapshot),
            ..AuditLog::default()
        };
        Self {
            snapshot: files.snapshot.clone(),
            setup: files.setup.clone(),
            layer: files.layer.clone(),
            is_overlay: files.overlay().is_some(),
            capabilities: policy.capabilities.clone(),
            egress: policy.reachable(),
            records_commands: policy.records_commands,
            records_lookups: policy.records_lookups,
            repositories,
            caches,
            started_at: stamp::now(),
            log: Mutex::new(log),
        }
    }

    pub fn log(&self) -> MutexGuard<'_, AuditLog> {
        lock(&self.log)
    }

    /// A fork gets its original's repository with its other files, so it must not install another.
    pub fn inherit_git_state(&self, original: &Self) {
        let is_pending = original.log().git_is_pending;
        self.log().git_is_pending = is_pending;
    }

    /// Fills in the workspace's repository, the first time that it is called. A failure goes into `log`.
    pub fn install_git(&self, log: &mut AuditLog, open_work: impl FnOnce() -> io::Result<Folder>) {
        if !log.git_is_pending {
            return;
        }
        log.git_is_pending = false;
        log.may_have_written = true;
        let started = Instant::now();
        match open_work().and_then(|work| self.repositories.install(&self.layer, &work)) {
            Ok(bytes) => log.git_bytes = bytes,
            Err(error) => log.error = Some(with_path("the workspace's git repository")(error)),
        }
        log.excused_time += started.elapsed();
    }

    /// Lays out a cache in the trial's `HOME`, the first time that it is wanted. A failure goes into `log`.
    pub fn lay_out_cache(&self, log: &mut AuditLog, wanted: CacheUse, home: &Path) {
        if self.caches.is_empty() || !log.used_caches.insert(wanted.clone()) {
            return;
        }
        log.may_have_written = true;
        let started = Instant::now();
        if let Err(error) = Folder::open(home).and_then(|home| self.caches.lay_out(&wanted, &home))
        {
            log.error = Some(with_path("an offline cache")(error));
        }
        log.excused_time += started.elapsed();
    }

    /// Lists all that was refused, in order.
    pub fn denied(&self) -> Vec<Denial> {
        let log = self.log();
        let mut denied = log.denied.clone();
        for address in log.ports.refused().take(MAX_DENIALS) {
            denied.insert(Denial {
                kind: DenialKind::Host,
                what: address.to_string(),
            });
        }
        denied.into_iter().collect()
    }

    /// Lists the workspace files that the trial or its setup opened, unless some may have been missed.
    pub fn opened(&self) -> Option<Vec<String>> {
        let log = self.log();
        if log.is_incomplete {
            return None;
        }
        let by_setup = match &self.setup {
            Some(setup) => setup.opened.as_deref()?,
            None => &[],
        };
        let all: BTreeSet<_> = log.opened.iter().chain(by_setup).collect();
        Some(all.into_iter().cloned().collect())
    }

    /// Takes what the trial has looked up, unless some may have been missed.
    pub fn take_lookups(&self) -> Option<Lookups> {
        let mut log = self.log();
        (self.records_lookups && !log.is_incomplete).then(|| std::mem::take(&mut log.lookups))
    }

    /// Returns `None` if no file can have changed, and else the bytes that trialrun added itself.
    pub fn writes(&self) -> Option<u64> {
        let log = self.log();
        log.may_have_written.then_some(log.git_bytes)
    }
}
