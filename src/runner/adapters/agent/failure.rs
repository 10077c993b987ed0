//! Guesses the class of a CLI's failure from its own words, for when no relay saw the cause.

use std::sync::LazyLock;

use regex::RegexSet;

use crate::{
    format::{Basis, Fault, FaultClass},
    runner::support::faults::launch_fault,
};

/// The words that give each class away. The first class that matches is taken.
const PATTERNS: [(FaultClass, &str); 4] = [
    (
        FaultClass::RateLimit,
        r"(?i)\b429\b|too many requests|rate.?limit|usage limit|quota|RESOURCE_EXHAUSTED",
    ),
    (
        FaultClass::Auth,
        r"(?i)\b40[13]\b|unauthori[sz]ed|authenticat|api.key|\blog ?in\b|logged in|refresh token|auth method",
    ),
    (
        FaultClass::Resource,
        r"(?i)context window|too long|token (limit|maximum)|max.*turns|out of memory",
    ),
    (
        FaultClass::Transport,
        r"(?i)\b5\d\d\b|high demand|overloaded|stream|connect|fetch failed|sending request|timed out",
    ),
];

static PATTERN_SET: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new(PATTERNS.map(|(_, pattern)| pattern)).expect("valid patterns"));

/// The fault with `complaint` as its message. It is never retried.
pub fn guess_fault(complaint: &str) -> Fault {
    let Some(index) = PATTERN_SET.matches(complaint).iter().next() else {
        return launch_fault(complaint).with_basis(Basis::Guessed);
    };
    let (class, _) = PATTERNS[index];
    Fault::new(class, complaint).with_basis(Basis::Guessed)
}
