//! Retries, and slowing a runner down after a rate limit.
//!
//! Many trials call one runner at once, so there are two kinds of wait:
//!
//! - Each caller backs off before its own retry, for longer each time, or for as long as the server asks.
//! - A rate limit concerns them all. It holds back every caller for the wait that was asked, and doubles a gap that is
//!   kept between any two starts, so that they do not all return at once. Each success narrows the gap, until it is
//!   zero again.
//!
//! Without a number of `retries`, a caller keeps trying for a minute. It stops after two retries if nothing has ever
//! answered, or if the whole runner has been failing for that minute already.

use std::{
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use super::faults::launch_fault;
use crate::{
    format::{Fault, FaultClass},
    sandbox::TargetClock,
};

/// Without a number of `retries`, every caller gets this many.
pub const FEWEST_RETRIES: u32 = 2;
const LONGEST_OUTAGE: Duration = Duration::from_secs(60);
/// So that the end of an outage is noticed soon.
const LONGEST_OUTAGE_BACKOFF: Duration = Duration::from_secs(8);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A server that asks for more has run out of quota, and waiting would look like a hang.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const FIRST_SPACING: Duration = Duration::from_millis(50);
const WIDEST_SPACING: Duration = Duration::from_secs(5);

/// Retries the attempts of all of one runner's callers, and spaces their starts.
pub struct Retrier {
    retries: Option<u32>,
    throttle: Mutex<RetryThrottle>,
    /// Wakes the waiting callers when the run is interrupted.
    interruption: Condvar,
}

/// When the next attempt of any caller may start.
struct RetryThrottle {
    /// No attempt starts before this.
    next_start: Instant,
    /// The least time between two starts.
    spacing: Duration,
    last_widened: Instant,
    is_interrupted: bool,
    has_succeeded: bool,
    /// When the first of the failures since the last success came.
    failing_since: Option<Instant>,
}

impl Retrier {
    pub fn new(retries: Option<u32>) -> Self {
        let now = Instant::now();
        Self {
            retries,
            throttle: Mutex::new(RetryThrottle {
                next_start: now,
                spacing: Duration::ZERO,
                last_widened: now,
                is_interrupted: false,
                has_succeeded: false,
                failing_since: None,
            }),
            interruption: Condvar::new(),
        }
    }

    /// Calls `attempt` until it succeeds, its fault is not worth a retry, or the retries are spent. The waits, and the
    /// attempts that are retried, do not count on `clock`.
    pub fn retrying<T>(
        &self,
        clock: Option<&TargetClock>,
        mut attempt: impl FnMut() -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut earliest = Instant::now();
        let mut first_failure = None;
        let mut retried = 0;
        loop {
            let started = self.wait_to_start(earliest, clock)?;
            let mut fault = match attempt() {
                Ok(value) => {
                    self.note_success();
                    return Ok(value);
                }
                Err(fault) => fault,
            };
            let Some(requested_wait) = fault.retry_after else {
                return Err(fault);
            };
            if requested_wait > LONGEST_WAIT {
                let seconds = requested_wait.as_secs();
                fault.message += &format!(" (not retried: it asks for a wait of {seconds} s)");
                return Err(fault);
            }
            let now = Instant::now();
            earliest = now + requested_wait.max(self.backoff(retried));
            // The other callers are held back even if this one has no retry left.
            if fault.class == FaultClass::RateLimit {
                self.slow_down(started, requested_wait);
            }
            if !self.allows_retry(&fault, retried, *first_failure.get_or_insert(now)) {
                return Err(fault);
            }
            if let Some(clock) = clock {
                clock.excuse(now - started);
            }
            retried += 1;
        }
    }

    fn allows_retry(&self, fault: &Fault, retried: u32, first_failure: Instant) -> bool {
        if let Some(retries) = self.retries {
            return retried < retries;
        }
        let mut throttle = self.throttle();
        let failing_since = *throttle.failing_since.get_or_insert_with(Instant::now);
        let may_recover = throttle.has_succeeded || fault.was_answered;
        retried < FEWEST_RETRIES
            || (may_recover && first_failure.min(failing_since).elapsed() < LONGEST_OUTAGE)
    }

    /// The wait after `retried` retries. It grows fourfold each time, with a quarter of jitter either way.
    fn backoff(&self, retried: u32) -> Duration {
        let longest = match self.retries {
            Some(_) => LONGEST_BACKOFF,
            None => LONGEST_OUTAGE_BACKOFF,
        };
        let wait = FIRST_BACKOFF.saturating_mul(4u32.saturating_pow(retried));
        wait.min(longest).mul_f64(0.75 + fastrand::f64() / 2.0)
    }

    /// Ends every wait with a fault, and lets no further attempt start.
    pub fn interrupt(&self) {
        self.throttle().is_interrupted = true;
        self.interruption.notify_all();
    }

    /// Blocks until both `earliest` and the throttle allow a start, and returns the time of that start.
    fn wait_to_start(
        &self,
        earliest: Instant,
        clock: Option<&TargetClock>,
    ) -> Result<Instant, Fault> {
        let mut throttle = self.throttle();
        let mut excused_until = Instant::now();
        while !throttle.is_interrupted {
            let now = Instant::now();
            let start = earliest.max(throttle.next_start);
            if start <= now {
                throttle.next_start = now + throttle.spacing;
                return Ok(now);
            }
            // This comes before the wait, since the target's timeout could else run out during it.
            if let Some(clock) = clock {
                clock.excuse(start.saturating_duration_since(excused_until));
            }
            excused_until = start;
            let woken = self.interruption.wait_timeout(throttle, start - now);
            throttle = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        Err(launch_fault("interrupted"))
    }

    fn note_success(&self) {
        let mut throttle = self.throttle();
        throttle.has_succeeded = true;
        throttle.failing_since = None;
        let narrowed = throttle.spacing.mul_f64(0.9);
        throttle.spacing = narrowed.saturating_sub(Duration::from_millis(1));
    }

    /// Reacts to a rate limit that was met by the attempt that began at `started`.
    fn slow_down(&self, started: Instant, requested_wait: Duration) {
        let mut throttle = self.throttle();
        let now = Instant::now();
        throttle.next_start = throttle.next_start.max(now + requested_wait);
        // Attempts that were already in flight met the same limit, and count once.
        if started >= throttle.last_widened {
            throttle.spacing = (throttle.spacing * 2).clamp(FIRST_SPACING, WIDEST_SPACING);
            throttle.last_widened = now;
        }
    }

    fn throttle(&self) -> MutexGuard<'_, RetryThrottle> {
        self.throttle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limited(seconds: u64) -> Fault {
        Fault::new(FaultClass::RateLimit, "slow down").retry_after(Duration::from_secs(seconds))
    }

    fn attempts(retries: u32, fault: &Fault) -> u32 {
        let mut count = 0;
        let result: Result<(), _> = Retrier::new(Some(retries)).retrying(None, || {
            count += 1;
            Err(fault.clone())
        });
        assert_eq!(result.unwrap_err().class, fault.class);
        count
    }

    #[test]
    fn only_a_passing_cause_that_was_seen_is_retried() {
        assert_eq!(attempts(1, &limited(0)), 2);
        assert_eq!(attempts(1, &Fault::new(FaultClass::Auth, "no")), 1);
        assert_eq!(attempts(1, &limited(86_400)), 1);
    }

    #[test]
    fn by_default_an_outage_gets_a_minute_unless_nothing_ever_answered() {
        let now = Instant::now();
        let long_ago = now - LONGEST_OUTAGE;
        let refused = Fault::new(FaultClass::Transport, "refused");
        let busy = refused.clone().passing_trouble();
        let retrier = Retrier::new(None);
        assert!(retrier.allows_retry(&refused, 1, now));
        assert!(!retrier.allows_retry(&refused, 2, now));
        assert!(retrier.allows_retry(&busy, 9, now));
        assert!(!retrier.allows_retry(&busy, 9, long_ago));

        retrier.throttle().failing_since = Some(long_ago);
        assert!(!retrier.allows_retry(&busy, 2, now));
        retrier.note_success();
        assert!(retrier.allows_retry(&refused, 9, now));
    }

    #[test]
    fn a_rate_limit_holds_back_other_callers_until_interrupted() {
        let retrier = Retrier::new(Some(0));
        assert!(retrier.retrying::<()>(None, || Err(limited(200))).is_err());
        assert!(retrier.throttle().next_start > Instant::now() + Duration::from_secs(100));
        assert_eq!(retrier.throttle().spacing, FIRST_SPACING);
        std::thread::scope(|scope| {
            let held = scope.spawn(|| retrier.retrying(None, || Ok(())));
            retrier.interrupt();
            assert_eq!(held.join().unwrap().unwrap_err().message, "interrupted");
        });
    }
}
