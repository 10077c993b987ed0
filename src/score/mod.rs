//! Oracles, measures and statistics: pure functions of evidence and contract.
#![allow(unused_variables, dead_code)]

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    digest::Digest,
    evidence::{Fault, Observation},
    manifest::{Case, Contract, CoverageRule, Oracle, Place, Suite, Threshold},
};

/// Raised whenever the same evidence and contract would score differently.
pub const VERSION: u32 = 1;

/// One trial, scored. A run keeps 100,000 of these in memory.
#[derive(Clone, Debug)]
pub struct Scored {
    pub outcome: Outcome,
    /// Of the answer: text, exit, status and files of every turn, but no timings.
    pub answer: Digest,
    /// Of which oracles held.
    pub checks: u64,
    /// Of the value of `stable`.
    pub stable: u64,
    /// Its part in each metric, ungated oracle, `recall` and `clean_precision`.
    pub tallies: Box<[Tally]>,
}

#[derive(Clone, Debug)]
pub struct Tally {}

#[derive(Clone, Debug)]
pub enum Outcome {
    Passed,
    /// The first gating check that failed.
    Failed(Box<Check>),
    Fault(Box<Fault>),
}

/// One oracle's result on one trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    /// Its id, else its expression.
    pub oracle: String,
    pub place: Place,
    pub passed: bool,
    pub gate: bool,
    /// What was wanted, such as `equals "approved"`.
    pub expected: String,
    /// The value seen, or why there was none, cut to a few hundred characters.
    pub saw: String,
}

/// Scores trials of one suite. Shared between threads.
pub struct Scorer<'a> {
    pub suite: &'a Suite,
    pub contract: &'a Contract,
}

impl<'a> Scorer<'a> {
    pub fn new(suite: &'a Suite, contract: &'a Contract) -> Self {
        todo!()
    }
    /// Applies `fail_on`, `output`, `artifacts`, the crash rules and every oracle. A question with no reply is a `judge` fault.
    pub fn trial(&self, case: &Case, evidence: Result<&Observation, &Fault>) -> Scored {
        todo!()
    }
    /// Every check of a trial, for reports.
    pub fn checks(&self, case: &Case, observation: &Observation) -> Vec<Check> {
        todo!()
    }
    /// What must still be asked before `trial` and `holds` (for the `extra` oracles) can decide; nothing
    /// that cannot change the result. Call again after the replies are stored, until it is empty.
    pub fn questions(&self, case: &Case, observation: &Observation, extra: &[&Oracle]) -> Vec<Question> {
        todo!()
    }
    /// One oracle alone, such as a `signature`.
    pub fn holds(&self, oracle: &Oracle, case: &Case, observation: &Observation) -> Result<bool, Fault> {
        todo!()
    }
    /// Whether a probe's trial failed, or its own metrics or findings miss a threshold. `None` for a fault.
    pub fn goes_wrong(&self, scored: &Scored) -> Option<bool> {
        todo!()
    }
    /// `cases` holds `repetitions` entries per case; `None` was never launched.
    pub fn measures(&self, cases: &[Vec<Option<&Scored>>]) -> Measures {
        todo!()
    }
    /// The observation that calibration example `index` stands for, with its case.
    pub fn example(&self, index: usize) -> (Case, Observation) {
        todo!()
    }
    /// The judge questions about that example.
    pub fn example_questions(&self, index: usize) -> Vec<Question> {
        todo!()
    }
    /// Takes each example's index with its observation and replies, once per attempt.
    pub fn calibration(&self, judged: &[(usize, &Observation)]) -> Calibration {
        todo!()
    }
}

pub struct Question {
    /// Its key in `Observation::replies`.
    pub key: Digest,
    pub asks: Asks,
}

pub enum Asks {
    Judge { prompt: String },
    Program { command: Vec<String>, stdin: String },
}

impl Question {
    /// Why a reply is no verdict, so that a judge can be asked again.
    pub fn reject(&self, reply: &str) -> Option<String> {
        todo!()
    }
}

pub struct Measures {
    /// `pass_rate`, every metric and every measure that a threshold names.
    pub values: BTreeMap<String, Measured>,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    Meets,
    DoesNotMeet,
    Unmeasured,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Measured {
    pub value: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// Such as `>= 0.8`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<Standing>,
    /// Why it could not be decided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Calibration {
    pub examples: usize,
    pub verdicts: usize,
    pub agreement: Option<f64>,
    pub kappa: Option<f64>,
    pub min_agreement: f64,
    pub decision: Standing,
    /// The examples on which the judge and the label differ.
    pub disagreements: Vec<Place>,
}

/// What the coverage rules need to know of a suite's clean trials, gathered as they come. Small, and independent of their order.
#[derive(Default)]
pub struct Shapes {}

impl Shapes {
    pub fn add(&mut self, case: &Case, observation: &Observation) {
        todo!()
    }
    /// The relevant rules that these cases do not meet, each with a message that says what to add.
    pub fn gaps(&self, contract: &Contract, cases: &[&Case]) -> Vec<(CoverageRule, String)> {
        todo!()
    }
}

pub mod stats {
    /// The 95% Wilson interval.
    pub fn wilson(rate: f64, n: usize) -> (f64, f64) {
        todo!()
    }
    /// One-sided: that the first group goes wrong more often. Each is (wrong, all).
    pub fn fisher(first: (usize, usize), second: (usize, usize)) -> f64 {
        todo!()
    }
    /// The exact chance of at least `lost` of `lost + gained` fair coin flips.
    pub fn sign_test(lost: usize, gained: usize) -> f64 {
        todo!()
    }
    /// A comparison that floating-point rounding cannot decide.
    pub fn at_least(value: f64, bound: f64) -> bool {
        todo!()
    }
}
