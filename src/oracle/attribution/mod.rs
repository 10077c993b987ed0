//! Assigns the blame when a trial does not end with an answer to check.
//!
//! A failure counts against the target, and a fault leaves the trial unmeasured. Either mistake is
//! costly: an outage would look like a regression, or a real crash would drop out of the pass rate.
//!
//! All of it is a pure function of the evidence and the contract, under `oracle::VERSION`.
//!
//! | What happened | Blame |
//! |---|---|
//! | A remote service's error status, which the case does not ask for | An observed fault |
//! | A crash over an obstacle that the sandbox found, which the case does not expect | An observed fault |
//! | A crash whose stderr only names a cause in the environment, likewise | A guessed fault |
//! | An exit that a gating oracle checks, through `exit` or `status` | Left to the oracles |
//! | Any other crash, and too few answers | The target |
//! | A score that hangs on time for which trialrun was suspended | An observed fault |
//! | A broken promise of `output` or `artifacts` | A fault |
//! | A `verify` program that was kept from testing anything | A fault of that check |
//! | Any fault whose class the suite's `fail_on` names | The target |

mod causes;
mod crash;
mod http_status;
mod promises;
mod stderr;
mod suspension;

pub use self::{
    causes::is_failed_lookup,
    crash::{describe_crash, excuse_for_silence},
    http_status::unexpected_status,
    promises::PromisedArtifact,
};
use self::{
    crash::{environment_fault, expects_exit},
    promises::broken_promise,
    suspension::unknown_duration,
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
    fn with_denials(view: &TrialView, fault: Fault) -> Self {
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

    if view.observation.passed_before_redaction() {
        return None;
    }

    let turns = &view.observation.turns;
    if let Some(fault) = unexpected_status(view.contract, view.case, turns) {
        return Some(Blame::Environment(fault.clone()));
    }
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

    if let Some(fault) = unknown_duration(view) {
        return Some(Blame::Environment(fault));
    }

    // A crash that gets this far was expected, and a target that refuses promises no output.
    if describe_crash(last).is_some() {
        return None;
    }
    let fault = broken_promise(view, last, artifacts)?;
    Some(Blame::with_denials(view, fault))
}

/// Returns `None` if this turn did not crash, or crashed in a way that the oracles will check.
fn blame_for_crash(view: &TrialView, turn: usize) -> Option<Blame> {
    let answer = &view.observation.turns[turn];
    let how = describe_crash(answer)?;
    if let Some(fault) = environment_fault(view, turn) {
        return Some(Blame::with_denials(view, fault));
    }
    // A case may expect a refusal, but never a death by signal.
    if answer.exit.is_some() && expects_exit(view, turn) {
        return None;
    }
    if view.case.steps.is_empty() && answer.user.is_none() {
        Some(Blame::unfinished(how))
    } else {
        Some(Blame::unfinished(format!("step {}: {how}", turn + 1)))
    }
}
