//! Retries, and slowing a runner down after a rate limit.
//!
//! Many trials call one runner at once, so there are two kinds of wait:
//!
//! - Each caller backs off before its own retry, for longer each time, or for as long as the server asks.
//! - A rate limit concerns them all. It holds back every caller for the wait that was asked, and doubles a gap that is
//!   kept between any two starts, so that they do not all return at once. Each success narrows the gap, until it is
//!   zero again.

use std::{
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use super::faults::launch_fault;
use crate::format::{Fault, FaultClass};

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A server that asks for more has run out of quota, and waiting would look like a hang.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const FIRST_SPACING: Duration = Duration::from_millis(50);
const WIDEST_SPACING: Duration = Duration::from_secs(5);

/// Retries the attempts of all of one runner's callers, and spaces their starts.
pub struct Retrier {
    retries: u32,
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
}

impl Retrier {
    pub fn new(retries: u32) -> Self {
        let now = Instant::now();
        Self {
            retries,
            throttle: Mutex::new(RetryThrottle {
                next_start: now,
                spacing: Duration::ZERO,
                last_widened: now,
                is_interrupted: false,
            }),
            interruption: Condvar::new(),
        }
    }

    /// Calls `attempt` until it succeeds, its fault is not worth a retry, or the retries are spent.
    pub fn retrying<T>(&self, mut attempt: impl FnMut() -> Result<T, Fault>) -> Result<T, Fault> {
        let mut earliest = Instant::now();
        let mut retried = 0;
        loop {
            let started = self.wait_to_start(earliest)?;
            let mut fault = match attempt() {
                Ok(value) => {
                    self.speed_up();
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
            earliest = Instant::now() + requested_wait.max(backoff(retried));
            // The other callers are held back even if this one has no retry left.
            if fault.class == FaultClass::RateLimit {
                self.slow_down(started, requested_wait);
            }
            if retried == self.retries {
                return Err(fault);
            }
            retried += 1;
        }
    }

    /// Ends every wait with a fault, and lets no further attempt start.
    pub fn interrupt(&self) {
        self.throttle().is_interrupted = true;
        self.interruption.notify_all();
    }

    /// Blocks until both `earliest` and the throttle allow a start, and returns the time of that start.
    fn wait_to_start(&self, earliest: Instant) -> Result<Instant, Fault> {
        let mut throttle = self.throttle();
        while !throttle.is_interrupted {
            let now = Instant::now();
            let start = earliest.max(throttle.next_start);
            if start <= now {
                throttle.next_start = now + throttle.spacing;
                return Ok(now);
            }
            let woken = self.interruption.wait_timeout(throttle, start - now);
            throttle = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        Err(launch_fault("interrupted"))
    }

    fn speed_up(&self) {
        let mut throttle = self.throttle();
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

/// The wait after `retried` retries. It grows fourfold each time, with a quarter of jitter either way.
fn backoff(retried: u32) -> Duration {
    let growth = 4u32.saturating_pow(retried);
    let wait = FIRST_BACKOFF.saturating_mul(growth).min(LONGEST_BACKOFF);
    wait.mul_f64(0.75 + fastrand::f64() / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limited(seconds: u64) -> Fault {
        Fault::new(FaultClass::RateLimit, "slow down").retry_after(Duration::from_secs(seconds))
    }

    fn attempts(retries: u32, fault: &Fault) -> u32 {
        let mut count = 0;
        let result: Result<(), _> = Retrier::new(retries).retrying(|| {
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
    fn a_rate_limit_holds_back_other_callers_until_interrupted() {
        let retrier = Retrier::new(0);
        assert!(retrier.retrying::<()>(|| Err(limited(200))).is_err());
        assert!(retrier.throttle().next_start > Instant::now() + Duration::from_secs(100));
        assert_eq!(retrier.throttle().spacing, FIRST_SPACING);
        std::thread::scope(|scope| {
            let held = scope.spawn(|| retrier.retrying(|| Ok(())));
            retrier.interrupt();
            assert_eq!(held.join().unwrap().unwrap_err().message, "interrupted");
        });
    }
}
