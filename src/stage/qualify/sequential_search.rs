//! The search for one probe's witness on a noisy target, where the evidence decides how many trials each case gets.
//!
//! It goes through the cases up to three times. Each pass gives a case one launch with the defect. Once a case has gone
//! wrong, it gets fresh trials for as long as it stays promising: first with the defect, and if that keeps going wrong,
//! on both arms in turn. It is the witness as soon as no one rate could explain both arms.
//!
//! Like the fixed search, it keeps no state, and stops at the first trial that it lacks.

use super::{Confirmation, ProbeTrials, Qualification, survey_trials};
use crate::{
    digest::Digest,
    format::{CaseIndex, Evaluation, result::Unqualified},
    ledger::{Arm, Decided, ScoredTrial, TrialKey},
    oracle::sequential::{Count, DefectEvidence},
};

/// For each pass, the promise under which a case that has gone wrong is set aside. The first leaves a doubtful case
/// early, since untried ones are a better bet.
const PROMISE_BY_PASS: [f64; 3] = [1.0, LEAST_PROMISE, LEAST_PROMISE];
const LEAST_PROMISE: f64 = 0.2;
/// The proof that the first suspect needs. Each later one needs as much again, so that many noisy cases do not add up
/// to a catch.
const PROOF: f64 = 150.0;
/// At the limit, this share of the proof is enough for a catch that is too close to call.
const LEANING: f64 = 0.1;
/// Noise seldom makes this many trials go wrong, so only then is the other arm paid for.
const WRONG_BEFORE_RESTORING: u32 = 4;
/// After this many launches the search screens one more case at a time.
const LAUNCHES_PER_EXTRA_TRY: usize = 24;

/// The search gives up here. That leaves room for every pass, and for two suspects that go to the limit.
pub fn most_launches(evaluation: &Evaluation, candidates: usize) -> usize {
    let per_suspect = 2 * evaluation.max_repetitions() as usize;
    let for_all = candidates * (PROMISE_BY_PASS.len() + per_suspect);
    for_all.min(candidates * (PROMISE_BY_PASS.len() + 2) + 2 * per_suspect)
}

pub fn run(trials: &ProbeTrials) -> Decided<Qualification> {
    trials
        .scores
        .require(survey_trials(trials.state, trials.probe, trials.candidates))?;
    let mut search = SequentialSearch {
        trials,
        launches: 0,
        suspects: 0,
        first_fault: None,
        file_opened: false,
        breaks_setup: false,
        leaning: None,
    };
    let mut cases = search.usable_cases();
    let has_sound_case = cases.iter().any(|case| case.clean.hits < case.clean.of);
    if !trials.state.plan.rules().tries_unread_cases {
        cases.retain(|case| !case.unread);
    }
    // A target that has not been seen to fail by chance needs no third look.
    let is_noisy = cases.iter().any(|case| case.clean.hits > 0);
    for pass in 0..if is_noisy { 3 } else { 2 } {
        if let Some(confirmation) = search.pass(&mut cases, pass)? {
            return Ok(Qualification::Confirmed(confirmation));
        }
        if search.breaks_setup {
            return Ok(Qualification::Unqualified(Unqualified::BreaksSetup));
        }
    }
    if let Some(confirmation) = search.leaning {
        return Ok(Qualification::Confirmed(confirmation));
    }
    if let Some(key) = search.first_fault {
        return Ok(Qualification::Faulted(key));
    }
    if !has_sound_case || cases.iter().any(CaseTrail::has_relapsed) {
        return Ok(Qualification::Unqualified(Unqualified::CleanFails));
    }
    search.explain_no_witness(&cases)
}

/// What is counted in a case's trials.
#[derive(Clone, Copy)]
enum Symptom {
    /// The oracles catch the defect.
    Caught,
    /// The probe's `signature` holds.
    Signature,
    /// The answer is not this one, which every clean trial gave.
    OtherThan(Digest),
}

/// One case's trials as far as the search has read them. Each count is of those that had the symptom.
#[derive(Clone)]
struct CaseTrail {
    case: CaseIndex,
    symptom: Symptom,
    clean: Count,
    /// The trials with the defect up to the first with the symptom, and then the fresh ones.
    edited: Count,
    planted: Count,
    restored: Count,
    /// No clean trial opened the defect's file.
    unread: bool,
    /// It gets no more trials.
    closed: bool,
    /// Its place among the cases that were tried restored, from 1.
    rank: u32,
}

impl CaseTrail {
    fn evidence(&self) -> DefectEvidence {
        DefectEvidence {
            with: self.edited.plus(self.planted),
            without: self.clean.plus(self.restored),
        }
    }

    fn is_due_screening(&self, pass: usize) -> bool {
        !self.closed && self.edited.hits == 0 && self.edited.of as usize <= pass
    }

    fn has_relapsed(&self) -> bool {
        self.restored.of > 1 && self.restored.hits == self.restored.of
    }

    /// The share that it has of the proof that it needs.
    fn progress(&self) -> f64 {
        self.evidence().proof() / (PROOF * f64::from(self.rank.max(1)))
    }

    fn confirmation(&self, too_close: bool) -> Confirmation {
        Confirmation {
            case: self.case,
            planted: self.planted,
            restored: self.restored,
            too_close,
        }
    }
}

struct SequentialSearch<'a> {
    trials: &'a ProbeTrials<'a>,
    /// The trials that it has read, beyond the clean ones.
    launches: usize,
    /// How many cases have been tried restored.
    suspects: u32,
    first_fault: Option<TrialKey>,
    /// Some trial may have opened the defect's file.
    file_opened: bool,
    /// The suite's `setup` fails with the defect.
    breaks_setup: bool,
    /// The first case that leaned towards a catch when it reached the limit.
    leaning: Option<Confirmation>,
}

impl SequentialSearch<'_> {
    /// The cases whose clean trials leave room for a defect to show. Those that opened its file come first, and of
    /// those the ones that mostly passed.
    fn usable_cases(&mut self) -> Vec<CaseTrail> {
        let trials = self.trials;
        let mut usable = Vec::new();
        for &case in trials.candidates {
            let trail = self.trail(case, Symptom::Caught);
            self.file_opened |= !trail.unread;
            if trail.clean.of < trials.state.evaluation.suite.repetitions {
                let mut keys = trials.leg(trials.clean_arm(case), case);
                let fault =
                    keys.find(|&key| !trials.scores.get(key).is_some_and(ScoredTrial::is_measured));
                self.first_fault = self.first_fault.or(fault);
            }
            if trail.clean.of > 0 && trail.evidence().promise() >= LEAST_PROMISE {
                usable.push(trail);
            }
        }
        usable.sort_by_key(|trail| (trail.unread, trail.clean.rate() >= 0.5));
        usable
    }

    fn trail(&self, case: CaseIndex, symptom: Symptom) -> CaseTrail {
        let trials = self.trials;
        let arm = trials.clean_arm(case);
        let clean: Vec<_> = trials.measured(arm, case).collect();
        CaseTrail {
            case,
            symptom,
            clean: clean
                .iter()
                .map(|trial| self.has(symptom, arm, trial))
                .collect(),
            edited: Count::default(),
            planted: Count::default(),
            restored: Count::default(),
            unread: clean.iter().all(|trial| trials.left_unread(trial)),
            closed: false,
            rank: 0,
        }
    }

    fn has(&self, symptom: Symptom, arm: Arm, trial: &ScoredTrial) -> bool {
        let trials = self.trials;
        match symptom {
            Symptom::Caught if matches!(arm, Arm::Edited(_) | Arm::Planted(_)) => {
                trials.catches_defect(trial)
            }
            Symptom::Caught => trials.goes_wrong(trial) || trials.shows_defect(trial),
            Symptom::Signature => trials.shows_defect(trial),
            Symptom::OtherThan(answer) => trial.score.answer != answer,
        }
    }

    fn room(&self) -> usize {
        let most = most_launches(self.trials.state.evaluation, self.trials.candidates.len());
        most.saturating_sub(self.launches)
    }

    fn pass(&mut self, cases: &mut Vec<CaseTrail>, pass: usize) -> Decided<Option<Confirmation>> {
        for position in 0..cases.len() {
            if cases[position].is_due_screening(pass) && self.room() > 0 {
                self.require_screening(&cases[position..], pass)?;
                self.read_next(&mut cases[position], self.trials.edited_arm())?;
            }
            if let Some(confirmation) = self.pursue(&mut cases[position], PROMISE_BY_PASS[pass])? {
                return Ok(Some(confirmation));
            }
            // A build tool opens a source only once it has changed, so one case that left the file unread gets a try.
            // Every case has the same setup, so after that has failed no other need be tried.
            if self.breaks_setup || self.stays_unread(&cases[position]) {
                cases.truncate(position);
                break;
            }
        }
        Ok(None)
    }

    fn stays_unread(&self, trail: &CaseTrail) -> bool {
        let first_try = self.trials.first(self.trials.edited_arm(), trail.case);
        trail.unread && first_try.is_some_and(|trial| self.trials.left_unread(trial))
    }

    /// Asks for the next launch of the first of `cases`, and late in the search for some of those behind it too.
    fn require_screening(&self, cases: &[CaseTrail], pass: usize) -> Decided<()> {
        let due = cases.iter().filter(|trail| trail.is_due_screening(pass));
        let keys = due.map(|trail| TrialKey {
            arm: self.trials.edited_arm(),
            case: trail.case,
            repetition: trail.edited.of + 1,
        });
        if keys
            .clone()
            .next()
            .is_some_and(|key| self.trials.scores.get(key).is_some())
        {
            return Ok(());
        }
        let batch = (1 + self.launches / LAUNCHES_PER_EXTRA_TRY).min(self.room());
        Err(keys.take(batch).collect())
    }

    /// Gives fresh trials to a case that has shown the symptom, until it is confirmed, set aside or at the limit.
    fn pursue(
        &mut self,
        trail: &mut CaseTrail,
        least_promise: f64,
    ) -> Decided<Option<Confirmation>> {
        let evaluation = self.trials.state.evaluation;
        let least = evaluation.suite.repetitions;
        while !trail.closed && trail.edited.hits > 0 {
            let has_least = trail.planted.of >= least && trail.restored.of >= least;
            if has_least && trail.progress() >= 1.0 {
                return Ok(Some(trail.confirmation(false)));
            }
            if trail.evidence().promise() < least_promise {
                break;
            }
            let Some(arm) = self.next_arm(trail) else {
                trail.closed = true;
                if has_least && trail.progress() >= LEANING {
                    self.leaning.get_or_insert(trail.confirmation(true));
                }
                break;
            };
            self.read_next(trail, arm)?;
        }
        Ok(None)
    }

    /// The arm whose next trial says most. There is none at the limit.
    fn next_arm(&self, trail: &CaseTrail) -> Option<Arm> {
        let evaluation = self.trials.state.evaluation;
        let least = evaluation.suite.repetitions;
        let most = evaluation.max_repetitions();
        let DefectEvidence { with, without } = trail.evidence();
        let keeps_going_wrong =
            with.rate() > 0.5 && (with.hits >= WRONG_BEFORE_RESTORING || trail.planted.of == most);
        let is_restoreds_turn =
            trail.restored.of < least || without.of < with.of || trail.planted.of == most;
        if self.room() == 0 {
            None
        } else if keeps_going_wrong && is_restoreds_turn && trail.restored.of < most {
            Some(self.trials.restored_arm())
        } else {
            (trail.planted.of < most).then_some(Arm::Planted(self.trials.planned.index))
        }
    }

    /// Adds a case's next trial in `arm` to its counts. A fault closes the case.
    fn read_next(&mut self, trail: &mut CaseTrail, arm: Arm) -> Decided<()> {
        let trials = self.trials;
        let count = match arm {
            Arm::Edited(_) => &mut trail.edited,
            Arm::Planted(_) => &mut trail.planted,
            _ => &mut trail.restored,
        };
        let key = TrialKey {
            arm,
            case: trail.case,
            repetition: count.of + 1,
        };
        let trial = trials.scores.require_one(key)?;
        self.launches += 1;
        if !trial.is_measured() {
            self.breaks_setup |=
                arm == trials.edited_arm() && trial.fault().is_some_and(|fault| fault.setup_failed);
            self.first_fault.get_or_insert(key);
            trail.closed = true;
            return Ok(());
        }
        count.add(self.has(trail.symptom, arm, trial));
        self.file_opened |= !trials.left_unread(trial);
        if arm == trials.restored_arm() && trail.rank == 0 {
            self.suspects += 1;
            trail.rank = self.suspects;
        }
        Ok(())
    }

    /// No case went wrong with the defect. If one shows it all the same, and beyond chance, the evaluation misses it.
    fn explain_no_witness(&mut self, cases: &[CaseTrail]) -> Decided<Qualification> {
        let trials = self.trials;
        for tried in cases.iter().filter(|tried| tried.edited.of > 0) {
            let Some(symptom) = self.unnoticed_symptom(tried.case) else {
                continue;
            };
            let mut trail = self.trail(tried.case, symptom);
            self.read_next(&mut trail, trials.edited_arm())?;
            if self.pursue(&mut trail, PROMISE_BY_PASS[0])?.is_some() || self.leaning.is_some() {
                return Ok(Qualification::Unnoticed(tried.case));
            }
        }
        Ok(match self.first_fault {
            Some(key) => Qualification::Faulted(key),
            None if self.file_opened => Qualification::Unqualified(Unqualified::NoEffect),
            None => Qualification::Unqualified(Unqualified::Unread),
        })
    }

    /// The way in which a case's first trial with the defect showed it, though the oracles held.
    fn unnoticed_symptom(&self, case: CaseIndex) -> Option<Symptom> {
        let trials = self.trials;
        let first_try = trials.first(trials.edited_arm(), case)?;
        let mut symptom = Symptom::Signature;
        if trials.probe.signature.is_none() {
            let mut answers = trials
                .measured(trials.clean_arm(case), case)
                .map(|trial| trial.score.answer);
            let steady = answers.next()?;
            if answers.any(|answer| answer != steady) {
                return None;
            }
            symptom = Symptom::OtherThan(steady);
        }
        (!trials.goes_wrong(first_try) && self.has(symptom, trials.edited_arm(), first_try))
            .then_some(symptom)
    }
}
