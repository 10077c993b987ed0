//! Decides a suite's verdict.
//!
//! Each check adds a reason for every way in which the suite falls short of `pass`, and the gravest reason is the
//! verdict. So no check needs to know of another, and a report can list everything that is wrong at once.

mod builder;
mod soundness;
mod strength;
mod target;

use std::cmp::Reverse;

use self::builder::VerdictBuilder;
use super::{cases, concerns, trust};
use crate::{
    format::{
        Conformance, Stage, Waivable,
        result::{Note, Reason, SuiteResult, Verdict},
    },
    ledger::{Arm, EvaluationState, Ledger, TrialScores},
    oracle::Measures,
    stage::{preflight::Preflight, trials::Sample},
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

impl VerdictBuilder<'_> {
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
