//! Keeps idle slots, and gives each trial the one that takes the least work to get ready.

use std::{
    collections::HashMap,
    io,
    path::PathBuf,
    sync::{Arc, Mutex},
    thread,
};

use super::{
    context::SandboxContext,
    locking::lock,
    setup_output::{self, SetupOutput},
    slot::Slot,
    snapshot::Snapshot,
    view::{HostView, ViewSources},
};
use crate::layer::Layer;

/// This many idle slots may wait for their own kind of trial before one is refitted for another.
const SPARE_SLOTS: usize = 8;
/// More than this are idle only as a wide run drains, and closing them then saves doing it all at the end.
const MAX_IDLE_SLOTS: usize = 24;
const SLOTS_CLOSED_PER_THREAD: usize = 2;

struct IdleSlot {
    slot: Slot,
    /// The `read` list of its last trial.
    read: Vec<PathBuf>,
}

#[derive(PartialEq, Eq, Hash)]
struct ViewKey {
    read: Vec<PathBuf>,
    programs: Vec<PathBuf>,
}

/// What `prewarm` takes as the model for the trials to come.
#[derive(Clone)]
struct LatestTrial {
    read: Vec<PathBuf>,
    view: Arc<HostView>,
}

pub struct SlotPool {
    idle: Mutex<Vec<IdleSlot>>,
    views: Mutex<HashMap<ViewKey, Arc<HostView>>>,
    /// The last trial that started a program among the project's files.
    latest: Mutex<Option<LatestTrial>>,
    pub context: SandboxContext,
}

impl SlotPool {
    pub fn new(context: SandboxContext) -> Self {
        Self {
            idle: Mutex::default(),
            views: Mutex::default(),
            latest: Mutex::default(),
            context,
        }
    }

    /// Returns the view that adds a policy's `read` list, and `programs`, to what every trial sees.
    pub fn view(&self, read: &[PathBuf], programs: &[PathBuf]) -> Arc<HostView> {
        let key = ViewKey {
            read: read.to_vec(),
            programs: programs.to_vec(),
        };
        let sources = ViewSources {
            snapshot: &self.context.project,
            toolchains: &self.context.toolchains,
            scratch: self.context.scratch.path(),
        };
        let mut views = lock(&self.views);
        let view = views
            .entry(key)
            .or_insert_with(|| Arc::new(HostView::new(&sources, read, programs)));
        view.clone()
    }

    /// Returns a slot that holds `setup` and `layer` on `snapshot`, and shows the paths in `read`.
    pub fn acquire(
        &self,
        snapshot: &Arc<Snapshot>,
        setup: Option<&Arc<SetupOutput>>,
        layer: Layer,
        read: &[PathBuf],
    ) -> io::Result<Slot> {
        let idle = self.take_idle(snapshot, setup, &layer, read);
        // The view of the last such trial may show its program too, and most likely that comes again.
        let view = if let Some(idle) = &idle
            && idle.read == read
            && let Ok(view) = idle.slot.view()
        {
            view.clone()
        } else {
            self.view(read, &[])
        };
        let mut slot = match idle {
            Some(idle) => idle.slot,
            None => Slot::new(&self.context, snapshot)?,
        };
        slot.prepare(&self.context, &view, setup, layer)?;
        Ok(slot)
    }

    fn take_idle(
        &self,
        snapshot: &Arc<Snapshot>,
        setup: Option<&Arc<SetupOutput>>,
        layer: &Layer,
        read: &[PathBuf],
    ) -> Option<IdleSlot> {
        let mut idle = lock(&self.idle);
        let position = best_fit(&idle, snapshot, setup, layer, read)?;
        Some(idle.remove(position))
    }

    /// Takes back a slot that has been cleaned.
    pub fn release(&self, slot: Slot, read: &[PathBuf]) {
        let mut idle = lock(&self.idle);
        if idle.len() < MAX_IDLE_SLOTS {
            let read = read.to_vec();
            idle.push(IdleSlot { slot, read });
        }
    }

    pub fn note_latest_trial(&self, read: &[PathBuf], view: &Arc<HostView>) {
        let latest = LatestTrial {
            read: read.to_vec(),
            view: view.clone(),
        };
        *lock(&self.latest) = Some(latest);
    }

    /// Adds a slot for trials like the latest. Returns false if there was none, or that failed.
    pub fn prewarm(&self) -> bool {
        let Some(LatestTrial { read, view }) = lock(&self.latest).clone() else {
            return false;
        };
        let context = &self.context;
        let Ok(mut slot) = Slot::new(context, &context.project) else {
            return false;
        };
        if slot
            .prepare(context, &view, None, Layer::default())
            .is_err()
        {
            return false;
        }
        lock(&self.idle).push(IdleSlot { slot, read });
        true
    }
}

/// Prefers the newest slot that needs no change, then one that needs only another layer, then another setup's
/// output too. The oldest that needs another enclosure is taken only when there are plenty.
fn best_fit(
    idle: &[IdleSlot],
    snapshot: &Arc<Snapshot>,
    setup: Option<&Arc<SetupOutput>>,
    layer: &Layer,
    read: &[PathBuf],
) -> Option<usize> {
    let mut newest_with_setup = None;
    let mut newest_with_view = None;
    let mut oldest = None;
    for (position, candidate) in idle.iter().enumerate().rev() {
        let files = &candidate.slot.files;
        if !Arc::ptr_eq(&files.snapshot, snapshot) {
            continue;
        }
        if candidate.read == read {
            if setup_output::is_same(files.setup.as_ref(), setup) {
                if *files.layer == *layer {
                    return Some(position);
                }
                newest_with_setup.get_or_insert(position);
            }
            newest_with_view.get_or_insert(position);
        }
        oldest = Some(position);
    }
    if newest_with_view.is_none() && idle.len() >= SPARE_SLOTS {
        return oldest;
    }
    newest_with_setup.or(newest_with_view)
}

impl Drop for SlotPool {
    fn drop(&mut self) {
        let mut idle = std::mem::take(&mut *lock(&self.idle));
        for IdleSlot { slot, .. } in &idle {
            slot.begin_shutdown();
        }
        // Closing a slot is mostly waiting for the kernel, so it takes more threads than there are cores.
        thread::scope(|scope| {
            while idle.len() > SLOTS_CLOSED_PER_THREAD {
                let batch = idle.split_off(idle.len() - SLOTS_CLOSED_PER_THREAD);
                let _ = thread::Builder::new().spawn_scoped(scope, || drop(batch));
            }
            drop(idle);
        });
    }
}
