//! What is known of a check before any trial: whether it applies to a case, and what it reads.

use super::{metric_table::MetricTable, reads::oracle_reads};
use crate::{
    expr::{Expr, kind_of},
    format::{Case, Contract, Oracle},
};

/// The variables that say how the target ended. A check that reads them may expect a crash.
pub const EXIT_VARIABLES: [&str; 2] = ["exit", "status"];

/// Whether a variable comes from the case, and so needs no trial.
pub fn is_case_variable(name: &str) -> bool {
    matches!(name, "input" | "data")
}

/// Whether a variable is what the author supplied, which no answer can change.
pub fn is_ground_truth(name: &str) -> bool {
    is_case_variable(name) || name == "planted"
}

/// Whether an oracle or metric with this `when` applies to a case.
pub fn applies(when: Option<&Expr>, case: &Case) -> Result<bool, String> {
    let Some(when) = when else { return Ok(true) };
    let value = when
        .eval(&case.scope())
        .map_err(|why| format!("`when` cannot be evaluated: {why}"))?;
    value
        .as_bool()
        .ok_or_else(|| format!("`when` gives {}, not true or false", kind_of(&value)))
}

/// As [`applies`], where a `when` that cannot be evaluated counts as false.
pub fn surely_applies(oracle: &Oracle, case: &Case) -> bool {
    applies(oracle.when.as_ref(), case) == Ok(true)
}

/// As [`applies`], where a `when` that cannot be evaluated counts as true.
pub fn may_apply(when: Option<&Expr>, case: &Case) -> bool {
    applies(when, case) != Ok(false)
}

/// Whether an oracle reads one of these variables, directly or from an entry of `steps`.
pub fn reads_any(oracle: &Oracle, names: &[&str]) -> bool {
    oracle_reads(oracle).has_any(names)
}

/// Whether anything holds this case's answers to account.
pub fn is_checked(contract: &Contract, metrics: &MetricTable, case: &Case) -> bool {
    if contract.findings.is_some() || contract.verify_for(case).next().is_some() {
        return true;
    }
    let mut declared_metrics = contract.metrics.values();
    if declared_metrics.any(|metric| may_apply(metric.when.as_ref(), case)) {
        return true;
    }
    contract.oracles_for(case).any(|(_, oracle)| {
        let metric = oracle.id.as_deref().and_then(|id| metrics.get(id));
        let can_fail_suite = oracle.gate || metric.is_some_and(|metric| metric.has_threshold);
        can_fail_suite && may_apply(oracle.when.as_ref(), case)
    })
}
