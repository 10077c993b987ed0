//! Refuses a suite that cannot be judged fairly from pasted replies.

use crate::{error::Error, format::StepInput, ledger::EvaluationState, oracle::oracle_reads};

/// The variables for evidence that a pasted reply cannot have.
const UNAVAILABLE_VARIABLES: [&str; 6] =
    ["tools", "http", "record", "usage", "duration_ms", "denied"];

pub fn require_answerable(state: &EvaluationState) -> Result<(), Error> {
    match oracle_without_evidence(state).or_else(|| step_from_earlier_answers(state)) {
        Some(why) => Err(Error::Usage(format!(
            "suite `{}` cannot be answered by hand: {why}",
            state.evaluation.suite.id
        ))),
        None => Ok(()),
    }
}

/// Evidence that is missing fails an oracle, and here that would blame the target for the way of asking.
fn oracle_without_evidence(state: &EvaluationState) -> Option<String> {
    for index in state.own_cases() {
        for (_, oracle) in state.contract.oracles_for(state.case(index)) {
            let reads = oracle_reads(oracle);
            if let Some(name) = UNAVAILABLE_VARIABLES
                .into_iter()
                .find(|name| reads.has_any(&[name]))
            {
                let place = &oracle.place;
                return Some(format!(
                    "the oracle at {}:{} reads `{name}`",
                    place.file, place.line
                ));
            }
        }
    }
    None
}

/// All of a case's messages are written out before any is answered, so none may depend on an answer.
fn step_from_earlier_answers(state: &EvaluationState) -> Option<String> {
    if state.contract.user.is_some() {
        return Some("its simulated user replies to each answer".into());
    }
    let step = state
        .own_cases()
        .flat_map(|index| &state.case(index).steps)
        .find(|step| !matches!(step.says, StepInput::Input(_)))?;
    Some(format!(
        "the step at {}:{} is built from earlier answers",
        step.place.file, step.place.line
    ))
}
