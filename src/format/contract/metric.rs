//! What a contract measures beside passes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{expr::Expr, format::Place};

/// A number that is read from each trial, and summed up over the suite.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Metric {
    pub place: Place,
    pub when: Option<Expr>,
    pub formula: Formula,
}

/// A ratio sums both of its parts over all trials; a mean averages one value.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Formula {
    Ratio { count: Expr, of: Expr },
    Mean(Expr),
}

impl Metric {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let (first, second) = match &self.formula {
            Formula::Ratio { count, of } => (count, Some(of)),
            Formula::Mean(value) => (value, None),
        };
        [first].into_iter().chain(second)
    }
}

/// How to pair what a reviewing target reports with what was planted for it to find.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Findings {
    pub place: Place,
    pub reported: Expr,
    pub planted: Expr,
    /// The fields that must be equal for two findings to be the same one. The contract's key is `match`.
    pub keys: Vec<String>,
    pub near: BTreeMap<String, f64>,
    pub clean: Option<Expr>,
}
