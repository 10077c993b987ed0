//! A case's assertions: its gating oracles and then its `verify` programs, each with its name and its own words.

use super::{
    conditions::may_apply, matchers, quote::truncate, subject_checks::is_left_out_of_lift,
    verify::describe_verify,
};
use crate::format::{Case, Contract, Instructions, Matcher, Oracle, Suite};

pub struct Assertion {
    pub id: String,
    pub text: String,
    pub counts_in_lift: bool,
    pub weight: f64,
}

/// They are in the order in which a trial checks them.
pub fn assertions_of(suite: &Suite, contract: &Contract, case: &Case) -> Vec<Assertion> {
    let mut assertions = Vec::new();
    for (step, oracle) in contract.oracles_for(case) {
        if oracle.gate && may_apply(oracle.when.as_ref(), case) {
            assertions.push(Assertion {
                id: oracle_name(step, oracle),
                text: own_words(oracle),
                counts_in_lift: !is_left_out_of_lift(suite, oracle),
                weight: oracle.grader.as_ref().map_or(1.0, |grader| grader.weight),
            });
        }
    }
    for verify in contract.verify_for(case) {
        let text = match &verify.description {
            Some(description) => description.clone(),
            None => format!("`{}` {}", verify.command.join(" "), describe_verify(verify)),
        };
        assertions.push(Assertion {
            id: verify.id.clone(),
            text,
            counts_in_lift: true,
            weight: 1.0,
        });
    }
    assertions
}

/// An oracle's name in reports: its id, or else its expression.
pub fn oracle_name(step: Option<usize>, oracle: &Oracle) -> String {
    let name = match &oracle.id {
        Some(id) => id.clone(),
        None => truncate(oracle.that.source()),
    };
    match step {
        Some(step) => format!("step {}: {name}", step + 1),
        None => name,
    }
}

/// What a failed check says was wanted, with the oracle's description if it has one.
pub fn expectation(oracle: &Oracle) -> String {
    let wanted = matchers::describe(oracle);
    match &oracle.description {
        Some(description) => format!("{wanted}: {}", truncate(description)),
        None => wanted,
    }
}

fn own_words(oracle: &Oracle) -> String {
    if let Some(description) = &oracle.description {
        return description.clone();
    }
    if let Matcher::Judge(judge) = &oracle.matcher {
        match &judge.instructions {
            Some(Instructions::Template(template)) => return template.source().into(),
            Some(Instructions::Plain(text)) => return text.clone(),
            None => {}
        }
    }
    let wanted = matchers::describe(oracle);
    match oracle.id {
        Some(_) => format!("{} {wanted}", truncate(oracle.that.source())),
        None => wanted,
    }
}
