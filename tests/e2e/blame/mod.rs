//! No pass that was not earned, and no target blamed for its case or its surroundings.

mod case_data;
mod clock;
mod copies;
mod first_case;
mod hidden_tests;
mod host;
mod imports;
mod judges;
mod obstacles;
mod real_tools;
mod redaction;
mod remote;
mod same_verdict;
mod spelling;
mod stale;
mod stored_secrets;

use serde_json::Value;

use crate::{isolation::host::confined, project::Project};

pub const GOOD: &str = "[[case]]\nid = 'a'\ninput = 'q'\nexpect = [{ equals = 'good' }]\n";
/// The keys that a suite with a `url`, a `model` or secrets must have.
pub const LIVE: &str = "repetitions = 1\nthresholds = { pass_rate = '>= 1' }";

/// The tiers of confinement that work on this host.
pub fn tiers() -> Vec<&'static str> {
    let as_own_user = confined().into_iter().filter(|setting| setting.is_plain());
    as_own_user.map(|setting| setting.tier).collect()
}

/// Runs the project on each tier, where it must end with `exit` and say `text`.
#[track_caller]
pub fn ends(project: &Project, exit: i32, text: &str) {
    for tier in tiers() {
        project
            .trialrun(&format!("run --confinement {tier}"))
            .exits(exit)
            .says(text);
    }
}

/// Which of its three marks a fault has.
#[track_caller]
fn basis(fault: &Value) -> &'static str {
    let marks = ["observed", "declared", "guessed"].into_iter();
    let set: Vec<_> = marks.filter(|mark| fault[mark] == true).collect();
    assert_eq!(set.len(), 1, "{fault}");
    set[0]
}
