//! How a trial is referred to within one evaluation.
//!
//! # Adding an arm
//!
//! 1. **Name it.** Add a variant to [`Arm`] and to `format::ArmKind`. The compiler then asks for its stored name in
//!    `names.rs`, its files in `stage/trials/trial.rs`, and the stage that it belongs to in `stage/preflight.rs`.
//! 2. **Have its trials run.** If the plan says which they are, as for the clean arm, add them to the DAG in
//!    `Graph::add_evaluation` in `run/graph.rs`. If they depend on earlier trials, write a decision that returns
//!    [`Decided`], as `stage/qualify/fixed_search.rs` does, and give it a node there and in `run/nodes.rs`.
//! 3. **Count them** in `run/forecast.rs`.
//! 4. **Score them** in `stage/score/verdict/`, into a new field of `SuiteResult`. `cases::measures` beside it gives
//!    the measures of any arm, and `cases::fault_counts` counts every arm's faults as the suite's. Scoring launches nothing.
//! 5. **Show the result** through `report/analysis/suites.rs`, and word the arm in `report/views/html/transcript.js`.

use crate::format::{CaseIndex, HollowKind, ProbeIndex, ShardNumber};

/// The conditions under which a case is tried. [`crate::format::ArmKind`] is the stored form, and describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arm {
    Clean,
    Against,
    Survey(ShardNumber),
    Repeat,
    Edited(ProbeIndex),
    Restored(ProbeIndex),
    Planted(ProbeIndex),
    Hollow(HollowKind),
    Solution,
    Calibration,
}

impl Arm {
    /// The probe that this arm belongs to.
    pub fn probe(self) -> Option<ProbeIndex> {
        match self {
            Self::Edited(probe) | Self::Restored(probe) | Self::Planted(probe) => Some(probe),
            Self::Clean
            | Self::Against
            | Self::Survey(_)
            | Self::Repeat
            | Self::Hollow(_)
            | Self::Solution
            | Self::Calibration => None,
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

    /// The first `count` repetitions of `case` in `arm`.
    pub fn up_to(arm: Arm, case: CaseIndex, count: u32) -> impl Iterator<Item = Self> + Clone {
        (1..=count).map(move |repetition| Self {
            arm,
            case,
            repetition,
        })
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
