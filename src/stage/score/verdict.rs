//! Decides a suite's verdict.
//!
//! Each check adds a reason for every way in which the suite falls short of `pass`, and the gravest reason is the
//! verdict. So no check needs to know of another, and a report can list everything that is wrong at once.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    against, cases,
    concerns::{self, Doubts},
    floors, trust,
};
use crate::{
    figures::figure,
    format::{
        ASSERTION_LIFT, Calibration, ChangeOutcome, Conformance, FaultClass, HeldOutQuote, LIFT,
        Measured, ProbeClass, Split, Stage, Waivable,
        result::{Note, ProbeState, Reason, SuiteResult, Unqualified, Verdict},
    },
    ledger::{Arm, EvaluationState, Ledger, TrialScores},
    oracle::Measures,
    stage::{
        preflight::{HollowOutcome, Preflight, WitnessCheck},
        trials::Sample,
    },
};

/// Fills in all that `result` concludes from its counts.
pub fn decide(
    ledger: &Ledger,
    state: &EvaluationState,
    scores: &TrialScores,
    sample: &Sample,
    result: &mut SuiteResult,
) {
    let plan = state.plan;
    let request = &plan.request;
    let is_whole_run = request.shard.is_none() && request.reaches(Stage::Aggregate);
    let mut verdict = VerdictBuilder {
        state,
        scores,
        sample,
        preflight: Preflight::new(state),
        result,
        believable: true,
    };

    if request.reaches(Stage::Preflight) {
        verdict.believable = verdict.check_preflight(ledger);
    }
    if plan.rules().judges_strength && request.reaches(Stage::Check) {
        verdict.add_doubts(concerns::of_contract(state, &verdict.result.requirements));
        verdict.check_hollow_answers();
    }
    verdict.check_breaches();
    verdict.check_verify_programs();

    let mut earned_trust = Conformance::Unmeasured;
    if request.shard.is_none() && request.reaches(Stage::Score) {
        let measures = cases::measures(state, scores, sample, |case| {
            sample.scores(scores, Arm::Clean, case)
        });
        if is_whole_run && verdict.believable {
            earned_trust = verdict.check_whole_run(&measures);
        }
        verdict.result.measures.extend(measures.values);
    }
    if !is_whole_run {
        verdict.say_why_unscored();
    }
    verdict.check_concerns();
    verdict.list_waivers();

    result.trust = trust::decide(result, earned_trust);
    result.reasons.sort_by_key(|reason| Reverse(reason.verdict));
    result.verdict = result
        .reasons
        .first()
        .map_or(Verdict::Pass, |reason| reason.verdict);
}

struct VerdictBuilder<'a> {
    state: &'a EvaluationState<'a>,
    scores: &'a TrialScores,
    sample: &'a Sample,
    preflight: Preflight<'a>,
    result: &'a mut SuiteResult,
    /// Whether preflight let the scores be believed. If not, the target is neither passed nor blamed.
    believable: bool,
}

impl VerdictBuilder<'_> {
    fn add(&mut self, verdict: Verdict, message: impl Into<String>) {
        self.result.reasons.push(Reason {
            verdict,
            message: message.into(),
        });
    }

    /// Adds an inconclusive reason, with the fault that is likeliest to be behind it.
    fn add_unmeasured(&mut self, what: &str) {
        let message = match &self.result.first_fault {
            Some(fault) => format!("{what}: {fault}"),
            None => what.to_owned(),
        };
        self.add(Verdict::Inconclusive, message);
    }

    fn add_doubts(&mut self, doubts: Doubts) {
        self.result.concerns.extend(doubts.concerns);
        self.result.hints.extend(doubts.hints);
        self.result.held_out.quotes.extend(doubts.held_out);
    }

    fn check_breaches(&mut self) {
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
    fn check_preflight(&mut self, ledger: &Ledger) -> bool {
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

    fn check_verify_programs(&mut self) {
        if let Some(fault) = &self.result.first_fault
            && fault.class == FaultClass::Verify
        {
            self.add(Verdict::Weak, fault.message.clone());
        }
    }

    fn check_hollow_answers(&mut self) {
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

    /// The checks that need every trial. Returns `Meets` if the catch rates are grounds for trust.
    fn check_whole_run(&mut self, measures: &Measures) -> Conformance {
        self.check_thresholds(measures.conformance, &measures.values);
        self.check_second_arm();
        self.add_doubts(concerns::of_close_calls(self.sample, &self.result.probes));
        let earned_trust = self.check_floors();
        self.check_canaries();
        if self.state.plan.rules().judges_strength {
            self.add_doubts(concerns::of_evidence(
                self.state,
                self.scores,
                self.sample,
                &self.result.probes,
            ));
        }
        earned_trust
    }

    fn check_thresholds(
        &mut self,
        conformance: Conformance,
        measures: &BTreeMap<String, Measured>,
    ) {
        if self.result.cases.iter().all(|case| case.waived) {
            // A waiver excuses a result, not the lack of any.
            if self.result.trials.completed == 0 {
                self.add_unmeasured("no trial was measured");
            }
            return;
        }
        self.result.target = conformance;
        let deciding = measures
            .iter()
            .filter(|(_, measured)| measured.decision == Some(conformance));
        let deciding: Vec<_> = deciding.collect();
        match conformance {
            Conformance::Meets => {}
            Conformance::DoesNotMeet => self.add_missed_thresholds(&deciding),
            Conformance::Unmeasured => self.add_open_thresholds(&deciding),
        }
    }

    fn add_missed_thresholds(&mut self, missed: &[(&String, &Measured)]) {
        for (name, measured) in missed {
            let value = measured.value.map(exact_digits).unwrap_or_default();
            let threshold = measured.threshold.as_deref().unwrap_or_default();
            self.add(
                Verdict::Fail,
                format!("{name} is {value}, and must be {threshold}"),
            );
        }
        if missed.is_empty() {
            self.add(Verdict::Fail, "a threshold is missed");
        }
    }

    fn add_open_thresholds(&mut self, open: &[(&String, &Measured)]) {
        let gating = self.result.cases.iter().filter(|case| !case.waived);
        let unmeasured: u32 = gating.map(|case| case.faults + case.skipped).sum();
        if unmeasured > 0 {
            self.add_unmeasured(&format!(
                "{unmeasured} of {} trials went unmeasured",
                self.result.trials.expected
            ));
            return;
        }
        let bases: Vec<_> = open
            .iter()
            .map(|(name, measured)| {
                format!(
                    "{name}: {}",
                    measured.basis.as_deref().unwrap_or("no value")
                )
            })
            .collect();
        self.add(
            Verdict::Inconclusive,
            format!("there is nothing to measure for {}", bases.join("; ")),
        );
    }

    fn check_second_arm(&mut self) {
        let suite = &self.state.evaluation.suite;
        let Some(what) = &suite.against else {
            if suite.lift.is_some() || suite.assertion_lift.is_some() {
                let message = "there is nothing to measure for lift: give the suite an `against`, or use `--against`";
                self.add(Verdict::Inconclusive, message);
                self.lower_target(Conformance::Unmeasured);
            }
            return;
        };
        let (result, unmeasured) = against::result(self.state, self.scores, self.sample, what);
        if result.outcome == ChangeOutcome::Worse {
            self.add(
                Verdict::Fail,
                format!("it does worse than {}", what.describe()),
            );
            self.lower_target(Conformance::DoesNotMeet);
        } else if unmeasured > 0 {
            self.add_unmeasured(&format!(
                "{unmeasured} trials of the two arms went unmeasured"
            ));
            self.lower_target(Conformance::Unmeasured);
        } else if let Some(basis) = &result.lift.basis {
            self.add(
                Verdict::Inconclusive,
                format!("there is nothing to measure for lift: {basis}"),
            );
            self.lower_target(Conformance::Unmeasured);
        }
        self.check_lift(LIFT, &result.lift);
        self.check_lift(ASSERTION_LIFT, &result.assertion_lift);
        if result.lift.basis.is_none()
            && result.assertion_lift.decision == Some(Conformance::Unmeasured)
        {
            self.add_open_thresholds(&[(&ASSERTION_LIFT.into(), &result.assertion_lift)]);
        }
        self.result.against = Some(result);
    }

    /// Holds a lift to its threshold, if it has one.
    fn check_lift(&mut self, name: &str, lift: &Measured) {
        let Some(decision) = lift.decision else {
            return;
        };
        if decision == Conformance::DoesNotMeet {
            self.add_missed_thresholds(&[(&name.into(), lift)]);
        }
        self.lower_target(decision);
        self.result.measures.insert(name.into(), lift.clone());
    }

    fn lower_target(&mut self, conformance: Conformance) {
        self.result.target = self.result.target.or_worse(conformance);
    }

    /// Returns `Meets` if the catch rates are grounds for trust.
    fn check_floors(&mut self) -> Conformance {
        let classes = floors::classes(self.state, &self.result.probes);
        let caught_one = classes.values().any(|outcome| outcome.strength.caught > 0);
        let earns_trust = caught_one && classes.values().all(floors::ClassOutcome::earns_trust);
        for (class, outcome) in classes {
            let floor = outcome.strength.floor.map(exact_digits).unwrap_or_default();
            let basis = outcome.strength.basis.as_deref().unwrap_or_default();
            match outcome.conformance {
                Conformance::Meets => {}
                Conformance::DoesNotMeet => self.add(
                    Verdict::Weak,
                    format!("the {class} floor of {floor} is missed: {basis}"),
                ),
                Conformance::Unmeasured => self.add_unmeasured(&format!(
                    "the {class} floor of {floor} is undecided, with {basis}"
                )),
            }
            self.result.strength.insert(class, outcome.strength);
        }
        let any_unmeasured = self
            .result
            .probes
            .iter()
            .any(|probe| probe.state == ProbeState::Unmeasured);
        if any_unmeasured && self.state.plan.rules().needs_every_probe {
            self.add_unmeasured("some edits went unmeasured");
        }
        if earns_trust {
            Conformance::Meets
        } else {
            Conformance::Unmeasured
        }
    }

    /// A canary is a defect so gross that missing it means the trials do not reach the target at all.
    fn check_canaries(&mut self) {
        let canaries = self
            .result
            .probes
            .iter()
            .filter(|probe| probe.class == ProbeClass::Canary && !probe.waived);
        for canary in canaries.cloned().collect::<Vec<_>>() {
            let id = &canary.id;
            match (canary.state, canary.reason) {
                (ProbeState::Caught, _) => {}
                (ProbeState::Unmeasured, _) => self.add_unmeasured(&format!("the canary `{id}` went unmeasured")),
                // A failing target must be reported as that, and `invalid` would outrank it.
                (_, Some(Unqualified::CleanFails)) => self.add(Verdict::Weak, format!("the canary `{id}` has no case that passes clean")),
                _ => self.add(Verdict::Invalid, format!("the canary `{id}` was not caught, so these trials do not measure the target")),
            }
        }
    }

    fn say_why_unscored(&mut self) {
        if let Some(fault) = &self.result.first_fault {
            self.add(Verdict::Inconclusive, fault.to_string());
        } else if self.state.plan.request.shard.is_some() {
            self.add(Verdict::Unscored, "thresholds apply at `trialrun merge`");
        } else {
            self.add(Verdict::Unscored, "no threshold was applied");
        }
    }

    fn check_concerns(&mut self) {
        for concern in &mut self.result.concerns {
            concern.waived = self
                .state
                .evaluation
                .waiver(Waivable::Concern(&concern.code))
                .is_some();
            // An accepted hollow answer already has a graver reason.
            if !concern.waived && concern.code != Note::HOLLOW_ANSWER {
                let message = format!("{}: {}", concern.code, concern.message);
                self.result.reasons.push(Reason {
                    verdict: Verdict::Concerns,
                    message,
                });
            }
        }
    }

    /// Lists the waivers that made a difference.
    fn list_waivers(&mut self) {
        let result = &*self.result;
        let cases = result
            .cases
            .iter()
            .filter(|case| case.waived)
            .map(|case| Waivable::Case(&case.id));
        let probes = result
            .probes
            .iter()
            .filter(|probe| probe.waived)
            .map(|probe| Waivable::Probe(&probe.id));
        let concerns = result
            .concerns
            .iter()
            .filter(|note| note.waived)
            .map(|note| Waivable::Concern(&note.code));
        let evaluation = self.state.evaluation;
        let mut waivers: Vec<_> = cases
            .chain(probes)
            .chain(concerns)
            .filter_map(|item| evaluation.waiver(item))
            .collect();
        waivers.sort_by_key(|waiver| &waiver.item);
        waivers.dedup();
        for waiver in waivers {
            let message = format!(
                "{} is waived until {} by {}: {}",
                waiver.item, waiver.expires, waiver.owner, waiver.reason
            );
            self.add(Verdict::Waived, message);
            self.result.waivers.push(waiver.clone());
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

/// Enough digits that a value just short of a bound does not look equal to it.
fn exact_digits(value: f64) -> String {
    format!("{value:.6}")
        .trim_end_matches('0')
        .trim_end_matches('.')
        .to_owned()
}
