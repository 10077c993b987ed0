//! Compares a value with a threshold.

use crate::{
    format::{Comparator, Threshold},
    oracle::stats::at_least,
};

/// Rounding never decides: a value that close to the bound counts as equal to it.
pub fn meets(threshold: &Threshold, value: f64) -> bool {
    let is_above = !at_least(threshold.bound, value);
    let is_below = !at_least(value, threshold.bound);
    match threshold.comparison {
        Comparator::AtLeast => !is_below,
        Comparator::Above => is_above,
        Comparator::AtMost => !is_above,
        Comparator::Below => is_below,
        Comparator::Exactly => !is_above && !is_below,
    }
}

/// The end of the range from 0 to 1 that the threshold dislikes, if it accepts just one of them.
pub fn worst_share(threshold: &Threshold) -> Option<f64> {
    match (meets(threshold, 0.0), meets(threshold, 1.0)) {
        (false, true) => Some(0.0),
        (true, false) => Some(1.0),
        _ => None,
    }
}
