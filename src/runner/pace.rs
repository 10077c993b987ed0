//! Retries, and slowing a runner down after a rate limit.

use std::{
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use super::launch_fault;
use crate::format::{Fault, FaultClass};

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A server that asks for more has run out of quota, and waiting would look like a hang.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const FIRST_SPACING: Duration = Duration::from_millis(50);
const WIDEST_SPACING: Duration = Duration::from_secs(5);

pub struct Pace {
    retries: u32,
    state: Mutex<State>,
    interruption: Condvar,
}

struct State {
    /// No attempt starts before this.
    next_start: Instant,
    /// Between starts: doubled by a rate limit, worn down by successes.
    spacing: Duration,
    widened: Instant,
    interrupted: bool,
}

impl Pace {
    pub fn new(retries: u32) -> Self {
        let now = Instant::now();
        let state = State {
            next_start: now,
            spacing: Duration::ZERO,
            widened: now,
            interrupted: false,
        };
        Self {
            retries,
            state: Mutex::new(state),
            interruption: Condvar::new(),
        }
    }

    pub fn retrying<T>(&self, mut attempt: impl FnMut() -> Result<T, Fault>) -> Result<T, Fault> {
        let mut earliest = Instant::now();
        let mut retried = 0;
        loop {
            let started = self.take_turn(earliest)?;
            let mut fault = match attempt() {
                Ok(value) => {
                    let mut state = self.state();
                    state.spacing = state
                        .spacing
                        .mul_f64(0.9)
                        .saturating_sub(Duration::from_millis(1));
                    return Ok(value);
                }
                Err(fault) => fault,
            };
            let Some(asked) = fault.retry_after.filter(|_| !fault.guessed) else {
                return Err(fault);
            };
            if asked > LONGEST_WAIT {
                fault.message += &format!(
                    " (not retried: it asks for a wait of {} s)",
                    asked.as_secs()
                );
                return Err(fault);
            }
            let backoff = FIRST_BACKOFF
                .saturating_mul(4u32.saturating_pow(retried))
                .min(LONGEST_BACKOFF);
            earliest = Instant::now() + asked.max(backoff.mul_f64(0.75 + fastrand::f64() / 2.0));
            if fault.class == FaultClass::RateLimit {
                self.slow_down(started, asked);
            }
            if retried == self.retries {
                return Err(fault);
            }
            retried += 1;
        }
    }

    pub fn interrupt(&self) {
        self.state().interrupted = true;
        self.interruption.notify_all();
    }

    fn take_turn(&self, earliest: Instant) -> Result<Instant, Fault> {
        let mut state = self.state();
        while !state.interrupted {
            let now = Instant::now();
            let wait = earliest
                .max(state.next_start)
                .saturating_duration_since(now);
            if wait.is_zero() {
                state.next_start = now + state.spacing;
                return Ok(now);
            }
            state = self
                .interruption
                .wait_timeout(state, wait)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
        Err(launch_fault("interrupted"))
    }

    fn slow_down(&self, started: Instant, asked: Duration) {
        let mut state = self.state();
        let now = Instant::now();
        state.next_start = state.next_start.max(now + asked);
        // Attempts that were already in flight met the same limit, and count once.
        if started >= state.widened {
            state.spacing = (state.spacing * 2).clamp(FIRST_SPACING, WIDEST_SPACING);
            state.widened = now;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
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
        let result: Result<(), _> = Pace::new(retries).retrying(|| {
            count += 1;
            Err(fault.clone())
        });
        assert_eq!(result.unwrap_err().class, fault.class);
        count
    }

    #[test]
    fn only_a_passing_cause_that_was_seen_is_retried() {
        assert_eq!(attempts(1, &limited(0)), 2);
        assert_eq!(
            attempts(
                1,
                &Fault {
                    guessed: true,
                    ..limited(0)
                }
            ),
            1
        );
        assert_eq!(attempts(1, &Fault::new(FaultClass::Auth, "no")), 1);
        assert_eq!(attempts(1, &limited(86_400)), 1);
    }

    #[test]
    fn a_rate_limit_holds_back_other_callers_until_interrupted() {
        let pace = Pace::new(0);
        assert!(pace.retrying::<()>(|| Err(limited(200))).is_err());
        assert!(pace.state().next_start > Instant::now() + Duration::from_secs(100));
        assert_eq!(pace.state().spacing, FIRST_SPACING);
        std::thread::scope(|scope| {
            let held = scope.spawn(|| pace.retrying(|| Ok(())));
            pace.interrupt();
            assert_eq!(held.join().unwrap().unwrap_err().message, "interrupted");
        });
    }
}
