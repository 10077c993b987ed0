//! A suite's runners, prompts and arms, set side by side.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ChangeOutcome, Measured};

/// All the ways in which one run tried the same cases.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lineup {
    /// The suite's id as the manifest declares it, without the name of a prompt.
    pub suite: String,
    /// In the order of the run's `suites`, each followed by its second arm if it has one.
    pub arms: Vec<ArmSummary>,
    /// Every pair of its evaluations, those of the leading one first. Second arms are compared in `against`.
    pub pairs: Vec<PairOutcome>,
}

/// One arm of one evaluation, over its whole rounds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ArmSummary {
    /// The position in the run's `suites`.
    pub evaluation: usize,
    /// The name of the prompt, where the suite has `prompts`.
    pub prompt: Option<String>,
    pub is_second_arm: bool,
    /// A trial's mean input and output tokens together.
    pub tokens: Option<f64>,
    /// A trial's mean cost, in US dollars.
    pub cost: Option<f64>,
    pub duration_ms: Option<TimePercentiles>,
    /// For each tag, the passed and then the measured trials of the development cases.
    pub tags: BTreeMap<String, [u32; 2]>,
    /// The same of the held-out cases. It is empty without `--reveal`.
    pub held_out_tags: BTreeMap<String, [u32; 2]>,
}

/// Times that some trial really took, by the nearest rank.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TimePercentiles {
    pub median: u64,
    pub p95: u64,
}

/// How two evaluations compare, over the first `repetitions` of each case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PairOutcome {
    /// The position in the run's `suites` of the one that passed no less often.
    pub ahead: usize,
    pub behind: usize,
    /// How `ahead` compares with `behind`, allowing for the number of pairs.
    pub outcome: ChangeOutcome,
    /// The difference in their pass rates. It has an interval only where trials are noisy, and a `basis` where it cannot decide.
    pub lift: Measured,
}
