//! The limits within which a live suite gets more trials than its `repetitions`.

use crate::format::{Sampling, Suite};

/// The default `max_repetitions`, as a multiple of `repetitions`.
const GROWTH: u32 = 8;
/// By default, whole rounds stop at this many launches. They pin a rate to a few points, and a large suite's next round
/// would be dear.
const LAUNCHES_IN_ROUNDS: usize = 200;

/// One repetition asks for a quick look, so it grows only if `max_repetitions` says so.
pub fn limits(suite: &Suite, cases: usize) -> Option<Sampling> {
    if let Some(most) = suite.max_repetitions {
        return Some(Sampling {
            max_repetitions: most,
            max_rounds: most,
        });
    }
    if suite.repetitions == 1 {
        return None;
    }
    let max_repetitions = suite.repetitions * GROWTH;
    let arms = if suite.against.is_some() { 2 } else { 1 };
    let affordable = (LAUNCHES_IN_ROUNDS / (arms * cases)) as u32;
    Some(Sampling {
        max_repetitions,
        max_rounds: affordable.clamp(suite.repetitions, max_repetitions),
    })
}
