//! The parts of a result that the scoring rules decide.
//!
//! While `scorer_version` stays, the same evidence must give the same outcomes. Wording is free to change.

use std::collections::BTreeMap;

use crate::{
    digest::Digest,
    format::{
        Conformance,
        result::{RunResult, SuiteResult, Verdict},
    },
};

#[derive(PartialEq)]
pub struct Outcomes {
    exit: u8,
    verdict: Verdict,
    suites: Vec<SuiteOutcomes>,
}

/// The parts that grow with the suite are held as digests.
#[derive(PartialEq)]
struct SuiteOutcomes {
    id: String,
    /// The runner's name, and the ids of the cases and probes. They follow from the plan under any rules.
    items: Digest,
    verdict: Verdict,
    target: Conformance,
    trust: Conformance,
    has_faults: bool,
    trials: Digest,
    probes: Digest,
    measures: BTreeMap<String, Option<String>>,
}

impl Outcomes {
    pub fn of(result: &RunResult) -> Self {
        Self {
            exit: result.exit,
            verdict: result.verdict,
            suites: result.suites.iter().map(SuiteOutcomes::of).collect(),
        }
    }

    pub fn has_faults(&self) -> bool {
        self.suites.iter().any(|suite| suite.has_faults)
    }

    /// Whether both are about the same suites, cases and probes, in the same order.
    pub fn has_same_items(&self, other: &Self) -> bool {
        let mut pairs = self.suites.iter().zip(&other.suites);
        self.suites.len() == other.suites.len()
            && pairs.all(|(a, b)| a.id == b.id && a.items == b.items)
    }

    /// Whether they agree in all but the answers to the two questions, which only sum the rest up.
    pub fn has_same_scores(&self, other: &Self) -> bool {
        let mut pairs = self.suites.iter().zip(&other.suites);
        self.has_same_items(other)
            && self.exit == other.exit
            && self.verdict == other.verdict
            && pairs.all(|(a, b)| {
                a.verdict == b.verdict
                    && a.trials == b.trials
                    && a.probes == b.probes
                    && a.measures == b.measures
            })
    }

    /// Each way in which `now` differs, in a few words.
    pub fn changes_to(&self, now: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        if self.exit != now.exit || self.verdict != now.verdict {
            changes.push(format!(
                "the run was {} (exit {}) and is {} (exit {})",
                self.verdict, self.exit, now.verdict, now.exit
            ));
        }
        for (then, now) in self.suites.iter().zip(&now.suites) {
            for change in then.changes_to(now) {
                changes.push(format!("in `{}`, {change}", now.id));
            }
        }
        changes
    }
}

impl SuiteOutcomes {
    fn of(suite: &SuiteResult) -> Self {
        let cases: Vec<_> = suite
            .cases
            .iter()
            .map(|case| (case.passed, case.failed, case.faults))
            .collect();
        let probes: Vec<_> = suite.probes.iter().map(|probe| probe.state).collect();
        let case_ids: Vec<_> = suite.cases.iter().map(|case| &case.id).collect();
        let probe_ids: Vec<_> = suite.probes.iter().map(|probe| &probe.id).collect();
        // A stored result lacks the held-out measures.
        let all = suite.measures.iter();
        let open = all.filter(|(name, _)| !suite.held_out.measures.contains(*name));
        // The last digits of a value may differ between machines' maths libraries.
        let measures = open.map(|(name, measured)| {
            (
                name.clone(),
                measured.value.map(|value| format!("{value:.9e}")),
            )
        });
        Self {
            id: suite.id.clone(),
            items: Digest::of_json(&(&suite.runner.name, case_ids, probe_ids)),
            verdict: suite.verdict,
            target: suite.target,
            trust: suite.trust,
            has_faults: !suite.faults.is_empty(),
            trials: Digest::of_json(&(suite.trials, &suite.faults, cases)),
            probes: Digest::of_json(&probes),
            measures: measures.collect(),
        }
    }

    fn changes_to(&self, now: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        if self.verdict != now.verdict {
            changes.push(format!(
                "the verdict was {} and is {}",
                self.verdict, now.verdict
            ));
        }
        if self.target != now.target {
            changes.push(format!("target was {} and is {}", self.target, now.target));
        }
        if self.trust != now.trust {
            changes.push(format!("trust was {} and is {}", self.trust, now.trust));
        }
        if self.trials != now.trials {
            changes.push("some trials have other outcomes".into());
        }
        if self.probes != now.probes {
            changes.push("some probes have other states".into());
        }
        if self.measures != now.measures {
            changes.push("some measures have other values".into());
        }
        changes
    }
}
