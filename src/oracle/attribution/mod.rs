//! Assigns the blame when a trial does not end with an answer to check.
//!
//! A failure counts against the target, and a fault leaves the trial unmeasured. Either mistake is
//! costly: an outage would look like a regression, or a real crash would drop out of the pass rate.
//!
//! | What happened | Blame |
//! |---|---|
//! | A crash whose stderr names a cause in the environment, which the case does not expect | A guessed fault |
//! | An exit that a gating oracle checks, through `exit` or `status` | Left to the oracles |
//! | Any other crash, and too few answers | The target |
//! | A broken promise of `output` or `artifacts` | A fault |
//! | Any fault whose class the suite's `fail_on` names | The target |

mod causes;
mod crash;
mod promises;
mod stderr;

pub use self::{crash::describe_crash, promises::PromisedArtifact};
use self::{
    crash::{environment_fault, expects_exit},
    promises::broken_promise,
};
use super::{evaluate::CheckOutcome, quote::truncate, view::TrialView};
use crate::format::{Fault, Suite};

pub enum Blame {
    /// The target failed, whatever its oracles say. The fields are those of a failed check.
    Target { expected: String, saw: String },
    /// The trial measured nothing.
    Environment(Fault),
}

impl Blame {
    fn unfinished(saw: String) -> Self {
        Self::Target {
            expected: "finishes".into(),
            saw,
        }
    }

    /// A fault that was found in an observation. It carries what confinement refused, as a likely cause.
    fn observed_fault(view: &TrialView, fault: Fault) -> Self {
        Self::Environment(Fault {
            denied: view.observation.denied.clone(),
            ..fault
        })
    }
}

/// Returns `None` if the trial has an answer for its oracles to decide.
pub fn assign_blame(
    suite: &Suite,
    artifacts: &[PromisedArtifact],
    evidence: Result<&TrialView, &Fault>,
) -> Option<Blame> {
    let blame = match evidence {
        Ok(view) => blame_for_observation(view, artifacts)?,
        Err(fault) => Blame::Environment(fault.clone()),
    };
    match blame {
        Blame::Environment(fault) if suite.fail_on.contains(&fault.class) => Some(Blame::Target {
            expected: format!("causes no {} fault", fault.class),
            saw: truncate(&fault.message),
        }),
        blame => Some(blame),
    }
}

/// Fails a check that a fault left undecided, if the suite's `fail_on` names that fault.
pub fn apply_fail_on(suite: &Suite, outcome: &mut CheckOutcome) {
    if let CheckOutcome::Undecided(fault) = outcome
        && suite.fail_on.contains(&fault.class)
    {
        *outcome = CheckOutcome::Broken(truncate(&fault.to_string()));
    }
}

fn blame_for_observation(view: &TrialView, artifacts: &[PromisedArtifact]) -> Option<Blame> {
    if let Some(place) = &view.observation.failed_unredacted {
        return Some(Blame::Target {
            expected: "keeps its secrets".into(),
            saw: format!(
                "an answer that failed the oracle at {place} before its secret was redacted"
            ),
        });
    }

    let turns = &view.observation.turns;
    if let Some(blame) = (0..turns.len()).find_map(|turn| blame_for_crash(view, turn)) {
        return Some(blame);
    }
    let Some(last) = turns.last() else {
        return Some(Blame::unfinished("no answer".into()));
    };
    let steps = view.case.steps.len();
    if turns.len() < steps {
        let saw = format!("answers to {} of {steps} steps", turns.len());
        return Some(Blame::unfinished(saw));
    }

    // A crash that gets this far was expected, and a target that refuses promises no output.
    if describe_crash(last).is_some() {
        return None;
    }
    let fault = broken_promise(view, last, artifacts)?;
    Some(Blame::observed_fault(view, fault))
}

/// Returns `None` if this turn did not crash, or crashed in a way that the oracles will check.
fn blame_for_crash(view: &TrialView, turn: usize) -> Option<Blame> {
    let answer = &view.observation.turns[turn];
    let how = describe_crash(answer)?;
    if let Some(fault) = environment_fault(view, turn) {
        return Some(Blame::observed_fault(view, fault));
    }
    // A case may expect a refusal, but never a death by signal.
    if answer.exit.is_some() && expects_exit(view, turn) {
        return None;
    }
    if view.case.steps.is_empty() {
        Some(Blame::unfinished(how))
    } else {
        Some(Blame::unfinished(format!("step {}: {how}", turn + 1)))
    }
}
