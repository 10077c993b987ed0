//! Converts between the keys that trials have in memory and the names that they have in the log.
//!
//! Keys hold positions, which are small. Names hold ids, which still mean the same when a contract is reordered.

use std::sync::OnceLock;

use super::{Arm, TrialKey};
use crate::format::{
    ArmKind, CaseIndex, Contract, Evaluation, HollowKind, ProbeIndex, ShardNumber, TrialName,
};

pub struct TrialNames<'p> {
    evaluation: &'p Evaluation,
    contract: &'p Contract,
    /// The selected cases and probes, sorted by id on first use.
    cases_by_id: OnceLock<Vec<CaseIndex>>,
    probes_by_id: OnceLock<Vec<ProbeIndex>>,
}

impl<'p> TrialNames<'p> {
    pub fn new(evaluation: &'p Evaluation, contract: &'p Contract) -> Self {
        Self {
            evaluation,
            contract,
            cases_by_id: OnceLock::new(),
            probes_by_id: OnceLock::new(),
        }
    }

    /// The selected case with this id.
    pub fn find_case(&self, id: &str) -> Option<CaseIndex> {
        let selected = self.evaluation.cases.iter().copied();
        find_by_id(
            &self.cases_by_id,
            selected,
            |case| &self.contract.case(case).id,
            id,
        )
    }

    /// The selected probe with this id.
    pub fn find_probe(&self, id: &str) -> Option<ProbeIndex> {
        let selected = self.evaluation.probes.iter().map(|planned| planned.index);
        find_by_id(
            &self.probes_by_id,
            selected,
            |probe| &self.contract.probe(probe).id,
            id,
        )
    }

    pub fn name(&self, key: TrialKey) -> TrialName {
        let probe_id = key
            .arm
            .probe()
            .map(|probe| self.contract.probe(probe).id.clone());
        let (arm, of) = match key.arm {
            Arm::Clean => (ArmKind::Clean, None),
            Arm::Against => (ArmKind::Against, None),
            Arm::Survey(shard) => (ArmKind::Survey, Some(shard.0.to_string())),
            Arm::Repeat => (ArmKind::Repeat, None),
            Arm::Edited(_) => (ArmKind::Edited, probe_id),
            Arm::Restored(_) => (ArmKind::Restored, probe_id),
            Arm::Planted(_) => (ArmKind::Planted, probe_id),
            Arm::Hollow(kind) => (ArmKind::Hollow, Some(kind.to_string())),
            Arm::Solution => (ArmKind::Solution, None),
            Arm::Calibration => (ArmKind::Calibration, None),
        };
        let case = match key.example() {
            Some(example) => (example + 1).to_string(),
            None => self.contract.case(key.case).id.clone(),
        };
        TrialName {
            suite: self.evaluation.suite.id.clone(),
            runner: self.evaluation.runner.name.clone(),
            case,
            arm,
            of,
            repetition: key.repetition,
        }
    }

    /// `None` if the evaluation has no such trial.
    pub fn key(&self, name: &TrialName) -> Option<TrialKey> {
        let of = name.of.as_deref().unwrap_or_default();
        let arm = match name.arm {
            ArmKind::Clean => Arm::Clean,
            ArmKind::Against => Arm::Against,
            ArmKind::Survey => Arm::Survey(ShardNumber(of.parse().ok()?)),
            ArmKind::Repeat => Arm::Repeat,
            ArmKind::Edited => Arm::Edited(self.find_probe(of)?),
            ArmKind::Restored => Arm::Restored(self.find_probe(of)?),
            ArmKind::Planted => Arm::Planted(self.find_probe(of)?),
            ArmKind::Hollow => Arm::Hollow(
                HollowKind::ALL
                    .into_iter()
                    .find(|kind| kind.to_string() == of)?,
            ),
            ArmKind::Solution => Arm::Solution,
            ArmKind::Calibration => return self.calibration_key(name),
        };
        // A sequential search may screen a case more often than a low limit allows.
        let is_screening = name.arm == ArmKind::Edited && self.evaluation.is_sequential();
        let most = if is_screening {
            u32::MAX
        } else {
            self.evaluation.max_repetitions()
        };
        if !(1..=most).contains(&name.repetition) {
            return None;
        }
        Some(TrialKey {
            arm,
            case: self.find_case(&name.case)?,
            repetition: name.repetition,
        })
    }

    fn calibration_key(&self, name: &TrialName) -> Option<TrialKey> {
        let judge = self.contract.judge.as_ref()?;
        let example = name.case.parse::<usize>().ok()?.checked_sub(1)?;
        if example >= judge.calibration.len() || !(1..=judge.attempts).contains(&name.repetition) {
            return None;
        }
        Some(TrialKey::calibration(example, name.repetition))
    }
}

/// A binary search in `sorted`, which is filled from `all` on first use.
fn find_by_id<'a, I: Copy>(
    sorted: &OnceLock<Vec<I>>,
    all: impl Iterator<Item = I>,
    id_of: impl Fn(I) -> &'a str,
    id: &str,
) -> Option<I> {
    let sorted = sorted.get_or_init(|| {
        let mut indexes: Vec<_> = all.collect();
        indexes.sort_by_key(|index| id_of(*index));
        indexes
    });
    let position = sorted
        .binary_search_by_key(&id, |index| id_of(*index))
        .ok()?;
    Some(sorted[position])
}
