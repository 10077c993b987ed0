//! Workspaces, confinement and child processes. All `unsafe` and all Linux-only code is here.
//!
//! A `Workspace` borrows a cell from the `Sandbox`. The cell's ground holds the files, and its jail holds a keeper
//! process that starts programs within a view of the host. A job attends each program, and an audit answers the
//! system calls that the jail's filter hands over.

#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
compile_error!("trialrun's sandbox needs Linux on x86_64 or aarch64");

mod audit;
mod cell;
mod egress;
mod file_tree;
mod folder;
mod git;
mod ground;
mod host_features;
mod jail;
mod job;
mod keeper;
mod limits;
mod program;
mod scratch;
mod service;
mod snapshot;
mod stamp;
mod toolchain;
mod view;
mod workspace;

use std::{
    collections::{BTreeMap, HashMap},
    fs, io,
    path::PathBuf,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use nix::sys::eventfd::{EfdFlags, EventFd};

use self::{
    cell::Cell, folder::Folder, git::Repositories, scratch::Scratch, toolchain::Toolchains,
    view::View,
};
pub use self::{
    file_tree::FileTree,
    host_features::{HostFeature, host_features},
    program::{is_executable, locate},
    service::Service,
    snapshot::{FileSelection, Snapshot},
    stamp::last_change,
    workspace::Workspace,
};
use crate::{
    format::{Confinement, Denial, Fault, FaultClass, FileState},
    layer::Layer,
    policy::{Policy, WorkspaceMode},
};

/// Idle cells that may wait for their own kind of trial before one is refitted for another.
const SPARE_CELLS: usize = 8;
/// More than this are idle only as a wide run drains, and closing them then saves doing it all at the end.
const MOST_IDLE: usize = 24;
const CLOSED_PER_THREAD: usize = 2;

/// One run's means of making workspaces. Shared between threads.
pub struct Sandbox {
    snapshot: Arc<Snapshot>,
    nothing: Arc<Snapshot>,
    confinement: Confinement,
    /// The folder laid between the snapshot and each workspace, if workspaces are overlays.
    overlay: Option<PathBuf>,
    toolchains: Toolchains,
    repositories: Arc<Repositories>,
    /// By a policy's `read`, and the programs outside it.
    views: Mutex<HashMap<[Vec<PathBuf>; 2], Arc<View>>>,
    /// The `read` and the view of the last trial that started a program among the project's files.
    latest: Mutex<Option<(Vec<PathBuf>, Arc<View>)>>,
    /// Each with the `read` of its last trial.
    idle: Mutex<Vec<(Cell, Vec<PathBuf>)>>,
    interrupted: AtomicBool,
    interrupt: Arc<EventFd>,
    scratch: Scratch,
}

impl Sandbox {
    /// Fails, naming what is missing, if this host cannot give what is asked.
    pub fn open(
        snapshot: Arc<Snapshot>,
        confinement: Confinement,
        mode: WorkspaceMode,
    ) -> Result<Self, Fault> {
        let tiers = match confinement {
            Confinement::Auto => &[Confinement::Namespaces, Confinement::Landlock][..],
            _ => &[confinement],
        };
        Self::first_that_works(snapshot, tiers, mode).map_err(|fault| {
            let advice = "`trialrun doctor` shows what it can enforce, and `confinement = \"off\"` runs without any";
            let message = format!("this host cannot confine trials as asked ({}); {advice}", fault.message);
            if fault.class == FaultClass::Launch { Fault { message, ..fault } } else { fault }
        })
    }

    fn first_that_works(
        snapshot: Arc<Snapshot>,
        tiers: &[Confinement],
        mode: WorkspaceMode,
    ) -> Result<Self, Fault> {
        let mut sandbox = Self::unconfined(snapshot).map_err(broken)?;
        let mut obstacles = Vec::new();
        for &tier in tiers {
            let overlays = match mode {
                WorkspaceMode::Auto if tier == Confinement::Namespaces => &[true, false][..],
                WorkspaceMode::Auto | WorkspaceMode::Copy => &[false],
                WorkspaceMode::Overlay => &[true],
            };
            let mut obstacle = None;
            for &overlay in overlays {
                match sandbox.adopt(tier, overlay) {
                    Ok(()) => return Ok(sandbox),
                    Err(error) if is_shortage(&error) => return Err(broken(error)),
                    Err(error) => obstacle = Some(format!("`{tier}`: {error}")),
                }
            }
            obstacles.extend(obstacle);
        }
        Err(Fault::new(FaultClass::Launch, obstacles.join("; ")))
    }

    fn unconfined(snapshot: Arc<Snapshot>) -> io::Result<Self> {
        jail::allow_many_descriptors();
        let scratch = Scratch::new()?;
        Ok(Self {
            toolchains: Toolchains::find(&snapshot),
            repositories: Arc::new(Repositories::new(snapshot.clone(), scratch.path().into())),
            snapshot,
            nothing: Arc::default(),
            confinement: Confinement::Off,
            overlay: None,
            views: Mutex::default(),
            latest: Mutex::default(),
            idle: Mutex::default(),
            interrupted: AtomicBool::new(false),
            interrupt: Arc::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC)?),
            scratch,
        })
    }

    /// The only sure test of a tier is to build a cell with it. The first trial then gets that cell.
    fn adopt(&mut self, tier: Confinement, overlay: bool) -> io::Result<()> {
        (self.confinement, self.overlay) = (tier, None);
        if overlay {
            if tier != Confinement::Namespaces || self.snapshot.frozen.is_none() {
                return Err(io::Error::other(
                    "overlay workspaces need the `namespaces` tier and a frozen project",
                ));
            }
            let furniture = self.scratch.path().join("furniture");
            fs::create_dir_all(&furniture)?;
            jail::check_overlay_store(&furniture)?;
            ground::furnish(&self.snapshot, &Folder::open(&furniture)?, true)?;
            self.overlay = Some(furniture);
        }
        // A copy is dear, and tells nothing about the tier.
        let (snapshot, policy) = (
            if overlay {
                &self.snapshot
            } else {
                &self.nothing
            },
            Policy::default(),
        );
        self.cell(snapshot, Layer::default(), &policy)
            .map(|cell| self.keep(cell, &policy))
    }

    /// Never `Auto`.
    pub fn confinement(&self) -> Confinement {
        self.confinement
    }

    /// The variables that every program gets so that version managers work.
    pub fn toolchain_variables(&self) -> impl Iterator<Item = &str> {
        self.toolchains.variables.iter().map(|(name, _)| *name)
    }

    /// A fresh copy of the snapshot with `layer` on top, and a private `HOME` and `TMPDIR`.
    pub fn workspace(&self, layer: &Layer, policy: &Policy) -> Result<Workspace<'_>, Fault> {
        Workspace::new(self, &self.snapshot, layer, policy)
    }

    /// As `workspace`, but holding `layer` alone, for judges.
    pub fn empty_workspace(&self, layer: &Layer, policy: &Policy) -> Result<Workspace<'_>, Fault> {
        Workspace::new(self, &self.nothing, layer, policy)
    }

    /// Gets one more workspace ready for trials like the latest. False if there was none, or that failed.
    pub fn prewarm(&self) -> bool {
        let Some((read, view)) = lock(&self.latest).clone() else {
            return false;
        };
        let made = Cell::new(self, &self.snapshot)
            .and_then(|mut cell| cell.ready(self, &view, Layer::default()).map(|()| cell));
        made.map(|cell| lock(&self.idle).push((cell, read))).is_ok()
    }

    /// Kills every process of every workspace now; whatever is started later fails at once.
    pub fn interrupt(&self) {
        self.interrupted.store(true, Ordering::Relaxed);
        // Nobody reads it, so it wakes every job from now on.
        let _ = self.interrupt.write(1);
    }

    fn check_interrupt(&self) -> Result<(), Fault> {
        if self.interrupted.load(Ordering::Relaxed) {
            Err(interrupted())
        } else {
            Ok(())
        }
    }

    fn view(&self, policy: &Policy, programs: &[PathBuf]) -> Arc<View> {
        let mut views = lock(&self.views);
        let view = views.entry([policy.read.clone(), programs.into()]);
        view.or_insert_with(|| Arc::new(View::new(self, &policy.read, programs)))
            .clone()
    }

    fn cell(&self, snapshot: &Arc<Snapshot>, layer: Layer, policy: &Policy) -> io::Result<Cell> {
        let found = {
            let mut idle = lock(&self.idle);
            let holds = |cell: &Cell| Arc::ptr_eq(&cell.ground.snapshot, snapshot);
            let fits = |(cell, read): &(Cell, Vec<PathBuf>)| holds(cell) && *read == policy.read;
            let best = (idle
                .iter()
                .rposition(|idle| fits(idle) && *idle.0.ground.layer == layer))
            .or_else(|| idle.iter().rposition(fits))
            .or_else(|| {
                idle.iter()
                    .position(|(cell, _)| holds(cell))
                    .filter(|_| idle.len() >= SPARE_CELLS)
            });
            best.map(|position| idle.remove(position))
        };
        // The jail of the last such trial may show its program too, and most likely the same one comes again.
        let kept = found
            .as_ref()
            .filter(|(_, read)| *read == policy.read)
            .and_then(|(cell, _)| cell.jail().ok());
        let view = kept.map_or_else(|| self.view(policy, &[]), |jail| jail.view.clone());
        let mut cell = found.map_or_else(|| Cell::new(self, snapshot), |(cell, _)| Ok(cell))?;
        cell.ready(self, &view, layer).map(|()| cell)
    }

    fn keep(&self, cell: Cell, policy: &Policy) {
        let mut idle = lock(&self.idle);
        if idle.len() < MOST_IDLE {
            idle.push((cell, policy.read.clone()));
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let mut idle = std::mem::take(&mut *lock(&self.idle));
        idle.iter().for_each(|(cell, _)| cell.dismiss());
        // Closing a cell is mostly waiting for the kernel, so it takes more threads than there are cores.
        std::thread::scope(|scope| {
            while idle.len() > CLOSED_PER_THREAD {
                let batch = idle.split_off(idle.len() - CLOSED_PER_THREAD);
                let _ = std::thread::Builder::new().spawn_scoped(scope, || drop(batch));
            }
            drop(idle);
        });
    }
}

pub struct Launch {
    pub argv: Vec<String>,
    /// Beside `PATH`, `LANG`, `HOME`, `TMPDIR` and the proxy variables, which it may override.
    pub env: BTreeMap<String, String>,
    pub deadline: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Termination {
    Exited(i32),
    Signalled(i32),
}

/// A program that ended by itself. One that hit a limit, or did not start, is a `Fault`.
#[derive(Clone)]
pub struct ProcessOutput {
    pub ending: Termination,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub duration: Duration,
}

pub struct WorkspaceEffects {
    /// Created or really changed, compared with the snapshot under this workspace's layer.
    pub files: BTreeMap<String, FileState>,
    pub deleted: Vec<String>,
    pub denied: Vec<Denial>,
    /// Sorted; `None` without a complete audit.
    pub opened: Option<Vec<String>>,
}

/// Hands freed memory back to the system. glibc would keep it for the thread that freed it, which trials do not run on.
pub fn release_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and may be called at any time.
    unsafe {
        libc::malloc_trim(0);
    }
}

fn is_shortage(error: &io::Error) -> bool {
    use io::ErrorKind::{OutOfMemory, QuotaExceeded, StorageFull};
    matches!(error.kind(), StorageFull | QuotaExceeded | OutOfMemory)
}

/// Trouble with the sandbox itself is never the target's failure.
fn broken(error: io::Error) -> Fault {
    match is_shortage(&error) {
        true => Fault::new(
            FaultClass::Resource,
            format!("the disk or memory is full: {error}"),
        ),
        false => Fault::new(FaultClass::Launch, error.to_string()),
    }
}

fn interrupted() -> Fault {
    Fault::new(FaultClass::Launch, "the trial was interrupted")
}

/// A panic elsewhere must not keep a cell from being cleaned up.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
