//! Opens a run's sandbox, with the strongest tier and the cheapest workspaces that work on this host.

use std::{io, path::Path, sync::Arc};

use super::{
    context::SandboxContext,
    errors::{is_shortage, sandbox_fault},
    lookups::FileUse,
    native,
    pool::SlotPool,
    setup_output::SetupOutput,
    snapshot::Snapshot,
    workspace::Workspace,
};
use crate::{
    format::{Confinement, Fault, FaultClass},
    layer::{FileChange, Layer},
    policy::{Policy, WorkspaceMode},
};

/// One run's means of making workspaces. Threads share it.
#[derive(Clone)]
pub struct Sandbox {
    pool: Arc<SlotPool>,
    /// The files that its workspaces start from: the project's, or none.
    snapshot: Arc<Snapshot>,
    /// What they start from beside those.
    setup: Option<Arc<SetupOutput>>,
}

impl Sandbox {
    /// Fails, naming what is missing, if this host cannot give what is asked.
    pub fn open(
        snapshot: Arc<Snapshot>,
        confinement: Confinement,
        mode: WorkspaceMode,
    ) -> Result<Self, Fault> {
        let tiers = match confinement {
            Confinement::Auto => native::backend().tiers(),
            _ => &[confinement],
        };
        Self::first_that_works(snapshot, tiers, mode).map_err(with_advice)
    }

    pub(super) fn first_that_works(
        snapshot: Arc<Snapshot>,
        tiers: &[Confinement],
        mode: WorkspaceMode,
    ) -> Result<Self, Fault> {
        let context = SandboxContext::new(native::backend(), snapshot).map_err(sandbox_fault)?;
        let mut pool = SlotPool::new(context);
        let mut obstacles = Vec::new();
        for &tier in tiers {
            match try_tier(&mut pool, tier, mode) {
                Ok(()) => {
                    return Ok(Self {
                        snapshot: pool.context.project.clone(),
                        pool: Arc::new(pool),
                        setup: None,
                    });
                }
                Err(error) if is_shortage(&error) => return Err(sandbox_fault(error)),
                Err(error) => obstacles.push(format!("`{tier}`: {error}")),
            }
        }
        Err(Fault::new(FaultClass::Launch, obstacles.join("; ")))
    }

    /// The tier in use, which is never `Auto`.
    pub fn confinement(&self) -> Confinement {
        self.pool.context.tier
    }

    /// Names the variables that every program gets so that version managers work.
    pub fn toolchain_variables(&self) -> impl Iterator<Item = &str> {
        let variables = &self.pool.context.toolchains.variables;
        variables.iter().map(|(name, _)| *name)
    }

    /// The sandbox whose workspaces hold nothing but their layer.
    pub fn without_project(&self) -> Self {
        Self {
            pool: self.pool.clone(),
            snapshot: self.pool.context.empty.clone(),
            setup: None,
        }
    }

    /// Makes a fresh copy of the snapshot with `layer` on top, and a private `HOME` and `TMPDIR`.
    pub fn workspace(&self, layer: &Layer, policy: &Policy) -> Result<Workspace<'_>, Fault> {
        Workspace::new(
            &self.pool,
            &self.snapshot,
            self.setup.as_ref(),
            layer,
            policy,
        )
    }

    /// Makes the sandbox whose workspaces and homes start as `finished` is now. Its layer's files at the paths `on_top`
    /// are laid out again, over what it has made of them.
    pub fn starting_from(&self, finished: Workspace, on_top: &[String]) -> Result<Self, Fault> {
        let mut output = finished.into_setup_output().map_err(sandbox_fault)?;
        Arc::make_mut(&mut output.input)
            .0
            .retain(|path, _| !on_top.contains(path));
        Ok(Self {
            setup: Some(Arc::new(output)),
            ..self.clone()
        })
    }

    /// How a file at this workspace path may have gone into what `starting_from` kept.
    pub fn setup_use_of(&self, path: &str) -> FileUse {
        let Some(setup) = &self.setup else {
            return FileUse::Unseen;
        };
        let (Some(opened), Some(lookups)) = (&setup.opened, &setup.lookups) else {
            return FileUse::Content;
        };
        if opened.iter().any(|file| file == path) {
            return FileUse::Content;
        }
        lookups.use_of(Path::new(path), |path| self.setup_started_with(setup, path))
    }

    /// Whether the setup has made a new file at this workspace path.
    pub fn setup_made(&self, path: &str) -> bool {
        let path = Path::new(path);
        self.setup.as_ref().is_some_and(|setup| {
            setup.work.entry(path).is_some() && !self.setup_started_with(setup, path)
        })
    }

    fn setup_started_with(&self, setup: &SetupOutput, path: &Path) -> bool {
        let project = &self.snapshot;
        let name = path.to_string_lossy();
        match setup.input.0.get(&*name) {
            Some(change) => *change != FileChange::Remove,
            None => name.is_empty() || project.entry(&name).is_some() || project.has_folder(&name),
        }
    }

    /// The bytes that are kept on disk for `starting_from`.
    pub fn setup_size(&self) -> u64 {
        self.setup.as_ref().map_or(0, |setup| setup.size())
    }

    /// As `workspace`, but holding `layer` alone, for judges.
    pub fn empty_workspace(&self, layer: &Layer, policy: &Policy) -> Result<Workspace<'_>, Fault> {
        Workspace::new(&self.pool, &self.pool.context.empty, None, layer, policy)
    }

    /// Gets one more workspace ready for trials like the latest. False if there was none, or that failed.
    pub fn prewarm(&self) -> bool {
        self.pool.prewarm()
    }

    /// Kills every process of every workspace now. Whatever is started later fails at once.
    pub fn interrupt(&self) {
        self.pool.context.interrupt.raise();
    }
}

/// The only sure test of a tier is to build a slot with it and rehearse there. The first trial then gets that slot.
fn try_tier(pool: &mut SlotPool, tier: Confinement, mode: WorkspaceMode) -> io::Result<()> {
    pool.context.tier = tier;
    match mode {
        WorkspaceMode::Overlay => try_overlays(pool),
        WorkspaceMode::Auto if pool.context.can_mount() => match try_overlays(pool) {
            Err(error) if !is_shortage(&error) => try_copies(pool),
            result => result,
        },
        WorkspaceMode::Auto | WorkspaceMode::Copy => try_copies(pool),
    }
}

fn try_overlays(pool: &mut SlotPool) -> io::Result<()> {
    pool.context.enable_overlay()?;
    build_first_slot(pool, &pool.context.project)
}

fn try_copies(pool: &mut SlotPool) -> io::Result<()> {
    pool.context.overlay = None;
    // A copy of the project is dear, and tells nothing about the tier.
    build_first_slot(pool, &pool.context.empty)
}

fn build_first_slot(pool: &SlotPool, snapshot: &Arc<Snapshot>) -> io::Result<()> {
    let slot = pool.acquire(snapshot, None, Layer::default(), &[])?;
    let audit = pool.context.new_audit(&slot.files, &Policy::default());
    slot.enclosure()?.rehearse(&audit)?;
    pool.release(slot, &[]);
    Ok(())
}

fn with_advice(fault: Fault) -> Fault {
    if fault.class != FaultClass::Launch {
        return fault;
    }
    let message = format!(
        "this host cannot confine trials as asked ({}); `trialrun doctor` shows what it can \
         enforce, and `confinement = \"off\"` runs without any",
        fault.message
    );
    Fault { message, ..fault }
}
