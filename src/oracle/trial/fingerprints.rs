//! The digests by which trials are compared without their evidence. Runs store the answer's, so what
//! goes into it must not change.

use serde_json::Value;

use super::assessment::CheckRecord;
use crate::{
    digest::{Digest, Hasher},
    expr::same,
    format::Observation,
    oracle::score::{NO_STABLE_VALUE, Outcome},
};

/// A digest of what the target did. Timings, usage, stderr and the output of tools are left out.
pub fn of_answer(observation: &Observation) -> Digest {
    let mut hasher = Hasher::default();
    for turn in &observation.turns {
        let calls: Vec<_> = turn
            .tools
            .iter()
            .flatten()
            .map(|call| (&call.name, &call.input))
            .collect();
        let http_status = turn.http.as_ref().map(|head| head.status);
        let beside_text = Digest::of_json(&(
            turn.exit,
            turn.status(),
            &turn.structured,
            http_status,
            calls,
        ));
        hasher.field(turn.text()).field(beside_text.0);
        for call in &turn.mock_calls {
            hasher.field(Digest::of_json(&(&call.callee, &call.args, &call.stdin)).0);
        }
    }
    let changes = Digest::of_json(&(&observation.files, &observation.deleted));
    hasher.field(changes.0).finish()
}

/// A fingerprint of which checks held.
pub fn of_checks(checks: &[CheckRecord]) -> u64 {
    let held: Vec<u8> = checks
        .iter()
        .map(|check| u8::from(check.outcome.held()))
        .collect();
    Digest::of(held).number()
}

/// What `stability` compares when the contract has no `stable`: whether the trial passed.
pub fn of_outcome(outcome: &Outcome) -> u64 {
    match outcome {
        Outcome::Passed => 2,
        Outcome::Failed(_) | Outcome::Fault(_) => 1,
    }
}

/// Equal values have equal fingerprints, and none has [`NO_STABLE_VALUE`].
pub fn of_stable_value(value: &Value) -> u64 {
    let number = Digest::of_json(&canonical(value)).number();
    number.max(NO_STABLE_VALUE + 1)
}

/// Writes 1.0 as 1, at any depth.
fn canonical(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(table) => table
            .iter()
            .map(|(key, field)| (key, canonical(field)))
            .collect(),
        Value::Number(number) if number.is_f64() => {
            let integer = Value::from(number.as_f64().unwrap_or_default() as i64);
            if same(&integer, value) {
                integer
            } else {
                value.clone()
            }
        }
        _ => value.clone(),
    }
}
