//! Tells whether a case asks for an HTTP status that would otherwise be a fault, as a test of access control asks for
//! a 401.
//!
//! The oracles cannot simply be evaluated: `http.status != 200` would accept a rate limit as well. So this looks in
//! their trees and their matchers for a comparison with that very number.

use serde_json::Value;

use crate::{
    format::{Answer, Case, Contract, Fault, Matcher, Oracle},
    oracle::conditions::surely_applies,
};

/// The fault of the first turn whose status stands for one, and that the case did not ask for.
pub fn unexpected_status<'t>(
    contract: &Contract,
    case: &Case,
    turns: &'t [Answer],
) -> Option<&'t Fault> {
    for (turn, answer) in turns.iter().enumerate() {
        if let Some(fault) = &answer.status_fault
            && let Some(head) = &answer.http
            && !is_expected(contract, case, turn, head.status)
        {
            return Some(fault);
        }
    }
    None
}

/// Whether an oracle of this turn, which counts from 0, asks for `status`.
fn is_expected(contract: &Contract, case: &Case, turn: usize, status: u16) -> bool {
    contract.oracles_for(case).any(|(step, oracle)| {
        let checks_this_turn = match step {
            Some(step) => step == turn,
            // An oracle outside the steps checks the last answer.
            None => turn + 1 >= case.steps.len(),
        };
        checks_this_turn && surely_applies(oracle, case) && asks_for(oracle, case, status)
    })
}

fn asks_for(oracle: &Oracle, case: &Case, status: u16) -> bool {
    const STATUS: [&str; 2] = ["http", "status"];
    let Ok(oracle) = crate::oracle::case_values::for_case(oracle, case) else {
        return false;
    };
    let that = &oracle.that;
    let is_status = |value: &Value| value.as_f64() == Some(status.into());
    match &oracle.matcher {
        Matcher::True | Matcher::Equals(Value::Bool(true)) => that
            .values_wanted_of(STATUS, &case.scope())
            .iter()
            .any(is_status),
        Matcher::Equals(value) => that.is_path_to(&STATUS) && is_status(value),
        Matcher::OneOf(values) => that.is_path_to(&STATUS) && values.iter().any(is_status),
        Matcher::Contains(part) => that.is_path_to(&["http"]) && is_status(&part["status"]),
        _ => false,
    }
}
