//! One suite on one runner: its part of the plan, and its trials so far.

use std::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::{Arm, ScoredTrial, TrialKey, TrialScores, names::TrialNames, scoring::ArmScorer};
use crate::{
    format::{
        Case, CaseIndex, Contract, Evaluation, Evidence, Oracle, Plan, PlannedProbe, Probe,
        ProbeIndex, RunnerIdentity, ShardNumber, Split, TrialName, TrialRecord,
    },
    oracle::Scorer,
    store::LogOffset,
};

/// It is shared between the threads that run trials.
pub struct EvaluationState<'p> {
    pub plan: &'p Plan,
    pub evaluation: &'p Evaluation,
    pub contract: &'p Contract,
    pub scorer: Scorer<'p>,
    names: TrialNames<'p>,
    arm_scorer: ArmScorer<'p>,
    scores: RwLock<TrialScores>,
}

impl<'p> EvaluationState<'p> {
    pub(super) fn new(plan: &'p Plan, evaluation: &'p Evaluation) -> Self {
        let contract = plan.contract(evaluation);
        Self {
            plan,
            evaluation,
            contract,
            scorer: Scorer::new(&evaluation.suite, contract),
            names: TrialNames::new(evaluation, contract),
            arm_scorer: ArmScorer::new(&plan.request, evaluation, contract),
            scores: RwLock::new(TrialScores::new(
                contract.cases.len(),
                evaluation.suite.repetitions,
            )),
        }
    }

    /// The trials so far. No trial can be entered while this is held.
    pub fn scores(&self) -> RwLockReadGuard<'_, TrialScores> {
        self.scores.read().expect("entering a trial does not panic")
    }

    pub(super) fn scores_mut(&self) -> RwLockWriteGuard<'_, TrialScores> {
        self.scores
            .write()
            .expect("entering a trial does not panic")
    }

    pub fn case(&self, index: CaseIndex) -> &'p Case {
        self.contract.case(index)
    }

    pub fn probe(&self, index: ProbeIndex) -> &'p Probe {
        self.contract.probe(index)
    }

    pub fn find_case(&self, id: &str) -> Option<CaseIndex> {
        self.names.find_case(id)
    }

    pub fn find_probe(&self, id: &str) -> Option<ProbeIndex> {
        self.names.find_probe(id)
    }

    pub fn name(&self, key: TrialKey) -> TrialName {
        self.names.name(key)
    }

    pub(super) fn key(&self, name: &TrialName) -> Option<TrialKey> {
        self.names.key(name)
    }

    /// The selected cases that this run, or this shard, scores.
    pub fn own_cases(&self) -> impl Iterator<Item = CaseIndex> + Clone {
        self.evaluation
            .cases
            .iter()
            .copied()
            .filter(|&case| self.plan.owns(&self.case(case).id))
    }

    /// The selected probes that this run, or this shard, decides.
    pub fn own_probes(&self) -> impl Iterator<Item = &'p PlannedProbe> {
        self.evaluation
            .probes
            .iter()
            .filter(|planned| self.plan.owns(&self.probe(planned.index).id))
    }

    /// The arm in which `shard` sees a case without a defect. Another shard's case it must launch for itself.
    pub fn clean_arm(&self, case: CaseIndex, shard: ShardNumber) -> Arm {
        if self.plan.owner(&self.case(case).id) == shard {
            Arm::Clean
        } else {
            Arm::Survey(shard)
        }
    }

    /// A clean trial, and then its twin in the second arm if there is one. Any other trial has no twin.
    pub fn in_compared_arms(
        &self,
        key: TrialKey,
    ) -> impl Iterator<Item = TrialKey> + Clone + use<> {
        let has_twin = key.arm == Arm::Clean && self.evaluation.suite.against.is_some();
        let twin = TrialKey {
            arm: Arm::Against,
            ..key
        };
        [key].into_iter().chain(has_twin.then_some(twin))
    }

    /// The trials that `case` gets in `arm` whatever their results.
    pub fn repetitions(
        &self,
        arm: Arm,
        case: CaseIndex,
    ) -> impl Iterator<Item = TrialKey> + Clone + use<> {
        TrialKey::up_to(arm, case, self.evaluation.suite.repetitions)
    }

    /// The runner that answers in `arm`.
    pub fn runner(&self, arm: Arm) -> &'p RunnerIdentity {
        let named = match arm {
            Arm::Edited(probe) | Arm::Planted(probe) => self.probe(probe).runner(),
            _ => None,
        };
        let mut others = self.evaluation.probe_runners.iter();
        let other = others.find(|runner| Some(&runner.name) == named);
        other.unwrap_or(&self.evaluation.runner)
    }

    pub fn is_held_out(&self, key: TrialKey) -> bool {
        self.split(key) == Split::HeldOut
    }

    /// A probe is tried only on cases of its own split, so the case decides.
    pub fn split(&self, key: TrialKey) -> Split {
        match key.arm {
            Arm::Calibration => Split::Dev,
            _ => self.case(key.case).split,
        }
    }

    /// Whether the trial opened one of a probe's files, or `None` if that is not known.
    pub fn opened(&self, trial: &ScoredTrial, probe: &PlannedProbe) -> Option<bool> {
        self.arm_scorer.opened(trial, &probe.files)
    }

    /// The oracles of the arm's probe, which are checked beside the case's own.
    pub fn probe_oracles(&self, arm: Arm) -> Vec<&'p Oracle> {
        let oracles = self.arm_scorer.probe_oracles(arm);
        oracles.signature.into_iter().chain(oracles.naive).collect()
    }

    pub fn hollow_scorer(&self) -> Scorer<'_> {
        self.arm_scorer.hollow_scorer()
    }

    /// Scores a trial without entering it. It takes no lock, so trials can be scored in parallel.
    pub fn score(&self, key: TrialKey, evidence: &Evidence) -> ScoredTrial {
        self.arm_scorer.score(&self.scorer, key, evidence)
    }

    /// Enters a trial whose record is in the log at `offset`.
    pub fn enter(
        &self,
        key: TrialKey,
        mut trial: ScoredTrial,
        record: &TrialRecord,
        offset: LogOffset,
    ) {
        trial.offset = offset;
        trial.reused = record.reused.is_some();
        trial.duration_ms = record.duration_ms();
        let mut scores = self.scores_mut();
        scores.add_to_totals(record, self.split(key));
        if key.arm == Arm::Clean
            && trial.is_measured()
            && let Evidence::Observed(observation) = &record.evidence
        {
            scores.served_models.extend(
                observation
                    .turns
                    .iter()
                    .filter_map(|turn| turn.model.clone()),
            );
            // Hints quote what they saw, so they see nothing that is held out.
            if !self.is_held_out(key) {
                scores.shapes.add(self.case(key.case), observation);
            }
        }
        scores.insert(key, trial);
    }
}
