//! One evaluation's scored trials.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    format::Usage,
    oracle::{Outcome, Shapes, TrialScore},
    stage::hollow::HollowKind,
};

/// See [`crate::store::ArmKind`]. A probe is named by its index in the contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arm {
    Clean,
    Survey { shard: u32 },
    Repeat,
    Edited(u32),
    Restored(u32),
    Planted(u32),
    Hollow(HollowKind),
    Calibration,
}

impl Arm {
    pub fn probe(self) -> Option<u32> {
        match self {
            Self::Edited(probe) | Self::Restored(probe) | Self::Planted(probe) => Some(probe),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TrialKey {
    pub arm: Arm,
    /// Its index in the contract, or that of a calibration example.
    pub case: u32,
    pub repetition: u32,
}

/// The trials that a decision still needs.
pub type Needs = Vec<TrialKey>;

pub struct Entry {
    pub scored: TrialScore,
    /// In the log.
    pub offset: u64,
    pub reused: bool,
    /// False where the audit did not say what was opened.
    pub(super) audited: bool,
    /// A probe's `signature` or `naive` oracle got no answer.
    pub undecided: bool,
    pub(super) marks: Box<[Mark]>,
}

/// What probes need to know of a trial.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mark {
    /// An index into `Sheet::watched`.
    Opened(u32),
    Signature(u32),
    NaiveRejects,
}

impl Entry {
    pub fn is_measured(&self) -> bool {
        !self.undecided && !matches!(self.scored.outcome, Outcome::Fault(_))
    }

    pub fn has_signature(&self, probe: u32) -> bool {
        self.marks.binary_search(&Mark::Signature(probe)).is_ok()
    }

    pub fn naive_rejects(&self) -> bool {
        self.marks.contains(&Mark::NaiveRejects)
    }
}

/// One evaluation's entries and running totals.
#[derive(Default)]
pub struct Book {
    /// Dense, since there may be a great many: by case, then by repetition.
    pub(super) clean: Vec<Option<Entry>>,
    pub(super) others: BTreeMap<TrialKey, Entry>,
    pub(super) repetitions: u32,
    pub shapes: Shapes,
    pub served_models: BTreeSet<String>,
    /// Withheld files that a target reached for.
    pub breaches: BTreeSet<String>,
    pub launches: u64,
    /// Costs are in billionths, whose sum does not depend on their order.
    pub(super) spent: Option<Usage>,
    /// The first start and the last end in this invocation.
    pub span_ms: Option<(u64, u64)>,
}

impl Book {
    pub(super) fn slot(&self, key: TrialKey) -> usize {
        key.case as usize * self.repetitions as usize + key.repetition as usize - 1
    }

    pub fn get(&self, key: TrialKey) -> Option<&Entry> {
        if key.arm == Arm::Clean {
            self.clean.get(self.slot(key))?.as_ref()
        } else {
            self.others.get(&key)
        }
    }

    /// All of them, or those that are still missing.
    pub fn need(&self, keys: impl Iterator<Item = TrialKey> + Clone) -> Result<Vec<&Entry>, Needs> {
        let found = keys.clone().map(|key| self.get(key)).collect::<Option<_>>();
        found.ok_or_else(|| keys.filter(|key| self.get(*key).is_none()).collect())
    }

    /// In a fixed order, the clean arm first.
    pub fn entries(&self) -> impl Iterator<Item = (TrialKey, &Entry)> {
        let clean = (0u32..).zip(&self.clean).filter_map(|(slot, entry)| {
            let (case, repetition) = (slot / self.repetitions, slot % self.repetitions + 1);
            Some((
                TrialKey {
                    arm: Arm::Clean,
                    case,
                    repetition,
                },
                entry.as_ref()?,
            ))
        });
        clean.chain(self.others.iter().map(|(key, entry)| (*key, entry)))
    }

    pub fn spent(&self) -> Option<Usage> {
        self.spent.map(|usage| Usage {
            cost: usage.cost.map(|cost| cost / 1e9),
            ..usage
        })
    }
}
