//! The checks of the target: its thresholds and its second arm.

use std::collections::BTreeMap;

use super::builder::{VerdictBuilder, exact_digits};
use crate::{
    format::{ASSERTION_LIFT, ChangeOutcome, Conformance, LIFT, Measured, result::Verdict},
    stage::score::against,
};

impl VerdictBuilder<'_> {
    pub(super) fn check_thresholds(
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

    pub(super) fn check_second_arm(&mut self) {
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
}
