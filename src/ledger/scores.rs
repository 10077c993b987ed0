//! One evaluation's scored trials, and its running totals.

use std::collections::{BTreeMap, BTreeSet};

use super::{Arm, Decided, TrialKey};
use crate::{
    format::{CaseIndex, DenialKind, Fault, ProbeIndex, SkillUse, Split, TrialRecord, Usage},
    oracle::{AnswerShapes, TrialScore},
    store::LogOffset,
};

/// Costs are summed as whole billionths of a dollar, so that the sum does not depend on the order of the trials.
const BILLIONTHS: f64 = 1e9;

/// What is kept in memory of one trial.
pub struct ScoredTrial {
    pub score: TrialScore,
    /// What the target took, which is kept only where arms or evaluations may be compared.
    pub effort: Option<Box<Effort>>,
    pub skill: Option<Box<SkillUse>>,
    /// Where the trial's evidence is.
    pub(super) offset: LogOffset,
    /// Whether the evidence was taken from an earlier run.
    pub reused: bool,
    /// As [`TrialRecord::duration_ms`].
    pub duration_ms: u64,
    /// Whether it is known which files the target opened.
    pub(super) audited: bool,
    /// Whether a probe's `signature` or `naive` oracle could not be decided.
    pub(super) undecided: bool,
    /// In ascending order.
    pub(super) flags: Box<[Flag]>,
}

/// What the target spent on one trial. Judges and retries are no part of it.
pub struct Effort {
    pub usage: Option<Usage>,
    pub duration_ms: u64,
}

impl Effort {
    /// Input and output tokens together.
    pub fn tokens(&self) -> Option<f64> {
        let usage = self.usage?;
        Some((usage.input_tokens + usage.output_tokens) as f64)
    }

    pub fn cost(&self) -> Option<f64> {
        self.usage?.cost
    }
}

/// A fact about a trial that the search for witnesses needs, kept so that it never has to read the log.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Flag {
    /// The target opened a file that some probe changes.
    Opened(WatchedFile),
    /// The answer has this probe's `signature`.
    Signature(ProbeIndex),
    /// The `naive` oracle of the trial's own probe rejects the answer.
    NaiveRejects,
}

/// A position among the files that an evaluation's probes change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct WatchedFile(pub u32);

impl ScoredTrial {
    /// Whether the trial says something about the target: it passed or failed.
    pub fn is_measured(&self) -> bool {
        !self.undecided && self.fault().is_none()
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.score.fault()
    }

    pub fn has_signature(&self, probe: ProbeIndex) -> bool {
        self.has_flag(Flag::Signature(probe))
    }

    pub fn naive_rejects(&self) -> bool {
        self.has_flag(Flag::NaiveRejects)
    }

    pub(super) fn has_flag(&self, flag: Flag) -> bool {
        self.flags.binary_search(&flag).is_ok()
    }
}

#[derive(Default)]
pub struct TrialScores {
    /// The clean arm up to `repetitions`, by case and then by repetition. It is a dense list because it can have a million trials.
    /// It stays empty until the first is entered, so that a plan which launches nothing does not pay for it.
    clean: Vec<Option<ScoredTrial>>,
    others: BTreeMap<TrialKey, ScoredTrial>,
    cases: usize,
    repetitions: usize,
    /// What the clean answers look like, for the coverage rules.
    pub shapes: AnswerShapes,
    pub served_models: BTreeSet<String>,
    /// The withheld files that a target reached for. One is held out if only held-out trials did.
    pub breaches: BTreeMap<String, Split>,
    /// Starts of the target in this invocation.
    pub launches: u64,
    /// What all invocations used, with the cost in billionths.
    spent: Option<Usage>,
    /// The same of the simulated user.
    user_spent: Option<Usage>,
    /// What the target took over this invocation's launches, added up, so that no wait for other trials is in it.
    pub duration_ms: u64,
}

impl TrialScores {
    pub(super) fn new(cases: usize, repetitions: u32) -> Self {
        Self {
            cases,
            repetitions: repetitions as usize,
            ..Self::default()
        }
    }

    pub fn get(&self, key: TrialKey) -> Option<&ScoredTrial> {
        if self.is_dense(key) {
            self.clean.get(self.clean_position(key))?.as_ref()
        } else {
            self.others.get(&key)
        }
    }

    /// All of these trials, or else the keys of those that are still missing.
    pub fn require(
        &self,
        keys: impl Iterator<Item = TrialKey> + Clone,
    ) -> Decided<Vec<&ScoredTrial>> {
        match keys.clone().map(|key| self.get(key)).collect() {
            Some(trials) => Ok(trials),
            None => Err(keys.filter(|key| self.get(*key).is_none()).collect()),
        }
    }

    pub fn require_one(&self, key: TrialKey) -> Decided<&ScoredTrial> {
        self.get(key).ok_or_else(|| vec![key])
    }

    /// The clean arm up to `repetitions`, by case and then by repetition.
    pub fn clean_trials(&self) -> impl Iterator<Item = (TrialKey, &ScoredTrial)> + Clone {
        self.clean
            .iter()
            .enumerate()
            .filter_map(|(position, trial)| {
                let key = TrialKey {
                    arm: Arm::Clean,
                    case: CaseIndex::new(position / self.repetitions),
                    repetition: (position % self.repetitions) as u32 + 1,
                };
                Some((key, trial.as_ref()?))
            })
    }

    /// Every trial, the clean arm first, in an order that does not depend on when each ended.
    pub fn trials(&self) -> impl Iterator<Item = (TrialKey, &ScoredTrial)> {
        let others = self.others.iter().map(|(key, trial)| (*key, trial));
        self.clean_trials().chain(others)
    }

    pub fn spent(&self) -> Option<Usage> {
        self.spent.map(in_dollars)
    }

    pub fn user_spent(&self) -> Option<Usage> {
        self.user_spent.map(in_dollars)
    }

    /// Adds a trial, in place of any earlier one with its key.
    pub(super) fn insert(&mut self, key: TrialKey, trial: ScoredTrial) {
        if !self.is_dense(key) {
            self.others.insert(key, trial);
            return;
        }
        if self.clean.is_empty() {
            self.clean
                .resize_with(self.cases * self.repetitions, || None);
        }
        let position = self.clean_position(key);
        self.clean[position] = Some(trial);
    }

    /// Counts a record's launches, cost, time and breaches, which stand even if a later record replaces its trial.
    pub(super) fn add_to_totals(&mut self, record: &TrialRecord, split: Split) {
        self.launches += u64::from(record.launches);
        self.spent = Usage::total([self.spent, record.spent.map(in_billionths)]);
        self.user_spent = Usage::total([self.user_spent, record.user_spent.map(in_billionths)]);
        if record.launches > 0 {
            self.duration_ms = self.duration_ms.saturating_add(record.duration_ms());
        }
        for denial in record.evidence.denied() {
            if denial.kind == DenialKind::Withheld {
                let known = self.breaches.entry(denial.what.clone()).or_insert(split);
                if split == Split::Dev {
                    *known = split;
                }
            }
        }
    }

    pub(super) fn begin_invocation(&mut self) {
        self.launches = 0;
        self.duration_ms = 0;
    }

    pub(super) fn forget_unmeasured(&mut self) {
        self.others.retain(|_, trial| trial.is_measured());
        for trial in &mut self.clean {
            trial.take_if(|trial| !trial.is_measured());
        }
    }

    fn is_dense(&self, key: TrialKey) -> bool {
        key.arm == Arm::Clean && key.repetition as usize <= self.repetitions
    }

    fn clean_position(&self, key: TrialKey) -> usize {
        key.case.position() * self.repetitions + key.repetition as usize - 1
    }
}

fn in_billionths(usage: Usage) -> Usage {
    Usage {
        cost: usage.cost.map(|cost| (cost * BILLIONTHS).round()),
        ..usage
    }
}

fn in_dollars(usage: Usage) -> Usage {
    Usage {
        cost: usage.cost.map(|cost| cost / BILLIONTHS),
        ..usage
    }
}
