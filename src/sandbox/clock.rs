//! The time that counts against a target.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

/// A longer timeout would overflow an `Instant`.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// Wall time, less what trialrun spends on its own work, such as copying the workspace. Clones show the same time.
#[derive(Clone)]
pub struct TargetClock {
    started: Instant,
    timeout: Duration,
    excused_nanoseconds: Arc<AtomicU64>,
    suspended_milliseconds: Arc<AtomicU64>,
}

impl TargetClock {
    pub fn start(timeout: Duration) -> Self {
        Self {
            started: Instant::now(),
            timeout: timeout.min(LONGEST_TIMEOUT),
            excused_nanoseconds: Arc::default(),
            suspended_milliseconds: Arc::default(),
        }
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed().saturating_sub(self.excused())
    }

    /// When the timeout runs out, unless more time is excused before that.
    pub fn deadline(&self) -> Instant {
        self.started + self.timeout + self.excused()
    }

    /// Takes back time that has passed.
    pub fn excuse(&self, time: Duration) {
        let nanoseconds = time.as_nanos() as u64;
        self.excused_nanoseconds
            .fetch_add(nanoseconds, Ordering::Relaxed);
    }

    /// Takes back time for which trialrun was suspended. The target may have waited for it, or gone on.
    pub fn excuse_suspension(&self, time: Duration) {
        self.excuse(time);
        self.suspended_milliseconds
            .fetch_add(time.as_millis() as u64, Ordering::Relaxed);
    }

    pub fn suspended_ms(&self) -> u64 {
        self.suspended_milliseconds.load(Ordering::Relaxed)
    }

    /// Does some of trialrun's own work, with the clock stopped.
    pub fn paused<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = self.elapsed();
        let outcome = work();
        self.excuse(self.elapsed().saturating_sub(before));
        outcome
    }

    fn excused(&self) -> Duration {
        Duration::from_nanos(self.excused_nanoseconds.load(Ordering::Relaxed))
    }
}
