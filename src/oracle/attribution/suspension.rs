//! Whether a trial's score hangs on time that nobody measured, since trialrun was suspended.

use crate::{
    format::{Fault, FaultClass, Obstacle},
    oracle::{
        conditions::reads_any,
        evaluate::evaluate_at_step,
        view::{TrialView, names_any},
    },
};

const DURATION: [&str; 1] = ["duration_ms"];

/// A fault if a metric reads the duration, or if an oracle's outcome changes once the suspension counts.
pub fn unknown_duration(view: &TrialView) -> Option<Fault> {
    let suspended = view
        .observation
        .obstacles
        .iter()
        .find_map(|obstacle| match obstacle {
            Obstacle::Suspension { ms } => Some(*ms),
            _ => None,
        })?;
    let mut longest = view.observation.clone();
    longest.duration_ms += suspended;
    for turn in &mut longest.turns {
        turn.duration_ms += suspended;
    }
    let longest = TrialView::new(view.contract, view.case, &longest);

    let mut oracles = view.contract.oracles_for(view.case);
    let changes_an_oracle = oracles.any(|(step, oracle)| {
        reads_any(oracle, &DURATION)
            && evaluate_at_step(view, step, oracle).held()
                != evaluate_at_step(&longest, step, oracle).held()
    });
    let metrics = view.contract.metrics.values();
    let mut expressions = metrics.flat_map(|metric| metric.expressions());
    if !changes_an_oracle && !expressions.any(|expr| names_any(expr, &DURATION)) {
        return None;
    }
    let message = format!(
        "trialrun was suspended for {suspended} ms, so the trial's duration is not known: run it again"
    );
    Some(Fault::new(FaultClass::Launch, message))
}
