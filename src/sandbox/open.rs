//! Opens a run's sandbox, with the strongest tier and the cheapest workspaces that work on this host.

use std::{io, sync::Arc};

use super::{
    audit::TrialAudit,
    context::SandboxContext,
    errors::{is_shortage, sandbox_fault},
    native,
    pool::SlotPool,
    snapshot::Snapshot,
    workspace::Workspace,
};
use crate::{
    format::{Confinement, Fault, FaultClass},
    layer::Layer,
    policy::{Policy, WorkspaceMode},
};

/// One run's means of making workspaces. Threads share it.
pub struct Sandbox {
    pool: SlotPool,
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
        let mut sandbox = Self {
            pool: SlotPool::new(context),
        };
        let mut obstacles = Vec::new();
        for &tier in tiers {
            match sandbox.try_tier(tier, mode) {
                Ok(()) => return Ok(sandbox),
                Err(error) if is_shortage(&error) => return Err(sandbox_fault(error)),
                Err(error) => obstacles.push(format!("`{tier}`: {error}")),
            }
        }
        Err(Fault::new(FaultClass::Launch, obstacles.join("; ")))
    }

    /// The only sure test of a tier is to build a slot with it and rehearse there. The first trial then gets that slot.
    fn try_tier(&mut self, tier: Confinement, mode: WorkspaceMode) -> io::Result<()> {
        self.pool.context.tier = tier;
        match mode {
            WorkspaceMode::Overlay => self.try_overlays(),
            WorkspaceMode::Auto if self.pool.context.can_mount() => match self.try_overlays() {
                Err(error) if !is_shortage(&error) => self.try_copies(),
                result => result,
            },
            WorkspaceMode::Auto | WorkspaceMode::Copy => self.try_copies(),
        }
    }

    fn try_overlays(&mut self) -> io::Result<()> {
        self.pool.context.enable_overlay()?;
        self.build_first_slot(&self.pool.context.project)
    }

    fn try_copies(&mut self) -> io::Result<()> {
        self.pool.context.overlay = None;
        // A copy of the project is dear, and tells nothing about the tier.
        self.build_first_slot(&self.pool.context.empty)
    }

    fn build_first_slot(&self, snapshot: &Arc<Snapshot>) -> io::Result<()> {
        let slot = self.pool.acquire(snapshot, Layer::default(), &[])?;
        let context = &self.pool.context;
        let repositories = context.repositories.clone();
        let audit = TrialAudit::new(context.tier, &slot.files, &Policy::default(), repositories);
        slot.enclosure()?.rehearse(&audit)?;
        self.pool.release(slot, &[]);
        Ok(())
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

    /// Makes a fresh copy of the snapshot with `layer` on top, and a private `HOME` and `TMPDIR`.
    pub fn workspace(&self, layer: &Layer, policy: &Policy) -> Result<Workspace<'_>, Fault> {
        Workspace::new(&self.pool, &self.pool.context.project, layer, policy)
    }

    /// As `workspace`, but holding `layer` alone, for judges.
    pub fn empty_workspace(&self, layer: &Layer, policy: &Policy) -> Result<Workspace<'_>, Fault> {
        Workspace::new(&self.pool, &self.pool.context.empty, layer, policy)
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
