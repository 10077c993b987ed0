//! Evaluates expressions on one trial, and says who is to blame when one has no value.

use std::borrow::Cow;

use serde_json::Value;

use super::{
    decision::MissingValue,
    quote::{quote, quote_text},
    verify::check_verify,
};
use crate::{
    expr::{EvalError, Expr, Reads, Scope, kind_of},
    format::{Case, Contract, Fault, FaultClass, Observation},
    variables::{step_scope, trial_scope},
};

/// The variables of `[findings]` that need a readable report. `planted` is there without one.
pub const FINDING_LISTS: [&str; 5] = [
    "reported",
    "hits",
    "misses",
    "false_positives",
    "unattributed",
];

/// One trial as its oracles and metrics see it.
#[derive(Clone)]
pub struct TrialView<'t> {
    pub contract: &'t Contract,
    pub case: &'t Case,
    pub observation: &'t Observation,
    pub scope: Scope<'t>,
    /// Why [`FINDING_LISTS`] are not in the scope, if findings could not be paired.
    pub findings_error: Option<&'t MissingValue>,
}

impl<'t> TrialView<'t> {
    pub fn new(contract: &'t Contract, case: &'t Case, observation: &'t Observation) -> Self {
        Self {
            contract,
            case,
            observation,
            scope: trial_scope(&case.input, &case.data, observation),
            findings_error: None,
        }
    }

    /// The trial as the oracles of one step see it. It is `None` if the trial ended before that step.
    pub fn at_step(&self, step: usize) -> Option<Self> {
        let scope = step_scope(&self.case.input, &self.case.data, self.observation, step)?;
        Some(Self { scope, ..*self })
    }

    /// The trial with one item of an oracle's `each` in scope.
    pub fn with_item(&self, item: &'t Value) -> Self {
        Self {
            scope: self.scope.clone().with("item", item),
            ..*self
        }
    }

    pub fn value(&self, expr: &Expr) -> Result<Cow<'_, Value>, MissingValue> {
        if let Some(fault) = self.unfinished_verify(expr) {
            return Err(MissingValue::Fault(fault));
        }
        self.require_measured(&Reads::of(expr))?;
        expr.value(&self.scope)
            .map_err(|error| self.explain(expr, error))
    }

    /// Evaluates an expression once for each of `items`, with that one as `item`.
    pub fn value_for_each(&self, expr: &Expr, items: &[Value]) -> Vec<Result<Value, MissingValue>> {
        if let Some(fault) = self.unfinished_verify(expr) {
            return vec![Err(MissingValue::Fault(fault)); items.len()];
        }
        expr.value_for_each(&self.scope, "item", items)
            .into_iter()
            .map(|value| value.map_err(|error| self.explain(expr, error)))
            .collect()
    }

    /// What the runner did not measure says nothing of the target, so it can neither pass nor fail it.
    pub fn require_measured(&self, reads: &Reads) -> Result<(), MissingValue> {
        match reads.unmeasured_in(&self.scope) {
            Some(why) => Err(MissingValue::Fault(Fault::new(FaultClass::Launch, why))),
            None => Ok(()),
        }
    }

    pub fn list(&self, expr: &Expr) -> Result<Vec<Value>, MissingValue> {
        match self.value(expr)?.into_owned() {
            Value::Array(items) => Ok(items),
            other => Err(MissingValue::BadEvidence(format!(
                "{} is {}, not a list: {}",
                expr.source(),
                kind_of(&other),
                quote(&other)
            ))),
        }
    }

    /// A boolean counts as 0 or 1, and a list as its size.
    pub fn number(&self, expr: &Expr) -> Result<f64, MissingValue> {
        match &*self.value(expr)? {
            Value::Bool(truth) => Ok(f64::from(*truth)),
            Value::Array(items) => Ok(items.len() as f64),
            other => other.as_f64().ok_or_else(|| {
                let why = format!("{} ({}, not a number)", quote(other), kind_of(other));
                MissingValue::BadEvidence(why)
            }),
        }
    }

    /// What reads a `verify` program that never finished is as undecided as that program.
    fn unfinished_verify(&self, expr: &Expr) -> Option<Fault> {
        for read in expr.reads() {
            if read.variable() != "verify" {
                continue;
            }
            for verify in self.contract.verify_for(self.case) {
                let is_read = read.path.get(1).is_none_or(|id| *id == verify.id);
                if is_read && let Err(fault) = check_verify(verify, self.observation) {
                    return Some(fault);
                }
            }
        }
        None
    }

    fn explain(&self, expr: &Expr, error: EvalError) -> MissingValue {
        let why = match error {
            EvalError::Failed(why) => why,
            EvalError::TooLarge(why) => {
                return MissingValue::Fault(Fault::new(FaultClass::Resource, why));
            }
        };
        if let Some(cause) = self.findings_error
            && names_any(expr, &FINDING_LISTS)
        {
            return cause.clone();
        }
        // "There is no key" says little without the answer that lacks it.
        if let Some(last) = self.observation.last()
            && names_any(expr, &["json", "text"])
        {
            let answer = match self.scope.get("text") {
                Ok(Value::String(text)) => text,
                _ => last.text(),
            };
            return MissingValue::BadEvidence(format!("{why}, in {}", quote_text(answer)));
        }
        MissingValue::BadEvidence(why)
    }
}

/// Whether an expression names one of these variables.
pub fn names_any(expr: &Expr, names: &[&str]) -> bool {
    expr.variables()
        .iter()
        .any(|name| names.contains(&name.as_str()))
}
