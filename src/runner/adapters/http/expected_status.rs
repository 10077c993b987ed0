//! Tells whether a case asks for an HTTP status that would otherwise be a fault, as a test of access control asks for
//! a 401.
//!
//! The oracles cannot simply be evaluated: `http.status != 200` would accept a rate limit as well. So this looks in
//! their source and their matchers for a comparison with that very number.

use serde_json::Value;

use crate::{
    expr::Scope,
    format::{Case, Matcher, Oracle},
    runner::context::TrialSetup,
};

/// Whether an oracle of this turn, which counts from 0, asks for `status`.
pub fn is_expected(trial: &TrialSetup, turn: usize, status: u16) -> bool {
    let contract = trial.contract;
    let Some(case) = contract.cases.iter().find(|case| case.id == trial.case) else {
        return false;
    };
    contract.oracles_for(case).any(|(step, oracle)| {
        let checks_this_turn = match step {
            Some(step) => step == turn,
            // An oracle outside the steps checks the last answer.
            None => turn + 1 >= case.steps.len(),
        };
        checks_this_turn && applies_to(oracle, case) && asks_for(oracle, case, status)
    })
}

fn applies_to(oracle: &Oracle, case: &Case) -> bool {
    let Some(condition) = &oracle.when else {
        return true;
    };
    let scope = Scope::default()
        .with("input", &case.input)
        .with("data", &case.data);
    condition.eval(&scope) == Ok(true.into())
}

fn asks_for(oracle: &Oracle, case: &Case, status: u16) -> bool {
    // Without its spaces, an expression has one spelling to search for.
    let source: String = oracle.that.source().split_whitespace().collect();
    if !source.contains("http") {
        return false;
    }
    match &oracle.matcher {
        Matcher::Equals(value) => is_status(value, status),
        Matcher::OneOf(values) => values.iter().any(|value| is_status(value, status)),
        Matcher::Contains(part) => is_status(&part["status"], status),
        Matcher::True if source.contains("status==data") => data_holds(case, status),
        Matcher::True => compares_with(&source, status),
        _ => false,
    }
}

/// Whether any field of the case's `data` is `status`.
fn data_holds(case: &Case, status: u16) -> bool {
    match case.data.value() {
        Value::Object(data) => data.values().any(|value| is_status(value, status)),
        _ => false,
    }
}

/// Whether an expression without spaces has the like of `== 401` or `status in [401, 403]`.
fn compares_with(source: &str, status: u16) -> bool {
    let mut lists = source.split("statusin[").skip(1);
    source.contains(&format!("=={status}")) || lists.any(|list| list.contains(&status.to_string()))
}

fn is_status(value: &Value, status: u16) -> bool {
    value.as_f64() == Some(status.into())
}
