//! Decides a `verify` check from the stored result of its program.

mod control;
mod test_evidence;
mod untested;

use super::{
    decision::CheckDecision,
    quote::{output_suffix, truncate},
};
use crate::format::{
    Case, Contract, Fault, FaultClass, Observation, Verification, Verify, VerifyRun,
};

/// Returns a fault if the program never ran to its end, or was kept from testing anything.
pub fn check_verify(verify: &Verify, observation: &Observation) -> Result<CheckDecision, Fault> {
    let Some(verification) = observation.verify.get(&verify.id) else {
        let message = format!("verify `{}` has not run", verify.id);
        return Err(Fault::new(FaultClass::Launch, message));
    };
    decide(verify, verification, observation).map_err(|mut fault| {
        if matches!(verification, Verification::Exited(_)) {
            fault.message = format!("verify `{}`: {}", verify.id, fault.message);
        }
        fault
    })
}

/// Returns a fault unless every program that tests the files accepts the case's `solution`.
pub fn check_solution(
    contract: &Contract,
    case: &Case,
    observation: &Observation,
) -> Result<(), Fault> {
    for verify in contract
        .verify_for(case)
        .filter(|verify| verify.tests_only_files())
    {
        let decision = check_verify(verify, observation)?;
        if !decision.held {
            let message = format!(
                "verify `{}` fails on the `solution` of case `{}`, so one of them is broken: {}",
                verify.id, case.id, decision.saw
            );
            return Err(Fault::new(FaultClass::Verify, message));
        }
    }
    Ok(())
}

fn decide(
    verify: &Verify,
    verification: &Verification,
    observation: &Observation,
) -> Result<CheckDecision, Fault> {
    let run = match verification {
        Verification::Exited(run) => run,
        Verification::CannotRun(why) => {
            return Ok(CheckDecision {
                held: false,
                saw: truncate(why),
            });
        }
        Verification::Fault(fault) => return Err(fault.clone()),
    };
    let decision = decide_run(verify, run, observation)?;
    if let Some(other) = &run.with_originals {
        let held_with_originals = match decide(verify, &other.verification, observation) {
            Ok(other_decision) => other_decision.held,
            // The original may be the endless loop that the target has mended.
            Err(fault) if fault.class.can_be_the_targets() || !decision.held => false,
            Err(fault) => return Err(fault),
        };
        if held_with_originals != decision.held {
            return Err(hangs_on(&other.paths));
        }
    }
    Ok(decision)
}

fn decide_run(
    verify: &Verify,
    run: &VerifyRun,
    observation: &Observation,
) -> Result<CheckDecision, Fault> {
    if let Some(fault) = untested::why(verify, run, observation) {
        return Err(fault);
    }
    let mut held = verify.accepts(run.exit);
    let mut saw = format!("exit {}", run.exit);
    if held
        && let Some(objection) = test_evidence::objection(run)?.or_else(|| control::objection(run))
    {
        held = false;
        saw += &format!(", but {objection}");
    }
    if !held && !run.restored.is_empty() {
        saw += &format!(
            " (without the target's changes to {})",
            truncate(&run.restored.join(", "))
        );
    }
    saw += &output_suffix(&run.stderr, &run.stdout);
    Ok(CheckDecision { held, saw })
}

fn hangs_on(paths: &[String]) -> Fault {
    let list = truncate(&serde_json::json!(paths).to_string());
    let message = format!(
        "the outcome hangs on the target's changes to what may be the test itself. Add `protect = {list}` if it is, or \
         `editable = {list}` if that is the work"
    );
    Fault::new(FaultClass::Verify, message)
}

/// What a `verify` wants, in a few words.
pub fn describe_verify(verify: &Verify) -> String {
    match verify.exit {
        Some(code) => format!("exits {code}"),
        None => "exits nonzero".into(),
    }
}
