//! The search for one probe's witness, where each leg has a set number of trials.
//!
//! A failure with the defect planted proves little by itself: the case may fail anyway, or the target may be noisy. A
//! witness must therefore pass three legs: sound when clean, wrong when edited, and sound again when restored. Launches
//! are dear, so the search spends them in this order:
//!
//! 1. It takes the clean trials of all candidates, which the run needs anyway, and keeps the cases that mostly passed.
//!    Those that opened the defect's file come first.
//! 2. It gives each one launch with the defect. Only if the defect shows does it pay for the rest of that leg.
//! 3. A case that never went wrong clean, and always does edited, is tried restored at once. If it recovers, it is
//!    the witness. A case that goes wrong less clearly is a suspect, and the search goes on.
//! 4. With no such witness, the best suspect is tried restored.
//! 5. Failing that, it works out why there is none. Above all, a case whose answer changed while every oracle held
//!    shows that the evaluation misses the defect.
//!
//! The search keeps no state. It starts from the top whenever it is asked, and stops at the first trial that it lacks,
//! so its outcome cannot depend on the order in which trials end.

use std::cmp::Reverse;

use super::{ProbeTrials, Qualification, survey_trials};
use crate::{
    format::{CaseIndex, result::Unqualified},
    ledger::{Arm, Decided, ScoredTrial, TrialKey},
};

/// After this many misses the search asks for one more case at a time, and so wastes at most an eighth of its launches.
const MISSES_PER_EXTRA_TRY: usize = 8;

pub fn run(trials: &ProbeTrials) -> Decided<Qualification> {
    WitnessSearch::new(trials).run()
}

/// A case whose clean trials mostly passed.
struct UsableCase {
    case: CaseIndex,
    /// How many of them went wrong all the same.
    clean_wrong: usize,
    /// None of them opened the defect's file.
    unread: bool,
}

/// A case on which the defect showed, though not beyond doubt.
struct Suspect {
    case: CaseIndex,
    /// The oracles noticed in most of the edited trials.
    noticed: bool,
    /// How many more trials went wrong edited than clean.
    excess: usize,
}

/// One pass of the search, with what it has met so far short of a witness.
struct WitnessSearch<'a> {
    trials: &'a ProbeTrials<'a>,
    first_fault: Option<TrialKey>,
    /// Some trial may have opened the defect's file.
    file_opened: bool,
    /// Some case went wrong with the defect, and went on doing so without it.
    relapsed: bool,
    /// The suite's `setup` fails with the defect.
    breaks_setup: bool,
    /// The cases whose answer changed with the defect while every oracle held.
    changed: Vec<CaseIndex>,
    suspects: Vec<Suspect>,
}

impl<'a> WitnessSearch<'a> {
    fn new(trials: &'a ProbeTrials<'a>) -> Self {
        Self {
            trials,
            first_fault: None,
            file_opened: false,
            relapsed: false,
            breaks_setup: false,
            changed: Vec::new(),
            suspects: Vec::new(),
        }
    }

    fn run(mut self) -> Decided<Qualification> {
        let mut usable = self.usable_cases()?;
        let none_usable = usable.is_empty();
        if !self.trials.state.plan.rules().tries_unread_cases {
            usable.retain(|usable| !usable.unread);
        }
        if let Some(case) = self.find_clear_witness(&usable)? {
            return Ok(Qualification::Witness(case));
        }
        if self.breaks_setup {
            return Ok(Qualification::Unqualified(Unqualified::BreaksSetup));
        }
        // Of equals, the first is the likeliest.
        let best = self
            .suspects
            .iter()
            .min_by_key(|suspect| Reverse((suspect.noticed, suspect.excess)));
        if let Some(&Suspect { case, .. }) = best
            && self.recovers(case)?
        {
            return Ok(Qualification::Witness(case));
        }
        if let Some(key) = self.first_fault {
            return Ok(Qualification::Faulted(key));
        }
        if none_usable || self.relapsed {
            return Ok(Qualification::Unqualified(Unqualified::CleanFails));
        }
        self.explain_no_witness()
    }

    fn usable_cases(&mut self) -> Decided<Vec<UsableCase>> {
        let trials = self.trials;
        trials
            .scores
            .require(survey_trials(trials.state, trials.probe, trials.candidates))?;
        let mut usable = Vec::new();
        for &case in trials.candidates {
            let arm = trials.clean_arm(case);
            let unread = trials
                .measured(arm, case)
                .all(|trial| trials.left_unread(trial));
            self.file_opened |= !unread;
            if let Some(clean_wrong) = self.mostly_sound(arm, case)? {
                usable.push(UsableCase {
                    case,
                    clean_wrong,
                    unread,
                });
            }
        }
        usable.sort_by_key(|usable| usable.unread);
        Ok(usable)
    }

    /// Tries each case with the defect, until one is a witness beyond doubt.
    fn find_clear_witness(&mut self, usable: &[UsableCase]) -> Decided<Option<CaseIndex>> {
        let trials = self.trials;
        for (position, candidate) in usable.iter().enumerate() {
            let Some(first_try) = trials.first(trials.edited_arm(), candidate.case) else {
                let batch = usable[position..]
                    .iter()
                    .take((position / MISSES_PER_EXTRA_TRY).max(1));
                let keys = batch.map(|next| TrialKey::first(trials.edited_arm(), next.case));
                return Err(keys
                    .filter(|key| trials.scores.get(*key).is_none())
                    .collect());
            };
            // Every case has the same setup, so no other need be tried.
            if first_try.fault().is_some_and(|fault| fault.setup_failed) {
                self.breaks_setup = true;
                break;
            }
            if self.is_clear_witness(candidate, first_try)? {
                return Ok(Some(candidate.case));
            }
            // A build tool opens a source only once it has changed, so a case that left the file unread still gets a
            // try. On a live suite only one such case does.
            let still_unread = candidate.unread && trials.left_unread(first_try);
            if still_unread && trials.state.evaluation.live && !trials.probe.is_hollow() {
                break;
            }
        }
        Ok(None)
    }

    fn is_clear_witness(
        &mut self,
        candidate: &UsableCase,
        first_try: &ScoredTrial,
    ) -> Decided<bool> {
        let trials = self.trials;
        let case = candidate.case;
        if !first_try.is_measured() {
            self.note_fault(trials.edited_arm(), case);
            return Ok(false);
        }
        self.file_opened |= !trials.left_unread(first_try);
        if first_try.naive_rejects() {
            return Ok(false);
        }
        if !trials.shows_defect(first_try) {
            if trials.probe.signature.is_none() && self.differs_from_clean(case, first_try) {
                self.changed.push(case);
            }
            return Ok(false);
        }

        let edited = trials
            .scores
            .require(trials.leg(trials.edited_arm(), case))?;
        let shown = edited
            .iter()
            .filter(|trial| trials.shows_defect(trial))
            .count();
        let caught = edited
            .iter()
            .filter(|trial| trials.catches_defect(trial))
            .count();
        if caught == edited.len() && candidate.clean_wrong == 0 {
            return self.recovers(case);
        }
        if shown * 2 > edited.len() && shown > candidate.clean_wrong {
            self.suspects.push(Suspect {
                case,
                noticed: caught * 2 > edited.len(),
                excess: shown - candidate.clean_wrong,
            });
        } else {
            self.note_fault(trials.edited_arm(), case);
        }
        Ok(false)
    }

    fn differs_from_clean(&self, case: CaseIndex, edited: &ScoredTrial) -> bool {
        let trials = self.trials;
        let clean = trials.first(trials.clean_arm(case), case);
        trials.probe.is_hollow()
            || clean.is_some_and(|clean| clean.score.answer != edited.score.answer)
    }

    /// Whether the case is sound again without the defect. A hollow answer changed nothing that needs restoring.
    fn recovers(&mut self, case: CaseIndex) -> Decided<bool> {
        if self.trials.probe.is_hollow() {
            return Ok(true);
        }
        Ok(self
            .mostly_sound(self.trials.restored_arm(), case)?
            .is_some())
    }

    /// If most trials of this leg without the defect passed, how many of them went wrong.
    fn mostly_sound(&mut self, arm: Arm, case: CaseIndex) -> Decided<Option<usize>> {
        let trials = self.trials;
        let leg = trials.scores.require(trials.leg(arm, case))?;
        let wrong = leg
            .iter()
            .filter(|trial| trials.goes_wrong(trial) || trials.shows_defect(trial))
            .count();
        let faults = leg.iter().filter(|trial| !trial.is_measured()).count();
        if (wrong + faults) * 2 < leg.len() {
            return Ok(Some(wrong));
        }
        if wrong * 2 < leg.len() {
            // But for the faults, it might have been sound.
            self.note_fault(arm, case);
        } else if arm == trials.restored_arm() {
            self.relapsed = true;
        }
        Ok(None)
    }

    /// Remembers the leg's first fault, if it has one and no earlier leg did.
    fn note_fault(&mut self, arm: Arm, case: CaseIndex) {
        if self.first_fault.is_none() {
            let scores = self.trials.scores;
            let mut leg = self.trials.leg(arm, case);
            self.first_fault =
                leg.find(|key| scores.get(*key).is_some_and(|trial| !trial.is_measured()));
        }
    }

    /// No case showed the defect, and no fault hid it. Either the evaluation missed it, or there was nothing to see.
    fn explain_no_witness(&self) -> Decided<Qualification> {
        let is_hollow = self.trials.probe.is_hollow();
        let unnoticed = if is_hollow {
            self.changed
                .first()
                .map(|&case| Qualification::Unnoticed(case))
        } else {
            self.find_real_change()?
        };
        let reason = if self.file_opened || is_hollow {
            Unqualified::NoEffect
        } else {
            Unqualified::Unread
        };
        Ok(unnoticed.unwrap_or(Qualification::Unqualified(reason)))
    }

    /// A changed answer is the defect's doing only if the clean answer does not change by itself.
    fn find_real_change(&self) -> Decided<Option<Qualification>> {
        let trials = self.trials;
        // Another shard has the repetitions of its own cases, so this one makes its own. It asks for all at once, since
        // what it asks for must not depend on which of this shard's clean trials have come in.
        let repetitions = self
            .changed
            .iter()
            .flat_map(|&case| trials.state.repetitions(trials.clean_arm(case), case));
        trials
            .scores
            .require(repetitions.filter(|key| key.arm != Arm::Clean))?;

        if trials.state.evaluation.suite.repetitions > 1 {
            let steady = self
                .changed
                .iter()
                .find(|&&case| self.is_steady(case, None));
            return Ok(steady.map(|&case| Qualification::Unnoticed(case)));
        }
        // With one repetition, one more launch tells. A target that varies on one case is not asked about another.
        let Some(&case) = self.changed.first() else {
            return Ok(None);
        };
        let key = TrialKey::first(trials.restored_arm(), case);
        let again = trials.scores.require_one(key)?;
        if !again.is_measured() {
            return Ok(Some(Qualification::Faulted(key)));
        }
        Ok(self
            .is_steady(case, Some(again))
            .then_some(Qualification::Unnoticed(case)))
    }

    /// Whether the case's clean trials, and `restored`, all gave the same answer.
    fn is_steady(&self, case: CaseIndex, restored: Option<&ScoredTrial>) -> bool {
        let trials = self.trials;
        let clean = trials
            .state
            .repetitions(trials.clean_arm(case), case)
            .filter_map(|key| trials.scores.get(key));
        let measured = clean.chain(restored).filter(|trial| trial.is_measured());
        let answers: Vec<_> = measured.map(|trial| trial.score.answer).collect();
        answers.windows(2).all(|pair| pair[0] == pair[1])
    }
}
