//! Stopping a run from another thread.

use std::sync::{
    Arc, Mutex, MutexGuard, Weak,
    atomic::{AtomicBool, Ordering},
};

use crate::stage::trials::Runners;

/// Stops a run from another thread. Finished trials are kept. All clones stop the same runs.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<InterruptState>);

#[derive(Default)]
struct InterruptState {
    is_set: AtomicBool,
    /// The runners whose work in flight must be ended. A finished run's are gone.
    watched: Mutex<Vec<Weak<Runners>>>,
}

impl Interrupt {
    /// Stops the run. Returns whether anything was being launched.
    pub fn now(&self) -> bool {
        self.flag().store(true, Ordering::SeqCst);
        let active: Vec<_> = self.watched().iter().filter_map(Weak::upgrade).collect();
        for runners in &active {
            runners.interrupt();
        }
        !active.is_empty()
    }

    /// Whether [`Interrupt::now`] has been called.
    pub fn is_set(&self) -> bool {
        self.flag().load(Ordering::SeqCst)
    }

    /// For as long as these runners live, an interruption ends their work, even one that came before this call.
    pub(crate) fn watch(&self, runners: &Arc<Runners>) {
        let mut watched = self.watched();
        watched.retain(|runners| runners.strong_count() > 0);
        watched.push(Arc::downgrade(runners));
        if self.is_set() {
            runners.interrupt();
        }
    }

    pub(super) fn flag(&self) -> &AtomicBool {
        &self.0.is_set
    }

    fn watched(&self) -> MutexGuard<'_, Vec<Weak<Runners>>> {
        self.0
            .watched
            .lock()
            .expect("nothing panics under this lock")
    }
}
