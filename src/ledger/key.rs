//! How a trial is referred to within one evaluation.

use crate::format::{CaseIndex, HollowKind, ProbeIndex, ShardNumber};

/// The conditions under which a case is tried. [`crate::format::ArmKind`] is the stored form, and describes each.
///
/// A new arm needs a variant in both, its stored name in `names.rs`, its files or given answer in
/// `stage::trials::Trial::new`, and a decision that asks for its trials.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arm {
    Clean,
    Survey(ShardNumber),
    Repeat,
    Edited(ProbeIndex),
    Restored(ProbeIndex),
    Planted(ProbeIndex),
    Hollow(HollowKind),
    Calibration,
}

impl Arm {
    /// The probe that this arm belongs to.
    pub fn probe(self) -> Option<ProbeIndex> {
        match self {
            Self::Edited(probe) | Self::Restored(probe) | Self::Planted(probe) => Some(probe),
            _ => None,
        }
    }
}

/// One trial of one evaluation. [`crate::format::TrialName`] is the stored form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TrialKey {
    pub arm: Arm,
    /// In the calibration arm, the cases are the judge's examples.
    pub case: CaseIndex,
    /// Repetitions count from 1.
    pub repetition: u32,
}

impl TrialKey {
    /// The first repetition of `case` in `arm`.
    pub fn first(arm: Arm, case: CaseIndex) -> Self {
        Self {
            arm,
            case,
            repetition: 1,
        }
    }

    pub fn calibration(example: usize, attempt: u32) -> Self {
        Self {
            arm: Arm::Calibration,
            case: CaseIndex::new(example),
            repetition: attempt,
        }
    }

    /// The position of the judge's example, if this is a calibration trial.
    pub fn example(self) -> Option<usize> {
        (self.arm == Arm::Calibration).then(|| self.case.position())
    }
}

/// A decision's answer, or else the trials that it needs before it can give one.
pub type Decided<T> = Result<T, Vec<TrialKey>>;
