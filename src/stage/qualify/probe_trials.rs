//! One probe's trials: which they are, and what each says about the defect.

use super::Candidates;
use crate::{
    format::{CaseIndex, Evaluation, PlannedProbe, Probe},
    ledger::{Arm, Decided, EvaluationState, ScoredTrial, TrialKey, TrialScores},
};

/// How many trials make a leg, which is one case in one arm of the search. Where the target is noisy that takes all
/// the repetitions; otherwise one decides.
pub fn trials_per_leg(evaluation: &Evaluation) -> usize {
    if evaluation.live {
        evaluation.suite.repetitions as usize
    } else {
        1
    }
}

/// The survey: the clean trials of `candidates`, which must be in before the search for this probe's witness begins.
pub fn survey_trials(
    state: &EvaluationState,
    probe: &Probe,
    candidates: &[CaseIndex],
) -> impl Iterator<Item = TrialKey> + Clone {
    let shard = state.plan.owner(&probe.id);
    candidates
        .iter()
        .flat_map(move |&case| leg(state, state.clean_arm(case, shard), case))
}

fn leg(
    state: &EvaluationState,
    arm: Arm,
    case: CaseIndex,
) -> impl Iterator<Item = TrialKey> + Clone + use<> {
    state
        .repetitions(arm, case)
        .take(trials_per_leg(state.evaluation))
}

/// A view of the trials so far, from one probe.
pub struct ProbeTrials<'a> {
    pub state: &'a EvaluationState<'a>,
    pub scores: &'a TrialScores,
    pub planned: &'a PlannedProbe,
    pub probe: &'a Probe,
    /// The cases that could witness the probe, the likeliest first.
    pub candidates: &'a [CaseIndex],
}

impl<'a> ProbeTrials<'a> {
    pub fn new(
        state: &'a EvaluationState<'a>,
        scores: &'a TrialScores,
        candidates: &'a Candidates,
        planned: &'a PlannedProbe,
    ) -> Self {
        Self {
            state,
            scores,
            planned,
            probe: state.probe(planned.index),
            candidates: candidates.of(planned.index),
        }
    }

    pub fn clean_arm(&self, case: CaseIndex) -> Arm {
        self.state
            .clean_arm(case, self.state.plan.owner(&self.probe.id))
    }

    pub fn edited_arm(&self) -> Arm {
        Arm::Edited(self.planned.index)
    }

    pub fn restored_arm(&self) -> Arm {
        Arm::Restored(self.planned.index)
    }

    pub fn leg(&self, arm: Arm, case: CaseIndex) -> impl Iterator<Item = TrialKey> + Clone + use<> {
        leg(self.state, arm, case)
    }

    /// Those of a leg's trials that are in, and are measured.
    pub fn measured(&self, arm: Arm, case: CaseIndex) -> impl Iterator<Item = &'a ScoredTrial> {
        self.leg(arm, case)
            .filter_map(|key| self.scores.get(key))
            .filter(|trial| trial.is_measured())
    }

    /// The trials of `case` in `arm`, from the first up to one that is not in.
    pub fn all(
        &self,
        arm: Arm,
        case: CaseIndex,
    ) -> impl Iterator<Item = &'a ScoredTrial> + use<'a> {
        let scores = self.scores;
        TrialKey::up_to(arm, case, u32::MAX).map_while(|key| scores.get(key))
    }

    /// The first repetition of `case` in `arm`, if it is in.
    pub fn first(&self, arm: Arm, case: CaseIndex) -> Option<&'a ScoredTrial> {
        self.scores.get(TrialKey::first(arm, case))
    }

    /// The trials that decide whether the defect is caught. Those that found the witness were picked for going wrong,
    /// so they would flatter the evaluation, and fresh ones vote.
    pub fn votes(&self, witness: CaseIndex) -> Decided<Vec<&'a ScoredTrial>> {
        self.scores.require(
            self.state
                .repetitions(Arm::Planted(self.planned.index), witness),
        )
    }

    /// Whether the evaluation's own oracles or metrics found something wrong with the trial.
    pub fn goes_wrong(&self, trial: &ScoredTrial) -> bool {
        trial.is_measured() && self.state.scorer.goes_wrong(&trial.score) == Some(true)
    }

    /// Whether the defect is there to be seen. With a `signature`, that can be known even if no oracle noticed.
    pub fn shows_defect(&self, trial: &ScoredTrial) -> bool {
        if self.probe.signature.is_some() {
            trial.is_measured() && trial.has_signature(self.planned.index)
        } else {
            self.goes_wrong(trial)
        }
    }

    /// A failure without the signature is no catch, and a fault never is.
    pub fn catches_defect(&self, trial: &ScoredTrial) -> bool {
        self.goes_wrong(trial) && self.shows_defect(trial)
    }

    /// Whether the trial is known not to have opened any file that the defect is in.
    pub fn left_unread(&self, trial: &ScoredTrial) -> bool {
        self.state.opened(trial, self.planned) == Some(false)
    }
}
