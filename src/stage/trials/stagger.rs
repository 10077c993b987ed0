//! Spaces out the starts of local programs.
//!
//! Hundreds that start together share the cores, all get going late, and so end and start together again. Started in
//! turn, each gets going at once, and later waves keep the spacing.

use std::{
    sync::{Condvar, Mutex, MutexGuard},
    time::{Duration, Instant},
};

/// About what it takes a core to start a small program.
const HEAD_START: Duration = Duration::from_millis(4);

pub struct Stagger {
    /// For each core, until when the last program started there has it to itself.
    reserved_until: Mutex<Vec<Instant>>,
    core_freed: Condvar,
    /// Only the thread that holds this watches the clock, so that hundreds do not wake for each free core.
    queue: Mutex<()>,
}

impl Stagger {
    pub fn new(cores: usize) -> Self {
        Self {
            reserved_until: Mutex::new(vec![Instant::now(); cores]),
            core_freed: Condvar::new(),
            queue: Mutex::new(()),
        }
    }

    /// Runs `work` once a core is free of starts. Work that ends within its head start frees the core at once.
    pub fn start<T>(&self, work: impl FnOnce() -> T) -> T {
        let (core, until) = self.reserve_core();
        let outcome = work();
        let mut reserved_until = self.reservations();
        if reserved_until[core] == until {
            reserved_until[core] = Instant::now();
            self.core_freed.notify_one();
        }
        outcome
    }

    /// Waits for a free core, and returns it with the end of the new reservation.
    fn reserve_core(&self) -> (usize, Instant) {
        let _first_in_line = self.queue.lock();
        let mut reserved_until = self.reservations();
        loop {
            let soonest = reserved_until
                .iter()
                .enumerate()
                .min_by_key(|(_, until)| **until);
            let (core, &busy_until) = soonest.expect("there is a core");
            let now = Instant::now();
            if busy_until <= now {
                reserved_until[core] = now + HEAD_START;
                return (core, now + HEAD_START);
            }
            let woken = self
                .core_freed
                .wait_timeout(reserved_until, busy_until - now);
            reserved_until = woken.expect("nothing panics under this lock").0;
        }
    }

    fn reservations(&self) -> MutexGuard<'_, Vec<Instant>> {
        self.reserved_until
            .lock()
            .expect("nothing panics under this lock")
    }
}
