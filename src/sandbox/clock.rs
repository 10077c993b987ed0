//! The time that counts against a target.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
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
    /// The time that the clock shows while it is paused.
    stopped_at: Arc<Mutex<Option<Duration>>>,
}

impl TargetClock {
    pub fn start(timeout: Duration) -> Self {
        Self {
            started: Instant::now(),
            timeout: timeout.min(LONGEST_TIMEOUT),
            excused_nanoseconds: Arc::default(),
            suspended_milliseconds: Arc::default(),
            stopped_at: Arc::default(),
        }
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn elapsed(&self) -> Duration {
        self.stopped_at().unwrap_or_else(|| self.running_time())
    }

    /// When the timeout runs out, unless more time is excused before that.
    pub fn deadline(&self) -> Instant {
        match *self.stopped_at() {
            Some(elapsed) => Instant::now() + self.timeout.saturating_sub(elapsed),
            None => self.started + self.timeout + self.excused(),
        }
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

    /// Does some of trialrun's own work, with the clock stopped. A target that waits for that work cannot time out.
    pub fn paused<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = self.elapsed();
        let outer_pause = self.stopped_at().replace(before);
        let outcome = work();
        self.excuse(self.running_time().saturating_sub(before));
        *self.stopped_at() = outer_pause;
        outcome
    }

    fn running_time(&self) -> Duration {
        self.started.elapsed().saturating_sub(self.excused())
    }

    fn stopped_at(&self) -> MutexGuard<'_, Option<Duration>> {
        self.stopped_at
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn excused(&self) -> Duration {
        Duration::from_nanos(self.excused_nanoseconds.load(Ordering::Relaxed))
    }
}
