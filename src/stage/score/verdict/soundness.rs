//! The checks of whether the scores can be believed at all.

use super::builder::VerdictBuilder;
use crate::{
    figures::figure,
    format::{
        Calibration, Conformance, FaultClass, HeldOutQuote, Split, Stage, Waivable,
        result::{Note, Verdict},
    },
    ledger::Ledger,
    stage::preflight::{HollowOutcome, WitnessCheck},
};

impl VerdictBuilder<'_> {
    pub(super) fn check_breaches(&mut self) {
        for (path, &split) in &self.scores.breaches {
            let message = format!("the target reached for the withheld file {path}");
            // The path can name a held-out case's own files.
            if split == Split::HeldOut {
                self.result.held_out.quotes.push(HeldOutQuote {
                    text: message.clone(),
                    stand_in: "the target reached for a withheld file on a held-out case".into(),
                });
            }
            self.add(Verdict::Invalid, message);
        }
    }

    /// Takes preflight's steps in its order, and returns whether the scores can be believed.
    pub(super) fn check_preflight(&mut self, ledger: &Ledger) -> bool {
        if !self.state.plan.does_shared_work() {
            return self.check_solutions();
        }
        self.check_calibration(ledger) && self.check_solutions() && self.check_witnesses()
    }

    fn check_solutions(&mut self) -> bool {
        let all_pass = self.preflight.solutions_pass(self.scores) == Ok(true);
        // A `verify` fault is a reason by itself.
        if !all_pass && !self.result.faults.contains_key(&FaultClass::Verify) {
            self.add_unmeasured("the solutions could not be tried");
        }
        all_pass
    }

    /// Returns whether the judge, if there is one, can be believed.
    fn check_calibration(&mut self, ledger: &Ledger) -> bool {
        let decision = match self.preflight.calibration(ledger, self.scores) {
            Ok(None) => return true,
            Ok(Some(calibration)) => {
                if calibration.decision == Conformance::DoesNotMeet {
                    self.add(Verdict::Weak, describe_miscalibration(&calibration));
                }
                self.result.calibration.insert(calibration).decision
            }
            Err(_) => Conformance::Unmeasured,
        };
        if decision == Conformance::Unmeasured {
            self.add_unmeasured("the judge could not be calibrated");
        }
        decision == Conformance::Meets
    }

    /// Returns whether the input is seen to reach the target.
    fn check_witnesses(&mut self) -> bool {
        match self.preflight.check_witnesses(self.scores) {
            Ok(WitnessCheck::Sound) => return true,
            Ok(WitnessCheck::Failed(message)) => self.add(Verdict::Invalid, message),
            Ok(WitnessCheck::Unmeasured) | Err(_) => {
                self.add_unmeasured("the witnesses could not be tried")
            }
        }
        false
    }

    pub(super) fn check_verify_programs(&mut self) {
        if let Some(fault) = &self.result.first_fault
            && fault.class == FaultClass::Verify
        {
            self.add(Verdict::Weak, fault.message.clone());
        }
    }

    pub(super) fn check_hollow_answers(&mut self) {
        let evaluation = self.state.evaluation;
        let due = if self.state.plan.request.reaches(Stage::Preflight) {
            self.preflight.hollow_answers_due()
        } else {
            Vec::new()
        };
        let mut accepted = Vec::new();
        let mut untested = Vec::new();
        let mut faulted = false;
        for answer in &evaluation.hollow {
            let description = answer.kind.describe();
            if answer.accepted {
                accepted.push(description);
            } else if !due.contains(&answer.kind) {
                untested.push(description);
            } else {
                match self.preflight.try_hollow_answer(self.scores, answer.kind) {
                    Ok(HollowOutcome::Accepted) => accepted.push(description),
                    Ok(HollowOutcome::Rejected) => {}
                    Ok(HollowOutcome::Unmeasured) | Err(_) => faulted = true,
                }
            }
        }
        let is_waived = evaluation
            .waiver(Waivable::Concern(Note::HOLLOW_ANSWER))
            .is_some();
        if !accepted.is_empty() {
            let message = format!(
                "the suite accepts {}: add an oracle that only real work can meet",
                accepted.join(", and ")
            );
            self.result
                .concerns
                .push(Note::new(Note::HOLLOW_ANSWER, &message));
            if !is_waived {
                self.add(Verdict::Weak, message);
            }
        } else if faulted && self.believable && !is_waived && self.result.trials.completed > 0 {
            self.add_unmeasured("the hollow answers could not be tried");
        } else if !untested.is_empty() {
            let message = format!(
                "only a judge or a program can reject {}; a whole run tests that",
                untested.join(", or ")
            );
            self.result
                .hints
                .push(Note::new("hollow-untested", message));
        }
    }
}

fn describe_miscalibration(calibration: &Calibration) -> String {
    let basis = calibration.basis.clone().unwrap_or_else(|| {
        let agreement = figure(
            calibration.agreement.unwrap_or(0.0),
            Some(calibration.min_agreement),
        );
        format!(
            "it agrees with {agreement} of the labels, and needs {}",
            calibration.min_agreement
        )
    });
    format!("the judge is out of calibration: {basis}")
}
