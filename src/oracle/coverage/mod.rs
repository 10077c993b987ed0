//! The coverage rules, which compare what the checks read with the answers that were seen.
//!
//! They go by which fields a check reads, so they cannot tell whether it checks them well.

mod answers;
mod inputs;
mod rules;
mod usage;

use self::{answers::AnswerSummary, rules::CoverageAudit, usage::check_usages};
use crate::format::{Case, Contract, CoverageRule, Observation};

/// What the coverage rules need to know of a suite's clean trials, gathered as they come. It stays
/// small, and does not depend on their order.
#[derive(Default)]
pub struct AnswerShapes(AnswerSummary);

impl AnswerShapes {
    pub fn add(&mut self, case: &Case, observation: &Observation) {
        self.0.add(case, observation);
    }

    /// The rules that matter here and that these cases do not meet, each with a message that says
    /// what to add.
    pub fn gaps(&self, contract: &Contract, cases: &[&Case]) -> Vec<(CoverageRule, String)> {
        let audit = CoverageAudit {
            contract,
            cases,
            answers: &self.0,
            checks: check_usages(contract, cases),
        };
        audit.gaps()
    }
}
