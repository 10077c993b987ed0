//! The two whole texts behind a failed `equals`, of which a check quotes only the start.

use serde_json::Value;

use super::{
    assertions::oracle_name, case_values::for_case, conditions::surely_applies, view::TrialView,
};
use crate::{
    expr::same,
    format::{Case, Contract, Matcher, Observation, Oracle, Place},
};

/// What an `equals` oracle wanted, and what it saw.
pub struct Mismatch {
    /// With `place`, it identifies the oracle's check.
    pub oracle: String,
    pub place: Place,
    pub wanted: String,
    pub seen: String,
}

pub fn mismatches(contract: &Contract, case: &Case, observation: &Observation) -> Vec<Mismatch> {
    let view = TrialView::new(contract, case, observation);
    contract
        .oracles_for(case)
        .filter_map(|(step, oracle)| match step {
            Some(number) => mismatch(&view.at_step(number)?, step, oracle),
            None => mismatch(&view, step, oracle),
        })
        .collect()
}

fn mismatch(view: &TrialView, step: Option<usize>, oracle: &Oracle) -> Option<Mismatch> {
    if oracle.each.is_some() || !surely_applies(oracle, view.case) {
        return None;
    }
    let filled_in = for_case(oracle, view.case).ok()?;
    let Matcher::Equals(wanted) = &filled_in.matcher else {
        return None;
    };
    let seen = view.value(&oracle.that).ok()?;
    let (wanted, seen) = match (wanted, &*seen) {
        (wanted, seen) if same(wanted, seen) => return None,
        (Value::String(wanted), Value::String(seen)) => (wanted.clone(), seen.clone()),
        (wanted @ (Value::Array(_) | Value::Object(_)), seen) => {
            (format!("{wanted:#}"), format!("{seen:#}"))
        }
        _ => return None,
    };
    Some(Mismatch {
        oracle: oracle_name(step, oracle),
        place: oracle.place.clone(),
        wanted,
        seen,
    })
}
