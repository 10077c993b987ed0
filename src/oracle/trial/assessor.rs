//! Goes through every oracle, `verify` and metric of one trial.

use super::{
    assessment::{Assessment, CheckRecord},
    fingerprints,
};
use crate::{
    expr::Expr,
    format::{Measure, Metric, Oracle, Place, Suite},
    oracle::{
        assertions::{expectation, oracle_name},
        case_values::for_case,
        conditions::{EXIT_VARIABLES, applies, is_checked, reads_any},
        decision::MissingValue,
        evaluate::{CheckOutcome, evaluate_at_step},
        findings::PairedFindings,
        metric::{MetricReading, has_fixed_denominator, read_findings_metrics, read_metric},
        metric_table::MetricTable,
        program_score::score_contribution,
        score::NO_STABLE_VALUE,
        subject_checks::is_left_out_of_lift,
        tally::{Contribution, MetricTally},
        verify::{check_verify, describe_verify},
        view::{TrialView, names_any},
    },
};

const UNFINISHED: &str = "the target did not finish";

#[derive(Clone, Copy)]
pub enum TargetState<'v> {
    Finished,
    /// It holds whatever was observed, which only checks on how the target ended may read.
    Unfinished(Option<&'v TrialView<'v>>),
}

pub struct Assessor<'a> {
    pub suite: &'a Suite,
    pub metrics: &'a MetricTable<'a>,
    /// The trial as its checks see it. It shows no answer at all if the target did not finish.
    pub view: &'a TrialView<'a>,
    pub state: TargetState<'a>,
    pub assessment: &'a mut Assessment,
}

impl Assessor<'_> {
    pub fn add_all(&mut self, findings: Option<&PairedFindings>) {
        let contract = self.view.contract;
        let case = self.view.case;
        for (step, oracle) in contract.oracles_for(case) {
            self.add_oracle(step, oracle);
        }
        if matches!(self.state, TargetState::Finished) {
            for verify in contract.verify_for(case) {
                let outcome = check_verify(verify, self.view.observation).into();
                self.assessment.checks.push(CheckRecord {
                    is_assertion: true,
                    ..CheckRecord::gating(
                        &verify.id,
                        &verify.place,
                        describe_verify(verify),
                        outcome,
                    )
                });
            }
        }
        if let (Some(settings), Some(findings)) = (&contract.findings, findings) {
            for (name, reading) in read_findings_metrics(findings) {
                // A declared metric of the same name replaces the built-in one.
                if !contract.metrics.contains_key(name) {
                    self.add_reading(name, &settings.place, reading);
                }
            }
        }
        for (name, metric) in &contract.metrics {
            if let Some(reading) = self.read(metric) {
                self.add_reading(name, &metric.place, reading);
            }
        }
        if let Some(stable) = &contract.stable {
            self.assessment.stable = Some(self.stable_fingerprint(stable));
        }

        self.restore_counts_from_before_redaction();

        let has_gating_check = self.assessment.gating_checks().next().is_some();
        if !has_gating_check && !is_checked(contract, self.metrics, case) {
            let outcome = CheckOutcome::Broken("no oracle or metric applies to it".into());
            self.add_gating(
                "the case",
                &case.place,
                "is checked by something".into(),
                outcome,
            );
        }
    }

    fn restore_counts_from_before_redaction(&mut self) {
        let Some(redaction) = &self.view.observation.redaction else {
            return;
        };
        for tally in &mut self.assessment.tallies {
            if let Some(&(count, of)) = redaction.counts.get(self.metrics.name_of(tally.metric)) {
                tally.contribution = Contribution::Counted { count, of };
            }
        }
    }

    fn add_oracle(&mut self, step: Option<usize>, oracle: &Oracle) {
        // An `Err` says why the oracle could not be evaluated at all.
        let evaluated = match applies(oracle.when.as_ref(), self.view.case) {
            Ok(false) => return,
            Ok(true) => match self.view_for(oracle) {
                Some(view) => Ok(unless_garbled(
                    view,
                    oracle,
                    evaluate_at_step(view, step, oracle),
                )),
                None => Err(UNFINISHED.into()),
            },
            Err(why) => Err(why),
        };
        if !oracle.gate
            && let Some(id) = &oracle.id
            && let Some(metric) = self.metrics.get(id)
        {
            let contribution = match &evaluated {
                Ok(CheckOutcome::Held(_)) => Contribution::Counted {
                    count: 1.0,
                    of: 1.0,
                },
                Ok(CheckOutcome::Broken(_)) => Contribution::Counted {
                    count: 0.0,
                    of: 1.0,
                },
                Ok(_) => Contribution::Unmeasured,
                Err(_) => Contribution::Uncountable { of: Some(1.0) },
            };
            self.assessment.accumulate(metric.id, contribution);
        }
        self.add_program_score(step, oracle);
        self.assessment.checks.push(CheckRecord {
            name: oracle_name(step, oracle),
            place: oracle.place.clone(),
            gate: oracle.gate,
            counts_in_lift: !is_left_out_of_lift(self.suite, oracle),
            is_assertion: oracle.gate,
            expected: expectation(
                for_case(oracle, self.view.case)
                    .as_deref()
                    .unwrap_or(oracle),
            ),
            outcome: evaluated.unwrap_or_else(CheckOutcome::Broken),
        });
    }

    fn add_program_score(&mut self, step: Option<usize>, oracle: &Oracle) {
        let Some(metric) = oracle
            .score_measure()
            .and_then(|name| self.metrics.get(&name))
        else {
            return;
        };
        let contribution = score_contribution(self.view_for(oracle), step, oracle);
        self.assessment.accumulate(metric.id, contribution);
    }

    /// The trial as this oracle may see it. Nobody is asked about a target that did not finish.
    fn view_for(&self, oracle: &Oracle) -> Option<&TrialView<'_>> {
        match self.state {
            TargetState::Finished => Some(self.view),
            TargetState::Unfinished(observed)
                if !oracle.needs_reply() && reads_any(oracle, &EXIT_VARIABLES) =>
            {
                observed
            }
            TargetState::Unfinished(_) => None,
        }
    }

    /// Returns `None` where the metric does not apply to the case.
    fn read(&self, metric: &Metric) -> Option<MetricReading> {
        let TargetState::Unfinished(observed) = self.state else {
            return read_metric(self.view, metric);
        };
        if let Some(observed) = observed
            && metric
                .expressions()
                .any(|expr| names_any(expr, &EXIT_VARIABLES))
        {
            return read_metric(observed, metric);
        }
        // With no answer `files` is empty, which must not count as a good result. So only the
        // denominator is kept.
        let reading = read_metric(self.view, metric)?;
        let of = if has_fixed_denominator(metric) {
            reading.denominator()
        } else {
            None
        };
        let why = MissingValue::BadEvidence(UNFINISHED.into());
        Some(MetricReading::Missing { why, of })
    }

    /// A metric with a threshold is a check too: an answer that it cannot read fails.
    fn add_reading(&mut self, name: &str, place: &Place, reading: MetricReading) {
        let metric = self
            .metrics
            .get(name)
            .expect("every metric is in the table");
        self.assessment.tallies.push(MetricTally {
            metric: metric.id,
            contribution: reading.contribution(),
        });
        if metric.has_threshold
            && !self.view.observation.passed_before_redaction()
            && let MetricReading::Missing { why, .. } = reading
        {
            self.add_unmeasurable(name, place, why);
        }
    }

    /// A fault that hides the value leaves the trial undecided, if `stability` has a threshold.
    fn stable_fingerprint(&mut self, stable: &Expr) -> u64 {
        if !matches!(self.state, TargetState::Finished) {
            return NO_STABLE_VALUE;
        }
        let why = match self.view.value(stable) {
            Ok(value) => return fingerprints::of_stable_value(&value),
            Err(why) => why,
        };
        let mut thresholds = self.suite.thresholds.iter();
        if matches!(why, MissingValue::Fault(_))
            && thresholds.any(|threshold| threshold.measure == Measure::Stability)
        {
            self.add_unmeasurable("stable", &self.view.contract.place, why);
        }
        NO_STABLE_VALUE
    }

    fn add_unmeasurable(&mut self, name: &str, place: &Place, why: MissingValue) {
        self.add_gating(name, place, "can be measured".into(), why.into());
    }

    fn add_gating(&mut self, name: &str, place: &Place, expected: String, outcome: CheckOutcome) {
        let check = CheckRecord::gating(name, place, expected, outcome);
        self.assessment.checks.push(check);
    }
}

/// An oracle that held before a secret was redacted still holds.
fn unless_garbled(view: &TrialView, oracle: &Oracle, outcome: CheckOutcome) -> CheckOutcome {
    match outcome {
        CheckOutcome::Broken(saw)
            if oracle.gate
                && !oracle.needs_reply()
                && view.observation.passed_before_redaction() =>
        {
            CheckOutcome::Held(format!(
                "it held before a secret was redacted; after that, {saw}"
            ))
        }
        outcome => outcome,
    }
}
