//! A contract's values, with every default filled in. A run's plan stores them, so that it can be scored again.

mod case;
mod changes;
mod judge;
mod metric;
mod oracle;
mod probe;
mod user;
mod verify;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::{case::*, changes::*, judge::*, metric::*, oracle::*, probe::*, user::*, verify::*};
use super::{CaseIndex, Mock, Place, ProbeIndex};
use crate::expr::{Expr, Template};

/// What is right for a suite: its cases, the oracles that check the answers, and the probes that test those oracles.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Contract {
    pub place: Place,
    pub version: Option<String>,
    pub prompt: Option<Template>,
    pub prompt_place: Option<Place>,
    /// Whether the contract has `output = "json"`, which promises that every answer is JSON.
    pub json_output: bool,
    /// Files or globs that every trial must leave.
    pub artifacts: Vec<String>,
    /// The ids of two cases that must get different answers, which shows that the input reaches the target.
    pub witnesses: Option<[String; 2]>,
    /// The value that must be the same in every repetition, for the `stability` measure.
    pub stable: Option<Expr>,
    /// Plain statements by id, which cases and probes name in `covers`.
    pub requirements: BTreeMap<String, String>,
    pub expect: Vec<Oracle>,
    pub verify: Vec<Verify>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mocks: Vec<Mock>,
    /// The inline cases, and then those of the case files.
    pub cases: Vec<Case>,
    pub metrics: BTreeMap<String, Metric>,
    pub findings: Option<Findings>,
    pub judge: Option<JudgeSettings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<UserSettings>,
    pub probes: Vec<Probe>,
}

impl Contract {
    pub fn case(&self, index: CaseIndex) -> &Case {
        &self.cases[index.position()]
    }

    pub fn probe(&self, index: ProbeIndex) -> &Probe {
        &self.probes[index.position()]
    }

    pub fn indexed_cases(&self) -> impl Iterator<Item = (CaseIndex, &Case)> {
        self.cases
            .iter()
            .enumerate()
            .map(|(position, case)| (CaseIndex::new(position), case))
    }

    pub fn indexed_probes(&self) -> impl Iterator<Item = (ProbeIndex, &Probe)> {
        self.probes
            .iter()
            .enumerate()
            .map(|(position, probe)| (ProbeIndex::new(position), probe))
    }

    /// The simulated user of `case`. A trigger case and a `claude plugin eval` case have none: each is one prompt.
    pub fn user_for(&self, case: &Case) -> Option<&UserSettings> {
        if case.trigger.is_some() || case.plugin_eval.is_some() {
            return None;
        }
        self.user.as_ref()
    }

    /// Whether it has oracles, programs or metrics of its own, beside those of its cases.
    pub fn checks_every_case(&self) -> bool {
        !self.expect.is_empty()
            || !self.verify.is_empty()
            || !self.metrics.is_empty()
            || self.findings.is_some()
    }

    pub fn has_oracle_programs(&self) -> bool {
        self.all_oracles()
            .any(|oracle| matches!(oracle.matcher, Matcher::Command(_)))
    }

    /// Every oracle that applies to `case`, in the order in which they are checked, each with the index of its step.
    pub fn oracles_for<'a>(
        &'a self,
        case: &'a Case,
    ) -> impl Iterator<Item = (Option<usize>, &'a Oracle)> {
        case.oracles_beside(&self.expect)
    }

    /// Every oracle of the contract and of its cases, once each.
    pub fn all_oracles(&self) -> impl Iterator<Item = &Oracle> {
        self.expect
            .iter()
            .chain(self.cases.iter().flat_map(Case::own_oracles))
    }

    /// The mocks of `case`, in the order in which they are tried.
    pub fn mocks_for<'a>(&'a self, case: &'a Case) -> impl Iterator<Item = &'a Mock> + Clone {
        case.mocks.iter().chain(&self.mocks)
    }

    /// Every mock of the contract and of its cases, once each.
    pub fn all_mocks(&self) -> impl Iterator<Item = &Mock> {
        let of_cases = self.cases.iter().flat_map(|case| &case.mocks);
        self.mocks.iter().chain(of_cases)
    }

    /// Every `verify` program of the contract and of its cases, once each.
    pub fn all_verify(&self) -> impl Iterator<Item = &Verify> {
        let of_cases = self.cases.iter().flat_map(|case| &case.verify);
        self.verify.iter().chain(of_cases)
    }

    pub fn has_verify(&self) -> bool {
        self.all_verify().next().is_some()
    }

    /// The `verify` programs that apply to `case`.
    pub fn verify_for<'a>(&'a self, case: &'a Case) -> impl Iterator<Item = &'a Verify> {
        self.verify.iter().chain(&case.verify)
    }
}
