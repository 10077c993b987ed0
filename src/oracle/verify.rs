//! Decides a `verify` check from the stored result of its program.

use super::{
    decision::CheckDecision,
    quote::{output_suffix, truncate},
};
use crate::format::{Fault, FaultClass, Observation, Verification, Verify};

/// Returns a fault if the program never ran to its end.
pub fn check_verify(verify: &Verify, observation: &Observation) -> Result<CheckDecision, Fault> {
    let Some(verification) = observation.verify.get(&verify.id) else {
        let message = format!("verify `{}` has not run", verify.id);
        return Err(Fault::new(FaultClass::Launch, message));
    };
    match verification {
        Verification::Exited {
            exit,
            stdout,
            stderr,
        } => Ok(CheckDecision {
            held: match verify.exit {
                Some(wanted) => *exit == wanted,
                None => *exit != 0,
            },
            saw: format!("exit {exit}{}", output_suffix(stderr, stdout)),
        }),
        Verification::CannotRun(why) => Ok(CheckDecision {
            held: false,
            saw: truncate(why),
        }),
        Verification::Fault(fault) => Err(fault.clone()),
    }
}

/// What a `verify` wants, in a few words.
pub fn describe_verify(verify: &Verify) -> String {
    match verify.exit {
        Some(code) => format!("exits {code}"),
        None => "exits nonzero".into(),
    }
}
