//! Stage 3: decides whether a suite's trials are worth launching.
//!
//! It calibrates the judge, tries the cases' solutions, sees the runner answer one case, and compares the answers to
//! the contract's `witnesses`. A broken environment then costs a few launches at most, not one for each trial. It also
//! tries the hollow answers that `check` could not reject without a judge or a program.

use crate::{
    format::{Calibration, CaseIndex, Conformance, FaultClass, HollowKind, Shard, Stage},
    ledger::{Arm, Decided, EvaluationState, Ledger, TrialKey, TrialScores, hollow_conformance},
};

/// How many cases must end in a fault, with none answered, for the others to be expected to share it.
const MOST_CASES_TRIED: usize = 3;

/// The preflight of one evaluation.
pub struct Preflight<'a> {
    state: &'a EvaluationState<'a>,
    /// The trials that show whether the runner works at all. Each is run only if those before it end in faults.
    first_trials: Vec<TrialKey>,
    /// One trial of each of the contract's two `witnesses`, and then the first again if the target is deterministic.
    witness_trials: Vec<TrialKey>,
}

/// What the contract's `witnesses` showed.
#[derive(Debug, PartialEq)]
pub enum WitnessCheck {
    /// They got different answers, or the contract has none.
    Sound,
    Unmeasured,
    /// The trials do not measure the target, for this reason.
    Failed(String),
}

/// What a suite makes of a hollow answer.
#[derive(Debug, PartialEq)]
pub enum HollowOutcome {
    Accepted,
    Rejected,
    /// A fault hid the outcome.
    Unmeasured,
}

impl<'a> Preflight<'a> {
    pub fn new(state: &'a EvaluationState<'a>) -> Self {
        let witnesses = selected_witnesses(state);
        Self {
            state,
            first_trials: first_trials(state, witnesses),
            witness_trials: witnesses
                .map(|cases| witness_trials(state, cases))
                .unwrap_or_default(),
        }
    }

    /// The stage itself: whether the evaluation's other trials should be launched.
    pub fn run(&self, ledger: &Ledger, scores: &TrialScores) -> Decided<bool> {
        let does_shared_work = self.state.plan.does_shared_work();
        if does_shared_work
            && let Some(calibration) = self.calibration(ledger, scores)?
            && calibration.decision != Conformance::Meets
        {
            return Ok(false);
        }
        if !self.solutions_pass(scores)? {
            return Ok(false);
        }
        // Where nothing is launched, one missing answer says nothing of the others.
        if self.state.evaluation.launches_target() && !self.runner_works(scores)? {
            return Ok(false);
        }
        if does_shared_work && self.check_witnesses(scores)? != WitnessCheck::Sound {
            return Ok(false);
        }
        // An accepted hollow answer makes the suite weak, but its trials still say whether the target fails.
        let mut needed = Vec::new();
        for kind in self.hollow_answers_due() {
            if let Err(trials) = self.try_hollow_answer(scores, kind) {
                needed.extend(trials);
            }
        }
        if needed.is_empty() {
            Ok(true)
        } else {
            Err(needed)
        }
    }

    /// Whether each case that has a `solution` passes its `verify` programs with it. A waived case need not.
    pub fn solutions_pass(&self, scores: &TrialScores) -> Decided<bool> {
        let state = self.state;
        let solved = state.own_cases().filter(|&index| {
            let case = state.case(index);
            case.solution.is_some() && !state.evaluation.waives_case(case)
        });
        let trials = scores.require(solved.map(|case| TrialKey::first(Arm::Solution, case)))?;
        Ok(trials.iter().all(|trial| trial.is_measured()))
    }

    /// Most faults may be one case's own, so they count only if other cases meet one too.
    fn runner_works(&self, scores: &TrialScores) -> Decided<bool> {
        for &key in &self.first_trials {
            let trial = scores.require_one(key)?;
            if trial.is_measured() {
                return Ok(true);
            }
            if trial
                .fault()
                .is_some_and(|fault| fault.is_shared || fault.class == FaultClass::Budget)
            {
                return Ok(false);
            }
        }
        Ok(self.first_trials.is_empty())
    }

    /// The one trial that a working runner needs in preflight.
    pub fn first_trial(&self) -> Option<TrialKey> {
        self.first_trials.first().copied()
    }

    pub fn witness_trials(&self) -> &[TrialKey] {
        &self.witness_trials
    }

    /// The stage that asks for a trial.
    pub fn stage_of(&self, key: TrialKey) -> Stage {
        if self.first_trial() == Some(key) || self.witness_trials.contains(&key) {
            return Stage::Preflight;
        }
        match key.arm {
            Arm::Repeat | Arm::Hollow(_) | Arm::Solution | Arm::Calibration => Stage::Preflight,
            Arm::Survey(_) | Arm::Edited(_) | Arm::Restored(_) => Stage::Qualify,
            Arm::Clean | Arm::Against | Arm::Planted(_) => Stage::Trials,
        }
    }

    /// How the judge did on its labelled examples. `None` if there are none.
    pub fn calibration(
        &self,
        ledger: &Ledger,
        scores: &TrialScores,
    ) -> Decided<Option<Calibration>> {
        let keys = self.calibration_trials();
        let Some(&first) = keys.first() else {
            return Ok(None);
        };
        // A judge that cannot be reached costs one call, not one for each example.
        if !scores.require_one(first)?.is_measured() {
            let nothing = self.state.scorer.calibration(&[]);
            return Ok(Some(Calibration {
                decision: Conformance::Unmeasured,
                ..nothing
            }));
        }
        let trials = scores.require(keys.iter().copied())?;
        let observations: Vec<_> = trials
            .into_iter()
            .map(|trial| ledger.observation(trial).unwrap_or_default())
            .collect();
        let judged: Vec<_> = keys
            .iter()
            .filter_map(|key| key.example())
            .zip(&observations)
            .collect();
        Ok(Some(self.state.scorer.calibration(&judged)))
    }

    fn calibration_trials(&self) -> Vec<TrialKey> {
        let mut keys = Vec::new();
        if let Some(judge) = &self.state.contract.judge {
            for example in 0..judge.calibration.len() {
                keys.extend(
                    (1..=judge.attempts).map(|attempt| TrialKey::calibration(example, attempt)),
                );
            }
        }
        keys
    }

    pub fn check_witnesses(&self, scores: &TrialScores) -> Decided<WitnessCheck> {
        let trials = scores.require(self.witness_trials.iter().copied())?;
        if !trials.iter().all(|trial| trial.is_measured()) {
            return Ok(WitnessCheck::Unmeasured);
        }
        let ids: Vec<_> = self
            .witness_trials
            .iter()
            .map(|key| &self.state.case(key.case).id)
            .collect();
        Ok(match trials[..] {
            [first, second, ..] if first.score.answer == second.score.answer => {
                WitnessCheck::Failed(format!(
                    "the witnesses `{}` and `{}` got the same answer, so the input may not be reaching the target",
                    ids[0], ids[1]
                ))
            }
            [first, _, again] if first.score.checks != again.score.checks => {
                WitnessCheck::Failed(format!(
                    "the witness `{}` got other oracle results when sent again, yet the suite is not live",
                    ids[0]
                ))
            }
            _ => WitnessCheck::Sound,
        })
    }

    /// The hollow answers that this run puts to a judge or a program. A partial run does not pay for that, and nor does
    /// a suite that is already known to accept one.
    pub fn hollow_answers_due(&self) -> Vec<HollowKind> {
        let evaluation = self.state.evaluation;
        let accepts_one = evaluation.hollow.iter().any(|answer| answer.accepted);
        if evaluation.partial || accepts_one || !self.state.plan.does_shared_work() {
            return Vec::new();
        }
        evaluation.hollow.iter().map(|answer| answer.kind).collect()
    }

    /// Each trial may cost a call to the judge, so it stops at the first cases that settle the outcome. It asks for one
    /// case at first, and then for half as many again as it has.
    pub fn try_hollow_answer(
        &self,
        scores: &TrialScores,
        kind: HollowKind,
    ) -> Decided<HollowOutcome> {
        let state = self.state;
        let gating = state
            .evaluation
            .cases
            .iter()
            .filter(|&&case| !state.evaluation.waives_case(state.case(case)));
        let keys: Vec<_> = gating
            .map(|&case| TrialKey::first(Arm::Hollow(kind), case))
            .collect();
        let so_far = keys
            .iter()
            .map(|key| scores.get(*key).map(|trial| &trial.score));
        let conformance = hollow_conformance(&state.hollow_scorer(), so_far);
        if conformance == Conformance::DoesNotMeet {
            return Ok(HollowOutcome::Rejected);
        }
        if keys
            .iter()
            .filter_map(|key| scores.get(*key))
            .any(|trial| trial.fault().is_some())
        {
            return Ok(HollowOutcome::Unmeasured);
        }
        if let Err(mut missing) = scores.require(keys.iter().copied()) {
            let tried = keys.len() - missing.len();
            missing.truncate(tried.div_ceil(2).max(1));
            return Err(missing);
        }
        if conformance == Conformance::Meets {
            Ok(HollowOutcome::Accepted)
        } else {
            Ok(HollowOutcome::Rejected)
        }
    }
}

/// The contract's pair of `witnesses`, if both are selected.
fn selected_witnesses(state: &EvaluationState) -> Option<[CaseIndex; 2]> {
    let [first, second] = state.contract.witnesses.as_ref()?;
    Some([state.find_case(first)?, state.find_case(second)?])
}

fn witness_trials(state: &EvaluationState, cases: [CaseIndex; 2]) -> Vec<TrialKey> {
    let mut keys =
        Vec::from(cases.map(|case| TrialKey::first(state.clean_arm(case, Shard::FIRST), case)));
    if !state.evaluation.live && state.evaluation.launches_target() {
        keys.push(TrialKey::first(Arm::Repeat, cases[0]));
    }
    keys
}

/// The first witness, and then the cases by id, so that the order of the cases cannot change a verdict.
/// A waived case is known to be in trouble, so it speaks for the runner only if no other can.
///
/// A shard begins with a case of its own. It stops only if those that a whole run would try end in faults too.
fn first_trials(state: &EvaluationState, witnesses: Option<[CaseIndex; 2]>) -> Vec<TrialKey> {
    let witness = witnesses.map(|[first, _]| first);
    let rank = |&index: &CaseIndex| {
        let case = state.case(index);
        (
            Some(index) != witness,
            state.evaluation.waives_case(case),
            &case.id,
        )
    };
    let Some(own) = state.own_cases().min_by_key(rank) else {
        return Vec::new();
    };
    let mut cases = state.evaluation.cases.clone();
    if cases.len() > MOST_CASES_TRIED {
        cases.select_nth_unstable_by_key(MOST_CASES_TRIED, rank);
        cases.truncate(MOST_CASES_TRIED);
    }
    cases.sort_by_key(rank);
    let mut keys = vec![TrialKey::first(Arm::Clean, own)];
    for case in cases.into_iter().filter(|&case| case != own) {
        let arm = match state.plan.request.shard {
            Some(shard) => state.clean_arm(case, shard.number()),
            None => Arm::Clean,
        };
        keys.push(TrialKey::first(arm, case));
    }
    keys
}
