//! Words for what the agent did with a suite's skill.

use std::cmp::Reverse;

use crate::{
    format::{FALSE_TRIGGER_RATE, TRIGGER_RECALL, result::SuiteResult},
    text::{brief, count},
};

const MOST_RIVALS: usize = 3;
const NAME_WIDTH: usize = 80;

/// The trigger measures are shown even where they have no threshold.
pub fn is_trigger_measure(name: &str) -> bool {
    name == TRIGGER_RECALL || name == FALSE_TRIGGER_RATE
}

/// An inert phrase such as `skill loaded in 4 of 6 trials (instead: pdf in 2)`.
pub fn phrase(suite: &SuiteResult) -> Option<String> {
    let skill = suite.skill.as_ref()?;
    let trials = count(skill.trials as usize, "trial");
    let mut text = match skill.offered {
        Some(offered) if offered < skill.trials => {
            format!(
                "skill offered in {offered} and loaded in {} of {trials}",
                skill.loaded
            )
        }
        _ => format!("skill loaded in {} of {trials}", skill.loaded),
    };
    let mut rivals = Vec::from_iter(&skill.instead);
    rivals.sort_by_key(|(_, wins)| Reverse(**wins));
    let listed: Vec<_> = rivals
        .iter()
        .take(MOST_RIVALS)
        .map(|(name, wins)| format!("{} in {wins}", brief(name, NAME_WIDTH)))
        .collect();
    if !listed.is_empty() {
        text += &format!(" (instead: {})", listed.join(", "));
    }
    Some(text)
}
