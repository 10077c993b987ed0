//! How one version of the file did on the cases of one split.

use std::collections::BTreeSet;

use serde_json::Value;

use super::result::RunTally;

/// A run in which every trial was measured. Two of one split have the same cases in the same order.
pub struct Measurement {
    pub run: String,
    pub repetitions: u32,
    pub cases: Vec<MeasuredCase>,
    pub thresholds_met: BTreeSet<String>,
}

pub struct MeasuredCase {
    pub id: String,
    /// The number of trials that did not go wrong.
    pub passed: u32,
    /// A trial that went wrong, as a proposer may see it. A held-out case never has one.
    pub failure: Option<Value>,
}

impl Measurement {
    /// The number of cases in which no trial went wrong.
    pub fn passing_cases(&self) -> usize {
        self.cases
            .iter()
            .filter(|case| case.passed == self.repetitions)
            .count()
    }

    pub fn passed_trials(&self) -> u32 {
        self.cases.iter().map(|case| case.passed).sum()
    }

    pub fn tally(&self) -> RunTally {
        RunTally {
            run: self.run.clone(),
            passing: self.passing_cases(),
            cases: self.cases.len(),
            passed_trials: self.passed_trials(),
            trials: self.cases.len() as u32 * self.repetitions,
        }
    }

    /// The ids of the cases that passed more trials here than in `other`.
    pub fn cases_better_than(&self, other: &Self) -> Vec<String> {
        self.cases
            .iter()
            .zip(&other.cases)
            .filter(|(here, there)| here.passed > there.passed)
            .map(|(here, _)| here.id.clone())
            .collect()
    }

    pub fn thresholds_lost_since(&self, earlier: &Self) -> Vec<String> {
        earlier
            .thresholds_met
            .difference(&self.thresholds_met)
            .cloned()
            .collect()
    }
}
