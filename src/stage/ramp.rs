//! Spaces out the starts of local programs.
//!
//! Hundreds that start together share the cores, all get going late, and so end and start together again. Started in
//! turn, each gets going at once, and later waves keep the spacing.

use std::{
    sync::{Condvar, Mutex},
    time::{Duration, Instant},
};

/// About what it takes a core to start a small program.
const HEAD_START: Duration = Duration::from_millis(4);

pub struct Ramp {
    /// For each core, until when its last start has it to itself.
    cores: Mutex<Vec<Instant>>,
    freed: Condvar,
    /// Only the first in line watches the clock.
    line: Mutex<()>,
}

impl Ramp {
    pub fn new(cores: usize) -> Self {
        Self {
            cores: Mutex::new(vec![Instant::now(); cores]),
            freed: Condvar::new(),
            line: Mutex::new(()),
        }
    }

    /// Runs `work` once a core is free of starts. Work that ends within its head start frees the core at once.
    pub fn start<T>(&self, work: impl FnOnce() -> T) -> T {
        let first_in_line = self.line.lock();
        let mut cores = self.cores.lock().expect("nothing panics under this lock");
        let (core, until) = loop {
            let (core, &busy_until) = cores
                .iter()
                .enumerate()
                .min_by_key(|(_, until)| **until)
                .expect("there is a core");
            let now = Instant::now();
            if busy_until <= now {
                break (core, now + HEAD_START);
            }
            cores = self
                .freed
                .wait_timeout(cores, busy_until - now)
                .expect("nothing panics under this lock")
                .0;
        };
        cores[core] = until;
        drop((cores, first_in_line));
        let outcome = work();
        let mut cores = self.cores.lock().expect("nothing panics under this lock");
        if cores[core] == until {
            cores[core] = Instant::now();
            self.freed.notify_one();
        }
        outcome
    }
}
